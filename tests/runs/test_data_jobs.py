"""Data jobs through the whole product. tests/jobs has `job_input` itself."""

import json
import shutil
import sqlite3
from pathlib import Path

import pytest
from nbrail.runtime.jobs.state import JobState
from support.notebooks import code, parameters, printed, read_notebook

CASES = sorted(
    path.parent.name for path in (Path(__file__).parents[3] / "shared/cases/data-jobs").glob("*/expected.json")
)


def job(source):
    return code(source, "job")


def rows(project, query, folder="job"):
    return sqlite3.connect(JobState(project.home, project / folder).database_path).execute(query).fetchall()


def test_a_vdk_job_gives_the_tables_that_vdk_gave(project, shared):
    for name in CASES:
        folder = shutil.copytree(shared / "cases/data-jobs" / name, project / name, copy_function=shutil.copyfile)
        folder.chmod(0o755)
        expected, database = json.loads((folder / "expected.json").read_text()), project / "result.sqlite"
        project.env["VDK_SQLITE_FILE"] = str(database)
        project.run(name, "--arguments", json.dumps(expected["arguments"]), exit_code=0 if expected["ok"] else 1)
        connection = sqlite3.connect(database)
        tables = {}
        for (table,) in connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
            cursor = connection.execute(f'SELECT * FROM "{table}"')
            columns = [column[0] for column in cursor.description]
            tables[table] = {"columns": columns, "rows": sorted(map(list, cursor), key=json.dumps)}
        assert tables == expected["tables"], name
        database.unlink()


def test_steps_run_in_name_order_in_one_process(either_kernel):
    project = either_kernel
    project.write("job/10_create.SQL", "CREATE TEMP TABLE seen (what TEXT); INSERT INTO seen VALUES ('{who};')")
    project.write(
        "job/2_count.py", "import os, lib.counter\ndef run(job_input):\n    lib.counter.n += 1\n    print(os.getcwd())"
    )
    project.write("job/lib/counter.py", "n = 0")
    project.notebook(
        parameters("who = ''"), *(job(f"print({n})") for n in range(1, 12)), job("mine = who"), name="job/3_first.ipynb"
    )
    check = "import lib.counter; print(lib.counter.n, 'mine' in dir(), job_input.execute_query('SELECT * FROM seen'))"
    project.notebook(job(check), "print('scratch')", name="job/4_second.ipynb")
    project.notebook("1 / 0", name="job/5_untagged.ipynb")
    run = project.run("job", "--arguments", '{"who": "O\'Brien"}')
    assert run.ran == ["10_create.SQL", "2_count.py", "3_first.ipynb", "4_second.ipynb"]
    texts = [printed(read_notebook(step["notebook"])) for step in run["steps"]]
    assert texts[1:] == [f"{project.folder}\n", "".join(f"{n}\n" for n in range(1, 12)), '1 False [("O\'Brien;",)]\n']
    assert [(step["completed_cells"], step["total_cells"]) for step in run["steps"]] == [
        (1, 1),
        (1, 1),
        (13, 13),
        (1, 1),
    ]
    assert run.named("3_first.ipynb")["params"] == {"who": "O'Brien"}


def test_rows_are_there_for_the_next_cell_and_the_next_step(project):
    count = "print(job_input.execute_query('SELECT COUNT(*) FROM t'))"
    send = "job_input.send_tabular_data_for_ingestion(([n] for n in range(10_000)), ['order'], 't')"
    project.notebook(job(send), job(count), job(send), name="job/1.ipynb")
    project.notebook(job(count), name="job/2.ipynb")
    assert [printed(read_notebook(step["notebook"])) for step in project.run("job")["steps"]] == [
        "[(10000,)]\n",
        "[(20000,)]\n",
    ]


def test_skipping_the_remaining_steps_is_a_success(project):
    project.notebook(
        job("job_input.send_object_for_ingestion({'a': 1}, 't')\njob_input.skip_remaining_steps()"),
        job("1 / 0"),
        name="job/1.ipynb",
    )
    project.write("job/2.sql", "Not SQL")
    project.write("after.sh", "")
    run = project.run(project.pipeline("steps: {job: {run: job}, after: {run: after.sh, needs: [job]}}"))
    assert run.statuses == {"job/1.ipynb": "succeeded", "job/2.sql": "skipped", "after": "succeeded"}
    assert rows(project, "SELECT a FROM t") == [(1,)]


@pytest.mark.parametrize("ending", ["\r", "\r\n"])
def test_line_endings_make_no_difference(project, ending):
    (project / "job").mkdir()
    lines = ["\ufeffCREATE TABLE t (a TEXT);", "-- a note", "INSERT INTO t VALUES ('one", "two');"]
    (project / "job/1.sql").write_bytes(ending.join(lines).encode())
    lines = ["# a note", "def run(job_input):", "    job_input.execute_query('UPDATE t SET a = upper(a)')"]
    (project / "job/2.py").write_bytes(ending.join(lines).encode())
    project.run("job")
    assert rows(project, "SELECT a FROM t") == [("ONE\nTWO",)]


def test_a_failure_ends_the_job_and_names_its_cause(project):
    project.write("job/1.sql", "SELECT * FROM absent")
    project.write("job/2.sql", "SELECT 1")
    run = project.run("job", exit_code=1)
    assert list(run.statuses.values()) == ["failed", "skipped"]
    assert "no such table: absent" in run.step["error"]["message"]
    project.write("job/config.ini", "no section")
    (project / "job/3.sql").symlink_to("moved.sql")
    refusal = project.refusal("run", "job")
    assert "config.ini" in refusal
    assert "3.sql is a link to moved.sql, which does not exist" in refusal
    (project / "empty").mkdir()
    assert "not a data job" in project.refusal("run", "empty")
    assert "not valid JSON" in project.refusal("run", "job", "--arguments", "{")


def test_a_job_and_a_sql_file_as_steps_of_a_pipeline(project):
    project.write("create.sql", "CREATE TABLE IF NOT EXISTS t AS SELECT :city AS city")
    project.write("job/1.sql", "CREATE TEMP TABLE t AS SELECT '{city} {year}' AS text")
    write = "open('out.txt', 'w').write(job_input.execute_query('SELECT * FROM t')[0][0] + os.environ['END'])"
    project.write("job/2.py", f"import os\ndef run(job_input): {write}")
    path = project.pipeline("""
        params: {city: Oslo}
        steps:
          create: {run: create.sql, inputs: [], outputs: []}
          job: {run: job, params: {year: 2020}, env: {END: "!"}, inputs: [], outputs: [out.txt]}
    """)
    project.run(path)
    assert (project / "job/out.txt").read_text() == "Oslo 2020!"
    assert rows(project, "SELECT * FROM t", ".") == [("Oslo",)]
    assert project.run(path, "--changed").ran == []
    (project / "job/out.txt").unlink()
    assert project.run(path, "--changed").ran == ["job/1.sql", "job/2.py"]


def test_a_new_job_runs_and_converts_to_notebooks_that_give_the_same(project):
    project.cli("new", "job", "sales")
    assert "exists already" in project.refusal("new", "job", "sales")
    project.write(
        "sales/30_more.py",
        "def run(job_input):\n    print(__name__, job_input.execute_query('SELECT COUNT(*) FROM readings'))",
    )
    project.write("sales/40_plain.py", "print('between')")
    last = (
        "# coding: latin-1\nfrom __future__ import (\n annotations)\ndef run(job_input): print(__name__, ascii('é\f'))"
    )
    (project / "sales/50_last.py").write_bytes(last.encode("latin-1"))
    before = {path.name: path.read_bytes() for path in (project / "sales").iterdir()}
    project.cli("convert", "sales", "converted")
    assert {path.name: path.read_bytes() for path in (project / "sales").iterdir()} == before
    for folder in ("sales", "converted"):
        run = project.run(folder, "-p", "city", "007")
        assert "007" in Path(run.named("20_load.ipynb")["log"]).read_text()
        assert "30_more [(7,)]" in Path(run["steps"][2]["log"]).read_text()
        assert r"50_last '\xe9\x0c'" in Path(run["steps"][4]["log"]).read_text()
    assert run.ran == ["10_create.sql.ipynb", "20_load.ipynb", "30_more.py.ipynb", "40_plain.py", "50_last.py.ipynb"]


def test_secrets_reach_the_step_and_nothing_that_is_stored_or_shown(either_kernel):
    project, secret = either_kernel, "hunter2<'&>"
    setting = project.popen("secrets", "set", ".", "TOKEN", stdin=-1)
    assert secret not in setting.communicate(f"{secret}\n")[0]
    project.write("script.sh", 'printf "%s\\n" "$TOKEN"; echo "bad $TOKEN" >&2; exit 1')
    project.notebook(
        "import os, pandas, time\ntoken = job_input.get_secret('TOKEN')\n"
        "assert token == os.environ['TOKEN'] and len(token) == 11",
        "print(token[:4], end='', flush=True); print(token[4:], 'hunt', end='')",
        "display(pandas.DataFrame([token]), [token]); os.system('echo \"$TOKEN\"')",
        "job_input.set_all_secrets({'TOKEN': token, 'NEW': 'hunter' + '2-new'}); print(job_input.get_all_secrets())",
        "raise ValueError(token)",
    )
    project.notebook("token = job_input.get_secret('TOKEN')", name="return.ipynb")
    path = project.pipeline("""
        defaults: {env: {TOKEN: "{{ secrets.TOKEN }}"}}
        steps:
          job: {run: job.ipynb}
          script: {run: script.sh}
          return: {run: return.ipynb, returns: [token]}
    """)
    run = project.run(path, "--workers", "1", "-o", "{step}.html", exit_code=1)
    assert [step["error"]["message"].split(". ")[0] for step in run["steps"]] == [
        "****",
        "script.sh exited with code 1: bad ****",
        "'token' holds a secret",
    ]
    assert run.printed.startswith("**** hunt")
    stored = [path for path in (*project.home.rglob("*"), project / "job.html") if path.is_file()]
    [holder] = [path for path in stored if b"hunter2" in path.read_bytes()]
    assert (holder.name, holder.stat().st_mode & 0o777) == ("secrets.json", 0o600)
    assert project.json("secrets", "list", ".") == ["NEW", "TOKEN"]
    assert "`env` only" in project.refusal(
        "run", project.pipeline("steps: {a: {run: script.sh, args: ['{{ secrets.TOKEN }}']}}")
    )


def test_properties_persist_between_runs_and_can_be_set_from_the_shell(project):
    project.write(
        "job/1.py",
        "def run(job_input):\n"
        "    job_input.set_all_properties({**job_input.get_all_properties(), 'n': job_input.get_property('n') + 1})",
    )
    project.cli("properties", "set", "job", "n", "41", "--typed")
    project.cli("properties", "set", "job", "zip", "007")
    project.run("job")
    assert project.json("properties", "list", "job") == {"n": 42, "zip": "007"}
    assert project.json("properties", "delete", "job", "n") == {"zip": "007"}
    assert "Did you mean 'zip'" in project.refusal("properties", "delete", "job", "zipp")


def test_retry_stores_rows_once_and_resume_repeats_rolled_back_cells(project):
    fail_once = "import os\nif not os.path.exists({0!r}):\n    open({0!r}, 'w').close()\n    raise ConnectionError"
    project.notebook("job_input.send_object_for_ingestion({'n': 1}, 't')", fail_once.format("a"), name="retry.ipynb")
    run = project.run(project.pipeline("steps: {load: {run: retry.ipynb, retries: 1, retry_delay: 0}}"))
    assert (run.step["attempt"], run.step["writes"], rows(project, "SELECT n FROM t", ".")) == (2, [], [(1,)])
    assert not list(project.home.rglob("retry-*.jsonl"))

    begin = "job_input.execute_query('BEGIN; INSERT INTO t VALUES (2)')"
    project.notebook(begin, "pass")
    run = project.run("job.ipynb", "--hold", exit_code=1)
    assert "not committed when the step ended" in run.step["error"]["message"]
    project.notebook(begin, "pass", "job_input.execute_query('COMMIT')")
    project.cli("runs", "resume", run["id"])
    assert rows(project, "SELECT n FROM t", ".") == [(1,), (2,)]
