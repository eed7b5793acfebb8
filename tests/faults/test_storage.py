import contextlib
import sqlite3
import subprocess

import pytest
from support.postgres import postgres_server
from support.project import wait_for

pytestmark = pytest.mark.private_service

WAIT = "import os, time\nopen('waiting', 'w').write('x')\nwhile not os.path.exists('go'): time.sleep(0.01)"


@pytest.fixture
def small_disk(project):
    """Holds the home. Gives a function that mounts it again with other options."""
    disk = project.scratch / "disk"
    disk.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", disk], capture_output=True).returncode:
        pytest.skip("This user cannot mount a small disk.")
    project.home = disk / "home"
    project.env["NBRAIL_HOME"] = str(project.home)
    yield lambda options: subprocess.run(["mount", "-o", f"remount,{options}", disk], check=True)
    project.cli("service", "stop", "--force")
    log = (project.home / "service.log").read_text()
    subprocess.run(["umount", "--lazy", disk], check=True)
    assert "Traceback" not in log, log


def test_a_full_disk(either_kernel, small_disk):
    project = either_kernel
    before = project.run(project.notebook("print('kept')"))
    flood = project.notebook(
        "print('first')", "for _ in range(100): print('x' * 100_000)", "open('later', 'w')", name="a.ipynb"
    )
    told = project.cli("run", flood, exit_code=1).stderr
    assert "No space left on device" in told
    assert not (project / "later").exists()
    refused = project.cli("run", "job.ipynb", exit_code=1).stderr
    assert "disk is full" in refused or "No space left" in refused
    assert "Traceback" not in told + refused

    small_disk("size=64m")
    after = project.run("job.ipynb")
    wait_for(lambda: not project.json("service", "status")["active_runs"])
    project.cli("service", "stop")
    failed = project.show(project.json("runs", "list")[-2]["id"])
    assert (failed["status"], failed.printed[:6], failed["completed_cells"]) == ("failed", "first\n", 1)
    assert (project.show(before["id"]), after.printed) == (before, "kept\n")


@pytest.mark.parametrize("restarts_service", [False, True])
def test_full_disk_is_cleared_by_deleting_runs(project, small_disk, restarts_service):
    project.write("flood.sh", "head -c 9000000 /dev/zero | tr '\\0' x")
    run_id = project.run("flood.sh", exit_code=1)["id"]
    if restarts_service:
        project.cli("service", "stop")
        project.cli("runs", "prune", "--keep-runs", "0", "--yes")
    else:
        project.cli("runs", "delete", run_id)
    assert project.json("runs", "list") == []
    assert project.run(project.write("small.sh", "echo done")).log == "done\n"


def test_a_read_only_home(project, small_disk):
    before = project.run(project.notebook("open('ran', 'a').write('x')"))
    project.cli("service", "stop")
    small_disk("ro")
    assert "Read-only file system" in project.cli("run", "job.ipynb", exit_code=1).stderr
    small_disk("rw")
    assert (project.show(before["id"]), (project / "ran").read_text()) == (before, "x")


def test_a_locked_store(project):
    run_id = project.start(project.notebook(WAIT, "print('done')"))
    project.read_when_written("waiting")
    with contextlib.closing(sqlite3.connect(project.home / "store.sqlite")) as other:
        other.execute("BEGIN EXCLUSIVE")
        project.write("go", "")
        assert "database is locked" in project.cli("run", "job.ipynb", exit_code=1).stderr
    project.wait(run_id)
    project.cli("service", "stop")
    (run,) = project.json("runs", "list")
    assert (run["status"], project.show(run_id).printed) == ("succeeded", "done\n")


def test_postgresql_restarts(project):
    with postgres_server() as server:
        project.env["NBRAIL_STORE_URL"] = server
        run_id = project.start(project.notebook(WAIT, "print('done')"))
        project.read_when_written("waiting")
        with server.stopped():
            assert "The store cannot be used" in project.cli("run", "job.ipynb", exit_code=1).stderr
            project.write("go", "")
            assert "not in the history yet" in project.wait(run_id)["notices"][0]
        wait_for(lambda: not project.json("service", "status")["active_runs"])
        assert project.run("job.ipynb").printed == "done\n"
        project.cli("service", "stop")
        assert [run["status"] for run in project.json("runs", "list")] == ["succeeded"] * 2
        project.cli("service", "stop")


def test_sources_that_are_edited_or_deleted_in_mid_run(either_kernel):
    project = either_kernel
    project.notebook(WAIT, "print('as submitted')", name="a.ipynb")
    project.notebook("print('as submitted')", name="b.ipynb")
    for name, text in {"c.py": "print('as submitted')", "d.sh": "echo as submitted", "e.sql": "SELECT 1"}.items():
        project.write(name, text)
    later = "".join(f"\n  {name[0]}: {{run: {name}, needs: [a]}}" for name in ("b.ipynb", "c.py", "d.sh", "e.sql"))
    run_id = project.start(project.pipeline(f"steps:\n  a: a.ipynb{later}"))
    project.read_when_written("waiting")
    for name in ("a.ipynb", "flow.rail.yaml", "c.py"):
        (project / name).unlink()
    project.notebook("print('edited')", name="b.ipynb")
    project.write("d.sh", "echo edited")
    project.write("go", "")

    run = project.wait(run_id)
    assert run.statuses == {"a": "succeeded", "b": "succeeded", "c": "failed", "d": "succeeded", "e": "succeeded"}
    logs = {step["name"]: open(step["log"]).read().splitlines()[-1] for step in run["steps"] if step["log"]}  # noqa: SIM115
    # A script is read when its step starts, and the run keeps that text.
    assert [logs[name] for name in "abd"] == ["as submitted", "as submitted", "edited"]
    assert "c.py" in run.named("c")["error"]["message"]
    assert next((project.home / "runs" / run_id).glob("*-d/source.sh")).read_text() == "echo edited"


@pytest.mark.parametrize(("in_place", "status"), [(True, "failed"), (False, "succeeded")])
def test_a_shell_script_that_changes_under_its_shell_does_not_count_as_a_success(project, in_place, status):
    text = "echo x > waiting; until [ -e go ]; do sleep 0.01; done\n" + "#\n" * 10_000 + "echo {}\n"
    run_id = project.start(project.write("job.sh", text.format("old")))
    project.read_when_written("waiting")
    project.write("job.sh" if in_place else "saved.sh", text.format("new")).replace(project / "job.sh")
    project.write("go", "")

    run = project.wait(run_id)
    assert (run["status"], run.log) == (status, "new\n" if in_place else "old\n")
    assert not in_place or "job.sh was edited while it ran" in run.step["error"]["message"]
