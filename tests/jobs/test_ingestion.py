import collections
import json
import multiprocessing
import tracemalloc
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from nbrail.runtime.jobs.errors import IngestionError, UserCodeError

MOMENT = datetime(2030, 1, 31, 12, 30, 1, 123456)
NESTED = {"a": [1, {"b": None}], "c": "it's ✓"}
SAMPLES = {
    "order": 2**40,
    "unit price": 1234567.89,
    'say "hi" 5%': "007\t\\N\n'",
    "exact": Decimal("1.10"),
    "huge": 2**70,
    "flag": True,
    "raw": b"\x00\xff'",
    "day": MOMENT.date(),
    "clock": MOMENT.time(),
    "moment": MOMENT,
    "zoned": MOMENT.replace(tzinfo=UTC),
    "span": timedelta(days=-1, microseconds=5),
    "far": float("inf"),
}


def column(job, name="v", table="t"):
    return [value for (value,) in job.execute_query(f'SELECT "{name}" FROM {table}')]


def send(job, values):
    job.send_tabular_data_for_ingestion(([value] for value in values), ["v"], "t")


@pytest.mark.parametrize("copies", [1, 2_500])
def test_values_come_back_as_they_were_sent(job, kind, copies):
    row = {**SAMPLES, "nested": NESTED, "id": uuid.UUID(int=1)}
    job.send_tabular_data_for_ingestion([*[row] * copies, {"order": 0}], destination_table="t")
    *stored, nested, identifier = job.execute_query('SELECT * FROM t WHERE "order" > 0 LIMIT 1')[0]
    expected = dict(SAMPLES)
    if kind == "sqlite":
        expected.update({name: str(value) for name, value in SAMPLES.items() if isinstance(value, date | time)})
        expected.update(exact=1.1, huge=str(2**70), span=-86399.999995)
    assert dict(zip(SAMPLES, stored, strict=True)) == expected
    assert str(stored[3]) == ("1.1" if kind == "sqlite" else "1.10")
    assert (nested if kind == "postgres" else json.loads(nested), identifier) == (NESTED, str(uuid.UUID(int=1)))
    assert job.execute_query('SELECT * FROM t WHERE "order" = 0') == [(0, *[None] * (len(row) - 1))]


@pytest.mark.parametrize("form", ["pandas", "itertuples", "polars", "lazy", "arrow", "reader"])
def test_tables_keep_their_values_and_gaps(job, kind, form):
    frame = pd.DataFrame(
        {
            "n": pd.array([2**62 + 1, None], dtype="Int64"),
            "x": [0.1, np.nan],
            "s": ["007", None],
            "at": pd.Series([MOMENT, pd.NaT], dtype="datetime64[ns]"),
            "c": pd.Categorical(["red", None]),
            "b": pd.array([True, None], dtype="boolean"),
            "fine": pd.to_datetime(["2030-01-31T00:00:00.000000001", None]),
        }
    )
    arrow = pa.Table.from_pandas(frame, preserve_index=False)
    forms = {"pandas": frame, "itertuples": frame.itertuples(index=False), "arrow": arrow, "reader": arrow.to_reader()}
    forms.update(polars=pl.from_arrow(arrow), lazy=pl.from_arrow(arrow).lazy())
    job.send_tabular_data_for_ingestion(forms[form], destination_table="t")
    full, gaps = job.execute_query("SELECT * FROM t")
    assert full[:-1] == (2**62 + 1, 0.1, "007", str(MOMENT) if kind == "sqlite" else MOMENT, "red", True)
    assert pd.Timestamp(full[-1]) == frame["fine"][0]
    assert gaps == (None,) * 7


def test_nanoseconds_inside_a_polars_list_are_kept(open_job):
    job = open_job()
    job.send_object_for_ingestion(pl.DataFrame({"v": pl.Series([1]).cast(pl.Datetime("ns")).implode()}), "t")
    assert column(job) == ['["1970-01-01T00:00:00.000000001"]']


def test_dataframe_index_is_stored_unless_it_numbers_rows(job):
    sales = pd.DataFrame({"city": ["Oslo", "Rome", "Oslo"], "year": [1, 1, 1], "amount": [1, 2, 3]})
    totals = sales.groupby("city")[["amount"]].sum()
    job.execute_query("CREATE TABLE existing (amount INTEGER)")
    cases = {
        "named": (totals, None, ("Oslo", 4)),
        "levels": (sales.groupby(["city", "year"]).sum(), None, ("Oslo", 1, 4)),
        "labels": (totals.rename_axis(None), None, ("Oslo", 4)),
        "filtered": (sales[sales.amount > 1], None, ("Rome", 1, 2)),
        "also_a_column": (sales.set_index("city", drop=False), None, ("Oslo", 1, 1)),
        "selected": (totals, ["amount", "city"], (4, "Oslo")),
        "renamed": (totals, ["a", "b"], ("Oslo", 4)),
        "not_selected": (totals, ["amount"], (4,)),
        "existing": (totals.reset_index(drop=True), None, (4,)),
    }
    with pytest.raises(UserCodeError, match="no column for the DataFrame's index 'city'"):
        job.send_tabular_data_for_ingestion(totals, None, "existing")
    assert job.execute_query("SELECT * FROM existing") == []
    for table, (frame, column_names, expected) in cases.items():
        job.send_tabular_data_for_ingestion(frame, column_names, table)
        assert job.execute_query(f"SELECT * FROM {table}")[0] == expected, table
    assert list(totals.columns) == ["amount"]


def test_names_pick_or_rename_a_tables_columns(open_job):
    job = open_job()
    frame = pd.DataFrame({"a": [1], "b": [2]})
    job.send_tabular_data_for_ingestion(frame, ["b", "a"], "picked")
    job.send_tabular_data_for_ingestion(frame, pd.Index(["x", "y"]), "renamed")
    job.send_tabular_data_for_ingestion(frame.to_numpy(), frame.columns, "array")
    assert job.execute_query("SELECT picked.*, x, array.b FROM picked, renamed, array") == [(2, 1, 1, 2)]


@pytest.mark.parametrize(
    ("early", "late"),
    [
        (1, 1.5),
        (2**62 + 1, 0.5),
        (1, 2**70),
        (0.1 + 0.2, 2**62 + 1),
        (0.5, Decimal("0.12345678901234567890123")),
        (0.7, Decimal("0.12345678901234567890123")),
        (Decimal("1.10"), Decimal("1.105")),
        (Decimal("9" * 37), Decimal("0.001")),
        (1, "007"),
        (True, 2),
        (MOMENT.date(), MOMENT),
        (MOMENT, MOMENT.replace(tzinfo=UTC)),
        (None, 5),
    ],
)
def test_a_later_batch_is_stored_exactly_or_refused(job, kind, small_batches, early, late):
    def meaning(value):
        if isinstance(early, date):
            return pd.Timestamp(value)
        return value if value is None or isinstance(late, str) else Decimal(str(int(value) if value is True else value))

    values = [early] * 4 + [late]
    try:
        send(job, values)
    except IngestionError as error:
        refusal = str(error)
        assert "row 5, column 'v'" in refusal
        values.pop()
    assert list(map(meaning, column(job))) == list(map(meaning, values))


@pytest.mark.parametrize("kind", ["duckdb", "postgres"])
def test_columns_that_the_run_made_are_widened(job, small_batches):
    rows = [(1, 1, Decimal("1.1"), None, MOMENT.date())] * 4 + [(1.5, 2**70, Decimal("1.105"), 7, MOMENT)]
    job.send_tabular_data_for_ingestion(rows, list("abcde"), "t")
    job.send_object_for_ingestion({"f": "new"}, "t")
    assert job.execute_query("SELECT * FROM t")[4:] == [(*rows[4], None), (*[None] * 5, "new")]


@pytest.mark.parametrize("kind", ["duckdb", "postgres", "sqlalchemy"])
@pytest.mark.parametrize(
    ("declared", "good", "bad"),
    [
        ("INTEGER", "7", 1.5),
        ("INTEGER", 2.0, 2**40),
        ("DECIMAL(5,2)", 1.25, Decimal("1.255")),
        ("REAL", 0.5, 1234567.89),
        ("DATE", "2030-01-31", "2030-01-31 10:30"),
        ("DATE", datetime(2030, 1, 31), MOMENT),
        ("TIMESTAMP(3)", "2030-01-31T10:30:00.123", MOMENT),
        ("TIMESTAMP", MOMENT, "2030-01-31T10:30:00+02:00"),
        ("INTEGER[]", [1, None], [1.5]),
        ("TEXT", 0.1, object()),
    ],
)
def test_the_users_column_refuses_what_it_would_round(job, declared, good, bad):
    job.execute_query(f"CREATE TABLE t (v {declared})")
    with pytest.raises(IngestionError, match="row 2, column 'v', in 't'"):
        send(job, [good, bad, good])
    assert len(column(job)) == 1


@pytest.mark.parametrize(("declared", "bad"), [("INTEGER", "007"), ("REAL", 2**53 + 1), ("NUMERIC", 2**70 + 1)])
def test_sqlites_affinity_changes_no_value(open_job, declared, bad):
    job = open_job()
    job.execute_query(f"CREATE TABLE t (v {declared}, s TEXT)")
    with pytest.raises(IngestionError, match="row 2, column 'v'"):
        job.send_tabular_data_for_ingestion([("n/a", 0.1 + 0.2), (bad, None)], ["v", "s"], "t")
    assert job.execute_query("SELECT * FROM t") == [("n/a", "0.30000000000000004")]


@pytest.mark.parametrize("kind", ["sqlite", "duckdb", "postgres", "sqlalchemy", "mariadb"])
@pytest.mark.parametrize("bad", [None, "\ud800"], ids=["constraint", "surrogate"])
def test_the_row_that_the_database_refuses_is_found(job, bad):
    job.execute_query("CREATE TABLE t (label TEXT NOT NULL)")
    with pytest.raises(IngestionError, match=r"(?s)row 2,078\b.*label"):
        job.send_tabular_data_for_ingestion([(bad if n == 2077 else "x",) for n in range(2100)], ["label"], "t")
    assert job.execute_query("SELECT COUNT(label) FROM t") == [(2077,)]


@pytest.mark.parametrize(("bad", "reason"), [((1, 2), "2 values for 1 columns"), ("a", "str"), ({"w": 1}, "key 'w'")])
def test_a_row_of_the_wrong_shape_is_named(open_job, bad, reason):
    job = open_job()
    with pytest.raises(IngestionError, match=f"row 2 in 't'.*{reason}"):
        job.send_tabular_data_for_ingestion([(1,), bad, (3,)], ["v"], "t")
    assert column(job) == [1]


def test_a_missing_key_gets_the_default_and_an_unknown_one_is_refused(job):
    job.execute_query("CREATE TABLE t (n INTEGER, v INTEGER DEFAULT 9, w INTEGER)")
    for payload in ({"N": 1}, {"N": 2, "v": None, "w": 0}, {"N": 3, "typo": 1}):
        job.send_object_for_ingestion(payload, "t")
    job.send_object_for_ingestion({"v": "kept"}, "other")
    with pytest.raises(IngestionError, match="row 3, column 'typo'"):
        job.execute_query("SELECT 1")
    assert job.execute_query("SELECT * FROM t") == [(1, 9, None), (2, None, 0)]
    assert column(job, table="other") == ["kept"]
    with pytest.raises(IngestionError, match="typo"):  # Caught above, it still fails the step.
        job._context.job.end_step()


def test_a_cursor_can_feed_its_own_table(job, small_batches):
    send(job, range(10))
    cursor = job.get_managed_connection().cursor()
    job.send_tabular_data_for_ingestion(cursor.execute("SELECT v FROM t"), destination_table="t")
    send(job, (value + 100 for (value,) in cursor.execute("SELECT v FROM t")))
    for (value,) in cursor.execute("SELECT v FROM t"):
        job.send_object_for_ingestion({"v": value}, "t")
    assert collections.Counter(column(job)) == dict.fromkeys([*range(10), *range(100, 110)], 4)


def test_rows_are_copied_as_they_are_sent_and_keep_their_order(open_job):
    job = open_job()
    payload, row = {"v": [1]}, [None]
    job.send_object_for_ingestion(payload, "t")
    payload["v"].append(2)
    job.send_tabular_data_for_ingestion((row.__setitem__(0, text) or row for text in "ab"), ["v"], "t")
    assert column(job) == ["[1]", "a", "b"]


def test_threads_and_forked_children_lose_no_rows(open_job):
    job = open_job()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: job.send_object_for_ingestion({"v": n}, "t"), range(10_000)))
    child = multiprocessing.get_context("fork").Process(target=job.send_object_for_ingestion, args=({"v": -1}, "t"))
    child.start()
    child.join()
    assert sorted(column(job)) == list(range(-1, 10_000))


def test_memory_does_not_grow_with_the_rows(open_job):
    job = open_job("[vdk]\nsqlite_file = big.db")
    tracemalloc.start()
    send(job, (bytes(500_000) for _ in range(160)))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 40_000_000
    assert job.execute_query("SELECT SUM(length(v)) FROM t") == [(80_000_000,)]


@pytest.mark.parametrize("kind", ["sqlite", "duckdb", "postgres", "sqlalchemy"])
def test_a_table_has_the_name_that_a_query_would_use(job, kind):
    name = "sales" if kind == "sqlalchemy" else "Sales"
    job.send_object_for_ingestion({"order": 2**40, "unit price": Decimal("1.10"), "at": MOMENT}, name)
    job.send_object_for_ingestion({"v": 1}, '"Odd.name"')
    assert job.execute_query('SELECT "order", CAST("unit price" AS TEXT), v FROM Sales, "Odd.name"') == [
        (2**40, "1.1" if kind == "sqlite" else "1.10", 1)
    ]


def test_bad_calls_and_no_rows_create_nothing(open_job):
    job = open_job()
    for payload, table in (({}, "t"), ([1], "t"), ({"v": 1}, None)):
        with pytest.raises(UserCodeError):
            job.send_object_for_ingestion(payload, table)
    with pytest.raises(IngestionError, match="given twice"):
        job.send_tabular_data_for_ingestion([(1, 2)], ["v", "v"], "t")
    send(job, [])
    job.send_object_for_ingestion(pd.DataFrame({"v": []}), "t")
    assert job.execute_query("SELECT * FROM sqlite_master") == []
