"""Durations and sizes as people write them."""

import math
import re
from typing import Any

GIGABYTE = 10**9

_AMOUNT = r"([0-9]+(?:\.[0-9]*)?|\.[0-9]+) ?([a-z]*)"
_SECONDS = {
    name: factor
    for names, factor in (
        (("ms",), 0.001),
        (("s", "sec", "secs", "second", "seconds"), 1),
        (("m", "min", "mins", "minute", "minutes"), 60),
        (("h", "hr", "hrs", "hour", "hours"), 3600),
        (("d", "day", "days"), 86400),
    )
    for name in names
}
_BYTES = {"": GIGABYTE, "b": 1} | {
    prefix + suffix: base**power
    for power, prefix in enumerate("kmgt", 1)
    for suffix, base in (("", 1000), ("b", 1000), ("i", 1024), ("ib", 1024))
}
_MAX_LENGTH = 40


def whole(value: Any) -> Any:
    """2 for 2.0. Anything else stays as it is."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def seconds(duration: str | float) -> float | None:
    """From 90, "90s", "10m" or "1h 30m". None if it is no duration."""
    if not isinstance(duration, str):
        return float(duration) if 0 <= duration < math.inf else None
    text = duration.strip().lower()
    if len(text) > _MAX_LENGTH or re.sub(_AMOUNT + " ?", "", text) or not (parts := re.findall(_AMOUNT, text)):
        return None
    units = _SECONDS if len(parts) > 1 else {"": 1, **_SECONDS}
    return sum(float(number) * units[unit] for number, unit in parts) if all(u in units for _, u in parts) else None


def size_in_bytes(size: str | float) -> int | None:
    """From "2GB" or "512Mi". A bare number is gigabytes, as in Elyra. None if it is no size."""
    if not isinstance(size, str):
        return round(size * GIGABYTE) if 0 <= size * GIGABYTE < math.inf else None
    amount = re.fullmatch(_AMOUNT, size.strip().lower()) if len(size) <= _MAX_LENGTH else None
    return round(float(amount[1]) * _BYTES[amount[2]]) if amount and amount[2] in _BYTES else None
