"""The properties of Elyra's nodes, in the shapes of all its versions."""

import contextlib
import math
from typing import Any

from .keys import KUBERNETES_KEYS

Json = dict[str, Any]

LATEST_VERSION = 8
# What Elyra has no field for stands under this key in `app_data`.
OWN_KEY = "nbrail"
OPS = {"notebook": "execute-notebook-node", "python": "execute-python-node", "r": "execute-r-node"}
# Each field's key today, then its keys in version 0.
PROPERTY_KEYS = {
    "run": ("filename", "artifact", "notebook"),
    "image": ("runtime_image", "image", "docker_image"),
    "env": ("env_vars", "vars"),
    "inputs": ("dependencies", "file_dependencies"),
    "include_subfolders": ("include_subdirectories", "recursive_dependencies"),
    "outputs": ("outputs",),
    "cpu": ("cpu",),
    "memory": ("memory",),
    "gpu": ("gpu",),
    "env_params": ("pipeline_parameters",),
}
DEFAULT_FIELDS = ("image", "env")
PARAMETER_TYPES = {"String": "string", "Integer": "integer", "Float": "number", "Bool": "boolean"}
# Up to version 7, these lists hold text: the first key, "=", and the others joined by ":".
_ENTRY_KEYS = {
    "env_vars": ("env_var", "value"),
    "mounted_volumes": ("path", "pvc_name"),
    "kubernetes_secrets": ("env_var", "name", "key"),
    "kubernetes_tolerations": ("", "key", "operator", "value", "effect"),
    "kubernetes_pod_annotations": ("key", "value"),
}


def as_map(value: object) -> Json:
    """Any key may be absent or null."""
    return value if isinstance(value, dict) else {}


def as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def maps_in(value: object) -> list[Json]:
    return [each for each in as_list(value) if isinstance(each, dict)]


def as_text(value: object) -> str:
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def as_number(value: Any) -> float | None:
    with contextlib.suppress(TypeError, ValueError, OverflowError):
        return float(value) if math.isfinite(float(value)) else None
    return None


def section(owner: Json, *keys: str) -> Json:
    """The object under these keys, made if need be."""
    for key in keys:
        if not isinstance(owner.get(key), dict):
            owner[key] = {}
        owner = owner[key]
    return owner


def app_data(owner: Json) -> Json:
    return as_map(owner.get("app_data"))


def ui_data(owner: Json) -> Json:
    return as_map(app_data(owner).get("ui_data"))


def properties_of(node: Json) -> Json:
    nested = app_data(node).get("component_parameters")
    return nested if isinstance(nested, dict) else app_data(node)


def own_data(owner: Json) -> Json:
    """Elyra's migration from version 3 moves a node's keys, ours among them."""
    return as_map(app_data(owner).get(OWN_KEY) or properties_of(owner).get(OWN_KEY))


def is_component(node: Json) -> bool:
    if (op := node.get("op")) in OPS.values():
        return False
    return bool(op) and node.get("type") != "pipeline_node"


def property_of(properties: Json, field: str) -> Any:
    for key in PROPERTY_KEYS[field]:
        if key in properties:
            return properties[key]
    return None


def entries(key: str, value: object) -> list[Json]:
    """A list in the shape of version 8."""
    first, *others = _ENTRY_KEYS[key]
    found = []
    for entry in as_list(value):
        if isinstance(entry, str) and entry.strip():
            head, _, rest = entry.partition("=")
            parts = {first: head.strip(), **dict(zip(others, rest.split(":", len(others) - 1), strict=False))}
            found.append({name: part for name, part in parts.items() if name and part})
        elif isinstance(entry, dict):
            found.append(entry)
    return found


def stored_entries(key: str, value: Any, version: float) -> Any:
    """The reverse of `entries`. Elyra's migration expects a list in the shape of the file's version."""
    if key not in _ENTRY_KEYS or version >= LATEST_VERSION:
        return value
    first, *others = _ENTRY_KEYS[key]
    return [
        f"{entry.get(first, index)}={':'.join(as_text(entry.get(name)) for name in others)}"
        for index, entry in enumerate(maps_in(value))
    ]


def read_properties(properties: Json, fields: tuple[str, ...]) -> Json:
    """Those that are set, as fields of the document. A value of the wrong type is passed on for it to refuse."""
    found = {}
    for field in fields:
        value = property_of(properties, field)
        if field == "env" and isinstance(value, list):
            pairs = ((as_text(each.get("env_var")), as_text(each.get("value"))) for each in entries("env_vars", value))
            value = {name.strip(): text for name, text in pairs if name.strip()}
        elif isinstance(value, list):
            value = [each.strip() if isinstance(each, str) else each for each in value if as_text(each).strip()]
        if value:
            found[field] = value
    if kubernetes := read_kubernetes(properties):
        found["kubernetes"] = kubernetes
    return found


def read_kubernetes(properties: Json) -> Json:
    given = ((key, properties[key]) for key in KUBERNETES_KEYS if properties.get(key))
    return {key: shaped for key, value in given if (shaped := entries(key, value) if key in _ENTRY_KEYS else value)}


def effective_env(*layers: Json) -> dict[str, str]:
    """Of the defaults, then a node. Elyra drops an entry without a value, and one that a secret displaces."""
    env = {name: text for layer in layers for name, text in (layer.get("env") or {}).items() if text}
    for layer in layers:
        for secret in maps_in(as_map(layer.get("kubernetes")).get("kubernetes_secrets")):
            env.pop(as_text(secret.get("env_var")), None)
    return env


def effective_kubernetes(defaults: Json, own: Json) -> Json:
    """Elyra merges lists by their entries' keys, and the node wins."""
    merged = defaults | own
    for name in merged.keys() & _ENTRY_KEYS.keys():
        keys = ("key", "operator", "value", "effect") if name == "kubernetes_tolerations" else _ENTRY_KEYS[name][:1]
        both = maps_in(defaults.get(name)) + maps_in(own.get(name))
        merged[name] = list({repr([entry.get(key) for key in keys]): entry for entry in both}.values())
    return merged
