"""Writes the variables that a notebook returns."""

from __future__ import annotations

import json
import math
import sys
from typing import Any


class NotJson(TypeError):
    pass


def write(path: str, names: list[str]) -> None:
    """Names that are not defined are left out, since the step may have given them in another way."""
    variables = vars(sys.modules["__main__"])
    with open(path, "w", encoding="utf-8") as file:
        json.dump({name: _plain(variables[name], name) for name in names if name in variables}, file)


def _plain(value: Any, where: str) -> Any:
    numpy = sys.modules.get("numpy")
    if numpy and isinstance(value, (numpy.number, numpy.bool_)) and not isinstance(value, numpy.timedelta64):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        raise NotJson(f"Cannot return {where}: JSON has no {value}. Return None instead.")
    if value is None or isinstance(value, (str, int, float)):
        return value
    if isinstance(value, (list, tuple)):
        return [_plain(item, f"{where}[{index}]") for index, item in enumerate(value)]
    if isinstance(value, dict):
        for key in value:
            if not isinstance(key, str):
                raise NotJson(f"Cannot return {where}: its key {key!r} is not text, as JSON needs.")
        return {key: _plain(item, f"{where}[{key!r}]") for key, item in value.items()}
    advice = "Use .tolist(), or save it" if hasattr(value, "tolist") else "Convert it, or save it"
    raise NotJson(f"Cannot return {where}: a {type(value).__name__} is not JSON. {advice} to a file in `outputs`.")
