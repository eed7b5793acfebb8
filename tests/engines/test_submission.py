import contextlib
import json

import fsspec
import pytest
from fixtures.conformance import Expected, medley, script
from support import kubeflow
from support.engines import Airflow, s3_bucket, thorough
from support.project import is_gone, wait_for

pytestmark = pytest.mark.timeout(900)


def check_like_a_local_run(project, expected, engine):
    process = project.popen("run", expected.target, "-y", json.dumps(expected.params), "--engine", engine, "--json")
    run = json.loads(process.communicate(timeout=800)[0])
    steps = {step["name"]: step for step in run["steps"]}
    ran = {
        name: step["error"]["name"] if step["error"] else step["returns"]
        for name, step in steps.items()
        if step["started_at"]
    }
    assert (ran, run["error"]) == (expected.results, None), run
    assert run["status"] == ("succeeded" if expected.succeeds else "failed")
    assert [name for name, step in steps.items() if step["status"] == "skipped"] == expected.skipped
    assert {name: step["attempt"] for name, step in steps.items() if step["attempt"] > 1} == expected.attempts
    assert {name: (project / name).read_text() for name in expected.files} == expected.files
    return run


@thorough
def test_submitting_to_airflows_api_server(project):
    with contextlib.closing(Airflow(project.scratch)) as airflow:
        address = airflow.serve("the-password")
        project.cli("runtimes", "add", "air", "--engine", "airflow", "--address", address, "--dags", airflow.dags)
        project.cli(
            "runtimes", "set", "air", "--storage", "../storage", "--username", "admin", "--password-variable", "AIR"
        )
        expected = medley(project)
        project.env["AIR"] = "wrong"
        assert "refuses the credentials" in project.refusal("run", expected.target, "--engine", "air")
        project.env["AIR"] = "the-password"
        assert "Airflow 3." in project.cli("runtimes", "test", "air").stdout
        assert "cannot take --changed" in project.refusal("run", expected.target, "--engine", "air", "--changed")
        run = check_like_a_local_run(project, expected, "air")
        (dag,) = airflow.dags.rglob("*.py")
        assert run["engine_url"] == f"{address}/dags/{dag.stem}/runs/nbrail-{run['id']}"
        assert (
            airflow.task_states(dag.stem).items()
            >= {"count[bb]": "success", "never": "skipped", "end": "failed"}.items()
        )
        assert "AssertionError\n\n══ attempt 2 ══" in project.cli("runs", "logs", run["id"]).stdout
        assert "is resumed there" in project.refusal("runs", "resume", run["id"])

        # Other code in the same shape needs no new DAG.
        mark = project.scratch / "pid"
        project.notebook(
            f"import os, time; open('{mark}', 'w').write(str(os.getpid())); time.sleep(600)", name="load.ipynb"
        )
        run_id = project.start(expected.target, "-y", json.dumps(expected.params), "--engine", "air")
        wait_for(lambda: project.show(run_id).step["status"] == "running" and mark.exists() and mark.read_text(), 200)
        project.cli("runs", "stop", run_id)
        assert project.show(run_id)["status"] == "stopped"
        wait_for(lambda: is_gone(mark.read_text()), 120)
        assert list(airflow.dags.rglob("*.py")) == [dag]
        assert not [
            path
            for path in project.scratch.rglob("*")
            if path.is_file() and path.is_relative_to(project.home) and b"the-password" in path.read_bytes()
        ]


def test_submitting_to_kubeflow_and_stopping(project):
    script(project, "hello.py", "open('hello.txt', 'w').write(os.environ['who'])", "{'n': 1}")
    expected = Expected({"hello": {"n": 1}}, files={"hello.txt": "you"}, target="hello.py", params={"who": "you"})
    with s3_bucket() as (s3, keys), contextlib.closing(kubeflow.StandIn(project.scratch, keys)) as server:
        project.env |= keys
        settings = "--address", server.address, "--storage", "s3://runs", "--storage-endpoint", s3
        project.cli("runtimes", "add", "kf", "--engine", "kubeflow", *settings, "--token-variable", "KF")
        for token, told in (
            ("wrong", "refuses the credentials"),
            ("the\ntoken", "holds characters that a header cannot.\n"),
            (kubeflow.TOKEN, "needs your namespace"),
        ):
            project.env["KF"] = token
            assert told in project.refusal("run", "hello.py", "--engine", "kf")
        project.cli("runtimes", "set", "kf", "--namespace", kubeflow.NAMESPACE, "--experiment", "trials & errors")
        server.outages = 1
        run = check_like_a_local_run(project, expected, "kf")
        assert run["engine_url"].startswith(f"{server.address}/#/runs/details/")

        server.has_room = False
        run_id = project.start("hello.py", "--engine", "kf")
        url = project.wait(run_id, lambda run: run["engine_url"])["engine_url"]
        project.cli("runs", "stop", run_id)
        assert server.terminated == [url.rpartition("/")[2]]
        assert ((run := project.show(run_id))["status"], run.step["status"]) == ("stopped", "stopped")
        assert not [notice for notice in run["notices"] if "may go on" in notice]
        assert [each["display_name"] for each in server.experiments] == ["trials & errors"]

        pruned = project.json("runtimes", "prune", "kf", "--keep-days", "1e-9", "--yes")
        assert (len(pruned["runs"]), pruned["deleted"]) == (1, True)
        assert fsspec.filesystem("s3", endpoint_url=s3, key="any", secret="any").find("runs") == []
