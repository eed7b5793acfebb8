"""Whole jobs through the entry points, with a shell in this process."""

import json
import sqlite3
import sys

import pandas as pd
import pytest
from IPython.core.interactiveshell import InteractiveShell
from nbrail.runtime.jobs import entry
from nbrail.runtime.jobs.errors import SqlError, UserCodeError
from nbrail.runtime.jobs.job_input import JobInput
from nbrail.runtime.jobs.state import JobState
from traitlets.config import Config

CASES = ["failing_cell", "ingest_objects", "mixed_notebooks", "nps_data", "parameters", "sql_step_order"]
FLOW = '%%vdkingest\n[sources.t]\n{}\n[destinations.d]\n[[flows]]\nfrom = "t"\nto = "d"'


@pytest.fixture
def shell(monkeypatch):
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
    monkeypatch.setattr(entry, "_notebook", None)
    shell = InteractiveShell.instance(config=Config({"HistoryManager": {"enabled": False}}))
    yield shell
    InteractiveShell.clear_instance()
    for name in [name for name in sys.modules if name.partition(".")[0] in ("vdk", "trail_tools")]:
        del sys.modules[name]


@pytest.fixture
def run(shell, folder, tmp_path):
    """Runs one cell of a job's notebook, and gives its value."""
    entry.begin_notebook(shell, str(folder), {"table": "t"}, str(tmp_path / "home"), "run-1")

    def run(source):
        result = shell.run_cell(source)
        result.raise_error()
        return result.result

    return run


@pytest.fixture
def step(folder, tmp_path):
    def step(name, source):
        (folder / name).write_text(source)
        runner = entry.run_sql_step if name.endswith(".sql") else entry.run_python_step
        runner(str(folder / name), str(folder), {"db": "a"}, str(tmp_path / "home"), "run-1")
        entry.end_step()

    return step


def run_job(shell, folder, arguments, home):
    job = (str(folder), arguments, str(home), "run-1")
    for path in sorted(folder.iterdir(), key=str):
        if path.suffix.lower() in (".sql", ".py"):
            (entry.run_python_step if path.suffix == ".py" else entry.run_sql_step)(str(path), *job)
        elif path.suffix == ".ipynb":
            shell.reset()
            entry.begin_notebook(shell, *job)
            for cell in json.loads(path.read_text())["cells"]:
                tagged = cell["cell_type"] == "code" and "vdk" in cell["metadata"].get("tags", [])
                if tagged and not shell.run_cell("".join(cell["source"])).success:
                    return False
        entry.end_step()
    return True


@pytest.mark.parametrize("name", CASES)
def test_vdk_jobs_give_their_expected_tables(shell, shared, tmp_path, monkeypatch, name):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    folder = shared / "cases" / "data-jobs" / name
    expected = json.loads((folder / "expected.json").read_text())
    assert run_job(shell, folder, expected["arguments"], tmp_path / "home") == expected["ok"]

    database = sqlite3.connect(JobState(tmp_path / "home", folder).database_path)
    assert {table for (table,) in database.execute("SELECT name FROM sqlite_master")} == set(expected["tables"])
    for table, content in expected["tables"].items():
        cursor = database.execute(f"SELECT * FROM {table}")
        assert [column[0] for column in cursor.description] == content["columns"]
        assert sorted(map(json.dumps, cursor)) == sorted(map(json.dumps, content["rows"]))


def test_a_sql_file_runs_on_each_database_that_it_names(step, folder, capsys):
    (folder / "config.ini").write_text("[vdk_a]\nsqlite_file = a.db\n[vdk_b]\nsqlite_file = b.db")
    step("1.sql", "-- both\n[{db}]\n[b]\nCREATE TABLE t (\n[v]\n);\nINSERT INTO t VALUES ('a;b')")
    assert [sqlite3.connect(file).execute("SELECT v FROM t").fetchall() for file in ("a.db", "b.db")] == [
        [("a;b",)]
    ] * 2
    assert "line 7: 1 row changed" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("name", "source", "message"),
    [
        ("1.sql", "SELECT 1;\n\n-- why\nSELECT * FROM absent", "1.sql, statement at line 4: no such table"),
        ("1.sql", "-- nothing", "1.sql: There is no SQL"),
        ("1.py", "def run(job): pass", r"def run\(job_input\)"),
        ("1.py", "async def run(job_input): pass", "plain function"),
        ("1.py", "def run(job_input): job_input.send_object_for_ingestion({'v': {1}}, 't')", "row 1, column 'v'"),
    ],
)
def test_a_bad_step_says_what_is_wrong(step, name, source, message):
    with pytest.raises(UserCodeError, match=message):
        step(name, source)


def test_rows_sent_before_a_skip_are_stored(step, capsys):
    source = (
        "def run(job_input):\n job_input.send_object_for_ingestion({'v': 1}, 't')\n job_input.skip_remaining_steps()"
    )
    with pytest.raises(entry.SkipRemainingStepsException):
        step("1.py", source)
    entry.close()
    step("2.sql", "SELECT * FROM t")
    assert "1 row" in capsys.readouterr().out


def test_a_sql_cell_binds_variables_and_assigns_its_result(run):
    run('name = "O\'Brien"; rows = [(name, 2**62 + 1), (name, None)]')
    run("job_input.send_tabular_data_for_ingestion(rows, ['a', 'b'], 't')")
    assert run("%%railsql found << --database default\nSELECT b, b FROM {table} WHERE a = :name") is None
    assert run("found").values.tolist() == [[2**62 + 1] * 2, [pd.NA] * 2]
    with pytest.raises(SqlError, match="line 3: no such table"):
        run("%%vdksql ignored words\nSELECT 1;\nSELECT * FROM absent")
    with pytest.raises(UserCodeError, match="Move that SQL"):
        run("%%vdksql CREATE TABLE copy AS\nSELECT 1")
    with pytest.raises(UserCodeError, match="SQL goes below"):
        run("%%railsql DELETE FROM t\nSELECT 1")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("in.csv", "\ufeffcode,n,x\r\n007,1,0.5\r\n12,,2\r\n"),
        ("in.csv", "code, n, x\n007, 1, 0.5\n,,\n12, , 2\n  \n"),
        ("in.csv", "code,n,x,\n007,1,0.5,\n12,,2,\n"),
        ("in.csv", ",n,x\n007,1,0.5\n12,,2\n"),
        ("in.jsonl", '{"code": "007", "n": 1, "x": 0.5}\n\n{"code": "12", "x": 2}'),
        ("in.json", '[{"code": "007", "n": 1, "x": 0.5}, {"code": "12", "x": 2}]'),
        ("in.parquet", None),
    ],
)
def test_an_ingest_cell_copies_a_file(run, folder, name, content):
    if content:
        (folder / name).write_text(content)
    else:
        pd.DataFrame({"code": ["007", "12"], "n": pd.array([1, None]), "x": [0.5, 2]}).to_parquet(folder / name)
    run(FLOW.format(f'name = "file"\nconfig = {{ path = "{name}" }}'))
    assert repr(run("job_input.execute_query('SELECT * FROM t')")) == "[('007', 1, 0.5), ('12', None, 2.0)]"


def test_an_ingest_cell_takes_neither_a_title_for_headings_nor_another_delimiter_for_text(run, folder):
    (folder / "in.csv").write_text("Sales,\n,\na,b\n1,2\n")
    with pytest.raises(UserCodeError, match="line 1: column 2 has no header"):
        run(FLOW.format('name = "file"\nconfig = { path = "in.csv" }'))
    (folder / "in.csv").write_text("\ufeffa;b\n1;2\n")
    with pytest.raises(UserCodeError, match='Set delimiter = ";"'):
        run(FLOW.format('name = "file"\nconfig = { path = "in.csv" }'))
    run(FLOW.format('name = "file"\nconfig = { path = "in.csv", delimiter = ";", encoding = "UTF8" }'))
    assert run("job_input.execute_query('SELECT a, b FROM t')") == [(1, 2)]


def test_sql_that_was_copied_from_a_web_page_is_told_of_its_spaces(step):
    step("a.sql", "SELECT 'a\xa0b'")
    with pytest.raises(SqlError, match="holds a non-breaking space"):
        step("a.sql", "SELECT\xa01")


@pytest.mark.parametrize("kind", ["sqlite", "duckdb", "postgres", "sqlalchemy"])
def test_an_ingest_cell_copies_a_query(job, run):
    run("%%railsql\nCREATE TABLE t (v TEXT); INSERT INTO t VALUES ('5%')")
    run(FLOW.format("name = 'query'\nconfig = { query = \"SELECT v || :table || '%' AS v FROM {table}\" }"))
    assert run("job_input.execute_query('SELECT v FROM t')") == [("5%",), ("5%t%",)]


@pytest.mark.parametrize(
    ("source", "message"),
    [("name = 'singer-tap'", "'singer-tap', which needs a VDK plugin"), ("name = 'csv'", "path"), ("=", "TOML")],
)
def test_an_ingest_cell_refuses_by_name(run, source, message):
    with pytest.raises(UserCodeError, match=message):
        run(FLOW.format(source))


def test_every_call_explains_itself():
    calls = [call for name, call in vars(JobInput).items() if not name.startswith("_")]
    assert len(calls) == 17
    assert all(call.__doc__ and "return" in call.__annotations__ for call in calls)
