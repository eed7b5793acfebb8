from datetime import date

import numpy as np
import pandas as pd
import pytest
from nbrail.runtime.jobs.errors import UserCodeError
from nbrail.runtime.jobs.sql_text import Syntax, split, substitute

POSTGRES = Syntax(nested_comments=True, dollar_quotes=True)
AWKWARD = "O'Brien \\' \"; DROP TABLE t; -- {other} :other 100% $x$"
every_driver = pytest.mark.parametrize("kind", ["sqlite", "duckdb", "postgres", "sqlalchemy", "mariadb"])


@pytest.mark.parametrize(
    ("sql", "count"),
    [
        ("SELECT ';'; SELECT 'it''s;' ;; -- only; a comment", 2),
        ('SELECT 1 AS "a;b" /* ; /* ; */ ; */', 1),
        ("SELECT E'\\';'; SELECT '\\'; SELECT $t$;$$;$t$", 3),
        ("BEGIN; SELECT CASE WHEN a THEN 1 END; END;", 3),
        ("CREATE TEMP TRIGGER t AFTER INSERT ON a BEGIN SELECT CASE 1 WHEN 1 THEN new.end END; SELECT 2; END; END", 2),
        ("CREATE OR REPLACE FUNCTION f() RETURNS int BEGIN ATOMIC SELECT 1; SELECT 2; END; SELECT f()", 2),
        ("CREATE RULE r AS ON INSERT TO a DO (SELECT 1; SELECT 2); SELECT 3", 2),
    ],
)
def test_statements_end_only_at_their_own_semicolons(sql, count):
    assert len(split(sql, POSTGRES)) == count


@pytest.mark.parametrize(
    ("sql", "value", "expected"),
    [
        ("FROM {v} -- it's {v}", "a.b", "FROM a.b -- it's {v}"),
        ('SELECT "{v}"', 'a"b', 'SELECT "a""b"'),
        ("SELECT E'{v}'", "\\'", "SELECT E'\\\\'''"),
        ("SELECT $${v}$$", "it's", "SELECT $$it's$$"),
        ("DO $$ SELECT '{v}' $$", "it's", "DO $$ SELECT 'it''s' $$"),
        ("SELECT 1-{v}", -1, "SELECT 1- -1"),
    ],
)
def test_a_value_is_escaped_for_its_place(sql, value, expected):
    assert substitute(sql, {"v": value}, POSTGRES) == expected


@pytest.mark.parametrize("value", ["a$$; DROP TABLE t", "a$"])
def test_a_value_cannot_end_dollar_quotes(value):
    with pytest.raises(UserCodeError, match="Bind it"):
        substitute("SELECT $${v}$$", {"v": value}, POSTGRES)


@every_driver
def test_text_stays_text(job):
    job.get_arguments().update(name=AWKWARD, other="hit")
    rows = job.execute_query("SELECT '{name}', :name, :given, ':name 5%'", parameters={"given": AWKWARD})
    assert rows == [(AWKWARD, AWKWARD, AWKWARD, ":name 5%")]


@every_driver
def test_several_statements_with_values(job):
    sql = """CREATE TABLE t (n BIGINT, day DATE); INSERT INTO t VALUES (:n, :day), (NULL, NULL);
             SELECT n % 4 FROM t WHERE day = :day;"""
    assert job.execute_query(sql, parameters={"n": np.int64(7), "day": date(2030, 1, 31)}) == [(3,)]
    assert job.execute_query("DELETE FROM t") == []


@pytest.mark.parametrize("kind", ["duckdb", "postgres"])
def test_casts_and_slices_are_not_parameters(job):
    job.get_arguments().update(int=0, n=0)
    assert job.execute_query("SELECT '2'::int, (ARRAY[5, 6, 7])[1:n] FROM (SELECT 2 AS n) t") == [(2, [5, 6])]


def test_a_missing_value_stops_every_statement(open_job):
    job = open_job()
    job.set_all_secrets({"token": "hidden"})
    with pytest.raises(UserCodeError, match=":token"):
        job.execute_query("CREATE TABLE t (a); SELECT :token")
    assert job.execute_query("SELECT * FROM sqlite_master") == []
    with pytest.raises(UserCodeError, match="no SQL"):
        job.execute_query(" -- nothing\n")


def test_the_start_time_is_sql_of_each_database(job):
    assert job.execute_query("SELECT {pa__job_start_ts_expr} > '2020-01-01', '{pa__op_id}'") == [(True, "run-1")]


@every_driver
def test_the_managed_connection_sees_sent_rows_and_reopens(job):
    connection = job.get_managed_connection()
    cursor = connection.cursor()
    job.send_object_for_ingestion({"n": 1}, "t")
    assert cursor.execute("SELECT n FROM t").fetchall() == [(1,)]
    job.send_object_for_ingestion({"n": 2}, "t")
    connection.close()
    assert list(connection.execute("SELECT n FROM t ORDER BY n")) == [(1,), (2,)]


def test_the_managed_connection_shares_temporary_tables_and_transactions(job, kind):
    job.execute_query("CREATE TEMP TABLE t (n INTEGER)")
    connection = job.get_managed_connection()
    connection.cursor().executemany(f"INSERT INTO t VALUES ({'%s' if kind == 'postgres' else '?'})", [(1,), (2,)])
    connection.commit()
    connection.execute("BEGIN")
    job.send_object_for_ingestion({"n": 3}, "t")
    job.send_object_for_ingestion({"n": 3}, "new")
    connection.rollback()
    first = connection.execute("SELECT n FROM t ORDER BY n")
    assert first.fetchone() == (1,)
    assert job.execute_query("SELECT COUNT(*) FROM t") == [(2,)]
    assert first.fetchall() == [(2,)]


@pytest.mark.filterwarnings("error")
def test_pandas_reads_and_writes_sqlite_without_a_warning(open_job):
    connection = open_job().get_managed_connection()
    pd.DataFrame({"n": [1, 2]}).to_sql("t", connection, index=False)
    assert pd.read_sql("SELECT n FROM t WHERE n > ?", connection, params=(1,))["n"].tolist() == [2]


@pytest.mark.parametrize("kind", ["duckdb"])
def test_the_drivers_own_methods_are_forwarded(job):
    job.send_object_for_ingestion({"n": 1}, "t")
    assert job.get_managed_connection().execute("FROM t").df()["n"].tolist() == [1]
    assert job.execute_query('SELECT 5 AS "Count"') == [(5,)]
