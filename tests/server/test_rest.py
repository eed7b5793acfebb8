import itertools
import os
import signal

from support.jupyter import jupyter_server
from support.notebooks import code, parameters, printed, read_notebook
from support.project import Record, wait_for

WAITING = "import os, time\nprint('waiting')\nwhile not os.path.exists('go'): time.sleep(0.01)\nprint('done')"


def test_a_run_from_start_to_deletion(project, server):
    project.notebook(parameters("n = 1; zip = ''"), "import os; print(n, zip, os.getcwd())", name="sub/job.ipynb")
    assert server.api("GET", "describe", target="sub/job.ipynb")["params"] == {"n": 1, "zip": ""}
    run = Record(server.wait(server.start("sub/job.ipynb", params={"n": 2}, text_params={"zip": "007"})))
    assert (run["path"], run.printed) == ("sub/job.ipynb", f"2 007 {project / 'sub'}\n")
    route = f"runs/{run['id']}"

    changed = server.api("PATCH", route, {"name": "Renamed", "completed_cells": 1})
    assert (changed["name"], changed["completed_cells"]) == ("Renamed", 1)
    assert server.api("GET", route) == changed
    again = Record(server.wait(server.api("POST", f"{route}/again", status=201)["id"]))
    assert again.printed == run.printed
    assert [each["id"] for each in server.api("GET", "runs")] == [again["id"], run["id"]]
    assert [each["id"] for each in server.api("GET", "runs", before=again["created_at"])] == [run["id"]]
    assert [each["id"] for each in server.api("GET", "runs", search="renamed", status=200)] == [run["id"]]
    server.api("DELETE", route, status=204)
    server.api("GET", route, status=404)


def test_stop_and_what_a_run_under_way_refuses(project, server):
    project.notebook("1", WAITING)
    route = f"runs/{server.start()}"
    wait_for(lambda: server.api("GET", route)["completed_cells"])
    assert server.api("PATCH", route, {"name": "Slow"})["name"] == "Slow"
    server.api("DELETE", route, status=409)
    stopped = server.api("PATCH", route, {"status": "stopped"})
    assert (stopped["status"], stopped["completed_cells"], stopped["name"]) == ("stopped", 1, "Slow")


def test_bad_requests_name_their_cause(project, server):
    project.notebook(parameters("alpha = 1"))
    project.write("broken.ipynb", "{")
    run = f"runs/{server.wait(server.start())['id']}"
    cases = [
        ("POST", "runs", [], 400, "JSON object"),
        ("POST", "runs", {}, 400, "target"),
        ("POST", "runs", {"target": 3}, 400, "target"),
        ("POST", "runs", {"target": "a\0b"}, 400, "target"),
        ("POST", "runs", {"target": "\ud800.ipynb"}, 400, "target"),
        ("POST", "runs", {"target": "x" * 5000}, 404, "does not exist"),
        ("POST", "runs", {"target": "missing.ipynb"}, 404, "missing.ipynb does not exist"),
        ("POST", "runs", {"target": "broken.ipynb"}, 400, "not a valid notebook"),
        ("POST", "runs", {"target": "job.ipynb", "params": {"alhpa": 1}}, 400, "Did you mean 'alpha'"),
        ("POST", "runs", {"target": "job.ipynb", "params": {"alpha": "\ud800"}}, 400, "not valid Unicode"),
        ("POST", "runs", {"target": "job.ipynb", "params": []}, 400, "params"),
        ("POST", "runs", {"target": "job.ipynb", "parms": {}}, 400, "parms"),
        ("GET", "runs?limit=many", None, 400, "limit"),
        ("GET", "runs?status=fine", None, 400, "status"),
        ("GET", "runs/nonsense", None, 404, "no run"),
        ("GET", "describe", None, 400, "target"),
        ("PATCH", run, {"status": "succeeded"}, 400, "status"),
        ("PATCH", run, {"name": " "}, 400, "name"),
        ("PATCH", run, {"completed_cells": -1}, 400, "completed_cells"),
        ("PATCH", run, {"completed_cells": 2}, 400, "above the run's 1 cells"),
        ("GET", f"{run}/steps/1/log", None, 404, "no log"),
        ("GET", f"{run}/steps/1/notebook", None, 404, "no step 1"),
        ("GET", f"{run}/steps/0/notebook?format=pdf", None, 400, "ipynb or html"),
        ("POST", f"{run}/steps/0/notebook", {"path": "job.ipynb", "overwrite": True}, 400, "overwrite the source"),
    ]
    for method, route, body, status, cause in cases:
        assert cause in server.api(method, route, body, status)["message"], (route, body)
    assert "not valid JSON" in server.request("POST", "nbrail/api/runs", data="{").json()["message"]
    assert len(server.api("GET", "runs")) == 1


def test_downloads_and_saving_to_the_project(project, server):
    project.notebook("print('<script>')")
    step = f"runs/{server.wait(server.start(name='a/b é'))['id']}/steps/0"
    log, executed, page = (
        server.request("GET", f"nbrail/api/{step}/{each}") for each in ("log", "notebook", "notebook?format=html")
    )
    assert (log.text, printed(executed.json())) == ("── cell 1 ──\n<script>\n", "<script>\n")
    assert page.headers["Content-Type"].startswith("text/html")
    assert page.headers["Content-Security-Policy"] == "sandbox"
    assert page.headers["Content-Disposition"].startswith("attachment; filename*=UTF-8''a%2Fb%20%C3%A9-")

    server.api("POST", f"{step}/notebook", {"path": "saved/out.ipynb"}, 201)
    assert printed(read_notebook(project / "saved/out.ipynb")) == "<script>\n"
    server.api("POST", f"{step}/notebook", {"path": "saved/out.ipynb"}, 409)
    server.api("POST", f"{step}/notebook", {"path": "saved/out.ipynb", "overwrite": True}, 201)


def test_a_test_run_deploys_the_code_that_it_ran_with_nobody_watching(project, server):
    def start_test():
        return server.api("POST", "deployments/test", {"run": {"target": "job.ipynb"}, "reason": " Why "}, 201)["id"]

    project.notebook(WAITING)
    server.api("PATCH", f"runs/{start_test()}", {"status": "stopped"})
    tested = start_test()
    project.notebook("1 / 0")
    project.write("go", "")
    assert server.wait(tested)["status"] == "succeeded"
    assert server.wait(start_test())["status"] == "failed"

    found = server.api("GET", "deployments", target="job.ipynb")
    assert [(each["number"], each["reason"], each["test_run"]) for each in found["versions"]] == [(1, "Why", tested)]
    assert found["moved_on"] == ["job.ipynb"]
    assert "run: " in server.api("POST", "deployments/test", {"target": "job.ipynb"}, 400)["message"]


def test_changes_to_any_run_are_pushed(project, server):
    path = project.notebook("1", "2")
    events = server.events("events")
    project.cli("runs", "list")
    assert next(events)["type"] == "watching"
    run_id = project.run(path)["id"]
    ended = next(event["run"] for event in events if event["run"]["ended_at"])
    assert (ended["id"], ended["path"], ended["completed_cells"]) == (run_id, "job.ipynb", 2)
    project.cli("runs", "delete", run_id)
    assert next(event for event in events if event["type"] == "deleted")["run"]["id"] == run_id


def test_progress_cells_and_log_are_pushed_and_catch_up(project, server):
    project.notebook("print('é')", code("'skipped'", "skip-execution"), WAITING)
    run_id = server.start()
    progress = server.events(f"runs/{run_id}/events")
    next(event for event in progress if event["steps"] and event["steps"]["0"]["completed_cells"] == 1)

    cells, log, offset = {}, "", 0

    def follow():
        nonlocal log, offset
        for event in server.events(f"runs/{run_id}/steps/0/events?log_offset={offset}"):
            cells.update(event.get("cells", {}))
            log, offset = log + event.get("text", ""), event.get("end", offset)
            yield printed({"cells": cells.values()})

    next(itertools.dropwhile(lambda text: text != "é\nwaiting\n" or "waiting" not in log, follow()))
    project.write("go", "")
    assert list(progress)[-1]["run"]["status"] == "succeeded"
    assert list(follow())[-1] == "é\nwaiting\ndone\n"
    assert log == "── cell 1 ──\né\n── cell 3 ──\nwaiting\ndone\n"
    tail = [event["text"] for event in server.events(f"runs/{run_id}/steps/0/events?log_offset=-8") if "text" in event]
    assert tail == ["done\n"]


def test_runs_outlive_the_jupyter_server_and_it_outlives_the_service(project):
    project.notebook(WAITING)
    with jupyter_server(project) as server:
        first, second = server.start(), server.start()
    with jupyter_server(project) as server:
        assert server.api("PATCH", f"runs/{first}", {"status": "stopped"})["status"] == "stopped"
        os.kill(project.service_pid(), signal.SIGKILL)
        assert wait_for(
            lambda: server.request("GET", f"nbrail/api/runs/{second}").json().get("status") == "interrupted"
        )


def test_an_active_run_counts_as_server_activity(project, server):
    def last_activity():
        return server.request("GET", "api/status").json()["last_activity"]

    project.start(project.notebook(WAITING))
    first = last_activity()
    second = wait_for(lambda: (now := last_activity()) > first and now)
    assert wait_for(lambda: last_activity() > second)


def test_the_server_can_host_the_engine_itself(project):
    project.env["NBRAIL_SERVICE"] = "0"
    project.notebook("print(1)")
    with jupyter_server(project) as server:
        assert Record(server.wait(server.start())).printed == "1\n"
