"""Converts values for SQLite, which has no decimal or temporal types, so that SQL compares them correctly.

Timestamps are text and compare as text, so all values of a column need one format. A column that already holds values
keeps the format of its `sample`. Others get that of SQLite's own `datetime()`, with time zones converted to UTC.
"""

from __future__ import annotations

import contextlib
import re
from datetime import datetime, timedelta, timezone
from decimal import Decimal
from typing import Any

from ..values.column_types import EXACT_IN_FLOAT, ColumnType
from ..values.fitting import to_float, to_integer
from ..values.plain import as_text

# The name of the same collation in the sqlite3 shell.
DECIMAL_COLLATION = "decimal"
DATE_PATTERN = re.compile(r"\d{4}-\d\d-\d\d")
TIMESTAMP_PATTERN = re.compile(
    r"\d{4}-\d\d-\d\d(?P<separator>[T ])\d\d:\d\d(?::\d\d(?P<fraction>\.\d+)?)?(?P<offset>[+-]\d\d:\d\d)?Z?"
)
_NUMERIC_TEXT = re.compile(r"\s*[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?\s*", re.ASCII)
_REAL, _INTEGER = ColumnType("float"), ColumnType("integer")


class ValueConverter:
    """Converts values for one column. `sample` is a value that the column holds, or None."""

    def __init__(self, sample: object) -> None:
        text = sample if isinstance(sample, str) else ""
        timestamp = TIMESTAMP_PATTERN.fullmatch(text)
        self._separator = timestamp["separator"] if timestamp else " "
        offset = timestamp and timestamp["offset"]
        self._time_zone = datetime.strptime(offset, "%z").tzinfo if offset else timezone.utc
        self._holds_text_decimals = bool(_NUMERIC_TEXT.fullmatch(text))
        self._holds_text_durations = text.startswith("PT")

    def convert_value(self, value: Any, column: ColumnType) -> Any:
        """Raises ValueError if the column's affinity would change `value`."""
        if isinstance(value, bytes):
            return value
        if isinstance(value, datetime):
            return (value.astimezone(self._time_zone) if value.tzinfo else value).isoformat(self._separator)
        if isinstance(value, timedelta) and column.kind != "text" and not self._holds_text_durations:
            value = Decimal(value // timedelta(microseconds=1)).scaleb(-6)
        if column.kind == "text":
            return as_text(int(value) if isinstance(value, bool) else value)
        if column.kind == "any":
            if isinstance(value, Decimal) and not self._holds_text_decimals:
                number = to_native_number(value)
                return as_text(value) if number is None else number
            is_native = isinstance(value, float) or (isinstance(value, int) and column.holds(value, value))
            return value if is_native else as_text(value)
        if not isinstance(value, (int, float, Decimal)):
            value = as_text(value)
            if not _NUMERIC_TEXT.fullmatch(value):
                return value
        if column.kind == "numeric" and isinstance(value, int):
            return to_integer(value, column)
        if column.kind == "numeric" and not isinstance(value, float):
            with contextlib.suppress(ValueError):
                return to_integer(value, column)
        return to_float(value, column)

    def format_nanosecond_text(self, value: Any) -> Any:
        """Timestamps with nanoseconds arrive as ISO 8601 text. Give them the separator of the column's others."""
        match = TIMESTAMP_PATTERN.fullmatch(value) if isinstance(value, str) else None
        return f"{value[:10]}{self._separator}{value[11:]}" if match and len(match["fraction"] or "") > 7 else value


def is_short_decimal(value: Decimal) -> bool:
    """Whether `value` has at most 15 digits and no exponent. A float reproduces any such number."""
    text = str(value)
    return len(text) <= 15 and "E" not in text


def _to_real(value: Any, column: ColumnType) -> float:
    """Rejects large values even if they are exact, since their neighbours in a later batch would not be."""
    if abs(value) > EXACT_IN_FLOAT:
        raise ValueError(value)
    return to_float(value, column)


def to_native_number(value: Decimal | int) -> float | int | None:
    """Return the REAL, or else the INTEGER, that equals `value`. None if neither does."""
    with contextlib.suppress(ValueError, ArithmeticError):
        return _to_real(value, _REAL)
    with contextlib.suppress(ValueError, ArithmeticError):
        return to_integer(value, _INTEGER)
    return None


def choose_decimal_declaration(values: list[Any]) -> str:
    """REAL comes first because NUMERIC affinity stores 10.00 as an integer, and 10.00 / 4 would give 2."""
    for declaration, convert, column in (("REAL", _to_real, _REAL), ("INTEGER", to_integer, _INTEGER)):
        with contextlib.suppress(ValueError, ArithmeticError):
            for value in values:
                convert(value, column)
            return declaration
    return f"TEXT COLLATE {DECIMAL_COLLATION}"


def compare_decimals(left: str, right: str) -> int:
    """A collation: numbers in numeric order, then any other text."""
    left_key, right_key = (
        (0, Decimal(text), "") if _NUMERIC_TEXT.fullmatch(text) else (1, Decimal(0), text) for text in (left, right)
    )
    return (left_key > right_key) - (left_key < right_key)
