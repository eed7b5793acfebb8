"""Reads the text of an Elyra `.pipeline` file, of any version, into a document."""

import contextlib
import json
import math
import os
import re
from typing import Any, TypeVar, get_args

from pydantic import ValidationError

from nbrail.formats.parameters.value_types import get_parameter_type
from nbrail.model.document import Comment, DocumentStep, Group, PipelineDocument, Position, Reading, Settings
from nbrail.model.pipeline import Parameter, ParameterType

from .checks import MAX_NAME_LENGTH, RESERVED_IN_NAMES
from .elyra_fields import (
    DEFAULT_FIELDS,
    PARAMETER_TYPES,
    PROPERTY_KEYS,
    Json,
    app_data,
    as_list,
    as_map,
    as_number,
    as_text,
    is_component,
    maps_in,
    own_data,
    properties_of,
    property_of,
    read_properties,
    ui_data,
)
from .elyra_flows import Flows, parse
from .graph import with_sound_layout
from .keys import DEFAULT_KEYS, EXPECTED, STEP_KEYS, Key
from .source import Problems, Source, stem_of
from .units import GIGABYTE, size_in_bytes

# These are of no use without expressions.
UNSUPPORTED = ["condition", "for_each", "concurrency"]
OWN_STEP_KEYS = {
    name: key for name, key in STEP_KEYS.items() if key.field not in (*UNSUPPORTED, "run", "label", "needs")
}

_ID = re.compile(r'"id"\s*:\s*"([^"\\]*)"')
Model = TypeVar("Model", bound=Settings)


def read(source: Source, text: str) -> Reading:
    if (envelope := parse(text)) is None:
        return Reading(text=text, document=PipelineDocument(parallel=False), problems=[], unsupported=UNSUPPORTED)
    return read_flows(source, text, Flows(envelope))


def read_flows(source: Source, text: str, flows: Flows) -> Reading:
    problems, lines = Problems(source.path), _node_lines(text, flows)
    data, own = app_data(flows.primary), own_data(flows.primary)
    properties = as_map(data.get("properties"))
    root, names = flows.root_from(source), step_names(flows)

    steps = []
    for node_id, node in flows.steps.items():
        name, label = names[node_id], label_of(node)
        fields = read_properties(properties_of(node), () if is_component(node) else tuple(PROPERTY_KEYS))
        if root != "." and isinstance(fields.get("run"), str):
            absolute = os.path.join(source.path.parent, root, fields["run"])
            fields["run"] = os.path.relpath(absolute, source.path.parent)
        fields |= {"id": node_id, "name": name, "label": label if label and label != name else None}
        fields |= {"needs": flows.needs(node), "position": _position(ui_data(node)), "group": flows.group_of[node_id]}
        fields["component"] = as_text(node["op"]) if is_component(node) else None
        extras = {key: value for key, value in own_data(node).items() if key != "name"}
        steps.append(_settings(DocumentStep, fields, extras, problems, lines.get(node_id, {}).get("")))

    # A supernode's nodes are adjacent in the file, so the order from before they were grouped is stored.
    if flows.supernodes and isinstance(own.get("order"), list):
        indexes = {as_text(step_id): index for index, step_id in enumerate(own["order"])}
        steps.sort(key=lambda step: indexes.get(step.id, len(indexes)))

    defaults = read_properties(as_map(properties.get("pipeline_defaults")), DEFAULT_FIELDS)
    document = PipelineDocument(
        name=as_text(properties.get("name") or data.get("name") or data.get("title")) or None,
        description=as_text(properties.get("description")) or None,
        parameters=_parameters(properties, own),
        defaults=_settings(Settings, defaults, as_map(own.get("defaults")), problems, None),
        parallel=own.get("parallel") is True,
        steps=steps,
        comments=[_comment(key, group, each, own) for key, (group, each) in comments_of(flows).items()],
        groups=[_group(node, flows.group_of[node_id]) for node_id, node in flows.supernodes.items()],
    )
    with_sound_layout(document)
    return Reading(text=text, document=document, problems=problems.found, lines=lines, unsupported=UNSUPPORTED)


def label_of(node: Json) -> str:
    """The owner's own. Where there is none, Elyra shows the file's name."""
    data, file = app_data(node), _file_of(node)
    shown = ui_data(node).get("label") if "label" not in data or is_component(node) else None
    label = as_text(data.get("label") or shown)
    return "" if label == os.path.basename(file) else label


def step_names(flows: Flows) -> dict[str, str]:
    """By id: the name that nbrail has noted, or else one made of the label or the file."""
    noted = {node_id: as_text(own_data(node).get("name")) for node_id, node in flows.steps.items()}
    wishes = {
        node_id: noted[node_id] or _as_name(label_of(node) or stem_of(_file_of(node)))
        for node_id, node in flows.steps.items()
    }
    owners: dict[str, str] = {}
    for node_id in sorted(wishes, key=lambda node_id: not noted[node_id]):
        owners.setdefault(wishes[node_id], node_id)
    numbers: dict[str, int] = {}
    for node_id, wish in wishes.items():
        name = wish
        while owners.setdefault(name, node_id) != node_id:
            numbers[wish] = numbers.get(wish, 1) + 1
            name = f"{wish}_{numbers[wish]}"
        wishes[node_id] = name
    return wishes


def comments_of(flows: Flows) -> dict[str, tuple[str | None, Json]]:
    """By id, each with its group."""
    found: dict[str, tuple[str | None, Json]] = {}
    for group, flow in flows.flows.items():
        for comment in maps_in(ui_data(flow).get("comments")):
            key = as_text(comment.get("id"))
            while not key or key in found:
                key += f"-{len(found)}"
            found[key] = group, comment
    return found


def whole_gigabytes(memory: Any) -> int | None:
    """Elyra takes nothing finer."""
    size = size_in_bytes(memory) if isinstance(memory, str | int | float) else None
    return math.ceil(size / GIGABYTE) if size else None


def _file_of(node: Json) -> str:
    return "" if is_component(node) else as_text(property_of(properties_of(node), "run"))


def _as_name(label: str) -> str:
    return " ".join(RESERVED_IN_NAMES.sub(" ", label).split())[: MAX_NAME_LENGTH - 10].strip() or "step"


def _settings(model: type[Model], fields: Json, extras: Json, problems: Problems, line: int | None) -> Model:
    """Elyra's own fields win over ours, since its editor may have changed them."""
    step = fields.get("name")
    owner = f"Step '{step}'" if step else "'defaults'"
    keys: dict[str, Key] = OWN_STEP_KEYS if step else DEFAULT_KEYS
    for name, value in extras.items():
        if name not in keys:
            problems.add(f"{owner} has no key '{name}' under 'nbrail'.{problems.nearest(name, keys.keys)}", line, step)
        elif name not in fields or (name == "memory" and whole_gigabytes(value) == fields[name]):
            fields[name] = value
    try:
        return model(**fields)
    except ValidationError as error:
        for name in dict.fromkeys(str(each["loc"][0]) for each in error.errors()):
            shown = json.dumps(fields.pop(name))[:60]
            problems.add(f"{owner}: '{name}' must be {EXPECTED[STEP_KEYS[name].shape]}, not {shown}.", line, step)
        return model(**fields)


def _parameters(properties: Json, own: Json) -> list[Parameter]:
    found = []
    for entry in maps_in(properties.get("pipeline_parameters")):
        default = as_map(entry.get("default_value"))
        kind = PARAMETER_TYPES.get(as_text(default.get("type")), "any")
        value = default.get("value") if entry.get("value") in (None, "") else entry["value"]
        if isinstance(value, str) and kind not in ("string", "any"):
            with contextlib.suppress(ValueError, RecursionError):
                value = json.loads(value.lower()) if value else None
        found.append(_parameter(entry.get("name"), kind, value, entry.get("description")))
    for entry in maps_in(own.get("params")):
        kind = entry["type"] if entry.get("type") in get_args(ParameterType) else "any"
        found.append(_parameter(entry.get("name"), kind, entry.get("default"), entry.get("help")))
    return found


def _parameter(name: object, kind: Any, value: Any, help_text: object) -> Parameter:
    if kind == "number" and type(value) is int:
        value = as_number(value)
    kind = kind if value is None else get_parameter_type(value)
    return Parameter(name=as_text(name), type=kind, default=value, help=as_text(help_text))


def _position(place: Json) -> Position | None:
    x, y = as_number(place.get("x_pos")), as_number(place.get("y_pos"))
    return None if x is None or y is None else Position(x=x, y=y)


def _comment(key: str, group: str | None, comment: Json, own: Json) -> Comment:
    attached = [each.get("node_ref") for each in maps_in(comment.get("associated_id_refs"))]
    attached += as_list(as_map(own.get("attachments")).get(key))
    return Comment(
        id=key,
        text=as_text(comment.get("content")),
        position=_position(comment),
        width=as_number(comment.get("width")),
        height=as_number(comment.get("height")),
        attached_to=[as_text(each) for each in attached],
        group=group,
    )


def _group(node: Json, outer: str | None) -> Group:
    shown = ui_data(node)
    label = as_text(app_data(node).get("label") or shown.get("label"))
    return Group(
        id=node["id"], label=label, collapsed=not shown.get("is_expanded"), position=_position(shown), group=outer
    )


def _node_lines(text: str, flows: Flows) -> dict[str, dict[str, int]]:
    lines: dict[str, dict[str, int]] = {}
    line, counted = 1, 0
    for found in _ID.finditer(text):
        if found[1] in flows.steps and found[1] not in lines:
            line, counted = line + text.count("\n", counted, found.start()), found.start()
            lines[found[1]] = {"": line}
    return lines
