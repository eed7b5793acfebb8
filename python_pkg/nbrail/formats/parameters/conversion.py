"""Converts typed text, and values that have a type already, to the type of a parameter."""

import contextlib
import re
from collections.abc import Callable
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from pathlib import PurePosixPath
from typing import Any

from nbrail.errors import BadInput
from nbrail.formats.pipelines.units import seconds
from nbrail.model.parameter_values import (
    NumberLiteral,
    RawText,
    list_items,
    parse_datetime,
    parse_number,
    to_text,
)
from nbrail.model.pipeline import Parameter

from .parsing import parse_collection, parse_untyped
from .value_types import ANY, SEQUENCE_KINDS, ValueType, get_kind, get_value_type

_BOOLEANS = dict.fromkeys(("true", "yes", "on", "1"), True) | dict.fromkeys(("false", "no", "off", "0"), False)
_URL = re.compile(r"[a-zA-Z][\w+.-]+://")
_CONVERSION_ERRORS = (ValueError, TypeError, LookupError, ArithmeticError, OSError)
_SEQUENCE_CLASSES = {"tuple": tuple, "set": set, "frozenset": frozenset}
# JSON and YAML have these types, so a value of another type is deliberate, as "auto" for a default of 5 is.
_JSON_KINDS = ("string", "integer", "number", "list", "map", "vector")
_DESCRIPTIONS = {
    **dict.fromkeys(SEQUENCE_KINDS, "a list, such as [1, 2]"),
    "string": "text",
    "boolean": "true or false",
    "integer": "a whole number",
    "number": "a number",
    "decimal": "a decimal number, such as 9.50",
    "map": "a map, such as {a: 1}",
    "path": "a local path",
    "date": "a date, such as 2027-01-31",
    "datetime": "a date and time, such as 2027-01-31T09:00",
    "time": "a time, such as 09:30",
    "duration": "a duration with a unit, such as 7d or 1h 30m",
    "null": "None",
}


class _TypeMismatch(Exception):
    def __init__(self, value: Any, value_type: ValueType) -> None:
        self.value = value
        self.value_type = value_type
        # The subscripts that lead from the parameter to `value`.
        self.subscripts = ""


def parse_text(text: str, parameter: Parameter) -> Any:
    """Return the value of `text`, as typed after `-p` or into a form. Raises BadInput."""
    value_type = get_value_type(parameter)
    try:
        if text == "None" and (parameter.nullable or value_type.parameter_type != "string"):
            return None
        return _parse(text, value_type)
    except _TypeMismatch as mismatch:
        raise _build_error(parameter, mismatch) from None


def convert_value(value: Any, parameter: Parameter) -> Any:
    """Return `value`, from YAML, JSON, Python or an expression, with the type of `parameter`. Raises BadInput."""
    value_type = get_value_type(parameter)
    try:
        return None if value is None and parameter.nullable else _convert(value, value_type)
    except _TypeMismatch as mismatch:
        raise _build_error(parameter, mismatch) from None


def _build_error(parameter: Parameter, mismatch: _TypeMismatch) -> BadInput:
    value, value_type, hint = mismatch.value, mismatch.value_type, ""
    if value_type.kind == "integer" and isinstance(parse_untyped(to_text(value)), float):
        change = "annotate it as float" if value_type.is_annotated else "write its default with a decimal point"
        hint = f" To allow fractions, {change}."
    elif value_type.kind == "path" and _URL.match(to_text(value)):
        hint = " To allow URLs, make its default text."
    shown_value = repr(value) if isinstance(value, str) or value is None else to_text(value)
    subject = parameter.name + mismatch.subscripts
    return BadInput(f"Parameter '{subject}' takes {_describe(value_type)}, not {shown_value[:200]}.{hint}")


def _describe(value_type: ValueType) -> str:
    if value_type.kind == "choice":
        return f"one of {', '.join(map(repr, value_type.choices))}"
    if value_type.kind == "tuple" and value_type.is_annotated and value_type.field_types:
        return f"a list of {len(value_type.field_types)} items"
    return " or ".join(map(_describe, value_type.members)) or _DESCRIPTIONS.get(value_type.kind, "any value")


def _parse(text: str, value_type: ValueType) -> Any:
    kind = value_type.kind
    if kind in ("any", "runtime"):
        return parse_untyped(text)
    if kind == "union":
        # Any text is valid as a string or a path, so the other members come first. 007 is a code if it may be one.
        text_members = [member for member in value_type.members if member.kind in ("string", "path")]
        is_code = text_members and re.match(r"0[0-9]+$", text)
        members = [member for member in value_type.members if member not in text_members and not is_code]
        members.sort(key=lambda member: (member.kind in ("runtime", "any"), member.kind == "boolean"))
        return _try_members(_parse, text, value_type, members + text_members)
    with contextlib.suppress(*_CONVERSION_ERRORS):
        if kind == "choice":
            return _find_choice(_parse, text, value_type)
        if kind == "vector" and value_type.item_type and not re.match(r"\s*([\[{]|c\()", text):
            return [_parse(text, value_type.item_type)]
        if kind not in (*SEQUENCE_KINDS, "map"):
            return _SCALAR_PARSERS[kind](text)
        collection = parse_collection(text)
        if get_kind(collection) in (("map",) if kind == "map" else SEQUENCE_KINDS):
            return _convert(collection, value_type)
        if kind == "vector" and isinstance(collection, dict):
            return _convert(collection, value_type)
    raise _TypeMismatch(text, value_type)


def _convert(value: Any, value_type: ValueType) -> Any:
    kind, value_kind = value_type.kind, get_kind(value)
    if kind in ("any", "runtime") or isinstance(value, RawText):
        return value
    if value is None and (kind != "string" or not value_type.is_annotated):
        return None
    if kind == "union":
        members = sorted(value_type.members, key=lambda member: (member.kind != value_kind, member.kind == "string"))
        return _try_members(_convert, value, value_type, members)
    with contextlib.suppress(*_CONVERSION_ERRORS):
        if kind == "choice":
            return _find_choice(_convert, value, value_type)
        if kind in SEQUENCE_KINDS and value_kind in SEQUENCE_KINDS:
            return _convert_sequence(list_items(value), value_type)
        if kind in ("map", "vector") and value_kind == "map":
            return _convert_map(value, value_type)
        if kind == value_kind:
            return value
        if isinstance(value, str):
            with contextlib.suppress(_TypeMismatch):
                return None if value == "None" else _parse(value, value_type)
        elif _is_convertible(value, value_type):
            return _parse(to_text(int(value) if kind == "integer" else value), value_type)
    if value_type.is_annotated or kind not in _JSON_KINDS:
        raise _TypeMismatch(value, value_type)
    return value


def _is_convertible(value: Any, value_type: ValueType) -> bool:
    """Whether the text of the scalar `value` is what a parameter of another type should receive."""
    kind, value_kind = value_type.kind, get_kind(value)
    if value_kind in (*SEQUENCE_KINDS, "map", "boolean", "null") or kind in (*SEQUENCE_KINDS, "map"):
        return False
    if kind == "string" and value_kind in ("integer", "number"):
        is_code = isinstance(value, NumberLiteral) and "e" not in value.text and value.text != repr(value)
        return value_type.is_annotated or value_type.is_numeric_text or is_code
    if kind == "integer":
        return value_kind in ("number", "decimal") and value_type.is_annotated and value == int(value)
    if kind == "number":
        return value_kind in ("integer", "decimal") and (float(value) == value or value_type.is_annotated)
    return True


def _try_members(
    convert: Callable[[Any, ValueType], Any], value: Any, union: ValueType, members: list[ValueType]
) -> Any:
    for member in members:
        try:
            return convert(value, member)
        except _TypeMismatch as mismatch:
            if sum(member.kind != "null" for member in members) == 1 and mismatch.subscripts:
                raise
    raise _TypeMismatch(value, union)


def _find_choice(convert: Callable[[Any, ValueType], Any], value: Any, value_type: ValueType) -> Any:
    for choice, member in zip(value_type.choices, value_type.members, strict=True):
        with contextlib.suppress(_TypeMismatch):
            if convert(value, member) == choice:
                return choice
    raise ValueError


def _convert_item(key: Any, item: Any, item_type: ValueType) -> Any:
    try:
        return _convert(item, item_type)
    except _TypeMismatch as mismatch:
        mismatch.subscripts = f"[{key!r}]{mismatch.subscripts}"
        raise


def _convert_sequence(items: list[Any], value_type: ValueType) -> Any:
    if value_type.field_types and len(items) != len(value_type.field_types):
        if value_type.is_annotated:
            raise ValueError
        value_type = replace(value_type, field_types={})
    converted = [_convert_item(index, item, value_type.get_item_type(index)) for index, item in enumerate(items)]
    return _SEQUENCE_CLASSES.get(value_type.kind, list)(converted)


def _convert_map(mapping: dict[Any, Any], value_type: ValueType) -> dict[Any, Any]:
    converted = {}
    for original_key, item in mapping.items():
        key = _convert(original_key, value_type.key_type or ANY)
        if key in converted:
            raise _TypeMismatch(mapping, replace(value_type, kind="map"))
        converted[key] = _convert_item(key, item, value_type.get_item_type(key))
    return converted


def _parse_integer(text: str) -> int:
    number = int(text)
    return parse_number(text) if text.isascii() and text.isdigit() else number  # type: ignore[return-value]


def _parse_float(text: str) -> float:
    text = re.sub(r"^([-+]?)\.(nan|inf)$", r"\1\2", text.strip(), flags=re.IGNORECASE)
    return parse_number(text) if re.fullmatch(r"-?[0-9]+\.[0-9]+", text) else float(text)


def _parse_path(text: str) -> PurePosixPath:
    if not text or "\0" in text or _URL.match(text):  # Path would turn s3://bucket into s3:/bucket.
        raise ValueError
    return PurePosixPath(text)


def _parse_date(text: str) -> date:
    timestamp = datetime.fromisoformat(text.strip())
    if timestamp.time() != time():
        raise ValueError
    return timestamp.date()


def _parse_duration(text: str) -> timedelta:
    magnitude = text.strip().removeprefix("-")
    if not magnitude[-1].isalpha() or (second_count := seconds(magnitude)) is None:
        raise ValueError
    return timedelta(seconds=-second_count if "-" in text else second_count)


_SCALAR_PARSERS: dict[str, Callable[[str], Any]] = {
    "string": str,
    "null": {"None": None}.__getitem__,
    "boolean": lambda text: _BOOLEANS[text.strip().lower()],
    "integer": _parse_integer,
    "number": _parse_float,
    "decimal": Decimal,
    "path": _parse_path,
    "date": _parse_date,
    "datetime": lambda text: parse_datetime(text.strip()),
    "time": lambda text: time.fromisoformat(text.strip()),
    "duration": _parse_duration,
}
