"""`--changed` reuses a step of any library or program while nothing changed, and never after something did."""

import json
import os
import shutil
import socket
import subprocess

import pytest
from support.project import tracing

needs_r = pytest.mark.skipif(not shutil.which("Rscript"), reason="R is not installed.")

WRITE_RESULT = "\nopen('result', 'w').write(str(result))"
SET_DATA = "printf 'v\\n2\\n' > data.csv"
# Step file: (code that leaves 1 in the file `result`, shell command after which it leaves 2).
READERS = {
    "polars.py": ("import polars; result = polars.read_csv('data.csv')['v'][0]", SET_DATA),
    "duckdb.py": (
        "import duckdb; result = duckdb.sql('select count(*) from \"*.csv\"').fetchall()[0][0]",
        "cp data.csv b.csv",
    ),
    "arrow.py": ("import pyarrow; result = pyarrow.memory_map('data.csv').read()[2] - 48", SET_DATA),
    "sqlite.py": (
        "import sqlite3; result = sqlite3.connect('a.db').execute('pragma user_version').fetchone()[0] + 1",
        "python -c \"import sqlite3; sqlite3.connect('a.db').execute('pragma user_version = 1')\"",
    ),
    "subprocess.py": ("import os; result = os.popen('tail -n 1 data.csv').read()", SET_DATA),
    "pool.py": (
        "import multiprocessing, pathlib\nif __name__ != '__main__': result = 1\nelse:\n"
        "  with multiprocessing.Pool(1) as pool: result = pool.apply(pathlib.Path('data.csv').read_text)[2]",
        SET_DATA,
    ),
    "subinterpreter.py": (
        "import concurrent.futures, pathlib\nwith concurrent.futures.InterpreterPoolExecutor(1) as pool:\n"
        "  result = pool.submit(pathlib.Path('data.csv').absolute().read_text).result()[2]",
        SET_DATA,
    ),
    "shell.sh": ("tail -n 1 data.csv > result", SET_DATA),
    "path_lookup.sh": (
        "PATH=$PWD/bin:$PATH; seq 1 > result",
        "mkdir bin; printf '#!/bin/sh\\necho 2' > bin/seq; chmod +x bin/seq",
    ),
    "shell_test.sh": ("if [ -e flag ]; then echo 2; else echo 1; fi > result", "touch flag"),
    "shell_time.sh": ("if [ data.csv -nt other.txt ]; then echo 2; else echo 1; fi > result", "touch data.csv"),
    "changed_directory.sh": ("out=$PWD; cd current; cat v > $out/result", "ln -sfn two current"),
    "listed_link.sh": (
        "echo current/deep/* | wc -w > result",
        "mkdir two/deep; touch two/deep/a two/deep/b; ln -sfn two current",
    ),
    "dot_dot.sh": ("cat deep/../v > result", "echo 2 > one/v"),
}
PYTHON_CASES = {
    "ensured_directory.py": (
        "import os; os.makedirs('inbox', exist_ok=True); result = 1 + len(os.listdir('inbox'))",
        "touch inbox/a",
    ),
    "link.py": ("result = open('current/v').read()", "ln -sfn two current"),
    "link_target.py": ("import os; result = 1 if os.readlink('current') == 'one' else 2", "ln -sfn two current"),
    "failed_open.py": ("try: result = open('override').read()\nexcept OSError: result = 1", "echo 2 > override"),
    "modification_time.py": (
        "import os; open('data.csv').read(); result = 1 + (os.path.getmtime('data.csv') > 2000)",
        "touch data.csv",
    ),
    "mode.py": ("import os; result = 1 + os.access('other.txt', os.X_OK)", "chmod +x other.txt"),
    "hidden_directory.py": ("result = open('.cache/v').read()", "echo 2 > .cache/v"),
    "shadowing_module.py": (
        "import sys; sys.path.insert(0, 'one')\ntry: from optional import result\nexcept ImportError: result = 1",
        "echo 'result = 2' > one/optional.py",
    ),
    "edited_package.py": (
        "import sys; sys.path.insert(0, 'site-packages'); from installed import result",
        "echo 'result =  2' > site-packages/installed/__init__.py",
    ),
    "rewound_log.py": (
        "log = open('seen', 'a+'); log.seek(0); result = 1 + len(log.read())",
        "printf x > seen",
    ),
}
SET_UP = """
mkdir -p one/deep two .cache site-packages/installed; echo 1 | tee one/v > .cache/v; echo 2 > two/v
ln -s one current; ln -s one/deep deep; printf 'v\\n1\\n' > data.csv; touch -d @1000 data.csv
touch other.txt a.db seen result
echo 'result = 1' > site-packages/installed/__init__.py
"""


def check_cases(project, cases):
    """Run each case as a step in a directory of its own."""
    names = {file.partition(".")[0]: file for file in cases}
    steps = {}
    for name, file in names.items():
        code = cases[file][0] + WRITE_RESULT * file.endswith(".py")
        steps[name] = {"run": f"{name}/step.{file.partition('.')[2]}"}
        project.write(steps[name]["run"], code)
        subprocess.run(SET_UP, shell=True, check=True, cwd=project / name)
    path = project.pipeline(json.dumps({"steps": steps}))

    def read_results():
        return {name: (project / name / "result").read_text().strip() for name in names}

    assert project.run(path)["notices"] == []
    assert read_results() == dict.fromkeys(names, "1")
    for name in names:
        project.write(f"{name}/two/unrelated.txt", "")
    run = project.run(path, "--changed")
    assert {name: run.named(name)["reason"] for name in run.ran} == {}
    for name, file in names.items():
        subprocess.run(cases[file][1], shell=True, check=True, cwd=project / name, env=project.env)
    project.run(path, "--changed")
    assert read_results() == dict.fromkeys(names, "2")


@tracing
def test_reads_by_native_libraries_and_other_processes_decide_reuse(project):
    check_cases(project, READERS)


@pytest.mark.parametrize("trace", ["1", "0"])
def test_links_lookups_metadata_and_modules_decide_reuse(project, trace):
    project.env.setdefault("NBRAIL_TRACE", trace)
    check_cases(project, PYTHON_CASES)


@tracing
@needs_r
def test_step_reruns_only_for_variables_that_it_can_read(project):
    scripts = {
        "named.sh": "echo $REGION",
        "computed.sh": "part=NORTH; printenv ZONE_$part || true",
        "scanning.sh": "env | wc -l",
        "named.R": "Sys.getenv('REGION')",
        "prefix.py": "import os; [value for name, value in os.environ.items() if name.lower().startswith('app')]",
        "native.py": "import ctypes; ctypes.CDLL(None).getenv(b'REGION')",
        "child.py": "import os, sys; os.system(sys.executable + ' -c pass')",
        "idle.sh": "true",
    }
    steps = {file.replace(".", "_"): {"run": project.write(file, code).name} for file, code in scripts.items()}
    path = project.pipeline(json.dumps({"steps": steps}))
    project.run(path)
    read_any = {"scanning_sh", "prefix_py", "child_py"}
    for name, expected in (
        ("SSH_TTY", set()),
        ("APP_MODE", read_any),
        ("ZONE_NORTH", read_any | {"computed_sh"}),
        ("REGION", read_any | {"named_sh", "named_R", "native_py"}),
    ):
        project.env[name] = "new"
        assert set(project.run(path, "--changed").ran) == expected, name


@tracing
def test_native_output_that_was_replaced_or_deleted_is_written_again(project):
    project.notebook(
        "import duckdb, os", "duckdb.sql(f\"copy (select '{os.environ['CITY']}' as city) to 'clean.parquet'\")"
    )
    project.write("report.py", "import polars; print(polars.read_parquet('clean.parquet')['city'][0])")
    text = "steps:\n  job: {run: job.ipynb, inputs: [], env: {CITY: %s}}\n  report: {run: report.py, needs: job}"
    path = project.pipeline(text % "Oslo")
    for _ in range(2):  # DuckDB replaces an existing file by a rename.
        cell_files = project.run(path).step["cell_files"]
        assert [(cell["cell"], cell["reads"], cell["writes"]) for cell in cell_files] == [(2, [], ["clean.parquet"])]
    assert project.run(path, "--changed").ran == []
    project.run(project.pipeline(text % "Rome", name="other.rail.yaml"))
    run = project.run(path, "--changed")
    assert (run.step["reason"], run.named("report")["reads"]) == (
        "The output clean.parquet changed.",
        ["clean.parquet"],
    )
    with open(run.named("report")["log"]) as log:
        assert log.read() == "Oslo\n"
    (project / "clean.parquet").unlink()
    assert project.run(path, "--changed").step["reason"] == "The output clean.parquet was deleted."


def test_step_that_uses_the_network_is_reused_only_if_it_declares_inputs(project):
    with socket.create_server(("127.0.0.1", 0)) as server:
        project.notebook(f"import socket; socket.create_connection({server.getsockname()}).close()")
        path = project.pipeline("steps: {job: {run: job.ipynb}}")
        project.run(path)
        assert "reused only if it declares its `inputs`" in project.run(path, "--changed").step["reason"]
        project.pipeline("steps: {job: {run: job.ipynb, inputs: []}}")
        assert [project.run(path, "--changed").ran for _ in range(2)] == [["job"], []]


def test_unobserved_step_is_reused_only_if_it_declares_inputs_and_outputs(project):
    project.env["NBRAIL_TRACE"] = "0"
    project.write("data.csv", "v\n1\n")
    (project / "a.db").touch()
    files = ("polars.py", "arrow.py", "sqlite.py", "subprocess.py", "pool.py", "subinterpreter.py", "shell.sh")
    for file in files:
        project.write(f"use_{file}", READERS[file][0].replace("> result", ""))

    def run_twice(**declarations):
        steps = {file.partition(".")[0]: {"run": f"use_{file}", **declarations} for file in files}
        path = project.pipeline(json.dumps({"steps": steps}))
        project.run(path)
        return project.run(path, "--changed", "--dry-run")["steps"]

    assert all("declares its `inputs` and `outputs`" in step["reason"] for step in run_twice(inputs=["*.csv"]))
    assert {step["status"] for step in run_twice(inputs=["*.csv"], outputs=[])} == {"cached"}
    project.write("more.csv", "")
    steps = project.run("flow.rail.yaml", "--changed", "--dry-run")["steps"]
    assert {step["reason"] for step in steps} == {"The input more.csv is new."}


def test_temporary_files_bytecode_and_tracking_stores_do_not_prevent_reuse(project):
    project.env |= {"PYTHONPYCACHEPREFIX": str(project.scratch / "bytecode"), "TMPDIR": str(project.scratch)}
    project.write("helpers.py", "value = 1")
    project.notebook(
        "import helpers, ipykernel, os, tempfile, uuid",
        "open(ipykernel.get_connection_file()).read()",
        "with tempfile.TemporaryDirectory() as path: open(path + '/a', 'w').close(); os.listdir(path)",
        "tempfile.NamedTemporaryFile().close(); open('shared.log', 'a+').write('x')",
        "os.makedirs('mlruns/0', exist_ok=True); os.listdir('mlruns/0')",
        "os.mkdir(run := f'mlruns/0/{uuid.uuid4()}'); open(run + '/meta.yaml', 'w').write('x')",
    )
    path = project.pipeline("steps: {job: {run: job.ipynb, for_each: {n: [1, 2]}}}")
    assert not any("write" in notice for notice in project.run(path)["notices"])
    assert project.run(path, "--changed").ran == []
    project.write("helpers.py", "value = 2")
    assert project.run(path, "--changed").step["reason"] == "The input helpers.py changed."


@tracing
def test_data_job_that_declares_inputs_is_reused_until_its_database_changes(project):
    project.write("job/config.ini", "[vdk]\nsqlite_file = rows.db")
    project.write("job/1.sql", "CREATE TABLE IF NOT EXISTS t (v)")
    project.write("job/2.py", "def run(job_input): job_input.send_object_for_ingestion({'v': 1}, 't')")
    path = project.pipeline("steps: {job: {run: job, inputs: []}}")
    for _ in range(2):  # The second run changes a database that exists.
        project.run(path)
        assert project.run(path, "--changed").ran == []
    (project / "job/rows.db").unlink()
    assert project.run(path, "--changed").ran == ["job/1.sql", "job/2.py"]


def test_matplotlib_settings_read_by_the_forkserver_decide_reuse(project):
    path = project.notebook("import matplotlib; print(matplotlib.rcParams['font.size'])")
    project.run(path)
    assert project.run(path, "--changed").ran == []
    project.write("matplotlibrc", "font.size: 21")
    assert project.run(path, "--changed").printed == "21.0\n"


@tracing
def test_missing_link_is_found_for_native_readers_and_writers(project):
    project.write("write.py", "import duckdb; duckdb.sql(\"copy (select 1 as v) to 'clean.parquet'\")")
    project.write("read.py", "import polars; polars.read_parquet('clean.parquet')")
    path = project.pipeline("steps: {read: read.py, write: write.py}")
    for _ in ("missing", "left by the previous run"):
        run = project.run(path, "--workers", "1", exit_code=1)
        assert run["missing_links"] == [{"writer": "write", "reader": "read", "file": "clean.parquet"}]


def test_steps_may_share_a_database_without_an_order(project):
    insert = "import sqlite3\nwith sqlite3.connect('a.db') as db: db.execute('create table if not exists t (v)')"
    project.write("insert.py", f"{insert}; db.execute('insert into t values (1)')")
    run = project.run(project.pipeline("steps: {insert: {run: insert.py, for_each: {n: [1, 2, 3]}}}"))
    assert run["notices"] == []


def test_partial_run_rejects_results_of_other_parameters(project):
    project.write("load.sh", 'echo "{\\"city\\": \\"$city\\"}" > $NBRAIL_RETURNS')
    project.write("clean.sh", "true")
    project.write("report.sh", 'echo "$title $loaded"')
    path = project.pipeline("""
        params: {city: Oslo, title: a}
        steps:
          load: {run: load.sh, returns: [city]}
          clean: {run: clean.sh, needs: load}
          report: {run: report.sh, needs: clean, env: {loaded: "{{ steps.load.city }}"}}
    """)
    project.run(path)
    project.run(path, "-p", "city", "Rome")
    oslo = ("-p", "city", "Oslo")
    assert "another value of the parameter city" in project.refusal("run", path, "--only", "report", *oslo)
    project.run(path, "--only", "clean")  # It neither sets nor uses the parameter, so it builds on Rome's result.
    project.run(path, "--only", "load")
    assert "report depends on clean" in project.refusal("run", path, "--only", "report", *oslo)
    project.run(path, "--only", "clean")
    log = project.run(path, "--only", "report", "-p", "title", "b").named("report")["log"]
    assert os.path.getsize(log) == len("b Oslo\n")
