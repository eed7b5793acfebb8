"""Tells whether a value has changed, though it may have been to a browser and back."""

import json
import math
from typing import Any

from nbrail.model.parameter_values import NumberLiteral

from .yaml_spelling import Block

_EXACT_IN_JAVASCRIPT = 2**53


def same(old: Any, new: Any) -> bool:
    return difference(old, new) is None


def difference(old: Any, new: Any) -> list[str] | None:
    """The keys that lead to the first difference."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key, value in new.items():
            if key not in old:
                return [str(key)]
            if old[key] is not value and (path := difference(old[key], value)) is not None:
                return [str(key), *path]
        if len(old) != len(new):
            return [next(str(key) for key in old if key not in new)]
        are_blocks = isinstance(old, Block) and isinstance(new, Block)
        return [] if are_blocks and _differ_in_form(old, new) else None  # type: ignore[arg-type]
    if isinstance(old, list) and isinstance(new, list):
        return None if len(old) == len(new) and all(map(same, old, new)) else []
    return None if _same_scalar(old, new) else []


def _differ_in_form(old: Block, new: Block) -> bool:
    return old.notes != new.notes or bool(new.former) or (new.ordered and list(old) != list(new))


def _same_scalar(old: Any, new: Any) -> bool:
    if isinstance(new, NumberLiteral):  # It was parsed from text, so no browser has changed it.
        return isinstance(old, int | float) and str(old) == new.text
    if old == new:
        return isinstance(old, bool) == isinstance(new, bool)
    if isinstance(old, float) and not math.isfinite(old):  # JSON carries these as text.
        return json.dumps(old) in (new, json.dumps(new))
    if isinstance(old, int) and isinstance(new, int | float) and _EXACT_IN_JAVASCRIPT < abs(old) < 1e300:
        # JavaScript prints the fewest digits that give the same float.
        digits, _, exponent = repr(float(old)).partition("e+")
        whole, _, fraction = digits.partition(".")
        return new in (float(old), int(whole + fraction) * 10 ** int(exponent or 0) // 10 ** len(fraction))
    return False
