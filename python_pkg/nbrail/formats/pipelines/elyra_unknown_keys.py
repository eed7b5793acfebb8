"""Finds the settings in an Elyra file that the reader does not know, and that a conversion therefore drops."""

from collections.abc import Iterable, Iterator

from .elyra_fields import (
    DEFAULT_FIELDS,
    OWN_KEY,
    PROPERTY_KEYS,
    Json,
    app_data,
    as_map,
    is_component,
    properties_of,
)
from .elyra_flows import Flows
from .elyra_reader import step_names
from .keys import KUBERNETES_KEYS

_NODE_KEYS = ("label", "ui_data", "component_parameters", "component_source", "invalidNodeError", OWN_KEY)
_PIPELINE_KEYS = ("name", "title", "version", "runtime", "runtime_type", "source", "properties", "ui_data", OWN_KEY)
_PIPELINE_PROPERTY_KEYS = ("name", "description", "runtime", "pipeline_defaults", "pipeline_parameters")


def describe_unknown_keys(flows: Flows) -> Iterator[str]:
    """Yield one sentence for each owner of unknown keys. Empty values and the editor's `ui_data` do not count."""
    data = app_data(flows.primary)
    properties = as_map(data.get("properties"))
    keys_by_owner = {
        "The pipeline": _find_unknown(data, _PIPELINE_KEYS) + _find_unknown(properties, _PIPELINE_PROPERTY_KEYS),
        "The defaults": _find_unknown(as_map(properties.get("pipeline_defaults")), _list_keys(DEFAULT_FIELDS)),
    }
    known_node_keys = [*_NODE_KEYS, *_list_keys(PROPERTY_KEYS)]
    for node_id, name in step_names(flows).items():
        if not is_component(node := flows.steps[node_id]):
            keys_by_owner[f"Step '{name}'"] = _find_unknown(app_data(node) | properties_of(node), known_node_keys)
    for owner, keys in keys_by_owner.items():
        if keys:
            yield f"{owner}: {', '.join(map(repr, keys))}, which nbrail does not know."


def _list_keys(fields: Iterable[str]) -> list[str]:
    return [*KUBERNETES_KEYS, *(key for field in fields for key in PROPERTY_KEYS[field])]


def _find_unknown(settings: Json, known_keys: Iterable[str]) -> list[str]:
    return sorted(key for key in settings.keys() - known_keys if settings[key] not in (None, "", [], {}))
