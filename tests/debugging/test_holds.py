import asyncio
import os
from pathlib import Path
from types import SimpleNamespace

import pexpect
import psutil
import pytest
from nbrail.engine.holds import Holds
from nbrail.model.run import StepRun
from support.notebooks import code
from support.project import NBRAIL, Record, is_gone, wait_for

FAILING = """
import os
open('pid', 'a').write(f'{os.getpid()} ')
answer = 42
def divide(secret_local): return 1 / 0
divide(7 * 9)
"""


def pids(project):
    return (project / "pid").read_text().split()


def console(project, *arguments):
    env = project.env | {"TERM": "dumb", "JUPYTER_CONSOLE_TEST": "1"}
    terminal = pexpect.spawn(
        NBRAIL, ["runs", "debug", *arguments], cwd=project.folder, env=env, encoding="utf-8", timeout=30
    )
    terminal.expect(r"In \[\d+\]")
    return terminal


def enter(terminal, line, expected):
    terminal.sendline(line)
    terminal.expect(expected)


@pytest.mark.parametrize("target", ["job.ipynb", "job.py", "job"])
def test_the_terminal_console_has_the_variables_and_the_traceback(project, target):
    project.notebook(FAILING)
    project.write("job.py", FAILING)
    project.notebook(code(FAILING, "job"), name="job/1.ipynb")
    result = project.cli("run", target, "--hold", exit_code=1)
    assert "nbrail runs debug" in result.stdout
    terminal = console(project)
    enter(terminal, "answer + 1", "43")
    enter(terminal, "%debug", "ipdb>")
    enter(terminal, "p secret_local + 1", "64")
    enter(terminal, "q", r"In \[\d+\]")
    terminal.sendeof()
    terminal.expect(pexpect.EOF)
    [kernel] = pids(project)
    assert not is_gone(kernel)
    project.cli("runs", "release", project.json("runs", "list")[0]["id"])
    assert is_gone(kernel)


def test_what_was_typed_is_shown_and_a_kernel_left_in_the_debugger_still_resumes(either_kernel):
    project = either_kernel
    run = project.run(project.notebook("answer = 42", "1 / 0"), "--hold", exit_code=1)
    terminal = console(project)
    enter(terminal, "answer = '```' and 1; answer + 100", "101")
    enter(terminal, "%debug", "ipdb>")
    terminal.close(force=True)
    project.notebook("answer = 42", "print(answer)")
    resumed = Record(project.json("runs", "resume", run["id"]))
    assert resumed.printed == "1\n"
    assert "````python\nanswer = '```' and 1; answer + 100\n````" in resumed.notebook["cells"][1]["source"]


@pytest.mark.parametrize("ending", ["release", "delete", "expiry", "service stop"])
@pytest.mark.parametrize("target", ["job.ipynb", "job.py"])
def test_no_kernel_or_socket_is_left(project, ending, target):
    if ending == "expiry":
        project.env["NBRAIL_HOLD_SECONDS"] = "3"
    source = f"unflushed = open('unflushed', 'w'); unflushed.write('kept')\n{FAILING}"
    project.notebook(source)
    project.write("job.py", source)
    run = project.run(target, "--hold", exit_code=1)
    [kernel] = pids(project)
    sockets = {Path(each.laddr).parent for each in psutil.Process(int(kernel)).net_connections("unix") if each.laddr}
    assert len(sockets) == len(run["holds"]) == 1
    if ending == "expiry":
        wait_for(lambda: is_gone(kernel) and not any(map(os.path.exists, sockets)))
    else:
        project.cli(*(["service", "stop"] if ending == "service stop" else ["runs", ending, run["id"]]))
    assert is_gone(kernel)
    assert not any(map(os.path.exists, sockets))
    assert (project / "unflushed").read_text() == "kept"
    assert [each["holds"] for each in project.json("runs", "list")] in ([], [[]])


def test_a_held_kernel_frees_its_worker_and_its_database_and_keeps_the_service(project):
    project.env |= {"NBRAIL_WORKERS": "1", "NBRAIL_IDLE_SECONDS": "0.5", "VDK_DB_DEFAULT_TYPE": "duckdb"}
    project.env["VDK_DUCKDB_DATABASE"] = str(project / "only-one-writer.duckdb")
    path = project.notebook("job_input.execute_query('CREATE OR REPLACE TABLE t AS SELECT 1')", "1 / 0")
    runs = [project.run(path, "--hold", exit_code=1) for _ in range(2)]
    assert [run.step["error"]["name"] for run in runs] == ["ZeroDivisionError"] * 2
    service = psutil.Process(project.service_pid())
    with pytest.raises(psutil.TimeoutExpired):
        service.wait(2.5)


def test_holds_are_bounded_in_number_and_kept_only_on_request(project):
    path = project.notebook(FAILING)
    assert project.run(path, exit_code=1)["holds"] == []
    assert len(project.run(path, "--hold", "--each", "n", str(list(range(10))), exit_code=1)["holds"]) == 8
    wait_for(lambda: sum(not is_gone(pid) for pid in pids(project)) == 8)


@pytest.mark.parametrize(("sizes", "available", "left"), [([10, 30], 50, 2), ([30, 40, 5], 50, 2), ([10, 30], 5, 0)])
def test_the_largest_holds_give_way_when_memory_is_short(sizes, available, left):
    """The machine's figures are stand-ins, out of 100."""

    async def close():
        pass

    async def kept():
        holds = Holds(60, 100, lambda: available)
        for size in sizes:
            session = SimpleNamespace(process=SimpleNamespace(sample_memory=lambda size=size: size), close=close)
            holds.add("run", StepRun(name="step", file="job.ipynb"), session, None)
        for _ in range(5):
            await holds.review()
            await asyncio.sleep(0.01)
        return [hold.memory for hold in holds.of_run("run")]

    assert sorted(asyncio.run(kept())) == sorted(sizes)[:left]
