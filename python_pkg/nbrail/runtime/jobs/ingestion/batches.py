"""Cuts rows, dicts and cursors into batches of bounded size, column by column."""

from __future__ import annotations

import itertools
import operator
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ..databases.base import Database
from ..errors import UserCodeError

_ROWS_BETWEEN_WEIGHINGS = 512


class Batch(NamedTuple):
    names: list[str]
    columns: list[Any]  # Lists, or Arrow arrays for a database that reads them.
    # The dicts that it was made of, if some lack a key.
    uneven_records: Sequence[Mapping[Any, Any]] | None = None

    @property
    def size(self) -> int:
        return len(self.columns[0])


class BadRow(Exception):
    """The row after those that were given so far has the wrong shape."""


def batch_of_records(records: Sequence[Mapping[Any, Any]]) -> Batch:
    keys = list(dict.fromkeys(itertools.chain.from_iterable(records)))
    even = min(map(len, records)) == len(keys)
    columns = [[record.get(key) for record in records] for key in keys]
    return Batch(list(map(str, keys)), columns, None if even else records)


def batches_of_rows(rows: Any, column_names: Sequence[Any] | None, database: Database) -> Iterator[Batch]:
    """Without names, they are a cursor's own, or the keys of dicts, or the fields of named tuples."""
    if isinstance(rows, (str, bytes, Mapping)) or not (isinstance(rows, Iterable) or hasattr(rows, "fetchmany")):
        raise UserCodeError(f"Rows must come as an iterable, a cursor or a table, not as one {type(rows).__name__}.")
    if column_names is None and getattr(rows, "description", None):
        column_names = [column[0] for column in rows.description]
    remaining = _fetched(rows) if hasattr(rows, "fetchmany") else iter(rows)
    try:
        first = next(remaining)
    except StopIteration:
        return
    remaining = itertools.chain([first], remaining)
    if column_names is None and isinstance(first, Mapping):
        yield from map(batch_of_records, _bounded(map(_as_record, remaining), database))
        return
    names = getattr(first, "_fields", None) if column_names is None else column_names
    if not names:
        raise UserCodeError("Give column_names for rows that do not name their own columns.")

    copies = (row if type(row) is tuple else _as_tuple(row, names) for row in remaining)
    for part in _bounded(copies, database):
        good = len(part)
        if set(map(len, part)) != {len(names)}:
            good = next(index for index, row in enumerate(part) if len(row) != len(names))
        width = len(part[good]) if good < len(part) else None
        del part[good:]
        batch = Batch(list(map(str, names)), [list(map(operator.itemgetter(at), part)) for at in range(len(names))])
        part.clear()
        if good:
            yield batch
        del batch  # Or it would stay in memory while the next is gathered.
        if width is not None:
            raise BadRow(f"it has {width} values for {len(names)} columns")


def weight(row: Any) -> int:
    """Roughly, in bytes."""
    if isinstance(row, dict):
        return sys.getsizeof(row) + sum(map(weight, row.values()))
    return sys.getsizeof(row) + (sum(map(weight, row)) if isinstance(row, (list, tuple)) else 0)


def _fetched(cursor: Any) -> Iterator[Any]:
    return itertools.chain.from_iterable(
        itertools.takewhile(bool, map(cursor.fetchmany, itertools.repeat(_ROWS_BETWEEN_WEIGHINGS)))
    )


def _as_record(row: Any) -> dict[Any, Any]:
    if not isinstance(row, Mapping) or not row:
        raise BadRow("it is not a dict with at least one key, as the rows before it are")
    return dict(row)


def _as_tuple(row: Any, names: Sequence[Any]) -> tuple[Any, ...]:
    """A copy, since a generator may fill one list again and again."""
    if isinstance(row, (tuple, list)):
        return tuple(row)
    if isinstance(row, Mapping):
        for key in row:
            if key not in names:
                raise BadRow(f"its key '{key}' is not among column_names")
        return tuple(map(row.get, names))
    if isinstance(row, (str, bytes, set, frozenset)) or not hasattr(
        row, "__getitem__" if hasattr(row, "__len__") else "__iter__"
    ):
        raise BadRow(f"it is of type {type(row).__name__}, and not a sequence of values")
    return tuple(row)


def _bounded(rows: Iterator[Any], database: Database) -> Iterator[list[Any]]:
    """Weighs a sample of the rows: often while they are few or heavy."""
    part: list[Any] = []
    total, step = 0, 1
    while True:
        before = len(part)
        try:
            part.extend(itertools.islice(rows, min(step, database.batch_rows - before)))
        except Exception:
            # What came before the failure is stored, wherever in a batch it falls.
            if part:
                yield part
            raise
        if len(part) == before:
            break
        heavy = weight(part[-1])
        total += heavy * (len(part) - before)
        step = max(1, min(step * 2, _ROWS_BETWEEN_WEIGHINGS, database.batch_bytes // (8 * heavy)))
        if len(part) >= database.batch_rows or total >= database.batch_bytes:
            yield part
            part, total = [], 0
    if part:
        yield part
