"""Which job gets the stored state after its directory is moved, recreated or replaced."""

import hashlib
import os
import shutil
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest
from nbrail.formats.job_conversion import convert_job
from nbrail.formats.job_sample import create_job
from nbrail.formats.pipelines.source import anywhere
from nbrail.runtime.jobs import directory_identity
from nbrail.runtime.jobs.errors import UserCodeError
from nbrail.runtime.jobs.state import JobState

SECRETS = {"token": "abcd"}


def write_job(path, file_name="10_create.sql", text="SELECT 1"):
    Path(path).mkdir(parents=True, exist_ok=True)
    Path(path, file_name).write_text(text)


def read_secrets(*paths):
    return [JobState("home", path).secrets() for path in paths]


@pytest.fixture(params=["generations", "no generations"])
def daily_job(request, monkeypatch):
    if request.param == "no generations":
        monkeypatch.setattr(directory_identity, "_FS_IOC_GETVERSION", 0)
    write_job("project/daily")
    JobState("home", "project/daily").set_secrets(SECRETS)


@pytest.mark.parametrize("new_path", ["project/weekly", "project/daily-old", "archive/2030/daily"])
@pytest.mark.parametrize("order", [1, -1], ids=["new job first", "moved job first"])
def test_state_follows_moved_job_and_not_its_old_name(daily_job, new_path, order):
    os.renames("project/daily", new_path)
    write_job("project/daily", text="SELECT 2")
    assert read_secrets(*["project/daily", new_path][::order])[::order] == [{}, SECRETS]
    JobState("home", "project/daily").set_secrets({"own": "efgh"})
    assert read_secrets("project/daily", new_path) == [{"own": "efgh"}, SECRETS]


def test_state_follows_renamed_parent_directory(daily_job):
    os.rename("project", "renamed")
    assert read_secrets("renamed/daily", "project/daily") == [SECRETS, {}]


def test_state_stays_with_edited_recreated_and_redeployed_job(daily_job):
    os.rename("project/daily/10_create.sql", "project/daily/20_load.sql")
    assert read_secrets("project/daily") == [SECRETS]
    shutil.rmtree("project")
    assert read_secrets("project/daily") == [SECRETS]
    write_job("project/daily", "20_load.sql", "SELECT 2")
    assert read_secrets("project/daily") == [SECRETS]
    os.rename("project/daily", "project/daily.old")
    shutil.copytree("project/daily.old", "project/daily")
    shutil.copytree("project/daily", "project/copy")
    assert read_secrets("project/daily.old", "project/daily", "project/copy") == [{}, SECRETS, {}]


def test_state_stays_with_job_whose_checkout_renames_every_file(daily_job):
    os.mkdir("project/.git")
    read_secrets("project/daily")
    write_job("project/next", "other.py")
    shutil.rmtree("project/daily")
    os.rename("project/next", "project/daily")
    assert read_secrets("project/daily") == [SECRETS]


def test_unrelated_job_gets_no_state_and_deleted_job_recovers_it(daily_job):
    write_job("project/unrelated", "other.py")
    write_job("project/restored")
    shutil.rmtree("project/daily")
    write_job("project/may_reuse_inode", "other.py")
    os.rename("project/unrelated", "project/daily")
    assert read_secrets("project/daily", "project/may_reuse_inode") == [{}, {}]
    shutil.rmtree("project/daily")
    os.rename("project/restored", "project/daily")
    assert read_secrets("project/daily") == [SECRETS]


@pytest.mark.parametrize("is_deleted", [True, False], ids=["deleted", "moved beyond the search"])
def test_created_job_inherits_no_secrets(daily_job, monkeypatch, is_deleted):
    monkeypatch.setattr(directory_identity, "_MAX_SEARCHED_ENTRIES", 0)
    secrets_path = Path(JobState("home", "project/daily").secrets_path)
    if is_deleted:
        shutil.rmtree("project/daily")
    else:
        os.rename("project/daily", "elsewhere")
    create_job(Path("project/daily").absolute(), "home")
    assert read_secrets("project/daily", "elsewhere") == [{}, {} if is_deleted else SECRETS]
    assert "abcd" in secrets_path.read_text()


def test_state_without_owner_record_belongs_to_its_path(tmp_path):
    state_directories = []
    for name in ("daily", "deleted"):
        digest = hashlib.sha256(os.fsencode(tmp_path.resolve() / name)).hexdigest()[:16]
        state_directories.append(Path(f"home/jobs/{name}-{digest}"))
        write_job(state_directories[-1], "secrets.json", '{"token": "abcd"}')
    write_job("daily")
    create_job(tmp_path / "deleted", "home")
    assert read_secrets("daily", "deleted") == [SECRETS, {}]
    os.rename("daily", "weekly")
    assert read_secrets("weekly") == [SECRETS]
    assert all((directory / "secrets.json").exists() for directory in state_directories)


def test_converted_job_gets_copy_of_state(open_job, folder, tmp_path):
    write_job(folder)
    job = open_job()
    job.set_all_secrets(SECRETS)
    job.set_all_properties({"n": 1})
    job.execute_query("CREATE TABLE t AS SELECT 7 AS n")
    convert_job(folder, tmp_path / "converted", anywhere, "home")
    state = JobState("home", "converted")
    assert (state.secrets(), state.properties(), job.get_all_secrets()) == (SECRETS, {"n": 1}, SECRETS)
    assert os.stat(state.secrets_path).st_mode & 0o777 == 0o600
    assert sqlite3.connect(state.database_path).execute("SELECT n FROM t").fetchall() == [(7,)]


def test_rejected_update_changes_nothing(folder):
    state = JobState("home", folder)
    state.update_values({"a": 1, "b": 2}, SECRETS)
    with pytest.raises(UserCodeError, match="without spaces"):
        state.update_values({"a": None, "b": 3}, {"token": None, "two words": "x"})
    assert (state.properties(), state.secrets()) == ({"a": 1, "b": 2}, SECRETS)


@pytest.mark.parametrize("secret", ["one line", "-----BEGIN KEY-----\nabcd\n\n-----END KEY-----"])
def test_secret_pasted_at_prompt_keeps_its_lines(secret):
    terminal, child_terminal = os.openpty()
    code = "from nbrail.cli.output import read_secret; print(read_secret('key'), end='')"
    with subprocess.Popen([sys.executable, "-c", code], stdin=child_terminal, stdout=-1, stderr=-1) as process:
        assert process.stderr.read(5) == b"key: "
        os.write(terminal, f"{secret}\n".replace("\n", "\r").encode())
        assert process.communicate(timeout=30)[0].decode() == secret
    os.close(terminal)
    os.close(child_terminal)
