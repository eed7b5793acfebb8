"""Today's code on a home that the previous release wrote. fixtures/release_home has the script that recorded it."""

import contextlib
import hashlib
import json
import os
import sqlite3
import sys
from pathlib import Path

import pytest
from support.clock import ticks_of
from support.project import Record

pytestmark = pytest.mark.private_service

SNAPSHOT_PATH = Path(__file__).parent / "fixtures/release_home/snapshot.json"


@pytest.fixture
def runs(project):
    """Restore the snapshot into the project, and return its runs by scenario."""
    # The release names a job's state directory by this digest.
    job_digest = hashlib.sha256(os.fsencode(project / "job")).hexdigest()[:16]
    text = SNAPSHOT_PATH.read_text().replace("/@ROOT@", str(project.scratch)).replace("@JOB_DIGEST@", job_digest)
    for name, entry in json.loads(text.replace("/@PREFIX@", sys.prefix)).items():
        path = project.scratch / name
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        match entry:
            case {"directory": True}:
                path.mkdir(mode=0o700)
            case {"sql": statements}:
                with contextlib.closing(sqlite3.connect(path)) as connection:
                    connection.executescript("\n".join(statements))
            case {"hex": digits}:
                path.write_bytes(bytes.fromhex(digits))
            case {"text": content}:
                path.write_text(content)
    scenarios = ("scheduled", "data job", "failed", "reused", "pipeline", "notebook")
    return dict(zip(scenarios, map(Record, project.json("runs", "list")), strict=True))


def test_release_runs_are_listed_with_their_notebooks_and_logs(project, runs):
    assert [run["status"] for run in runs.values()] == ["succeeded", "succeeded", "failed", *["succeeded"] * 3]
    notebook_run = project.show(runs["notebook"]["id"])
    assert (notebook_run["params"], notebook_run.printed) == ({"name": "Ada"}, "deployed Ada\n")
    assert "deployed Ada" in project.cli("runs", "logs", notebook_run["id"]).stdout
    assert project.show(runs["pipeline"]["id"]).named("load")["returns"] == {"total": 30}
    assert project.show(runs["failed"]["id"]).named("report")["error"]["name"] == "FileNotFoundError"
    comparison = project.json("runs", "diff", runs["pipeline"]["id"], runs["failed"]["id"])
    assert comparison["params"] == [{"name": "count", "first": "3", "second": "4"}]


def test_release_reused_run_keeps_its_notebook_after_the_original_is_deleted(project, runs):
    assert project.show(runs["reused"]["id"]).step["cached_from"] == runs["pipeline"]["id"]
    project.cli("runs", "delete", runs["pipeline"]["id"])
    reused_run = project.show(runs["reused"]["id"])
    assert reused_run.printed == "loaded 30\n"
    assert "loaded 30" in reused_run.log


def test_release_failed_run_resumes_with_its_parameters(project, runs):
    project.write("title.txt", "Total")
    resumed_run = Record(project.json("runs", "resume", runs["failed"]["id"]))
    assert (resumed_run["status"], resumed_run["params"]) == ("succeeded", {"count": 4})
    assert "Total 40" in Path(resumed_run.named("report")["log"]).read_text()


def test_release_schedule_keeps_its_ticks_and_runs_the_deployed_version(project, runs):
    (version,) = project.json("versions", "list", "greet.ipynb")["versions"]
    assert (version["number"], version["reason"], version["current"]) == (1, "First version", True)
    assert [schedule["name"] for schedule in project.json("schedule", "list")] == ["nightly"]
    assert [tick["run"] for tick in ticks_of(project, "nightly", 1)] == [runs["scheduled"]["id"]]
    project.cli("schedule", "run", "nightly")
    outputs = [project.show(tick["run"]).printed for tick in ticks_of(project, "nightly", 2)]
    assert outputs == ["deployed Grace\n"] * 2
    assert project.run("greet.ipynb").printed == "working copy nobody\n"


def test_release_job_keeps_its_properties_secrets_and_database(project, runs):
    assert project.json("properties", "list", "job") == {"region": "north"}
    assert "token" in project.json("secrets", "list", "job")
    # The step prints the secret reversed, since the secret itself would be masked.
    assert project.run("job").printed == f"[('north', 2)]\n{'made-up-token'[::-1]}\n"
