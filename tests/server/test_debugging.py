"""The routes for failed runs and data jobs. What they lead to is tested in tests/debugging and tests/runs."""

from support.notebooks import parameters
from support.project import Record, wait_for


def test_a_failed_run_is_held_compared_and_resumed(project, server):
    project.notebook(parameters("n = 1"), "kept = 6", "print(kept // n)")
    good = server.wait(server.start(params={"n": 1}))
    failed = server.wait(server.start(params={"n": 0}, hold=True))
    route = f"runs/{failed['id']}"
    assert [hold["step"] for hold in failed["holds"]] == [0]

    comparison = server.api("GET", f"{route}/compare")
    assert comparison["first"]["id"] == good["id"]
    assert comparison["params"] == [{"name": "n", "first": "1", "second": "0"}]
    assert [point["status"] for point in server.api("GET", "history", target="job.ipynb")] == ["succeeded", "failed"]
    server.api("GET", f"runs/{good['id']}/compare", status=404)
    server.api("POST", f"runs/{good['id']}/resume", status=409)
    server.api("POST", f"runs/{good['id']}/steps/0/kernel", status=404)

    kernel = server.api("POST", f"{route}/steps/0/kernel")
    assert server.api("POST", f"{route}/steps/0/kernel") == kernel
    project.notebook(parameters("n = 1"), "kept = 6", "print(kept * n)")
    assert [(step["resumed"], step["restarted"]) for step in server.api("GET", f"{route}/resume")["steps"]] == [
        (True, False)
    ]
    resumed = Record(server.wait(server.api("POST", f"{route}/resume", status=201)["id"]))
    assert (resumed["resumed_from"], resumed.printed) == (failed["id"], "0\n")
    wait_for(lambda: not server.api("GET", route)["holds"])
    server.api("DELETE", f"{route}/holds", status=204)
    assert (project / server.api("POST", f"{route}/steps/0/reproduce", status=201)["path"]).exists()


def test_a_job_is_created_set_up_and_converted(project, server):
    assert server.api("POST", "jobs", {"path": "daily"}, status=201) == {"notebook": "daily/20_load.ipynb"}
    server.api("POST", "jobs", {"path": "daily"}, status=409)
    server.api("POST", "jobs", {"path": "../daily"}, status=400)
    change = {"properties": {"day": 2, "note": "uses hunter2"}, "secrets": {"token": "hunter2"}}
    expected = {"properties": {"day": 2, "note": "uses ****"}, "secret_names": ["token"]}
    assert server.api("PATCH", "jobs/settings", change, path="daily") == expected
    assert server.api("GET", "jobs/settings", path="daily") == expected
    server.api("GET", "jobs/settings", path="..", status=400)

    assert [step["path"] for step in server.api("POST", "plan", {"target": "daily"})["steps"]] == [
        "daily/10_create.sql",
        "daily/20_load.ipynb",
    ]
    notebook = server.api("POST", "jobs", {"path": "copy", "convert": "daily"}, status=201)["notebook"]
    assert (project / notebook).exists()
    assert server.wait(server.start("copy"))["status"] == "succeeded"

    (project / "daily").rename(project / "weekly")
    server.api("POST", "jobs", {"path": "daily"}, status=201)
    assert server.api("GET", "jobs/settings", path="daily") == {"properties": {}, "secret_names": []}
    assert server.api("GET", "jobs/settings", path="weekly") == expected
