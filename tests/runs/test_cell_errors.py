import gzip

import pytest
from nbrail.steps.cell_errors import find_cell_error
from support.notebooks import code

# Each cell, and the name of the step's error.
FAILING_CELLS = {
    "%run raises.py": "ZeroDivisionError",
    "%run exits.py": "SystemExit",
    "%run -m raises": "ZeroDivisionError",
    "%run raises.ipynb": "ZeroDivisionError",
    "%%capture\n1/0": "ZeroDivisionError",
    "%%capture\n%unknown_magic": "UsageError",
    "%%capture\n%%bash\nexit 3": "CalledProcessError",
    "%%time\n1/0": "ZeroDivisionError",
    "%%script not-installed\nx": "FileNotFoundError",
    "import os; os._exit(3)": "KernelDied",
    "import atexit, os; atexit.register(os._exit, 3)": "KernelDied",
}


def error(name, value=""):
    return {"ename": name, "evalue": value, "traceback": []}


@pytest.mark.parametrize(
    ("reply", "displayed_errors", "expected"),
    [
        ({"status": "ok"}, [], None),
        ({"status": "ok"}, [error("KeyError"), error("OSError")], error("KeyError")),
        ({"status": "error", **error("OSError")}, [error("KeyError")], error("OSError")),
        ({"status": "error", **error("SystemExit", "0")}, [error("KeyError")], error("KeyError")),
        ({"status": "error", **error("NoneType")}, [error("KeyError")], error("KeyError")),
        ({"status": "aborted"}, [], error("Aborted")),
        ({"status": "ok", "payload": [{"source": "ask_exit", "keepkernel": 2}]}, [], error("SystemExit", "2")),
    ],
)
def test_cell_error_combines_reply_and_displayed_errors(reply, displayed_errors, expected):
    assert find_cell_error(reply, displayed_errors, code("f()")) == expected


def run_each_cell(project, sources):
    """Run a pipeline with one notebook for each source, and return the name of each step's error."""
    project.write("raises.py", "1/0")
    project.write("exits.py", "raise SystemExit(2)")
    project.notebook("1/0", name="raises.ipynb")
    for index, source in enumerate(sources):
        project.notebook(source, "print('continued')", name=f"{index}.ipynb")
    steps = ", ".join(f"s{index}: {index}.ipynb" for index in range(len(sources)))
    run = project.run(project.pipeline(f"steps: {{{steps}}}"), exit_code=1)
    return [step["error"] and step["error"]["name"] for step in run["steps"]]


def test_suppressed_errors_fail_the_step_on_a_warm_kernel(project):
    passing_cells = ["!exit 1", code("%run raises.py", "raises-exception"), "%%capture\nraise SystemExit(0)"]
    assert run_each_cell(project, [*FAILING_CELLS, *passing_cells]) == [*FAILING_CELLS.values(), None, None, None]


def test_suppressed_errors_fail_the_step_on_a_standard_kernel(project):
    project.env["NBRAIL_WARM"] = "0"
    sources = ["%run raises.py", "%%capture\n%unknown_magic"]
    assert run_each_cell(project, sources) == [FAILING_CELLS[source] for source in sources]


def test_kernel_with_a_running_thread_closes_its_files(either_kernel):
    project = either_kernel
    project.env["NBRAIL_SERVICE"] = "0"
    project.notebook(
        "import gzip, threading, time\nfile = gzip.open('out.gz', 'wt')\nfile.write('data')",
        "threading.Thread(target=time.sleep, args=[600]).start()",
    )
    shorten_timeout = "import nbrail.steps.notebook as module; module.EXIT_SECONDS = 2"
    notices = project.python(f"{shorten_timeout}; import nbrail; print(nbrail.run('job.ipynb').notices)")
    assert "had not exited 2 s" in notices
    assert gzip.decompress((project / "out.gz").read_bytes()) == b"data"
