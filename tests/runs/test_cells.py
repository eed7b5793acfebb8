"""What a run does with cells, on both kinds of kernel."""

import json
import re

import nbformat
import pytest
from support.notebooks import code, markdown, notebook, parameters, printed
from support.project import FORKS


def test_only_tagged_cells_run_from_top_to_bottom(project):
    stale = {**code("print('no')"), "outputs": [{"output_type": "stream", "name": "stdout", "text": "old"}]}
    tagged = [code(f"print({number})", "job" if number % 2 else "vdk") for number in range(1, 12)]
    path = project.notebook(markdown("# Title"), parameters("a = 1"), stale, code("", "job"), *tagged)
    before = path.read_bytes()
    run = project.run(path, "-p", "a", "2")
    assert run.printed.split() == [str(number) for number in range(1, 12)]
    assert (run["completed_cells"], run["total_cells"]) == (12, 12)
    assert [cell["cell"] for cell in run.step["cell_times"]] == [2, *range(5, 16)]
    assert path.read_bytes() == before
    nbformat.validate(run.notebook)


def test_a_failure_is_recorded_with_its_cell(either_kernel):
    path = either_kernel.notebook(parameters("a = 1"), markdown("text"), "print('kept')", "{}['age']", "print('no')")
    run = either_kernel.run(path, "-p", "a", "2", exit_code=1)
    error = run.step["error"]
    assert (error["name"], error["message"], error["cell"], error["cell_id"]) == ("KeyError", "'age'", 4, "c4")
    assert (run["status"], run["completed_cells"], run["total_cells"]) == ("failed", 2, 4)
    assert run.printed == "kept\n"
    assert "KeyError: 'age'" in run.log
    nbformat.validate(run.notebook)


def test_a_dying_kernel_fails_its_cell_and_keeps_earlier_outputs(either_kernel):
    cases = [
        ("os._exit(1)", "exited with code 1"),
        ("os._exit(0)", "exited with code 0"),
        ("ctypes.string_at(0)", "SIGSEGV"),
        ("os.kill(os.getpid(), 9)", "SIGKILL"),
    ]
    for cell, ending in cases:
        run = either_kernel.run(either_kernel.notebook("import ctypes, os; print('kept')", cell, "1"), exit_code=1)
        assert (run.step["error"]["name"], run.step["error"]["cell"], run["completed_cells"]) == ("KernelDied", 2, 1)
        assert ending in run.step["error"]["message"]
        assert run.printed == "kept\n"


@pytest.mark.skipif(not FORKS, reason="An ordinary kernel reads its own stderr, and takes it along as it dies.")
def test_the_last_words_of_a_crash_are_kept(project):
    path = project.notebook("import ctypes, faulthandler; faulthandler.enable()", "ctypes.string_at(0)")
    assert "Segmentation fault" in project.run(path, exit_code=1).log


def test_a_failure_has_its_real_name_and_message(either_kernel):
    cases = [
        (["%no_such_magic"], "UsageError", "Line magic function `%no_such_magic` not found."),
        # As kedro.ipython does through rich: the traceback is printed, and no error output is sent.
        (
            ["get_ipython()._showtraceback = lambda *_: print('pretty')", "1 / 0"],
            "ZeroDivisionError",
            "division by zero",
        ),
        (["input()"], "StdinNotImplementedError", "does not support input requests"),
        (["def f(:"], "SyntaxError", "invalid syntax"),
        (["import sys; sys.exit(3)"], "SystemExit", "3"),
        (["exit(3)"], "SystemExit", "3"),
    ]
    for cells, name, message in cases:
        error = either_kernel.run(either_kernel.notebook(*cells), exit_code=1).step["error"]
        assert (error["name"], error["cell"]) == (name, len(cells))
        assert message in error["message"]


def test_a_result_that_cannot_be_shown_fails_its_cell(either_kernel):
    path = either_kernel.notebook("class A:\n    def __repr__(self): raise OSError('bad')\nA()")
    error = either_kernel.run(path, exit_code=1).step["error"]
    assert (error["name"], error["message"], error["cell"]) == ("OSError", "bad", 1)


def test_tags_allow_errors_and_skip_cells(either_kernel):
    path = either_kernel.notebook(code("1 / 0", "raises-exception"), code("1 / 0", "skip-execution"), "print('on')")
    run = either_kernel.run(path)
    assert (run["status"], run["completed_cells"], run["total_cells"], run.printed) == ("succeeded", 2, 2, "on\n")


def test_a_clean_exit_ends_the_notebook_as_a_success(either_kernel):
    for ending in ["import sys; sys.exit(0)", "raise SystemExit", "exit()"]:
        run = either_kernel.run(either_kernel.notebook(ending, "print('no')"))
        assert (run["status"], run["completed_cells"], run.printed) == ("succeeded", 1, "")


def test_interact_never_stalls(either_kernel):
    path = either_kernel.notebook("from ipywidgets import interact", *["interact(lambda x: x, x=10);"] * 15)
    for _ in range(5):
        assert either_kernel.run(path, "--cell-timeout", "30")["completed_cells"] == 16


def test_a_million_lines_are_all_in_the_log_and_cut_in_the_notebook(either_kernel):
    run = either_kernel.run(either_kernel.notebook("for n in range(1_000_000): print(n)", "print('after')"))
    everything = "".join(f"{number}\n" for number in range(1_000_000))
    assert run.log == f"── cell 1 ──\n{everything}── cell 2 ──\nafter\n"
    head, cut, tail = re.split(r"\n\[nbrail cut ([\d,]+) characters here.*\n", run.printed.removesuffix("after\n"))
    assert head + everything[len(head) : len(head) + int(cut.replace(",", ""))] + tail == everything
    assert len(head + tail) == 1_100_000


def test_5000_displays_all_arrive(either_kernel):
    outputs = either_kernel.run(either_kernel.notebook("for n in range(5000): display(n)")).notebook["cells"][0][
        "outputs"
    ]
    assert [output["data"]["text/plain"] for output in outputs] == [str(number) for number in range(5000)]


def test_a_flood_of_displays_is_cut_but_its_error_is_not(project):
    run = project.run(project.notebook("for n in range(10_050): display(n)\n1 / 0"), exit_code=1)
    assert "cut 50 more outputs" in printed(run.notebook, "stderr")
    assert run.notebook["cells"][0]["outputs"][-1]["ename"] == "ZeroDivisionError"
    assert "\n10049\n" in run.log


def test_500_cells_write_each_cell_once(project):
    """Saving the whole notebook after every cell is what makes time grow with the square."""
    measure = "print(next(line for line in open(f'/proc/{service}/io') if 'wchar' in line).split()[1])"
    project.run(project.notebook("1"))
    cells = [f"service = {project.service_pid()}\n{measure}", *["print('x' * 2000)"] * 498, measure]
    run = project.run(project.notebook(*cells))
    first, *_, last = run.printed.split()
    assert run["completed_cells"] == 500
    assert int(last) - int(first) < 50 * len(json.dumps(run.notebook))


def test_odd_outputs_do_not_break_the_run(either_kernel):
    path = either_kernel.notebook(
        "print('a\\udc80b\\0')",
        "display({'application/json': {'x': float('nan')}}, raw=True)",
        "display({'text/plain': 5}, raw=True)",
        "print('done')",
    )
    run = either_kernel.run(path)
    assert run.printed == "a\ufffdb\0\ndone\n"
    assert "malformed" in run["notices"][0]
    nbformat.validate(run.notebook)


def test_a_large_cell_and_a_large_output(either_kernel):
    path = either_kernel.notebook(f"text = '{'x' * 2_000_000}'", "display({'text/html': text * 5}, raw=True)")
    assert len(either_kernel.run(path).notebook["cells"][1]["outputs"][0]["data"]["text/html"]) == 10_000_000


VERSION_3 = {
    "nbformat": 3,
    "nbformat_minor": 0,
    "metadata": {"name": ""},
    "worksheets": [
        {
            "cells": [
                {"cell_type": "heading", "level": 1, "source": ["Old"], "metadata": {}},
                {
                    "cell_type": "code",
                    "input": ["a = 1\n", "print(a)"],
                    "language": "python",
                    "outputs": [],
                    "metadata": {},
                },
            ]
        }
    ],
}


def test_old_and_untidy_notebooks_run(project):
    cases = [
        VERSION_3,
        {**notebook(), "cells": [code(["a = 1\n", "print(a)"])]},
        notebook({**code("a = 1"), "id": "same"}, {**code("print(a)"), "id": "same"}),
    ]
    for document in cases:
        run = project.run(project.write("job.ipynb", json.dumps(document)))
        assert run.printed == "1\n"
        nbformat.validate(run.notebook)


def test_a_notebook_without_code_succeeds(project):
    run = project.run(project.notebook(markdown("Only words")))
    assert (run["status"], run["total_cells"]) == ("succeeded", 0)


def test_peak_memory_is_recorded(either_kernel):
    run = either_kernel.run(either_kernel.notebook("data = b'x' * 300_000_000", "del data"))
    assert 300e6 < run.step["peak_memory"] < 600e6
