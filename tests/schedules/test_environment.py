import sys

from nbrail.model.request import Limits
from nbrail.model.schedule import Circumstances
from nbrail.scheduling.environment import scheduled_caller


def test_a_user_without_an_account_keeps_the_containers_home(tmp_path, monkeypatch):
    monkeypatch.setattr("os.getuid", lambda: 1_000_650_000)
    monkeypatch.setenv("HOME", str(tmp_path))
    limits = Limits(umask=0o22, resources={}, niceness=0, cpus=[])
    made_by = Circumstances(home=str(tmp_path), python=sys.executable, limits=limits, root=None, kernels=[])
    assert scheduled_caller(made_by, str(tmp_path), {}, "2027-01-01").env["HOME"] == str(tmp_path)
