"""Turns the values of numpy, pandas and others into Python's own, with None for all that means "missing"."""

from __future__ import annotations

import enum
import json
import operator
import os
import uuid
from collections.abc import Mapping
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any, NamedTuple

NoneType = type(None)
PLAIN_TYPES = frozenset({NoneType, bool, int, float, str, bytes, date, datetime, time, timedelta})


class Values(NamedTuple):
    """One column of a batch. Knowing its types lets most columns pass without a look at each value."""

    items: list[Any]
    types: set[type]  # Without NoneType.
    has_gaps: bool

    def present(self) -> list[Any]:
        return [item for item in self.items if item is not None] if self.has_gaps else self.items


def plain_values(items: list[Any]) -> Values:
    types = set(map(type, items))
    if not types <= PLAIN_TYPES:
        items = list(map(plain, items))
        types = set(map(type, items))
    elif float in types and any(map(operator.ne, items, items)):
        items = [item if item == item else None for item in items]
        types = set(map(type, items))
    return Values(items, types - {NoneType}, NoneType in types)


def plain(value: Any) -> Any:
    """Containers are copied. A value of an unknown type is left for the column to refuse."""
    kind = type(value)
    if kind in PLAIN_TYPES:
        return value if value == value else None
    if isinstance(value, Decimal):
        return None if value.is_nan() else value
    if kind.__name__ in ("NAType", "NaTType", "MaskedConstant"):
        return None
    if kind.__module__ == "numpy":
        return _from_numpy(value)
    if hasattr(value, "to_pydatetime"):
        # Python's own types stop at microseconds, so finer ones go on as text.
        return value.isoformat() if value.nanosecond else value.to_pydatetime()
    if hasattr(value, "to_pytimedelta"):
        return value.isoformat() if value.nanoseconds else value.to_pytimedelta()
    if isinstance(value, enum.Enum):
        return plain(value.value)
    if isinstance(value, Mapping):
        return {plain(key): plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return list(map(plain, value))
    if isinstance(value, (bytes, bytearray, memoryview)):
        return bytes(value)
    if isinstance(value, (str, uuid.UUID, os.PathLike)) or kind.__name__ in ("Period", "Interval"):
        return str(value)
    for base in (datetime, date, time):
        if isinstance(value, base):
            return base.fromisoformat(value.isoformat())
    return next((plain(base(value)) for base in (int, float) if isinstance(value, base)), value)


def _from_numpy(value: Any) -> Any:
    if getattr(value, "ndim", 0):
        return list(map(plain, value))
    letter = getattr(getattr(value, "dtype", None), "kind", "")
    if letter in ("M", "m") and isinstance(value.item(), int):
        coarse = value.astype(f"{letter}8[us]")
        return coarse.item() if coarse == value else str(value)
    item = value.item() if letter else value
    return value if type(item) is type(value) else plain(item)


def as_text(value: Any) -> str:
    """Text from which the plain value can be read back exactly. Raises ValueError if there is none."""
    if isinstance(value, str):
        return value
    if isinstance(value, (bool, dict, list)):
        return as_json(value)
    if isinstance(value, (int, float)):
        return repr(value)
    if isinstance(value, Decimal):
        return format(value, "f")
    if isinstance(value, (date, time)):
        return value.isoformat()
    if isinstance(value, timedelta):
        return f"PT{Decimal(value // timedelta(microseconds=1)).scaleb(-6).normalize():f}S"
    raise ValueError(type(value).__name__)


def as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, allow_nan=False, default=as_text)
