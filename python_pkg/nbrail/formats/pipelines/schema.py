"""The JSON Schema of `*.rail.yaml`, for editors. Run as a module, it prints docs/rail.schema.json."""

import json
from typing import Any

from .checks import ENV_NAME, MAX_NAME_LENGTH, RESERVED_IN_NAMES
from .keys import DEFAULT_KEYS, KUBERNETES_KEYS, LAYOUT_ENTRY_KEYS, LAYOUT_KEYS, STEP_KEYS, TOP_KEYS, Key, Shape
from .source import MAX_STEPS

Schema = dict[str, Any]

# Numbers and booleans count as the text that they are written in.
_TEXT = ["string", "number", "boolean"]
_AMOUNT: Schema = {"type": ["string", "number"], "pattern": r"^\s*\.?[0-9]"}
_SHAPES: dict[Shape, Schema] = {
    "text": {"type": _TEXT},
    "texts": {"type": ["array", *_TEXT], "items": {"type": _TEXT}},
    "words": {"type": ["array", *_TEXT], "items": {"type": _TEXT}, "pattern": "^[^ ]*$"},
    "env": {
        "type": ["object"],
        "propertyNames": {"pattern": f"^{ENV_NAME}$"},
        "additionalProperties": {"type": [*_TEXT, "null"]},
    },
    "map": {"type": ["object"]},
    "section": {"type": ["object"]},
    "flag": {"type": ["boolean"]},
    "count": {"type": ["integer"]},
    "number": {"type": ["number"]},
    "duration": _AMOUNT,
    "size": _AMOUNT,
    "condition": {"type": ["string", "boolean"]},
}
_CONTENTS: dict[str, Schema] = {
    "for_each": {"additionalProperties": {"type": ["array", "string"], "pattern": r"\{\{"}},
    "kubernetes": {"propertyNames": {"enum": list(KUBERNETES_KEYS)}},
}


def rail_schema() -> Schema:
    step = {**_map_of(STEP_KEYS, _CONTENTS), "type": ["object", "string"], "required": ["run"]}
    names = {"minLength": 1, "maxLength": MAX_NAME_LENGTH, "not": {"pattern": RESERVED_IN_NAMES.pattern}}
    layout = {part: {"additionalProperties": _map_of(keys, {})} for part, keys in LAYOUT_ENTRY_KEYS.items()}
    sections = {
        "defaults": _map_of(DEFAULT_KEYS, _CONTENTS),
        "steps": {"propertyNames": names, "maxProperties": MAX_STEPS, "additionalProperties": step},
        "layout": _map_of(LAYOUT_KEYS, layout),
    }
    head = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "nbrail pipeline"}
    return head | _map_of(TOP_KEYS, sections)


def _map_of(keys: dict[str, Key], contents: dict[str, Schema]) -> Schema:
    properties = {name: _value_of(key) | contents.get(name, {}) for name, key in keys.items()}
    return {"type": ["object", "null"], "additionalProperties": False, "properties": properties}


def _value_of(key: Key) -> Schema:
    shape = _SHAPES[key.shape]
    bound = {"exclusiveMinimum": 0} if key.positive else {} if key.minimum is None else {"minimum": key.minimum}
    # A key without a value is as good as absent.
    return {"description": key.help, **shape, "type": [*shape["type"], "null"], **bound}


if __name__ == "__main__":
    print(json.dumps(rail_schema()))
