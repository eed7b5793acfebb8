import os
import pickle
from datetime import date
from pathlib import Path

import nbrail
import numpy
import pytest
from support.notebooks import parameters, printed, read_notebook

pytestmark = pytest.mark.private_service


@pytest.fixture(autouse=True, params=["service", "embedded"])
def in_the_projects_shell(project, monkeypatch, request):
    monkeypatch.chdir(project.folder)
    monkeypatch.setenv("NBRAIL_SERVICE", "0" if request.param == "embedded" else "1")
    for name in project.env.keys() - os.environ.keys() | {"NBRAIL_HOME"}:
        monkeypatch.setenv(name, project.env[name])


def test_a_run_returns_its_record(project):
    path = project.notebook(parameters("a = b = c = None"), "print(repr([a, b, c]))")
    run = nbrail.run(path, {"a": numpy.arange(2), "b": date(2020, 1, 2), "c": Path("x")}, output="out.ipynb")
    assert (run.status, run.steps[0].completed_cells) == ("succeeded", 2)
    assert printed(read_notebook(project / "out.ipynb")) == "[[0, 1], datetime.date(2020, 1, 2), PosixPath('x')]\n"


def test_failures_and_bad_input_raise(project):
    path = project.notebook(parameters("a = 1"), "1 / 0")
    with pytest.raises(nbrail.RunFailed, match="job, cell 2: ZeroDivisionError") as failure:
        nbrail.run(path)
    assert pickle.loads(pickle.dumps(failure.value)).run.completed_cells == 1
    assert nbrail.run(path, check=False).status == "failed"
    with pytest.raises(nbrail.BadInput, match="no parameter 'b'"):
        nbrail.run(path, {"b": 1})
    with pytest.raises(nbrail.BadInput, match="cannot be a parameter"):
        nbrail.run(path, {"a": object()})
