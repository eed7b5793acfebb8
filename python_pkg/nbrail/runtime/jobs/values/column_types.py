"""What a column can hold: read from its declaration, or chosen for the values that it must take."""

from __future__ import annotations

import re
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import NamedTuple

from .plain import Values

EXACT_IN_FLOAT = 2**53
MOST_DIGITS = 38  # Of a DECIMAL, in most databases.

_INTEGER_BITS = {"tinyint": 8, "smallint": 16, "mediumint": 24, "int": 32, "integer": 32, "bigint": 64, "hugeint": 128}
_NAMES = {
    "boolean": ("boolean", "bool"),
    "float": ("double", "double precision", "float", "real", "binary_double"),
    "decimal": ("decimal", "numeric", "number"),
    "text": ("text", "varchar", "character varying", "char", "character", "nvarchar", "varchar2", "clob", "longtext"),
    "bytes": ("blob", "bytea", "varbinary", "longblob"),
    "date": ("date",),
    "time": ("time", "time without time zone"),
    "timestamp": ("timestamp", "timestamp without time zone", "datetime", "datetime2"),
    "timestamptz": ("timestamp with time zone", "datetimeoffset"),
    "interval": ("interval",),
    "json": ("json", "jsonb"),
}
_KINDS_BY_NAME = {name: kind for kind, names in _NAMES.items() for name in names}
_KINDS_BY_TYPE: dict[type, str] = {
    bool: "boolean",
    int: "integer",
    float: "float",
    Decimal: "decimal",
    bytes: "bytes",
    date: "date",
    datetime: "timestamp",
    time: "time",
    timedelta: "interval",
    dict: "json",
    list: "json",
}
_NUMBERS = {"integer", "float", "decimal"}
_SECOND_DIGITS = {"timestamp_s": 0, "timestamp_ms": 3, "timestamp_ns": 9}


class ColumnType(NamedTuple):
    # A key of _NAMES, or: integer, array, other, and, for values only, empty and mixed.
    kind: str
    declared: str = ""
    bits: int = 64
    signed: bool = True
    size: int | None = None  # Most digits of a decimal, or characters of a text.
    scale: int | None = None  # Digits after the point, of a decimal or of seconds.

    def holds(self, lowest: int, highest: int) -> bool:
        limit = 1 << (self.bits - self.signed)
        return (-limit if self.signed else 0) <= lowest and highest < limit

    def element(self) -> ColumnType:
        return parse_type(re.sub(r"(?i)^array\((.*)\)$|\[\d*\]$", r"\1", self.declared, count=1))


class Column(NamedTuple):
    type: ColumnType
    has_default: bool = False


def parse_type(declared: str) -> ColumnType:
    text = re.sub(r" (?:collate|character set) .*", "", declared.lower())
    if text.endswith("]") or text.startswith("array("):
        return ColumnType("array", declared)
    sizes = re.search(r"\((\d+)(?:, *(-?\d+))?[^)]*\)|\(max\)", text)
    size = int(sizes[1]) if sizes and sizes[1] else None
    name = text.replace(sizes[0], "") if sizes else text

    bare = name.removesuffix(" unsigned").removeprefix("u")
    if bare in _INTEGER_BITS:
        return ColumnType("integer", declared, _INTEGER_BITS[bare], signed=bare == name)
    if name in _SECOND_DIGITS:
        return ColumnType("timestamp", declared, scale=_SECOND_DIGITS[name])
    kind = _KINDS_BY_NAME.get(name, "other")
    if kind == "float":
        return ColumnType(kind, declared, 32 if name in ("float", "real") and (size or 0) <= 24 else 64)
    if kind == "decimal":
        return ColumnType(kind, declared, size=size, scale=int(sizes[2] or 0) if sizes else None)
    if kind in ("time", "timestamp", "timestamptz"):
        return ColumnType(kind, declared, scale=size if size is not None else 0 if name == "datetime" else 6)
    return ColumnType(kind, declared, size=size)


def type_for(values: Values) -> ColumnType:
    """A type that holds each of the values exactly."""
    kinds = {_KINDS_BY_TYPE.get(each, "text") for each in values.types}
    present = values.present()
    if kinds & {"timestamp", "time"}:
        zoned = {each.utcoffset() is not None for each in present if isinstance(each, (datetime, time))}
        if True in zoned:
            return ColumnType("timestamptz" if kinds == {"timestamp"} and False not in zoned else "text")
    if kinds and kinds <= _NUMBERS:
        return _number_type(present, kinds)
    if kinds == {"date", "timestamp"}:
        return ColumnType("timestamp")
    return ColumnType(kinds.pop() if len(kinds) == 1 else "mixed" if kinds else "empty")


def _number_type(numbers: list[int | float | Decimal], kinds: set[str]) -> ColumnType:
    if kinds == {"integer"} and ColumnType("integer").holds(int(min(numbers)), int(max(numbers))):
        return ColumnType("integer")
    if kinds == {"float"} or (
        "decimal" not in kinds and all(abs(each) <= EXACT_IN_FLOAT for each in numbers if isinstance(each, int))
    ):
        return ColumnType("float")
    return decimal_type_for(numbers)


def decimal_type_for(numbers: list[int | float | Decimal], least_scale: int = 0) -> ColumnType:
    decimals = [Decimal(str(each)) for each in numbers]
    if not all(each.is_finite() for each in decimals):
        return ColumnType("text")
    scale = max(least_scale, *(-int(each.as_tuple().exponent) for each in decimals))
    return ColumnType("decimal", size=max(0, *(each.adjusted() + 1 for each in decimals)) + scale, scale=scale)


def wider_type(current: ColumnType, values: Values) -> ColumnType | None:
    """A type of the same family that holds the values too, if there is one."""
    needed = type_for(values)
    kinds = {current.kind, needed.kind}
    if current.kind == "integer" and needed.kind == "float":
        return needed
    if kinds <= _NUMBERS:
        return decimal_type_for(values.present(), current.scale or 0)
    return ColumnType("timestamp") if kinds == {"date", "timestamp"} else None
