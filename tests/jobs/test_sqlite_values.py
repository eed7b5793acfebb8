"""SQL on SQLite compares decimals, timestamps and durations by value."""

from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal

import pandas as pd
import pytest

NOON = datetime(2030, 1, 31, 12)


@pytest.fixture
def job(open_job):
    return open_job()


def send(job, *values, table="t"):
    job.send_tabular_data_for_ingestion([(value,) for value in values], ["v"], table)


def count(job, condition, **parameters):
    return job.execute_query(f"SELECT COUNT(*) FROM t WHERE {condition}", parameters=parameters)[0][0]


@pytest.mark.parametrize("fraction", ["50", "5000000000000000000000001"])
def test_decimals_compare_numerically(job, fraction):
    values = [Decimal(f"{whole}.{fraction}") for whole in (9, 250, 10)]
    send(job, *values)
    assert [Decimal(str(value)) for (value,) in job.execute_query("SELECT v FROM t ORDER BY v")] == sorted(values)
    assert Decimal(str(job.execute_query("SELECT MAX(v) FROM t")[0][0])) == values[1]
    assert [count(job, "v > 100"), count(job, "v = :x", x=values[0]), count(job, "v + 1 > :x", x=values[2])] == [
        1,
        1,
        2,
    ]


def test_whole_decimals_divide_without_truncation(job):
    send(job, Decimal("10.00"))
    assert job.execute_query("SELECT v / 4, :x / 4 FROM t", parameters={"x": Decimal(10)}) == [(2.5, 2.5)]


def test_timestamps_compare_with_literals_functions_and_parameters(job):
    send(job, NOON - timedelta(hours=1), NOON, NOON.replace(hour=0), pd.Timestamp(NOON) - pd.Timedelta(1))
    assert count(job, "v >= '2030-01-31 12:00:00'") == count(job, "v = datetime('2030-01-31T12:00')") == 1
    assert count(job, "v < :x", x=NOON) == 3
    assert count(job, "v <= :x", x=NOON.date()) == 1
    assert count(job, "date(v) = :x", x=NOON.date()) == 4


def test_dates_compare_with_midnight_timestamps(job):
    send(job, date(2030, 1, 31))
    assert count(job, "v BETWEEN :x AND :x AND :x = t.v AND v IN (:x)", x=pd.Timestamp("2030-01-31")) == 1


def test_zoned_timestamps_compare_as_instants(job):
    oslo_noon = NOON.replace(tzinfo=timezone(timedelta(hours=1)))
    send(job, oslo_noon, NOON.replace(hour=11, minute=30, tzinfo=UTC))
    assert job.execute_query("SELECT MAX(v) FROM t") == [("2030-01-31 11:30:00+00:00",)]
    assert count(job, "v = :x", x=oslo_noon) == 1


def test_durations_compare_numerically(job):
    send(job, timedelta(seconds=9), timedelta(seconds=100))
    assert job.execute_query("SELECT MAX(v) FROM t") == [(100,)]
    assert count(job, "v > :x", x=timedelta(seconds=10)) == 1


@pytest.mark.parametrize(
    ("stored_text", "stored_value", "larger_value", "larger_text"),
    [
        ("9.50", Decimal("9.50"), Decimal("250.00"), "250.00"),
        ("2030-01-31T12:00:00", NOON, NOON.replace(hour=13), "2030-01-31T13:00:00"),
        (
            "2030-01-31T13:00:00+01:00",
            NOON.replace(tzinfo=UTC),
            NOON.replace(minute=5, tzinfo=UTC),
            "2030-01-31T13:05:00+01:00",
        ),
        ("PT1S", timedelta(seconds=1), timedelta(seconds=2), "PT2S"),
    ],
)
def test_existing_text_column_keeps_its_format(job, stored_text, stored_value, larger_value, larger_text):
    job.execute_query("CREATE TABLE t (v TEXT); INSERT INTO t VALUES (:x)", parameters={"x": stored_text})
    send(job, larger_value)
    assert job.execute_query("SELECT v FROM t") == [(stored_text,), (larger_text,)]
    assert count(job, "v = :x", x=stored_value) == count(job, "v > :x", x=stored_value) == 1


def test_template_converts_timestamps_to_format_of_target(job):
    job.execute_query("CREATE TABLE t (v TEXT); INSERT INTO t VALUES ('2030-01-31T11:00:00'), ('2030-01-31T12:00:00')")
    send(job, NOON, table="source")
    job.execute_template("periodic_snapshot", {"source_view": "source", "target_table": "t", "last_arrival_ts": "v"})
    assert job.execute_query("SELECT v FROM t") == [("2030-01-31T11:00:00",), ("2030-01-31T12:00:00",)]
