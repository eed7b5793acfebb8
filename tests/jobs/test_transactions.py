import pytest
from nbrail.runtime.jobs.errors import IngestionError, SqlError, UncommittedTransactionError, UserCodeError
from nbrail.runtime.jobs.statements import get_transaction_command

ALL_DATABASES = pytest.mark.parametrize("kind", ["sqlite", "duckdb", "postgres", "sqlalchemy", "mariadb"])


@pytest.fixture
def runtime(job):
    job.execute_query("CREATE TABLE t (n INTEGER); INSERT INTO t VALUES (1)")
    return job._context.job


def read_committed_values(job):
    job._context.job.databases.close()
    return [value for (value,) in job.execute_query("SELECT n FROM t ORDER BY n")]


def list_routes(job):
    """Return a function that executes one statement for each route. SQL files and cells share `script`."""
    return [
        job.execute_query,
        lambda sql: list(job._context.job.script(sql, "1.sql")),
        lambda sql: job.get_managed_connection().cursor().execute(sql),
    ]


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("-- load\n/* all */ begin", "begin"),
        ("BEGIN ISOLATION LEVEL SERIALIZABLE", "begin"),
        ("START TRANSACTION", "begin"),
        ("BEGIN NOT ATOMIC SELECT 1; END", None),
        ("END", "commit"),
        ("ROLLBACK WORK", "rollback"),
        ("ROLLBACK TO SAVEPOINT a", None),
        ("ROLLBACK WORK TO a", None),
        ("SELECT 'COMMIT'", None),
    ],
)
def test_transaction_command_is_recognized(sql, expected):
    assert get_transaction_command(sql) == expected


@ALL_DATABASES
def test_open_transaction_fails_step_on_every_route(job, runtime):
    for execute in list_routes(job):
        execute("BEGIN")
        execute("DELETE FROM t")
        job.send_object_for_ingestion({"n": 2}, "t")
        with pytest.raises(UncommittedTransactionError, match="when the step ended"):
            runtime.end_step()
        assert read_committed_values(job) == [1]


@ALL_DATABASES
def test_commit_and_rollback_apply_on_every_route(job, runtime):
    for execute in list_routes(job):
        for sql in ("BEGIN", "DELETE FROM t", "ROLLBACK", "START TRANSACTION", "INSERT INTO t VALUES (2)", "COMMIT"):
            execute(sql.replace("START", "BEGIN") if runtime.databases.get().title == "SQLite" else sql)
        execute("INSERT INTO t VALUES (3)")
        runtime.end_step()
    assert read_committed_values(job) == [1, 2, 2, 2, 3, 3, 3]


@ALL_DATABASES
def test_failed_script_rolls_back_its_transaction(job, runtime):
    with pytest.raises(SqlError, match="line 3"):
        list(runtime.script("BEGIN;\nDELETE FROM t;\nSELECT * FROM absent;\nCOMMIT", "1.sql"))
    runtime.end_step()
    assert read_committed_values(job) == [1]


@ALL_DATABASES
def test_closing_connection_with_open_transaction_raises(job, runtime):
    job.execute_query("BEGIN; DELETE FROM t")
    with pytest.raises(UncommittedTransactionError, match="connection was closed"):
        job.get_managed_connection().close()
    assert read_committed_values(job) == [1]


@pytest.mark.parametrize("kind", ["duckdb", "postgres", "sqlalchemy"])
def test_commit_of_aborted_transaction_raises(job, runtime):
    for commit in (*list_routes(job), lambda _: job.get_managed_connection().commit()):
        with pytest.raises(Exception, match="abc"):
            job.execute_query("BEGIN; INSERT INTO t VALUES (2); INSERT INTO t VALUES ('abc')")
        with pytest.raises(UserCodeError, match="cannot commit"):
            commit("COMMIT")
    assert read_committed_values(job) == [1]


@pytest.mark.parametrize("kind", ["sqlalchemy", "mariadb"])
def test_sqlalchemy_url_supports_savepoints_and_dbapi_rollback(job, runtime):
    job.execute_query("BEGIN; INSERT INTO t VALUES (2); SAVEPOINT a; DELETE FROM t; ROLLBACK TO SAVEPOINT a; COMMIT")
    connection = job.get_managed_connection()
    connection.cursor().execute("DELETE FROM t")
    connection.rollback()
    assert read_committed_values(job) == [1, 2]


@pytest.mark.parametrize("kind", ["mariadb"])
def test_table_creation_does_not_commit_mariadb_transaction(job, runtime):
    job.execute_query("BEGIN; DELETE FROM t")
    with pytest.raises(IngestionError, match="before BEGIN"):
        job.send_tabular_data_for_ingestion([(1,)], ["n"], "new")
    assert read_committed_values(job) == [1]


@pytest.mark.parametrize("kind", ["trino"])
def test_begin_is_rejected_without_transaction_support(job):
    with pytest.raises(UserCodeError, match="BEGIN is unsupported"):
        job.execute_query("START TRANSACTION")
