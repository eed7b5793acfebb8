"""How a statement's result is shown."""

from __future__ import annotations

import importlib
from typing import Any

from .databases.base import Result

_ROWS_SHOWN = 20


def summary(result: Result) -> str:
    if result.columns is not None:
        return count_rows(len(result.rows))
    return f"{count_rows(result.changed)} changed" if result.changed >= 0 else "done"


def count_rows(count: int) -> str:
    return f"{count:,} row{'' if count == 1 else 's'}"


class Rows(list[Any]):
    """A result where pandas is not installed."""

    def __init__(self, result: Result) -> None:
        super().__init__(result.rows)
        self.columns = result.columns or []

    def __repr__(self) -> str:
        lines = [self.columns, *([str(value) for value in row] for row in self[:_ROWS_SHOWN])]
        widths = [max(map(len, column)) for column in zip(*lines)]
        table = ["  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]
        return "\n".join([*table, f"({count_rows(len(self))})"])


def as_table(result: Result) -> Any:
    try:
        pandas = importlib.import_module("pandas")
    except ImportError:
        return Rows(result)
    names = result.columns or []
    columns = [[row[position] for row in result.rows] for position in range(len(names))]
    # By position, since a query may give two columns one name.
    frame = pandas.DataFrame({at: pandas.Series(values, dtype=_dtype(values)) for at, values in enumerate(columns)})
    frame.columns = names
    return frame


def _dtype(values: list[Any]) -> str | None:
    """pandas would make floats of whole numbers among NULLs, which rounds large ones."""
    if set(map(type, values)) != {int, type(None)}:
        return None
    return "Int64" if all(-(2**63) <= value < 2**63 for value in values if value) else "object"
