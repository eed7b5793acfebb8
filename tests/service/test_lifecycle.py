import os
import resource
import shutil
import signal
import stat
import sys
from pathlib import Path

import nbrail
import psutil
import pytest
from support.project import FORKS, is_gone, wait_for

pytestmark = pytest.mark.private_service

WAITING = "import os, time\nopen('pid', 'w').write(str(os.getpid()))\nwhile not os.path.exists('go'): time.sleep(0.01)"


def test_the_first_client_starts_it_and_stop_leaves_nothing(project):
    assert project.service_pid() is None
    project.run(project.notebook("import numpy"))
    service = psutil.Process(project.service_pid())
    family = [service.pid, *(child.pid for child in service.children(recursive=True))]
    socket_file = Path(project.python("from nbrail.process.location import socket_path; print(socket_path(), end='')"))
    for private in (socket_file.parent, project.home):
        assert stat.S_IMODE(private.stat().st_mode) == 0o700

    project.cli("service", "stop")
    assert is_gone(service.pid)
    wait_for(lambda: all(map(is_gone, family)))
    assert list(socket_file.parent.glob(f"{socket_file.name}*")) == []
    assert "not running" in project.cli("service", "stop").stdout


def test_stop_needs_force_while_runs_are_under_way(project):
    run_id = project.start(project.notebook(WAITING))
    kernel = project.read_when_written("pid")
    assert "--force" in project.refusal("service", "stop")
    project.cli("service", "stop", "--force")
    assert is_gone(kernel)
    assert project.show(run_id)["status"] == "stopped"


def test_it_leaves_when_idle_but_not_during_a_run(project):
    project.env["NBRAIL_IDLE_SECONDS"] = "0.5"
    run_id = project.start(project.notebook("import time; time.sleep(3)"))
    pid = project.service_pid()
    wait_for(lambda: is_gone(pid))
    assert project.show(run_id)["status"] == "succeeded"


def test_a_run_gets_its_callers_circumstances_never_the_services(either_kernel):
    project = either_kernel
    report = (
        "print(os.environ.get('FIRST'), os.environ.get('SECOND'), oct(os.umask(0)), r.getrlimit(r.RLIMIT_NOFILE)[0])"
    )
    path = project.notebook("import os, resource as r", report)

    def run(variable, umask, files):
        def limit():
            resource.setrlimit(resource.RLIMIT_NOFILE, (files, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))

        return project.run(path, env=project.env | {variable: "yes"}, umask=umask, preexec_fn=limit).printed

    assert run("FIRST", 0o027, 300) == "yes None 0o27 300\n"
    assert run("SECOND", 0o002, 500) == "None yes 0o2 500\n"


def test_the_environment_is_not_stored_and_may_hold_any_bytes(either_kernel):
    either_kernel.env |= {"TOKEN": "hunter2hunter2", "LATIN": "caf\udce9"}
    assert (
        either_kernel.run(either_kernel.notebook("import os; print(os.environb[b'LATIN'])")).printed == "b'caf\\xe9'\n"
    )
    assert not [path for path in either_kernel.home.rglob("*") if path.is_file() and b"hunter2" in path.read_bytes()]


def test_files_in_the_callers_folder_do_not_shadow_the_services_libraries(project):
    project.write("pydantic.py", "raise SystemExit('shadowed')")
    assert project.run(project.notebook("print(1)")).printed == "1\n"


def test_without_the_service_nothing_is_left_behind(project):
    project.env["NBRAIL_SERVICE"] = "0"
    path = project.notebook(
        "import psutil", f"me = psutil.Process(); print(me.pid, *(each.pid for each in me.parents()[:{2 + FORKS}]))"
    )
    run = project.run(path)
    wait_for(lambda: all(map(is_gone, run.printed.split())))
    assert project.show(run["id"]) == run
    assert "--detach needs" in project.refusal("run", path, "--detach")
    del project.env["NBRAIL_SERVICE"]
    assert project.service_pid() is None


def test_a_run_of_another_process_is_seen_stopped_and_not_taken_for_dead(project):
    path = project.notebook(WAITING)
    for ending, status in (("stop", "stopped"), ("kill", "interrupted")):
        (project / "pid").unlink(missing_ok=True)
        owner = project.popen("run", path, env=project.env | {"NBRAIL_SERVICE": "0"})
        kernel = project.read_when_written("pid")
        run_id = project.json("runs", "list")[0]["id"]
        assert project.wait(run_id, lambda run: run["status"] != "queued")["status"] == "running"
        if ending == "stop":
            project.cli("runs", "stop", run_id)
        else:
            owner.kill()
        owner.communicate(timeout=30)
        assert project.show(run_id)["status"] == status
        wait_for(lambda: is_gone(kernel))  # noqa: B023


def test_serve_runs_in_the_foreground(project):
    service = project.popen("service", "serve")
    assert "Serving" in service.stdout.readline()
    assert project.service_pid() == service.pid
    assert "running already" in project.refusal("service", "serve")
    project.run(project.notebook("1"))
    service.send_signal(signal.SIGTERM)
    complaints = service.communicate(timeout=30)[1]
    assert complaints == ""
    assert service.returncode == 0


def test_an_upgrade_hands_over_and_the_old_service_finishes_its_runs(project):
    package = shutil.copytree(Path(nbrail.__file__).parent, project.scratch / "installed/nbrail")
    project.env["PYTHONPATH"] = str(package.parent)
    run_id = project.start(project.notebook(WAITING))
    old = project.service_pid()
    source = package / "__init__.py"
    source.write_text(source.read_text().replace(nbrail.__version__, "99.0"))

    project.run(project.notebook("1", name="other.ipynb"))
    assert project.json("service", "status")["version"] == "99.0"
    assert project.show(run_id)["status"] == "running"
    project.write("go", "")
    assert project.wait(run_id)["status"] == "succeeded"
    wait_for(lambda: is_gone(old))


def test_a_home_that_is_removed_is_made_again(project):
    path = project.notebook("1")
    project.run(path)
    shutil.rmtree(project.home)
    run = project.run(path)
    assert [each["id"] for each in project.json("runs", "list")] == [run["id"]]


def test_a_very_long_home(project):
    project.env["NBRAIL_HOME"] = str(project.scratch.joinpath(*["long" * 20] * 5))
    assert project.run(project.notebook("print(1)")).printed == "1\n"


def test_a_bad_setting_is_named(project):
    project.env["NBRAIL_WORKERS"] = "many"
    assert "NBRAIL_WORKERS must be a number" in project.refusal("runs", "list")
    del project.env["NBRAIL_WORKERS"]
    assert project.json("runs", "list") == []


@pytest.mark.skipif(sys.platform != "linux", reason="Elsewhere Jupyter's own function is called.")
@pytest.mark.parametrize("variables", [{}, {"XDG_DATA_HOME": "/xdg"}, {"JUPYTER_DATA_DIR": "/data"}])
def test_the_default_home_is_in_jupyters_data_folder(monkeypatch, variables):
    from jupyter_core.paths import jupyter_data_dir
    from nbrail.process.location import home

    monkeypatch.setattr(os, "environ", {"HOME": "/home/user", **variables})
    assert home() == f"{jupyter_data_dir()}/nbrail"
