import json
import shutil
import subprocess
import sys

import pytest
from support.notebooks import parameters
from support.project import forking

LOOK_AROUND = """
import atexit, multiprocessing, os, pickle, sys
import numpy, matplotlib

def square(n): return n * n

if __name__ == "__main__":
    print(sys.argv, sys.path, __file__, __spec__, sorted(globals()), os.getcwd())
    print("IPython" in sys.modules, os.environ.get("MPLBACKEND"), sys.stdin.read())
    print(pickle.loads(pickle.dumps(os.stat))(".").st_ino)
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        print(pool.map(square, [3]))
    atexit.register(print, "goodbye")
    unflushed = open("unflushed.txt", "w"); unflushed.write("kept")
"""


@pytest.mark.parametrize("local_module", [True, False])
def test_a_python_script_behaves_as_under_python(either_kernel, local_module):
    project = either_kernel
    source = LOOK_AROUND
    if local_module:
        source = "import json, select\nprint(json.local, __name__)\nopen('unflushed.txt', 'w').write('kept')"
        project.write("json.py", "local = 1")
    script = project.write("job.py", source)
    expected = project.cli(script, "a b", "1.10", program=sys.executable).stdout
    (project / "unflushed.txt").unlink()
    run = project.run(project.pipeline("steps: {job: {run: job.py, args: [a b, 1.10]}}"))
    assert run.log == expected
    assert (project / "unflushed.txt").read_text() == "kept"
    if run.step["warm"] and not local_module:
        assert run.step["preloaded"] == ["matplotlib", "numpy"]


def test_a_python_scripts_traceback_is_pythons_own(either_kernel):
    script = either_kernel.write("job.py", "def f():\n    1 / 0\nf()\n")
    expected = subprocess.run([sys.executable, script], capture_output=True, text=True).stderr
    run = either_kernel.run(script, exit_code=1)
    assert run.log == expected
    assert run.step["error"]["message"] == "job.py exited with code 1: ZeroDivisionError: division by zero"


@pytest.mark.parametrize(
    ("name", "source"),
    [
        ("job.py", "import sys; print('disk is full', file=sys.stderr); sys.exit(3)"),
        ("job.sh", "echo disk is full >&2; exit 3"),
        ("job.R", "message('disk is full'); quit(status = 3)"),
    ],
)
def test_a_failing_script_shows_its_message_and_its_code(project, name, source):
    if name == "job.R" and not shutil.which("Rscript"):
        pytest.skip("R is not installed.")
    assert (
        f"{name} exited with code 3: disk is full"
        in project.cli("run", project.write(name, source), exit_code=1).stderr
    )


def test_parameters_reach_a_script_as_text_in_its_environment(project):
    odd = "$(touch ran) 'é'\n"
    script = project.write("job.sh", 'printf "%s|%s|%s" "$odd" "$version" "$list"')
    assert project.run(script, "-p", "odd", odd, "-p", "version", "1.10", "-y", "list: [a]").log == f'{odd}|1.10|["a"]'
    assert not (project / "ran").exists()


def test_a_script_times_out_and_windows_line_endings_are_named(project):
    assert (
        project.run(project.write("job.py", "while True: pass"), "--timeout", "0.5", exit_code=1).step["error"]["name"]
        == "Timeout"
    )
    assert "Windows line endings" in project.refusal("run", project.write("job.sh", "echo a\r\n"))


@forking
def test_steps_share_a_template_unless_their_variables_matter_at_import(project):
    project.env["PYTHONPATH"] = str(
        project.write("../lib/requests.py", "import os\nmode = os.environ.get('MODE')").parent
    )
    project.notebook(
        "import os, numpy, requests",
        "from threadpoolctl import threadpool_info",
        "seen = [requests.mode, os.environ.get('TITLE'), threadpool_info()[0]['num_threads']]",
    )

    def seen(name, values):
        step = {"run": "job.ipynb", "returns": ["seen"], "for_each": {"v": values}, "env": {name: "{{ v }}"}}
        run = project.run(project.pipeline(json.dumps({"steps": {"job": step}})))
        assert {tuple(each["preloaded"]) for each in run["steps"]} == {("numpy", "requests")}
        return [each["returns"]["seen"] for each in run["steps"]]

    assert [each[1] for each in seen("TITLE", ["a", "b", "c"])] == ["a", "b", "c"]
    assert project.json("service", "status")["templates"] == 2
    assert [each[0] for each in seen("MODE", ["a", "b"])] == ["a", "b"]
    assert seen("OMP_NUM_THREADS", ["1"])[0][2] == 1


def returned(project, *cells, names="[]", **options):
    project.notebook(*cells, **{key: options.pop(key) for key in ["kernel"] if key in options})
    return project.run(project.pipeline(f"steps: {{job: {{run: job.ipynb, returns: {names}}}}}"), **options).step


def test_returns_come_from_variables_scraps_and_metrics(either_kernel):
    glue = "display({'application/scrapbook.scrap.json+json': {'name': 'glued', 'data': [1]}}, raw=True)"
    document = {"metrics": [{"name": "auc", "numberValue": 0.5}]}
    metrics = f"import json; json.dump({document}, open('mlpipeline-metrics.json', 'w'))"
    variables = "import numpy as np; big = 2**70; mixed = {'a': (np.float32(0.5), np.bool_(True), None)}"
    step = returned(either_kernel, parameters("x = 1"), glue, metrics, variables, names="[big, mixed, glued]")
    assert step["returns"] == {"auc": 0.5, "glued": [1], "big": 2**70, "mixed": {"a": [0.5, True, None]}}
    assert returned(either_kernel, "'No metrics this time'")["returns"] == {}


def test_a_value_that_cannot_be_returned_fails_the_step(project):
    cases = [
        ("import pandas; x = [pandas.DataFrame()]", "x[0]: a DataFrame is not JSON"),
        ("x = {1: 2}", "its key 1 is not text"),
        ("x = float('nan')", "JSON has no nan"),
        ("x = 'a' * 2_000_000", "'x' is too large"),
        ("y = 1", "is to return 'x', but did not define it"),
    ]
    for cell, message in cases:
        assert message in returned(project, cell, names="[x]", exit_code=1)["error"]["message"]


def test_an_r_notebook_returns_its_variables(project):
    if not shutil.which("R"):
        pytest.skip("R is not installed.")
    kernel = project.kernelspec(
        "ir", ["R", "--slave", "-e", "IRkernel::main()", "--args", "{connection_file}"], language="R"
    )
    step = returned(project, "third <- 1 / 3; names <- c('a', 'b')", names="[third, names]", kernel=kernel)
    assert step["returns"] == {"third": 1 / 3, "names": ["a", "b"]}
