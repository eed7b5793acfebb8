"""Each attempt is a function of `job_input`. All but the last fail after their writes."""

import contextlib
import sqlite3

import pandas as pd
import pytest
from nbrail.runtime.jobs.errors import UncommittedTransactionError, UserCodeError
from nbrail.runtime.jobs.retries import RetryJournal


@pytest.fixture
def run_attempts(job, tmp_path):
    job.execute_query("CREATE TABLE t (n INTEGER); INSERT INTO t VALUES (0)")

    def run_attempts(*attempts):
        for attempt in attempts:
            job._context.retry_journal = RetryJournal(str(tmp_path / "retry.jsonl"))
            attempt()
            with contextlib.suppress(UncommittedTransactionError):
                job._context.job.close()
        return [value for (value,) in job.execute_query("SELECT n FROM t ORDER BY n")]

    return run_attempts


def send(job, *values):
    job.send_tabular_data_for_ingestion([(value,) for value in values], ["n"], "t")


@pytest.mark.parametrize("kind", ["sqlite", "duckdb", "postgres", "mariadb"])
def test_retry_stores_each_row_once(job, run_attempts):
    def load(row_count):
        job.execute_query("CREATE TABLE IF NOT EXISTS t (n INTEGER); INSERT INTO t VALUES (:n)", parameters={"n": 1})
        job.send_object_for_ingestion(pd.DataFrame({"n": [2]}), "t")
        for value in [3, 3, 4, 3][:row_count]:
            job.send_object_for_ingestion({"n": value}, "t")

    assert run_attempts(lambda: load(1), lambda: load(3), lambda: load(4)) == [0, 1, 2, 3, 3, 3, 4]


def test_retry_sends_all_rows_after_its_own_delete(job, run_attempts):
    def load():
        job.get_managed_connection().execute("DELETE FROM t WHERE n > 0")
        send(job, 1, 2)

    assert run_attempts(load, load) == [0, 1, 2]


def test_retry_sends_rolled_back_rows_again_and_skips_committed_ones(job, run_attempts):
    def load(last_statement):
        for value, statement in ((1, "COMMIT"), (2, last_statement)):
            job.execute_query("BEGIN")
            send(job, value)
            job.execute_query(statement)

    assert run_attempts(lambda: load("SELECT 1"), lambda: load("COMMIT")) == [0, 1, 2]


@pytest.mark.parametrize("kind", ["sqlite"])
def test_retry_detects_delete_by_another_connection(job, run_attempts):
    def load():
        with contextlib.closing(sqlite3.connect(job._context.job.state.database_path, isolation_level=None)) as other:
            other.execute("DELETE FROM t WHERE n > 0")
        send(job, 1)

    assert run_attempts(load, load) == [0, 1]


@pytest.mark.parametrize("kind", ["sqlite"])
@pytest.mark.parametrize("watermark", ["query", "property"])
def test_incremental_retry_continues_after_its_watermark(job, run_attempts, watermark):
    def load():
        last = job.get_property("n", 0) if watermark == "property" else job.execute_query("SELECT MAX(n) FROM t")[0][0]
        send(job, last + 1)
        if watermark == "property":
            job.set_all_properties({"n": last + 1})

    assert run_attempts(load, load) == [0, 1, 2]


@pytest.mark.parametrize("kind", ["sqlite"])
@pytest.mark.parametrize("write", ["different rows", "insert select", "executemany", "template"])
def test_retry_fails_if_it_could_duplicate_rows(job, run_attempts, write):
    job.execute_query("CREATE TABLE source AS SELECT 1 AS n")
    values = iter([1, 2])
    load = {
        "different rows": lambda: send(job, next(values)),
        "insert select": lambda: job.execute_query("INSERT INTO t SELECT n FROM source"),
        "executemany": lambda: job.get_managed_connection().executemany("INSERT INTO t VALUES (?)", iter([(1,)])),
        "template": lambda: job.execute_template("insert", {"source_view": "source", "target_table": "t"}),
    }[write]
    with pytest.raises(UserCodeError, match=r"committed rows to 't'.*BEGIN and COMMIT"):
        run_attempts(load, load)
    assert run_attempts() == [0, 1]
