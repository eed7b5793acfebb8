"""Writes the settings of steps, the defaults and the parameters into Elyra's fields, and the rest under our own key."""

import os
from typing import Any

from nbrail.formats.parameters.value_types import get_parameter_type
from nbrail.model.document import DocumentStep, Settings
from nbrail.model.parameter_values import encode_value
from nbrail.model.pipeline import Parameter

from .comparing import same
from .elyra_fields import (
    DEFAULT_FIELDS,
    OWN_KEY,
    PARAMETER_TYPES,
    PROPERTY_KEYS,
    Json,
    app_data,
    as_map,
    as_text,
    maps_in,
    own_data,
    properties_of,
    read_kubernetes,
    section,
    stored_entries,
)
from .elyra_flows import Flows
from .elyra_reader import OWN_STEP_KEYS, whole_gigabytes
from .keys import NOT_SET
from .units import whole

# What Elyra's editor stores in a field that is empty. It leaves the others out.
EMPTY: Json = {"inputs": [], "outputs": [], "env": {}, "include_subfolders": False}
_TYPE_NAMES = {kind: name for name, kind in PARAMETER_TYPES.items()}


def elyra_fields(settings: Settings, takes_parameters: bool = False) -> tuple[str, ...]:
    """Those that Elyra has a place for."""
    if not isinstance(settings, DocumentStep):
        return (*DEFAULT_FIELDS, "kubernetes")
    fields = PROPERTY_KEYS if settings.component is None else ()
    return (*(each for each in fields if takes_parameters or each != "env_params"), "kubernetes")


def given_settings(settings: Settings, defaults: Settings) -> Json:
    """What is set, in the form in which it reads back."""
    given, native = {}, elyra_fields(settings)
    for field, value in vars(settings).items():
        if value is None or field not in OWN_STEP_KEYS or value == NOT_SET[field]:
            continue
        if field in native:
            value = _tidied(field, value)
            # Elyra does not tell empty from unset. It matters for inputs, and to override a default.
            overrides = field == "inputs" or (
                field not in (*DEFAULT_FIELDS, "kubernetes") and vars(defaults).get(field)
            )
            if not value and not overrides:
                continue
        given[field] = value
    return given


def _tidied(field: str, value: Any) -> Any:
    if field == "kubernetes":
        return {key: each for key, each in value.items() if each} | read_kubernetes(value)
    if field == "env":
        return {name.strip(): text for name, text in value.items() if name.strip()}
    return [each.strip() for each in value if each.strip()] if isinstance(value, list) else value


def write_settings(properties: Json, own: Json, native: tuple[str, ...], old: Json, new: Json, version: float) -> None:
    """Only the fields that have changed."""
    for field in dict.fromkeys([*new, *old]):
        if same(old.get(field), value := new.get(field)):
            continue
        stored = (whole_gigabytes(value) if field == "memory" else value or None) if field in native else None
        if field == "kubernetes":
            _write_kubernetes(properties, old.get(field, {}), value or {}, version)
        elif field in native:
            set_property(properties, field, stored, version)
        elif field == "env_params":
            set_property(properties, field, None, version)
        set_key(own, field, None if stored == value else encode_value(whole(value)))


def set_property(properties: Json, field: str, value: Any, version: float) -> None:
    """Under the key that the node uses already."""
    key = next((each for each in PROPERTY_KEYS[field] if each in properties), PROPERTY_KEYS[field][0])
    value = EMPTY.get(field) if value is None else whole(value)
    if field == "env":
        value = stored_entries("env_vars", [{"env_var": name, "value": text} for name, text in value.items()], version)
    set_key(properties, key, value)


def _write_kubernetes(properties: Json, old: Json, new: Json, version: float) -> None:
    for key in dict.fromkeys([*new, *old]):
        if not same(old.get(key), new.get(key)):
            set_key(properties, key, stored_entries(key, new[key], version) if key in new else None)


def write_parameters(flows: Flows, own: Json, old: list[Parameter], new: list[Parameter]) -> None:
    """Those that Elyra would not take go under our own key."""
    properties = as_map(app_data(flows.primary).get("properties"))
    entries = {as_text(each.get("name")): each for each in maps_in(properties.get("pipeline_parameters"))}
    before = {each.name: each for each in old if each.name in entries}
    theirs, ours = [], []
    for parameter in new:
        was = before.get(parameter.name)
        is_changed = not was or not same(was.default, parameter.default)
        if not flows.takes_parameters or (is_changed and isinstance(parameter.default, list | dict)):
            ours.append(parameter.model_dump(include={"name", "type", "default", "help"}, exclude_defaults=True))
            continue
        theirs.append(entry := entries.get(parameter.name) or {"name": parameter.name, "required": False})
        if parameter.help != (was.help if was else ""):
            entry["description"] = parameter.help
        if is_changed:
            entry["default_value"] = _default_value(parameter)
            entry.pop("value", None)
    if theirs or entries:
        section(flows.primary, "app_data", "properties")["pipeline_parameters"] = theirs
    set_key(own, "params", ours or None)


def _default_value(parameter: Parameter) -> Json:
    value = parameter.default
    is_declared = value is None or (parameter.type == "number" and type(value) is int)
    stored = {"type": _TYPE_NAMES.get(parameter.type if is_declared else get_parameter_type(value), "String")}
    set_key(stored, "value", value)
    return stored


def shown_label(step: DocumentStep) -> str | None:
    """A label that only repeats the name, or the file's, is none."""
    return None if step.label in ("", step.name, os.path.basename(step.run)) else step.label


def store_own(owner: Json, own: Json) -> None:
    """`own` is what `own_data` gave, perhaps changed since."""
    if own is not own_data(owner) or not own:
        properties_of(owner).pop(OWN_KEY, None)
        set_key(section(owner, "app_data"), OWN_KEY, own or None)


def set_key(owner: Json, key: str, value: Any) -> None:
    if value is None:
        owner.pop(key, None)
    else:
        owner[key] = value
