"""Restores the maps that the service sent as key-value pairs, since JSON has only text keys."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

PAIRS_KEY = "$nbrail_pairs"


def decode_map_keys(value: Any) -> Any:
    if isinstance(value, dict):
        pairs = value[PAIRS_KEY] if PAIRS_KEY in value else value.items()
        return {key: decode_map_keys(item) for key, item in pairs}
    return [decode_map_keys(item) for item in value] if isinstance(value, list) else value
