import itertools

import pytest
from nbrail.runtime.jobs.errors import UserCodeError

pytestmark = pytest.mark.parametrize("kind", ["sqlite", "duckdb", "postgres", "trino"])

TABLES = {"source_view": "source", "target_table": "target", "id_column": "id", "last_arrival_ts": "day"}
BEFORE = [(1, "old", 1), (2, "old", 5), (4, "old", 9)]
AFTER = {
    "scd1": [(2, "new", 6), (3, "new", 5)],
    "scd1_upsert": [(1, "old", 1), (2, "new", 6), (3, "new", 5), (4, "old", 9)],
    "load/fact/insert": [(1, "old", 1), (2, "new", 6), (2, "old", 5), (3, "new", 5), (4, "old", 9)],
    "periodic_snapshot": [(1, "old", 1), (2, "new", 6), (3, "new", 5)],
}
HISTORY = {
    "source_view": "changes",
    "target_table": "history",
    "id_column": "id",
    "value_columns": ["city", "note"],
    "tracked_columns": ["city"],
}


def rows(job, table="target", columns="*"):
    return sorted(map(tuple, job.execute_query(f"SELECT {columns} FROM {table}")), key=str)


def leftovers(job, kind):
    query = {
        "sqlite": "SELECT name FROM sqlite_master UNION SELECT name FROM sqlite_temp_master",
        "trino": "SHOW TABLES",
    }.get(kind, "SELECT table_name FROM information_schema.tables")
    return [name for (name,) in job.execute_query(query) if name.startswith("nbrail")]


@pytest.fixture
def loaded(job):
    job.execute_query("CREATE TABLE target (id INTEGER, label VARCHAR NOT NULL, day INTEGER)")
    job.send_tabular_data_for_ingestion(BEFORE, ["id", "label", "day"], "target")
    job.send_tabular_data_for_ingestion([(6, 2, "new"), (5, 3, "new")], ["day", "id", "label"], "source")
    return job


@pytest.mark.parametrize("name", AFTER)
def test_a_template_loads_what_its_check_saw(loaded, kind, name):
    seen = []

    def check(table):
        seen.extend([rows(loaded, table), rows(loaded)])
        return True

    assert loaded.execute_template(name, {**TABLES, "check": check}).is_success()
    assert seen == [AFTER[name], BEFORE]
    assert (rows(loaded), leftovers(loaded, kind)) == (AFTER[name], [])


@pytest.mark.parametrize("name", AFTER)
def test_a_failure_leaves_the_target_as_it_was(loaded, kind, name):
    loaded.send_object_for_ingestion({"id": 7, "day": 7}, "source")
    with pytest.raises(Exception, match=r"(?i)null"):
        loaded.execute_template(name, TABLES)
    assert (rows(loaded), leftovers(loaded, kind)) == (BEFORE, [])


def test_refusals_change_nothing(loaded):
    loaded.send_object_for_ingestion({"id": 2, "day": 7, "label": "twice"}, "source")
    for name, arguments, message in (
        ("scd1", {**TABLES, "check": lambda table: False}, "check of scd1 failed"),
        ("scd1_upsert", TABLES, "must be unique"),
        ("scd1", {**TABLES, "source_view": "absent"}, "does not exist"),
        ("scd1", {"source_view": "source"}, "needs the argument target_table"),
        ("scd3", TABLES, "no template"),
    ):
        with pytest.raises(UserCodeError, match=message):
            loaded.execute_template(name, arguments)
    assert rows(loaded) == BEFORE


def test_the_source_may_read_the_target(loaded, kind):
    if kind == "trino":
        pytest.skip("The test's catalog has no views.")
    loaded.execute_query("CREATE VIEW recent AS SELECT * FROM target WHERE day > 1")
    loaded.execute_template("scd1", {**TABLES, "source_view": "recent"})
    assert rows(loaded) == BEFORE[1:]


@pytest.mark.parametrize("key_type", ["VARCHAR", "BIGINT"])
def test_scd2_keeps_history(job, key_type):
    job.execute_query(f"""
        CREATE TABLE history (
            sk {key_type}, active_from DATE, active_to DATE, id INTEGER NOT NULL, city VARCHAR, note VARCHAR NOT NULL);
        CREATE TABLE changes (id INTEGER, updated_at DATE, city VARCHAR, note VARCHAR)""")

    def load(*changes):
        job.execute_query("DELETE FROM changes")
        job.send_tabular_data_for_ingestion(changes, ["id", "updated_at", "city", "note"], "changes")
        job.execute_template("scd2", HISTORY)
        return rows(job, "history", "id, CAST(active_from AS VARCHAR), CAST(active_to AS VARCHAR), city")

    load((1, "2030-01-01", "Oslo", "a"), (1, "2030-03-01", "Lima", "a"), (2, "2030-01-01", None, "a"))
    keys = rows(job, "history", "sk, id, active_from")
    late_and_repeated = [(1, "2030-02-01", "Rome", "b"), (1, "2030-03-01", "Bern", "b"), (2, "2030-02-01", None, "b")]
    expected = [
        (1, "2030-01-01", "2030-02-01", "Oslo"),
        (1, "2030-02-01", "2030-03-01", "Rome"),
        (1, "2030-03-01", "9999-12-31", "Bern"),
        (2, "2030-01-01", "9999-12-31", None),
    ]
    assert load(*late_and_repeated) == expected
    after = rows(job, "history")
    assert set(keys) < set(rows(job, "history", "sk, id, active_from"))
    assert len({row[0] for row in after}) == 4

    load(*late_and_repeated)
    with pytest.raises(Exception, match=r"(?i)null"):
        load((1, "2030-04-01", "Kyiv", None))
    assert rows(job, "history") == after


@pytest.fixture
def load_history(job):
    job.execute_query("""
        CREATE TABLE history (sk BIGINT, active_from DATE, active_to DATE, id INTEGER, city VARCHAR, note VARCHAR);
        CREATE TABLE changes (id INTEGER, updated_at DATE, city VARCHAR, note VARCHAR)""")

    def load_history(*changes):
        """Load each change, an (id, year, city) tuple, in one call. Return (id, from year, to year, city) tuples."""
        job.execute_query("DELETE FROM changes")
        source_rows = [(key, f"{year}-01-01", city) for key, year, city in changes]
        job.send_tabular_data_for_ingestion(source_rows, ["id", "updated_at", "city"], "changes")
        job.execute_template("scd2", HISTORY)
        versions = rows(job, "history", "id, active_from, active_to, city")
        return [(key, int(str(start)[:4]), int(str(end)[:4]), city) for key, start, end, city in versions]

    return load_history


def test_scd2_history_is_independent_of_load_order(load_history):
    changes = [(2020, "Oslo"), (2021, "Rome"), (2022, "Oslo"), (2023, "Oslo"), (2024, "Lima")]
    orders = list(itertools.permutations(changes))
    for index in range(len(changes)):
        history = load_history(*[(key, *order[index]) for key, order in enumerate(orders)])
    expected = [(2020, 2021, "Oslo"), (2021, 2022, "Rome"), (2022, 2024, "Oslo"), (2024, 9999, "Lima")]
    assert sorted(history) == [(key, *version) for key in range(len(orders)) for version in expected]


def test_scd2_preserves_gaps_and_closed_versions(job, load_history):
    versions = [
        (1, "2020-01-01", "2022-01-01", 1, "Oslo", None),
        (2, "2020-01-01", "2022-01-01", 2, "Oslo", None),
        (3, "2020-01-01", "2021-01-01", 3, "Oslo", "a"),
        (4, "2021-01-01", None, 3, "Oslo", "b"),
    ]
    job.send_tabular_data_for_ingestion(versions, ["sk", "active_from", "active_to", "id", "city", "note"], "history")
    changes = [(1, 2024, "Oslo"), (2, 2021, "Rome"), (3, 2025, "Lima")]
    expected = [
        *[(1, 2020, 2022, "Oslo"), (1, 2024, 9999, "Oslo")],
        *[(2, 2020, 2021, "Oslo"), (2, 2021, 2022, "Rome")],
        *[(3, 2020, 2021, "Oslo"), (3, 2021, 2025, "Oslo"), (3, 2025, 9999, "Lima")],
    ]
    assert load_history(*changes) == load_history(*changes) == expected


def test_scd2_ignores_unchanged_rows_of_deleted_versions(job, load_history):
    load_history((1, 2020, "Oslo"), (1, 2022, "Oslo"))
    job.execute_query("DELETE FROM history")
    assert load_history((1, 2021, "Rome")) == [(1, 2021, 9999, "Rome")]
