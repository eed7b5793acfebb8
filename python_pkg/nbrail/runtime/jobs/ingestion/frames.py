"""Cuts pandas, Polars and Arrow tables into batches. It imports none of them: whoever has such a table already has."""

from __future__ import annotations

import contextlib
import importlib
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from ..databases.base import Database
from ..errors import UserCodeError
from ..values.column_types import ColumnType
from .batches import Batch, weight

_TABLE_TYPES = {
    "pandas": ("DataFrame",),
    "polars": ("DataFrame", "LazyFrame"),
    "pyarrow": ("Table", "RecordBatch", "RecordBatchReader"),
}
_KINDS_BY_ARROW_TYPE = {
    **dict.fromkeys(("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32"), "integer"),
    **dict.fromkeys(("string", "large_string"), "text"),
    **dict.fromkeys(("timestamp[s]", "timestamp[ms]", "timestamp[us]"), "timestamp"),
    "double": "float",
    "bool": "boolean",
    "date32[day]": "date",
}


def library_of(table: object) -> str | None:
    """None if it is not a table."""
    for base in type(table).__mro__:
        library = base.__module__.partition(".")[0]
        if base.__name__ in _TABLE_TYPES.get(library, ()):
            return library
    return None


def move_index_to_columns(frame: Any, column_names: Sequence[Any] | None, accepts_column: Callable[[str], bool]) -> Any:
    """Return a pandas `frame` with its index levels as leading columns, except for unnamed row numbers.

    `column_names` decide for themselves: a level is included if they name it, or if they rename it by position.
    """
    index, level_names = frame.index, {}
    for position, name in enumerate(index.names):
        values = index.get_level_values(position)
        if name is None and values.inferred_type in ("integer", "empty"):
            continue
        if name is None:
            name = "index" if index.nlevels == 1 and "index" not in frame.columns else f"level_{position}"
        # `set_index(drop=False)` leaves the same values in a column.
        if name not in frame.columns or not values.equals(importlib.import_module("pandas").Index(frame[name])):
            level_names[position] = name
    if column_names is None:
        for name in level_names.values():
            if not accepts_column(str(name)):
                raise UserCodeError(
                    f"The existing table has no column for the DataFrame's index '{name}'. Add the column, or omit "
                    "the index with reset_index(drop=True) or column_names."
                )
    elif all(name in (*frame.columns, *level_names.values()) for name in column_names):
        level_names = {position: name for position, name in level_names.items() if name in column_names}
    elif len(column_names) != len(frame.columns) + len(level_names):
        level_names = {}
    if not level_names:
        return frame
    frame = frame.reset_index(drop=True)
    for offset, (position, name) in enumerate(level_names.items()):
        frame.insert(offset, name, index.get_level_values(position), allow_duplicates=True)
    return frame


def batches_of_table(table: Any, column_names: Sequence[Any] | None, database: Database) -> Iterator[Batch]:
    """Names that are all the table's own pick columns. Others rename them, by position."""
    library = library_of(table)
    for part in _parts(table):
        own = list(part.schema.names if library == "pyarrow" else part.columns)
        names = own if column_names is None else list(column_names)
        picks = names != own and all(name in own for name in names)
        if not picks and len(names) != len(own):
            raise UserCodeError(f"The table has {len(own)} columns, but column_names has {len(names)}.")
        positions = [own.index(name) for name in names] if picks else range(len(own))
        if not names or not len(part):
            continue
        read = _READERS[library or ""]
        step = _rows_in_a_batch(part, read, positions, database)
        for start in range(0, len(part), step):
            columns = [read(part, at, slice(start, start + step), database.reads_arrow) for at in positions]
            yield Batch(list(map(str, names)), columns)


def arrow_column_type(array: Any) -> ColumnType:
    return ColumnType("empty" if array.null_count == len(array) else _KINDS_BY_ARROW_TYPE[str(array.type)])


def arrow_fits(array: Any, column: ColumnType) -> bool:
    """Whether the column takes each value of the array as it is."""
    kind = _KINDS_BY_ARROW_TYPE[str(array.type)]
    roomy = column.bits >= 64 and column.signed and column.size is None
    return kind == column.kind and roomy and (kind != "timestamp" or column.scale == 6)


def _parts(table: Any) -> Iterator[Any]:
    if hasattr(type(table), "read_next_batch"):
        yield from table
    elif type(table).__name__ == "LazyFrame":
        yield from table.collect_batches() if hasattr(table, "collect_batches") else [table.collect()]
    else:
        yield table


def _rows_in_a_batch(table: Any, read: Callable[..., Any], positions: Sequence[int], database: Database) -> int:
    samples = range(0, len(table), max(1, len(table) // 4))
    heaviest = max(weight([read(table, at, slice(row, row + 1), False)[0] for at in positions]) for row in samples)
    return max(1, min(database.batch_rows, database.batch_bytes // heaviest))


def _from_pandas(table: Any, position: int, rows: slice, as_arrow: bool) -> Any:
    series = table.iloc[rows, position]
    # Arrow would guess at a column of objects.
    if as_arrow and (series.dtype.kind in "iufbM" or str(series.dtype) in ("str", "string")):
        with contextlib.suppress(TypeError, ValueError, NotImplementedError):
            return _from_array(importlib.import_module("pyarrow").array(series), as_arrow)
    return series.tolist()


def _from_polars(table: Any, position: int, rows: slice, as_arrow: bool) -> Any:
    series = table.to_series(position)[rows]
    name = str(series.dtype)
    # Polars drops nanoseconds on the way to Python.
    in_nanoseconds = re.search(r"'ns'|\bTime\b(?!')", name)
    if in_nanoseconds and series.dtype.is_nested():
        return _from_array(series.to_arrow(), as_arrow)
    if in_nanoseconds and series.dtype.is_temporal() and (series.to_physical() % 1000 != 0).any():
        return series.dt.to_string("iso").to_list()
    if as_arrow and name.startswith(("Int8", "Int16", "Int32", "Int64", "Float64", "String", "Boolean", "Date")):
        return _from_array(series.to_arrow(), as_arrow)
    return series.to_list()


def _from_arrow(table: Any, position: int, rows: slice, as_arrow: bool) -> Any:
    return _from_array(table.column(position)[rows], as_arrow)


def _from_array(array: Any, as_arrow: bool) -> Any:
    arrow = importlib.import_module("pyarrow")
    name = str(array.type)
    if name.startswith(("timestamp[ns", "time64[ns")):
        coarse = arrow.time64("us") if name.startswith("time64") else arrow.timestamp("us", array.type.tz)
        try:
            array = array.cast(coarse)
        except arrow.ArrowInvalid:
            # Python's own types would drop the nanoseconds.
            return [text and text.replace(" ", "T", 1) for text in array.cast(arrow.string()).to_pylist()]
    if not as_arrow or str(array.type) not in _KINDS_BY_ARROW_TYPE:
        return array.to_pylist()
    if name == "double":
        compute = importlib.import_module("pyarrow.compute")
        if compute.any(missing := compute.is_nan(array)).as_py():
            return compute.if_else(missing, None, array)
    return array


_READERS = {"pandas": _from_pandas, "polars": _from_polars, "pyarrow": _from_arrow}
