"""Writes a document into the text of a `.pipeline` file. The file keeps its version, and all that we do not know."""

import os
import re
from collections import Counter

from pydantic_core import to_json

from nbrail.errors import BadInput
from nbrail.formats.yaml_text import BOM
from nbrail.model.document import Comment, DocumentStep, Group, PipelineDocument, Position, Reading
from nbrail.model.parameter_values import NumberLiteral

from .comparing import difference, same
from .elyra_fields import (
    LATEST_VERSION,
    OPS,
    Json,
    app_data,
    as_text,
    maps_in,
    own_data,
    properties_of,
    section,
    ui_data,
)
from .elyra_flows import Flows, parse
from .elyra_links import new_id, rewire, step_port
from .elyra_reader import UNSUPPORTED, comments_of, read, read_flows, step_names
from .elyra_settings import (
    EMPTY,
    elyra_fields,
    given_settings,
    set_key,
    set_property,
    shown_label,
    store_own,
    write_parameters,
    write_settings,
)
from .graph import depths
from .source import Source, Unreadable, Unwritable, kind_of, stem_of
from .units import whole

_SCHEMA = "http://api.dataplatform.ibm.com/schemas/common-pipeline/pipeline-flow/pipeline-flow-v3-schema.json"
# From this version on, a node's properties stand in `component_parameters`.
_NESTED_SINCE = 4
_MARGIN, _COLUMN, _ROW = 60, 240, 100
_COMMENT_WIDTH, _COMMENT_HEIGHT = 175, 42


def write(source: Source, text: str, document: PipelineDocument) -> Reading:
    """May change `document`."""
    flows = Flows(_blank() if (envelope := parse(text)) is None else envelope)
    reading = read_flows(source, text, flows)
    assert reading.document
    _refuse_unsupported(reading.document, document)
    _complete_new_parts(reading.document, document)
    for parameter in document.parameters if flows.takes_parameters else ():
        if isinstance(parameter.default, NumberLiteral):  # Elyra's field holds a JSON number, without its text.
            parameter.default = type(parameter.default)(repr(parameter.default))
    writer = _Writer(flows, flows.root_from(source), source, reading.document, document)
    if same(writer.had, writer.wanted):
        return reading
    try:
        writer.write()
        reading = read(source, _like(text, flows.envelope))
    except (Unreadable, ValueError) as error:
        raise Unwritable(difference(writer.had, writer.wanted) or []) from error
    assert reading.document
    if (path := difference(_held(reading.document), writer.wanted)) is not None:
        names = {step.id: step.name for step in document.steps}
        raise Unwritable([names.get(key, key) for key in path])
    return reading


def _blank() -> Json:
    data = {"ui_data": {"comments": []}, "version": LATEST_VERSION, "properties": {"runtime": "Generic"}}
    flow = {"id": "primary", "nodes": [], "app_data": data, "runtime_ref": ""}
    head = {"doc_type": "pipeline", "version": "3.0", "json_schema": _SCHEMA, "id": new_id()}
    return {**head, "primary_pipeline": "primary", "pipelines": [flow], "schemas": []}


def _like(text: str, envelope: Json) -> str:
    """With the indentation, line endings and byte order mark of `text`."""
    body = text.removeprefix(BOM)
    if not body.strip():
        body = "{\n  }\n"
    margin = re.match(r"\s*\{\r?\n([ \t]+)", body)
    written = to_json(envelope, indent=len(margin[1]) if margin else None).decode()
    if margin and "\t" in margin[1]:
        written = re.sub("(?m)^ +", lambda spaces: "\t" * len(spaces[0]), written)
    if "\r\n" in body:
        written = written.replace("\n", "\r\n")
    return BOM * text.startswith(BOM) + written + body[len(body.rstrip()) :]


def _refuse_unsupported(old: PipelineDocument, new: PipelineDocument) -> None:
    components = {step.id: step.component for step in old.steps}
    steps = {step.id for step in new.steps}
    if any(not part.id for part in new.parts()) or any(group.id in steps for group in new.groups):
        raise BadInput("Each step and group of a .pipeline file needs an id of its own.")
    for step in new.steps:
        if step.component != components.get(step.id):
            raise BadInput(f"Step '{step.name}': only Elyra can add or replace a component.")
        for field in UNSUPPORTED:
            if getattr(step, field) not in (None, {}):
                advice = "Convert it to a .rail.yaml file with 'nbrail convert'."
                raise BadInput(f"Step '{step.name}': a .pipeline file cannot hold its {field}. {advice}")


def _complete_new_parts(old: PipelineDocument, new: PipelineDocument) -> None:
    """Elyra lays nothing out, so what is new needs a position."""
    unplaced = {each.id for each in old.parts() if not each.position}
    missing = {each.id: each for each in new.parts() if not each.position and each.id not in unplaced}
    columns = depths({step.id: step.needs for step in new.steps}) if missing else {}
    top = max((each.position.y + _ROW for each in new.parts() if each.position), default=_MARGIN)
    rows: Counter[int] = Counter()
    for part in missing.values():
        column = columns.get(part.id, 0)
        part.position = Position(x=_MARGIN + column * _COLUMN, y=top + rows[column] * _ROW)
        rows[column] += 1
    known = {comment.id for comment in old.comments}
    for comment in (each for each in new.comments if each.id not in known):
        comment.width, comment.height = comment.width or _COMMENT_WIDTH, comment.height or _COMMENT_HEIGHT


def _held(document: PipelineDocument) -> Json:
    """All that the format tells apart, as plain values."""
    steps = {
        step.id: {
            "title": [step.name, shown_label(step), step.run],
            "needs": sorted(set(step.needs)),
            "place": _place(step),
            "settings": given_settings(step, document.defaults),
        }
        for step in document.steps
    }
    return {
        "name": document.name or None,
        "description": document.description or None,
        "parallel": document.parallel,
        "params": {each.name: [each.default, each.help] for each in document.parameters},
        "defaults": given_settings(document.defaults, document.defaults),
        "steps": steps,
        "order": _in_flow_order(document),
        "run order": [step.id for step in document.steps],
        "groups": {each.id: [each.label, each.collapsed, _place(each)] for each in document.groups},
        "comments": {
            each.id: [each.text, each.width, each.height, sorted(each.attached_to), _place(each)]
            for each in document.comments
        },
    }


def _place(part: DocumentStep | Comment | Group) -> list[object]:
    return [part.group, *((part.position.x, part.position.y) if part.position else ())]


def _in_flow_order(document: PipelineDocument) -> dict[str, list[str]]:
    """What each group holds, and under "" the pipeline. A group stands where its first step does."""
    outer = {group.id: group.group for group in document.groups}
    members: dict[str, dict[str, None]] = {group: {} for group in ("", *outer)}
    for part_id, group in (*((step.id, step.group) for step in document.steps), *sorted(outer.items())):
        while part_id not in members[group or ""]:
            members[group or ""][part_id] = None
            if group:
                part_id, group = group, outer[group]
    return {group: list(held) for group, held in members.items()}


def _flatten_groups(members: dict[str, list[str]], group_id: str) -> list[str]:
    """Return the ids of a group's steps in file order. It differs from the run order once steps are grouped."""
    return [
        step_id
        for member_id in members[group_id]
        for step_id in (_flatten_groups(members, member_id) if member_id in members else [member_id])
    ]


class _Writer:
    def __init__(self, flows: Flows, root: str, source: Source, old: PipelineDocument, new: PipelineDocument) -> None:
        self._flows, self._old, self._new = flows, old, new
        self._version = flows.version
        self._folder, self._root = source.path.parent, root
        if root != ".":
            for step in (each for each in new.steps if each.run):
                step.run = os.path.relpath(self._folder / step.run, self._folder)
        self.had, self.wanted = _held(old), _held(new)

    def write(self) -> None:
        own = own_data(self._flows.primary)
        if not self._flows.steps and self._version == LATEST_VERSION:
            section(self._flows.primary, "app_data")["version"] = LATEST_VERSION
        self._write_properties(own)
        comments = comments_of(self._flows)
        nodes = {step.id: self._step(step, own) for step in self._new.steps}
        nodes |= {group.id: self._supernode(group) for group in self._new.groups}
        if self._changed("order") or any(self._step_changed(step.id, "needs") for step in self._new.steps):
            self._arrange(nodes)
            rewire(self._flows, {step.id: step.needs for step in self._new.steps})
        step_ids = [step.id for step in self._new.steps]
        set_key(own, "order", step_ids if step_ids != _flatten_groups(self.wanted["order"], "") else None)
        self._note_names()
        if self._changed("comments") or self._changed("order"):
            self._write_comments(comments, own)
        store_own(self._flows.primary, own)

    def _changed(self, key: str) -> bool:
        return not same(self.had[key], self.wanted[key])

    def _step_changed(self, step_id: str, key: str) -> bool:
        return not same(self.had["steps"].get(step_id, {}).get(key), self.wanted["steps"][step_id][key])

    def _write_properties(self, own: Json) -> None:
        def properties() -> Json:
            return section(self._flows.primary, "app_data", "properties")

        for key in filter(self._changed, ("name", "description")):
            set_key(properties(), key, self.wanted[key])
        if self._changed("name") and not self._new.name:
            for key in ("name", "title"):
                app_data(self._flows.primary).pop(key, None)
        if self._changed("parallel"):
            set_key(own, "parallel", self._new.parallel or None)
        if self._changed("params"):
            write_parameters(self._flows, own, self._old.parameters, self._new.parameters)
        if self._changed("defaults"):
            stored, ours = section(properties(), "pipeline_defaults"), section(own, "defaults")
            native = elyra_fields(self._new.defaults)
            write_settings(stored, ours, native, self.had["defaults"], self.wanted["defaults"], self._version)
            set_key(own, "defaults", ours or None)

    def _step(self, step: DocumentStep, pipeline_own: Json) -> Json:
        had, wanted = self.had["steps"].get(step.id, {}), self.wanted["steps"][step.id]
        node = self._flows.steps.get(step.id) or self._new_node(step)
        if same(had, wanted):
            return node
        data, own = section(node, "app_data"), own_data(node)
        if step.component is None and (not had or had["title"][2] != step.run):
            node["op"] = OPS.get(kind_of(step.run) or "", OPS["python"])
            file = step.run
            if file and self._root != ".":
                file = os.path.relpath(self._folder / file, os.path.normpath(self._folder / self._root))
            set_property(properties_of(node), "run", file, self._version)
        if self._version < 2 and self._step_changed(step.id, "title"):
            pipeline_own["root"] = self._root  # Other files might suggest another.
        if self._step_changed(step.id, "title"):
            data["label"] = shown_label(step) or ("" if step.name == stem_of(step.run) else step.name)
            section(data, "ui_data")["label"] = data["label"] or os.path.basename(step.run)
            own.pop("name", None)
        if self._step_changed(step.id, "place"):
            _move(section(data, "ui_data"), step.position)
        native = elyra_fields(step, self._flows.takes_parameters)
        write_settings(properties_of(node), own, native, had.get("settings", {}), wanted["settings"], self._version)
        store_own(node, own)
        return node

    def _new_node(self, step: DocumentStep) -> Json:
        properties: Json = {}
        for field in EMPTY:
            set_property(properties, field, None, self._version)
        data = {"component_parameters": properties} if self._version >= _NESTED_SINCE else properties
        ports = {"inputs": [step_port("inputs")], "outputs": [step_port("outputs")]}
        return {"id": step.id, "type": "execution_node", "op": OPS["notebook"], "app_data": data, **ports}

    def _supernode(self, group: Group) -> Json:
        if not (node := self._flows.supernodes.get(group.id)):
            flow = {"id": new_id(), "nodes": [], "app_data": {"ui_data": {"comments": []}}, "runtime_ref": ""}
            self._flows.envelope["pipelines"].append(flow)
            self._flows.flows[group.id] = flow
            shown = {"image": "useDefaultIcon", "expanded_width": 300, "expanded_height": 200}
            node = {"id": group.id, "type": "super_node", "subflow_ref": {"pipeline_id_ref": flow["id"]}}
            node |= {"app_data": {"ui_data": shown}, "inputs": [], "outputs": []}
        if not same(self.had["groups"].get(group.id), self.wanted["groups"][group.id]):
            if "label" in app_data(node):
                app_data(node)["label"] = group.label
            section(node, "app_data", "ui_data").update(label=group.label, is_expanded=not group.collapsed)
            _move(ui_data(node), group.position)
        return node

    def _arrange(self, nodes: dict[str, Json]) -> None:
        """Puts each node in its flow, and drops the flows of groups that have gone."""
        envelope, order = self._flows.envelope, self.wanted["order"]
        gone = set()
        for group, flow in self._flows.flows.items():
            if (group or "") in order:
                bindings = [node for node in maps_in(flow.get("nodes")) if node["id"] in self._flows.bindings]
                flow["nodes"] = [*(nodes[each] for each in order[group or ""]), *bindings]
            else:
                gone.add(id(flow))
        envelope["pipelines"] = [flow for flow in envelope["pipelines"] if id(flow) not in gone]
        self._flows = Flows(envelope)

    def _note_names(self) -> None:
        """Where labels and files do not give them. Noting one name may change how another comes out."""
        for _ in self._new.steps:
            names = step_names(self._flows)
            if not (astray := [step for step in self._new.steps if names[step.id] != step.name]):
                return
            for step in astray:
                node = self._flows.steps[step.id]
                store_own(node, own_data(node) | {"name": step.name})

    def _write_comments(self, stored: dict[str, tuple[str | None, Json]], own: Json) -> None:
        by_group: dict[str | None, list[Json]] = {group: [] for group in self._flows.flows}
        across = {}
        for comment in self._new.comments:
            entry = stored[comment.id][1] if comment.id in stored else {}
            entry.update(id=comment.id, content=comment.text)
            _move(entry, comment.position)
            set_key(entry, "width", whole(comment.width))
            set_key(entry, "height", whole(comment.height))
            # Elyra can attach a comment only to nodes of its own flow.
            near = [each for each in comment.attached_to if self._flows.group_of[each] == comment.group]
            references = {as_text(each.get("node_ref")): each for each in maps_in(entry.get("associated_id_refs"))}
            if list(references) != near or comment.id not in stored:
                entry["associated_id_refs"] = [references.get(each) or {"node_ref": each} for each in near]
            if far := [each for each in comment.attached_to if each not in near]:
                across[comment.id] = far
            by_group[comment.group].append(entry)
        for group, flow in self._flows.flows.items():
            if by_group[group] or ui_data(flow).get("comments"):
                section(flow, "app_data", "ui_data")["comments"] = by_group[group]
        set_key(own, "attachments", across or None)


def _move(place: Json, position: Position | None) -> None:
    if position:
        place.update(x_pos=whole(position.x), y_pos=whole(position.y))
