import json
import os
import sqlite3
import sys
import uuid
from pathlib import Path

from support.clock import Clock
from support.jupyter import TOKEN, jupyter_server
from support.notebooks import parameters, printed, read_notebook, write_notebook
from support.project import wait_for

JOB = {"input_uri": "job.ipynb", "name": "job", "runtime_environment_name": "any", "output_formats": ["ipynb"]}


def gate(path):
    return f"import os, time\nwhile not os.path.exists({str(path)!r}): time.sleep(0.01)"


class Scheduler:
    def __init__(self, server):
        self.server = server

    def __call__(self, method, route, body=None, status=200, **query):
        response = self.server.request(method, f"scheduler/{route}", json=body, params=query)
        assert response.status_code == status, response.text
        return response.json() if response.content else None

    def wait(self, job_id, **wanted):
        return wait_for(lambda: wanted.items() <= (job := self("GET", f"jobs/{job_id}")).items() and job)


def test_the_contract(project, shared):
    """NBRAIL_TEST_SLOW=1 adds the check that waits for a real minute."""
    with jupyter_server(project) as server:
        script, slow = shared / "cases/scheduler_contract.py", ["--cron"] * bool(os.environ.get("NBRAIL_TEST_SLOW"))
        assert "PASS" in project.cli(script, server.url, TOKEN, project.folder, *slow, program=sys.executable).stdout


def test_jobs(project):
    project.notebook(parameters("a = 1\nb = a * 2"), gate(project / "one"), "print(a, b)", gate(project / "two"))
    project.notebook("1", "open('neighbour.txt')", name="fails.ipynb")
    project.write("neighbour.txt", "")
    with jupyter_server(project) as server:
        api = Scheduler(server)
        job_id = api("POST", "jobs", JOB | {"parameters": {"a": "2 + 3"}, "tags": ["Night"]})["job_id"]
        api.wait(job_id, completed_cells=1, status="IN_PROGRESS")
        api("PATCH", f"jobs/{job_id}", {"completed_cells": 0}, 204)
        assert api("GET", f"jobs/{job_id}")["completed_cells"] == 0
        project.write("one", "")
        api.wait(job_id, completed_cells=3)
        api("PATCH", f"jobs/{job_id}", {"status": "STOPPED"}, 204)
        job = api.wait(job_id, status="STOPPED", completed_cells=3)
        assert project.show(job["run_id"]).printed == "5 2\n"
        assert server.api("GET", "runs")[0]["path"] == "job.ipynb"
        for count in (2, 40):
            api("PATCH", f"jobs/{job_id}", {"completed_cells": count}, 204)
            assert api("GET", "jobs")["jobs"][0]["completed_cells"] == count
        assert [api("GET", "jobs", tags=tag)["total_count"] for tag in ("Night", "night", "Nig")] == [1, 0, 0]

        failed = api("POST", "jobs", JOB | {"input_uri": "fails.ipynb"})["job_id"]
        assert "FileNotFoundError" in api.wait(failed, status="FAILED", completed_cells=1)["status_message"]
        at_once = api("POST", "jobs", JOB)["job_id"]
        api("PATCH", f"jobs/{at_once}", {"status": "STOPPED"}, 204)
        assert api("GET", f"jobs/{at_once}")["status"] == "STOPPED"

        for wrong in (
            *(
                {"output_formats": ["markdown"]},
                {"parameters": {"a": [1]}},
                {"name": None},
                {"input_uri": "../x.ipynb"},
            ),
            *({"input_uri": "neighbour.txt"}, {"input_filename": "../../x.ipynb"}),
        ):
            api("POST", "jobs", JOB | wrong, 400)
        api("POST", "jobs", JOB | {"input_uri": "absent.ipynb"}, 404)
        for wrong in ({"completed_cells": -1}, {"completed_cells": "3"}, {"status": "COMPLETED"}):
            api("PATCH", f"jobs/{job_id}", wrong, 400)
        for wrong in ({"sort_by": "desc(pid)"}, {"max_items": "many"}, {"start_time": "x"}, {"next_token": "-1"}):
            api("GET", "jobs", status=400, **wrong)
        api("PATCH", f"jobs/{uuid.uuid4()}", {"name": "x"}, 404)
        (project / "jobs").symlink_to(project.scratch)
        api("GET", f"jobs/{failed}/download_files", status=400)

        killed = api("POST", "jobs", JOB)["job_id"]
        api.wait(killed, completed_cells=3)
        os.kill(project.service_pid(), 9)
        wait_for(lambda: project.json("runs", "list")[0]["status"] == "interrupted")
        api.wait(killed, status="FAILED", completed_cells=3)
        api("DELETE", "batch/jobs", status=204, job_id=[job_id, failed, at_once, killed])
        assert list((project.home / "frozen").iterdir()) == []


def test_definitions(project):
    project.notebook(parameters("a = 1"), "print(a)")
    clock = Clock(project, "2027-01-01T08:00:00Z")
    with clock.service(), jupyter_server(project) as server:
        api = Scheduler(server)
        for wrong in ({"schedule": "soon"}, {"schedule": "@daily", "timezone": "Nowhere"}):
            api("POST", "job_definitions", JOB | wrong, 400)
        assert api("GET", "job_definitions")["total_count"] == 0
        definition = api("POST", "job_definitions", JOB)["job_definition_id"]
        route, trigger = f"job_definitions/{definition}", {"schedule": "0 9 * * *", "timezone": "UTC"}
        api("PATCH", route, trigger, 204)
        api("PATCH", route, {"schedule": "never"}, 400)
        api("PATCH", route, trigger | {"name": "new", "parameters": {"a": "'b'"}}, 204)
        project.notebook("print('edited')")

        clock.set("2027-01-01T09:00:00Z")
        job = api.wait(wait_for(lambda: api("GET", "jobs")["jobs"])[0]["job_id"], status="COMPLETED")
        assert (job["name"], job["job_definition_id"], project.show(job["run_id"]).printed) == (
            "new",
            definition,
            "b\n",
        )
        project.cli("schedule", "pause", "new")
        assert api("GET", route)["active"] is False
        api("PATCH", route, {"input_uri": "job.ipynb"}, 204)
        later = api.wait(api("POST", f"{route}/jobs", {})["job_id"], status="COMPLETED")
        assert project.show(later["run_id"]).printed == "edited\n"

        api("DELETE", route, status=204)
        api("GET", f"jobs/{job['job_id']}", status=404)
        assert (api("GET", "jobs")["total_count"], len(server.api("GET", "runs"))) == (0, 2)
        assert len(list((project.home / "frozen").iterdir())) == 2


def test_jupyter_scheduler_itself_keeps_its_routes(project):
    (project.scratch / "jupyter_scheduler.py").write_text(
        "def _load_jupyter_server_extension(server): pass\n"
        "def _jupyter_server_extension_points(): return [{'module': 'jupyter_scheduler'}]"
    )
    with jupyter_server(project, "--ServerApp.jpserver_extensions=jupyter_scheduler=True") as server:
        assert server.request("GET", "scheduler/config").status_code == 404
        assert server.api("GET", "schedules") == []


def test_import(project):
    data = project.scratch / "jupyter"
    rows = [
        (
            str(uuid.uuid4()),
            name,
            "report.ipynb",
            "base",
            None,
            '["html"]',
            None,
            json.dumps({"n": "3"}),
            cron,
            "Asia/Tokyo",
            1,
            1,
            1.7e12,
        )
        for name, cron in (("good", "0 9 * * MON"), ("bad", "soon"))
    ]
    for row in rows:
        write_notebook(data / "scheduler_staging_area" / row[0] / "report.ipynb", "print(n * open('in.txt').read())")
        (data / "scheduler_staging_area" / row[0] / "in.txt").write_text("ab")
    columns = (
        "job_definition_id, name, input_filename, runtime_environment_name, runtime_environment_parameters,"
        "output_formats, tags, parameters, schedule, timezone, active, package_input_folder, create_time"
    )
    with sqlite3.connect(data / "scheduler.sqlite") as connection:
        connection.execute(f"CREATE TABLE job_definitions ({columns})")
        connection.executemany(f"INSERT INTO job_definitions VALUES ({', '.join('?' * 13)})", rows)
    before = {path: path.read_bytes() for path in data.rglob("*") if path.is_file()}

    outcome = project.json("schedule", "import")
    (good,) = outcome["imported"]
    assert [good[name] for name in ("paused", "cron", "timezone", "definition")] == [
        True,
        "0 9 * * MON",
        "Asia/Tokyo",
        rows[0][0],
    ]
    assert outcome["left"][0].startswith("bad: The cron expression")
    assert project.json("schedule", "import")["imported"] == []
    assert printed(read_notebook(Path(project.json("schedule", "run", "good")["steps"][0]["notebook"]))) == "ababab\n"
    assert {path: path.read_bytes() for path in before} == before
    assert "not a database of" in project.refusal(
        "schedule", "import", data / "scheduler_staging_area" / rows[0][0] / "in.txt"
    )
