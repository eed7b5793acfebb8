import os
import signal

import pytest
from support.project import FORKS, NBRAIL, is_gone, wait_for

FAMILY = """
import os, pathlib, subprocess, time
child = subprocess.Popen(['sh', '-c', 'trap "" INT TERM; sleep 600'])
# The daemon prints its own pid, so that it has left this session when the call returns.
daemon = subprocess.getoutput("setsid sh -c 'echo $$; exec sleep 600 > /dev/null 2>&1' &")
print('so far', flush=True)
pathlib.Path('pids').write_text(f'{os.getpid()} {child.pid} {daemon}')
"""


def test_stop_ends_the_whole_process_tree_and_keeps_the_outputs(either_kernel):
    project = either_kernel
    run_id = project.start(project.notebook("print('first')", FAMILY + "time.sleep(600)", "print('never')"))
    pids = project.read_when_written("pids").split()
    assert project.json("runs", "stop", run_id)["status"] == "stopped"
    assert all(map(is_gone, pids))
    run = project.show(run_id)
    assert (run["completed_cells"], run.step["current_cell"]["cell"], run.printed) == (1, 2, "first\nso far\n")
    assert run.step["peak_memory"]


def test_a_cell_that_ignores_the_interrupt_is_killed(either_kernel):
    stubborn = "import signal; signal.signal(signal.SIGINT, signal.SIG_IGN)\n" + FAMILY + "while True: pass"
    run_id = either_kernel.start(either_kernel.notebook(stubborn))
    pids = either_kernel.read_when_written("pids").split()
    assert either_kernel.json("runs", "stop", run_id)["status"] == "stopped"
    assert all(map(is_gone, pids))


def test_a_cell_that_catches_the_interrupt_does_not_carry_the_run_on(either_kernel):
    catching = FAMILY + "try: time.sleep(600)\nexcept KeyboardInterrupt: pass"
    run_id = either_kernel.start(either_kernel.notebook(catching, "open('went-on', 'w')"))
    either_kernel.read_when_written("pids")
    assert either_kernel.json("runs", "stop", run_id)["status"] == "stopped"
    assert not (either_kernel / "went-on").exists()


def test_stop_right_after_submitting(either_kernel):
    project = either_kernel
    path = project.notebook("import time; time.sleep(2)", "open('ran', 'w')")
    script = f"""
import time
from nbrail.process.caller import this_caller
from nbrail.service.client import Client
for delay in (0, 0, 0.002, 0.01, 0.05, 0.3, 0.6, 0, 0.002, 0.01):
    run = Client().call("start_run", request={{"target": "{path}"}}, caller=this_caller())
    time.sleep(delay)
    print(Client().call("change_run", id=run["id"], change={{"status": "stopped"}})["status"])
time.sleep(2.5)
"""
    assert project.python(script).split() == ["stopped"] * 10
    assert not (project / "ran").exists()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c_stops_the_run(project, number):
    command = project.popen("run", project.notebook(FAMILY + "time.sleep(600)"))
    pids = project.read_when_written("pids").split()
    command.send_signal(number)
    assert "stopped" in command.communicate(timeout=30)[0]
    assert command.returncode == 130
    assert all(map(is_gone, pids))


@pytest.mark.parametrize(("option", "what"), [("--timeout", "step"), ("--cell-timeout", "cell")])
def test_a_timeout_fails_the_cell_and_shows_where_it_was(either_kernel, option, what):
    path = either_kernel.notebook("import time", "print('begun'); time.sleep(600)")
    run = either_kernel.run(path, option, "5s", exit_code=1)
    error = run.step["error"]
    assert (error["name"], error["message"], error["cell"]) == ("Timeout", f"The {what} ran past its limit of 5 s.", 2)
    assert run.notebook["cells"][1]["outputs"][-1]["ename"] == "KeyboardInterrupt"


@pytest.mark.skipif(not FORKS, reason="An ordinary kernel waits for the stubborn child, and is killed with them all.")
def test_children_end_with_a_successful_run_but_a_daemon_stays(project):
    project.run(project.notebook(FAMILY))
    kernel, child, daemon = (project / "pids").read_text().split()
    try:
        wait_for(lambda: is_gone(kernel) and is_gone(child))
        assert not is_gone(daemon)
    finally:
        os.kill(int(daemon), signal.SIGKILL)


def test_a_killed_service_takes_its_kernels_along_and_the_run_reads_interrupted(either_kernel):
    project = either_kernel
    path = project.notebook("print('first')", "2", FAMILY + "time.sleep(600)", "4")
    command = project.popen("run", path)
    pids = project.read_when_written("pids").split()
    run_id = project.json("runs", "list")[0]["id"]
    project.wait(run_id, lambda run: run.step["peak_memory"] and list(project.home.glob("runs/*/*/draft.json")))
    os.kill(project.service_pid(), signal.SIGKILL)

    assert "went away" in command.communicate(timeout=30)[1]
    wait_for(lambda: all(map(is_gone, pids)))
    run = project.show(run_id)
    assert (run["status"], run.step["status"], run["completed_cells"]) == ("interrupted", "interrupted", 2)
    assert (run.step["current_cell"]["cell"], len(run.step["cell_times"])) == (3, 2)
    assert run.printed == "first\nso far\n"


def test_cells_that_ended_just_before_a_crash_are_kept(project):
    project.run(project.notebook("1"))
    killing = f"import os, time; time.sleep(0.01); os.kill({project.service_pid()}, 9); time.sleep(600)"
    project.cli("run", project.notebook(*[f"print({number})" for number in range(20)], killing), exit_code=1)
    run = project.show(project.json("runs", "list")[0]["id"])
    assert (run["status"], run["completed_cells"], len(run.printed.split())) == ("interrupted", 20, 20)


def test_stopping_a_run_stops_the_runs_that_it_started(project):
    project.notebook(FAMILY + "time.sleep(600)", name="inner.ipynb")
    outer = project.start(project.notebook(f"!{NBRAIL} run inner.ipynb"))
    pids = project.read_when_written("pids").split()
    project.cli("runs", "stop", outer)
    wait_for(lambda: [run["status"] for run in project.json("runs", "list")] == ["stopped", "stopped"])
    assert all(map(is_gone, pids))
