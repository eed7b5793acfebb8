"""Parameter values and their two JSON forms.

In a process, a parameter is an ordinary Python value. `encode_value` is lossless and is used for requests, the store
and workers: a value that JSON lacks becomes `{"$nbrail": TAG, "value": ...}`. `to_json_value` is lossy and is used for
records and for consumers that take only JSON.
"""

import json
import math
import re
from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from pathlib import PurePath, PurePosixPath
from typing import Any, Self
from zoneinfo import ZoneInfo

TAG_KEY = "$nbrail"
_MAX_DEPTH = 100
_INTEGER = re.compile(r"[-+]?[0-9]+")


class RawText(str):
    """Text that is never converted to the parameter's type (`-r`)."""


class NumberLiteral:
    """A number with its source text, so that `007` and `1.10` are intact for a parameter that takes text."""

    text: str

    def __new__(cls, text: str) -> Self:
        number = super().__new__(cls, text)  # type: ignore[call-arg]
        number.text = str(text)
        return number

    def __str__(self) -> str:
        return self.text


class IntegerLiteral(NumberLiteral, int):
    pass


class FloatLiteral(NumberLiteral, float):
    pass


def parse_number(text: str) -> int | float:
    """Return the decimal number `text`, as a NumberLiteral if `repr` would format it differently."""
    number = IntegerLiteral(text) if _INTEGER.fullmatch(text) else FloatLiteral(text)
    return strip_literal(number) if repr(number) == text else number


def strip_literal(value: Any) -> Any:
    """Return a NumberLiteral as a built-in number, and any other value unchanged."""
    return value.real if isinstance(value, IntegerLiteral | FloatLiteral) else value


def parse_datetime(text: str) -> datetime:
    """Parse ISO 8601, with an optional time zone name as in `2027-01-31T09:00+01:00[Europe/Paris]`."""
    timestamp, _, zone_name = text.removesuffix("]").partition("[")
    value = datetime.fromisoformat(timestamp)
    if not zone_name:
        return value
    return value.astimezone(ZoneInfo(zone_name)) if value.tzinfo else value.replace(tzinfo=ZoneInfo(zone_name))


_DECODERS: dict[str, Callable[[Any], Any]] = {
    "text": RawText,
    "number": parse_number,
    "float": float,
    "decimal": Decimal,
    "path": PurePosixPath,
    "date": date.fromisoformat,
    "datetime": parse_datetime,
    "time": time.fromisoformat,
    "timedelta": lambda parts: timedelta(*parts),
    "tuple": tuple,
    "set": set,
    "frozenset": frozenset,
    "dict": dict,
}


def encode_value(value: Any) -> Any:
    """Return strict JSON from which `decode_value` restores `value`."""
    match value:
        case RawText():
            return _tag("text", str(value))
        case NumberLiteral() if value.text != repr(value):
            return _tag("number", value.text)
        case float() if not math.isfinite(value):
            return _tag("float", repr(value))
        case list():
            return [encode_value(item) for item in value]
        case tuple() | set() | frozenset():
            return _tag(type(value).__name__, [encode_value(item) for item in list_items(value)])
        case dict() if TAG_KEY in value or not all(isinstance(key, str) for key in value):
            return _tag("dict", [[encode_value(key), encode_value(item)] for key, item in value.items()])
        case dict():
            return {key: encode_value(item) for key, item in value.items()}
        case timedelta():
            return _tag("timedelta", [value.days, value.seconds, value.microseconds])
        case datetime(tzinfo=ZoneInfo(key=str(zone_name))):
            return _tag("datetime", f"{value.isoformat()}[{zone_name}]")
        case PurePath():
            return _tag("path", str(value))
        case date() | time() | Decimal():
            cls = next(cls for cls in (datetime, date, time, Decimal) if isinstance(value, cls))
            return _tag(cls.__name__.lower(), to_text(value))
    return strip_literal(value)


def _tag(name: str, payload: Any) -> dict[str, Any]:
    return {TAG_KEY: name, "value": payload}


def decode_value(value: Any, depth: int = 0) -> Any:
    """Invert `encode_value`. A value that is not encoded is returned unchanged. Raises ValueError."""
    if depth > _MAX_DEPTH:
        raise ValueError(f"the value is nested more than {_MAX_DEPTH} levels deep")
    if isinstance(value, list):
        return [decode_value(item, depth + 1) for item in value]
    if not isinstance(value, dict):
        return value
    if value.keys() != {TAG_KEY, "value"} or not (decode := _DECODERS.get(str(value[TAG_KEY]))):
        return {key: decode_value(item, depth + 1) for key, item in value.items()}
    try:
        return decode(decode_value(value["value"], depth + 1))
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, OSError):
        raise ValueError(f"{value['value']!r:.80} is not a valid {value[TAG_KEY]}") from None


def to_json_value(value: Any) -> Any:
    """Return `value` with JSON's types only: keys, paths, dates and decimals become text. NaN stays a float."""
    match value:
        case dict():
            return {"null" if key is None else to_text(key): to_json_value(item) for key, item in value.items()}
        case list() | tuple() | set() | frozenset():
            return [to_json_value(item) for item in list_items(value)]
        case date() | time():
            return value.isoformat()
        case timedelta():
            return f"{Decimal(value // timedelta(microseconds=1)).scaleb(-6).normalize():f}s"
        case str() | PurePath() | Decimal():
            return str(value)
    return strip_literal(value)


def to_text(value: Any) -> str:
    """Return `value` as an environment variable or a command-line argument holds it."""
    if isinstance(value, NumberLiteral):
        return value.text
    value = to_json_value(value)
    return value if isinstance(value, str) else "" if value is None else json.dumps(value, ensure_ascii=False)


def list_items(collection: list[Any] | tuple[Any, ...] | set[Any] | frozenset[Any]) -> list[Any]:
    """Return the items in order. Those of a set are sorted, so that equal sets give equal code and cache keys."""
    return sorted(collection, key=repr) if isinstance(collection, set | frozenset) else list(collection)
