"""A resume applies the checks of `--changed` to finished steps and to the cells behind a held kernel."""

import shutil
import sqlite3

import pexpect
import pytest
from support.project import NBRAIL, Record, tracing

GATE = "assert os.path.exists('gate')"


def resume(project, *arguments):
    project.write("gate", "")
    run = Record(project.json("runs", "resume", *arguments))
    (project / "gate").unlink()
    return run


@tracing
def test_finished_native_step_runs_again_after_its_input_was_corrected(project):
    project.write("raw.csv", "v\n1\n2\n")
    project.write("ingest.py", "import duckdb; duckdb.sql(\"copy (from 'raw.csv') to 'clean.parquet'\")")
    project.write("total.py", f"import os, polars; {GATE}; print(polars.read_parquet('clean.parquet')['v'].sum())")
    path = project.pipeline("steps: {total: {run: total.py, needs: ingest}, ingest: ingest.py}")
    project.run(path, exit_code=1)
    assert resume(project).ran == ["total"]
    project.run(path, exit_code=1)
    project.write("raw.csv", "v\n100\n500\n")
    run = resume(project)
    assert (run.ran, run.log) == (["ingest", "total"], "600\n")


@tracing
def test_finished_step_is_not_repeated_for_rows_that_a_later_step_stored(project):
    insert = "import os, sqlite3\nwith sqlite3.connect('a.db') as db: db.execute('create table if not exists t (v)')"
    project.write("first.py", f"{insert}; db.execute('insert into t values (1)')")
    project.write("second.py", f"{insert}; db.execute('insert into t values (2)')\n{GATE}")
    project.run(project.pipeline("steps: {first: first.py, second: {run: second.py, needs: first}}"), exit_code=1)
    assert resume(project).ran == ["second"]
    connection = sqlite3.connect(project / "a.db")
    assert connection.execute("select count(*) from t where v = 1").fetchone() == (1,)
    connection.close()


def test_held_kernel_restarts_only_if_a_passed_cell_is_affected(project):
    project.write("in/a", "")
    project.env |= {"EARLY": "1", "LATE": "1"}
    path = project.notebook(
        "import os; values = [len(os.listdir('in')), os.environ['EARLY']]; open('part', 'w').write('x')",
        GATE,
        "print(*values, os.environ['LATE'], open('part').read())",
    )
    for change, cause, expected in (
        (lambda: project.env.update(LATE="2"), None, "1 1 2 x"),
        (lambda: project.env.update(EARLY="2"), "the variable EARLY changed", "1 2 2 x"),
        (lambda: project.write("in/b", ""), "the directory in changed", "2 2 2 x"),
        ((project / "part").unlink, "the output part was deleted", "2 2 2 x"),
    ):
        project.run(path, "--hold", exit_code=1)
        change()
        run = resume(project)
        assert (run.printed, run.step["resumed"]) == (f"{expected}\n", cause is None)
        assert cause is None or cause in run.step["reason"]


@tracing
@pytest.mark.skipif(not shutil.which("R"), reason="R with IRkernel is not installed.")
def test_held_r_kernel_gets_new_variables_and_restarts_for_a_changed_input(project):
    argv = ["R", "--slave", "-e", "IRkernel::main()", "--args", "{connection_file}"]
    cells = "x <- readLines('in.txt')", "stopifnot(file.exists('gate'))", "cat(x, Sys.getenv('LATE'))"
    path = project.notebook(*cells, kernel=project.kernelspec("ir", argv, language="R"))
    project.write("in.txt", "one\n")
    project.run(path, "--hold", exit_code=1)
    project.env["LATE"] = "new"
    run = resume(project)
    assert (run.printed, run.step["resumed"]) == ("one new", True)
    project.run(path, "--hold", exit_code=1)
    project.write("in.txt", "two\n")
    assert resume(project).printed == "two new"
    assert project.run(path.name, "--changed", "--dry-run").step["reason"] == "gate changed."


@tracing
def test_committing_the_fix_repeats_no_finished_step(project):
    commit = "git -c user.name=a -c user.email=a@example.org commit --quiet --allow-empty --message a"
    project.cli("-c", f"git init --quiet && {commit}", program="sh")
    project.write("trial.sh", "git rev-parse HEAD")
    project.write("report.sh", "test -e gate")
    project.run(project.pipeline("steps: {trial: trial.sh, report: {run: report.sh, needs: trial}}"), exit_code=1)
    project.cli("-c", commit, program="sh")
    assert resume(project).ran == ["report"]


def test_unobserved_step_is_reused_only_with_consent(project):
    project.env["NBRAIL_TRACE"] = "0"
    project.write("prepare.sh", "true")
    project.write("report.sh", "test -e gate")
    path = project.pipeline("steps: {prepare: prepare.sh, report: {run: report.sh, needs: prepare}}")
    project.run(path, exit_code=1)
    assert resume(project).ran == ["prepare", "report"]
    project.run(path, exit_code=1)
    assert resume(project, "--trust-unobserved").ran == ["report"]

    project.run(path, exit_code=1)
    project.write("gate", "")
    terminal = pexpect.spawn(NBRAIL, ["runs", "resume"], cwd=project.folder, env=project.env, timeout=60)
    terminal.expect("could not trace the files of prepare")
    terminal.sendline("y")
    terminal.expect(pexpect.EOF)
    assert project.show(project.json("runs", "list")[0]["id"]).ran == ["report"]
