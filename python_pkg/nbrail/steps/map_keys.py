"""Encodes a data job's arguments and Kedro's parameters. Both have JSON's types, but their maps keep integer keys."""

from typing import Any

from nbrail.model.parameter_values import to_json_value, to_text
from nbrail.runtime.map_keys import PAIRS_KEY


def encode_map_keys(value: Any) -> Any:
    """Return `value` as JSON for `runtime.map_keys.decode_map_keys`."""
    if isinstance(value, list | tuple):
        return [encode_map_keys(item) for item in value]
    if not isinstance(value, dict):
        return to_json_value(value)
    if all(isinstance(key, str) for key in value):
        return {key: encode_map_keys(item) for key, item in value.items()}
    keys = [key if key is None or isinstance(key, int | float) else to_text(key) for key in value]
    return {PAIRS_KEY: [[key, encode_map_keys(item)] for key, item in zip(keys, value.values(), strict=True)]}
