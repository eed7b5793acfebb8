"""Converts values to a column's type, or refuses. Left to themselves, databases round and truncate without a word."""

from __future__ import annotations

import json
import re
import struct
from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

from .column_types import ColumnType
from .plain import Values, as_json, as_text

Converter = Callable[[Any, ColumnType], Any]

# Leading zeros make a code, such as 007, that would not be the same as a number.
_NUMBER = re.compile(r"[+-]?(?:(?:0|[1-9][0-9]*)(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]{1,3})?")
_TIME_OF_DAY = re.compile(r"(\d{1,2}):(\d\d)(?::(\d\d)(?:[.,](\d+))?)?\s*(?:[AaPp][Mm])?\s*(\S.*)?")
_NATIVE_TYPES = {"boolean": bool, "bytes": bytes, "date": date, "interval": timedelta, "text": str, "float": float}


class Misfit(Exception):
    """The value at `index` cannot be stored exactly."""

    def __init__(self, index: int) -> None:
        self.index = index


def fit(values: Values, column: ColumnType) -> list[Any]:
    return values.items if _fits_already(values, column) else convert_each(values, column, _convert)


def convert_each(values: Values, column: ColumnType, convert: Converter) -> list[Any]:
    converted: list[Any] = []
    try:
        for item in values.items:
            converted.append(None if item is None else convert(item, column))
    except (ValueError, TypeError, ArithmeticError):
        raise Misfit(len(converted)) from None
    return converted


def _fits_already(values: Values, column: ColumnType) -> bool:
    if not values.types:
        return True
    if column.kind == "integer" and values.types == {int}:
        present = values.present()
        return column.holds(min(present), max(present))
    if column.kind == "timestamp" and values.types == {datetime} and (column.scale or 0) >= 6:
        return not any(each.tzinfo for each in values.present())
    if values.types != {_NATIVE_TYPES.get(column.kind)} or column.bits < 64:
        return False
    return column.size is None or column.kind == "float" or max(map(len, values.present())) <= column.size


def _convert(value: Any, column: ColumnType) -> Any:
    return _CONVERTERS[column.kind](value, column)


def _require(condition: object) -> None:
    if not condition:
        raise ValueError


def exact_number(value: Any) -> Decimal:
    """A float counts as the number that it prints as."""
    if isinstance(value, str):
        _require(_NUMBER.fullmatch(value.strip()))
    else:
        _require(isinstance(value, (int, float, Decimal)))
    return Decimal(repr(value) if isinstance(value, float) else value)


def to_integer(value: Any, column: ColumnType) -> int:
    number = value if isinstance(value, (int, float)) else exact_number(value)
    whole = int(number)
    _require(whole == number and column.holds(whole, whole))
    return whole


def to_float(value: Any, column: ColumnType) -> float:
    if isinstance(value, float):
        number = value
    else:
        exact = exact_number(value)
        number = float(exact)
        _require(exact == Decimal(number) or (not isinstance(value, int) and exact == Decimal(repr(number))))
    if column.bits == 32 and (single := _single(number)) != number:
        spellings = (float(f"{single:.{digits}g}") for digits in range(1, 10))
        _require(next(each for each in spellings if _single(each) == single) == number)
    return number


def _single(number: float) -> float:
    return float(struct.unpack("<f", struct.pack("<f", number))[0])


def _to_decimal(value: Any, column: ColumnType) -> Decimal:
    number = exact_number(value)
    if column.size is not None:
        numerator, denominator = number.as_integer_ratio()
        scale = column.scale or 0
        units, rest = divmod(abs(numerator) * 10 ** max(scale, 0), denominator * 10 ** max(-scale, 0))
        _require(not rest and units < 10**column.size)
    return number


def _to_boolean(value: Any, column: ColumnType) -> bool:
    if isinstance(value, str):
        value = {"true": 1, "t": 1, "1": 1, "false": 0, "f": 0, "0": 0}.get(value.lower())
    _require(value in (0, 1))
    return bool(value)


def _to_text(value: Any, column: ColumnType) -> str:
    text = as_text(value)
    _require(column.size is None or len(text) <= column.size)
    return text


def _to_bytes(value: Any, column: ColumnType) -> bytes:
    content = value.encode() if isinstance(value, str) else value
    _require(isinstance(content, bytes) and (column.size is None or len(content) <= column.size))
    return bytes(content)


def _to_moment(value: Any, column: ColumnType) -> Any:
    """For dates, times and timestamps. The database parses text, once it is sure to drop no part of it."""
    if isinstance(value, str):
        match = _TIME_OF_DAY.search(value)
        *clock, fraction, zone = match.groups("") if match else ("", "")
        _require(column.kind != "time" or not value[: match.start() if match else 0].strip())
        past_midnight = "".join([*clock, fraction]).strip("0")
    else:
        _require(isinstance(value, time if column.kind == "time" else date))
        if type(value) is date and column.kind != "date":
            value = datetime.combine(value, time())
        moment = value.timetz() if isinstance(value, datetime) else value if isinstance(value, time) else time()
        fraction, zone = f"{moment.microsecond:06}", moment.tzname() or ("zoned" if moment.tzinfo else "")
        past_midnight = moment.replace(tzinfo=None).isoformat().strip("0:")
    _require(len(fraction.rstrip("0")) <= (column.scale or 0))
    _require(not zone or column.kind == "timestamptz")
    if column.kind != "date":
        return value
    _require(not past_midnight)
    return value.date() if isinstance(value, datetime) else value


def _to_interval(value: Any, column: ColumnType) -> Any:
    _require(isinstance(value, timedelta) or (isinstance(value, str) and not re.search(r"\.\d{7}", value)))
    return value


def _to_json(value: Any, column: ColumnType) -> str:
    if not isinstance(value, str):
        return as_json(value)
    try:
        json.loads(value)
    except ValueError:
        return as_json(value)
    return value


def _to_array(value: Any, column: ColumnType) -> list[Any]:
    _require(isinstance(value, list))
    element = column.element()
    return [None if item is None else _convert(item, element) for item in value]


def _to_other(value: Any, column: ColumnType) -> str:
    """Enums, UUIDs, addresses and so on are parsed by the database. What it would do to a container is not known."""
    _require(not isinstance(value, (dict, list)))
    return as_text(value)


_CONVERTERS: dict[str, Converter] = {
    "array": _to_array,
    "boolean": _to_boolean,
    "bytes": _to_bytes,
    "date": _to_moment,
    "decimal": _to_decimal,
    "float": to_float,
    "integer": to_integer,
    "interval": _to_interval,
    "json": _to_json,
    "other": _to_other,
    "text": _to_text,
    "time": _to_moment,
    "timestamp": _to_moment,
    "timestamptz": _to_moment,
}
