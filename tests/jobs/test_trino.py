"""Runs only if NBRAIL_TEST_TRINO is set. The templates' tests run on Trino then too."""

from datetime import UTC, datetime
from decimal import Decimal

import pytest
from nbrail.runtime.jobs.errors import IngestionError

pytestmark = pytest.mark.parametrize("kind", ["trino"])


def test_values_come_back_as_they_were_sent(job):
    moment = datetime(2030, 1, 31, 12, 30, 1, 123456)
    row = [2**40, 1234567.89, "it's ✓ \\", Decimal("1.10"), True, b"\xff", moment.date(), moment.time(), moment]
    row += [moment.replace(tzinfo=UTC), float("-inf")]
    job.send_tabular_data_for_ingestion([row, [None] * len(row)], ["order", "Unit price", *"abcdefghi"], "t")
    assert job.execute_query('SELECT * FROM t ORDER BY "order"') == [row, [None] * len(row)]
    assert job.execute_query("SELECT count(*) FROM t WHERE a = :text", parameters={"text": row[2]}) == [[1]]
    assert job.execute_query("SELECT {pa__job_start_ts_expr} > DATE '2020-01-01'") == [[True]]


def test_a_refused_row_is_named(job):
    job.execute_query("CREATE TABLE t (n INTEGER NOT NULL)")
    for bad, message in ((1.5, "row 3, column 'n'"), (None, "row 3 in 't'.*NULL")):
        with pytest.raises(IngestionError, match=message):
            job.send_tabular_data_for_ingestion([(1,), (2,), (bad,)], ["n"], "t")
    assert job.execute_query("SELECT count(*) FROM t") == [[4]]


def test_many_rows_and_a_cursor_on_the_same_table(job):
    job.send_tabular_data_for_ingestion(((n, "x" * 300) for n in range(3_000)), ["n", "text"], "t")
    job.send_tabular_data_for_ingestion(job.get_managed_connection().execute("SELECT * FROM t"), None, "t")
    assert job.execute_query("SELECT count(*), count(DISTINCT n) FROM t") == [[6_000, 3_000]]
