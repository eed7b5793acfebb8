import json

from support.notebooks import parameters

WAITING = "import os, time\nwhile not os.path.exists('go'): time.sleep(0.01)"


def test_40_runs_started_together_from_cold_all_succeed(project):
    path = project.notebook(parameters("n = 0"), "print(n)")
    commands = [project.popen("run", path, "-p", "n", number, "--json") for number in range(40)]
    runs = [json.loads(command.communicate(timeout=200)[0]) for command in commands]
    assert [project.show(run["id"]).printed for run in runs] == [f"{number}\n" for number in range(40)]
    assert {run["status"] for run in runs} == {"succeeded"}


def test_runs_wait_their_turn(project):
    project.env["NBRAIL_WORKERS"] = "2"
    path = project.notebook(WAITING)
    ids = [project.start(path) for _ in range(5)]
    project.wait(ids[1], lambda run: run.step["current_cell"])
    assert [project.show(each)["status"] for each in ids] == ["running", "running", "queued", "queued", "queued"]
    stopped = project.json("runs", "stop", ids.pop(3))
    assert (stopped["status"], stopped["started_at"], stopped["steps"][0]["notebook"]) == ("stopped", None, None)
    project.write("go", "")
    runs = [project.wait(each) for each in ids]
    assert {run["status"] for run in runs} == {"succeeded"}
    assert runs == sorted(runs, key=lambda run: run["started_at"])


def test_a_queued_run_uses_the_source_as_it_was_submitted(project):
    project.env["NBRAIL_WORKERS"] = "1"
    project.start(project.notebook(WAITING, name="first.ipynb"))
    path = project.notebook("print('as submitted')")
    submitted, run_id = path.read_bytes(), project.start(path)
    path.unlink()
    project.write("go", "")
    assert project.wait(run_id).printed == "as submitted\n"
    assert next(project.home.glob(f"runs/{run_id}/*/source.ipynb")).read_bytes() == submitted


def test_nested_runs_cannot_deadlock(project):
    project.env["NBRAIL_WORKERS"] = "1"
    nested = "import nbrail\nif depth: nbrail.run('job.ipynb', {'depth': depth - 1})"
    project.run(project.notebook(parameters("depth = 3"), nested), "--timeout", "100")
    assert [run["status"] for run in project.json("runs", "list")] == ["succeeded"] * 4
