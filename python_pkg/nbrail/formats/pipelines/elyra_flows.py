"""The structure of a `.pipeline` file: its flows, the supernodes that nest them, and the links through both."""

import json
import os
import re
from collections import Counter
from typing import Any

from nbrail.errors import BadInput
from nbrail.formats.yaml_text import BOM

from .elyra_fields import (
    LATEST_VERSION,
    Json,
    app_data,
    as_map,
    as_number,
    as_text,
    maps_in,
    own_data,
    properties_of,
    property_of,
)
from .source import MAX_NESTING, MAX_STEPS, TOO_MANY_STEPS, Source, Unreadable

_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")


class Flows:
    """An index into the file's JSON. A flow goes by the id of its supernode, and the primary flow by None."""

    def __init__(self, envelope: Json) -> None:
        self.envelope = envelope
        self._by_id = {as_text(flow.get("id")): flow for flow in maps_in(envelope.get("pipelines"))}
        if not self._by_id:
            raise Unreadable("This is not an Elyra pipeline: it has no list of 'pipelines'.")
        self.primary = self._take(envelope.get("primary_pipeline") or next(iter(self._by_id)))
        self.flows: dict[str | None, Json] = {}
        # All by id. Steps are in Elyra's order, in which a supernode stands for its nodes.
        self.steps: dict[str, Json] = {}
        self.supernodes: dict[str, Json] = {}
        self.bindings: dict[str, Json] = {}
        self.group_of: dict[str, str | None] = {}
        self._index(None, self.primary, 0)

    @property
    def version(self) -> float:
        """Some files of the latest shape state none."""
        if stated := as_number(app_data(self.primary).get("version")):
            return stated
        is_old = self.steps and not any("component_parameters" in app_data(node) for node in self.steps.values())
        return 0 if is_old else LATEST_VERSION

    @property
    def takes_parameters(self) -> bool:
        """Elyra's validation crashes on parameters, unless the pipeline is for Kubeflow."""
        data = app_data(self.primary)
        has_some = as_map(data.get("properties")).get("pipeline_parameters")
        return data.get("runtime_type") == "KUBEFLOW_PIPELINES" or bool(has_some)

    def needs(self, node: Json) -> list[str]:
        """The steps that link to it, through any supernodes and bindings."""
        found: dict[str, None] = {}
        seen = set()
        pending = _sources(maps_in(node.get("inputs")))[::-1]
        while pending:
            if (end := pending.pop()) in seen:
                continue
            seen.add(end)
            if end[0] in self.supernodes or end[0] in self.bindings:
                pending += _sources(self._ports_behind(*end))[::-1]
            else:
                found[end[0]] = None
        return list(found)

    def root_from(self, source: Source) -> str:
        """Up to version 1, paths start at Jupyter's root: taken to be the nearest folder that has most of the files."""
        if self.version >= 2:
            return "."
        if isinstance(noted := own_data(self.primary).get("root"), str):
            return noted
        files = {as_text(property_of(properties_of(node), "run")) for node in self.steps.values()}
        found = [sum(_exists(source, os.path.join(folder, file)) for file in files) for folder in source.path.parents]
        return "/".join([".."] * found.index(max(found))) or "."

    def _ports_behind(self, node_id: str, port_id: str) -> list[Json]:
        if node_id in self.bindings:
            supernode = self.supernodes.get(self.group_of[node_id] or "", {})
            return [port for port in maps_in(supernode.get("inputs")) if port.get("subflow_node_ref") == node_id]
        ports = [port for port in maps_in(self.supernodes[node_id].get("outputs")) if port_id in ("", port.get("id"))]
        bindings = (self.bindings.get(as_text(port.get("subflow_node_ref")), {}) for port in ports)
        return [port for binding in bindings for port in maps_in(binding.get("inputs"))]

    def _take(self, flow_id: object) -> Json:
        if (flow := self._by_id.pop(as_text(flow_id), None)) is None:
            raise Unreadable(f"The flow '{flow_id}' is missing, or is used twice.")
        return flow

    def _index(self, group: str | None, flow: Json, depth: int) -> None:
        if depth > MAX_NESTING:
            raise Unreadable(f"Supernodes are nested more than {MAX_NESTING} levels deep.")
        self.flows[group] = flow
        if (nodes := flow.get("nodes") or []) != maps_in(nodes):
            raise Unreadable("'nodes' must be a list of objects.")
        for node in nodes:
            if not isinstance(node_id := node.get("id"), str) or not node_id:
                raise Unreadable("A node has no id.")
            if node_id in self.group_of:
                raise Unreadable(f"Two nodes have the id '{node_id}'.")
            self.group_of[node_id] = group
            if node.get("type") == "super_node":
                self.supernodes[node_id] = node
                self._index(node_id, self._take(as_map(node.get("subflow_ref")).get("pipeline_id_ref")), depth + 1)
            else:
                (self.bindings if node.get("type") == "binding" else self.steps)[node_id] = node
        if len(self.steps) > MAX_STEPS:
            raise Unreadable(TOO_MANY_STEPS)


def end_of(link: Json) -> tuple[str, str]:
    """The node and the port that a link comes from."""
    return as_text(link.get("node_id_ref")), as_text(link.get("port_id_ref"))


def _sources(ports: list[Json]) -> list[tuple[str, str]]:
    return [end_of(link) for port in ports for link in maps_in(port.get("links"))]


def _exists(source: Source, path: str) -> bool:
    try:
        source.confine(path)
    except BadInput:
        return False
    return os.path.isfile(path)


def parse(text: str) -> Json | None:
    """None if the text is empty."""
    if not (text := text.removeprefix(BOM)).strip():
        return None
    try:
        envelope = json.loads(text, object_pairs_hook=_without_repeats)
        if _SURROGATE_ESCAPE.search(text):
            json.dumps(envelope, ensure_ascii=False).encode()
    except json.JSONDecodeError as error:
        cause = "it holds an unresolved merge conflict" if "\n<<<<<<< " in text else error.msg.removesuffix(" at")
        raise Unreadable(f"This is not valid JSON: {cause}.", error.lineno) from None
    except RecursionError:
        raise Unreadable("It is nested too deeply.") from None
    except ValueError:
        raise Unreadable("It holds half of a Unicode character, or a number of thousands of digits.") from None
    if not isinstance(envelope, dict):
        raise Unreadable("This is not an Elyra pipeline: it is not a JSON object.", 1)
    return envelope


def _without_repeats(pairs: list[tuple[str, Any]]) -> Json:
    if len(found := dict(pairs)) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise Unreadable(f"'{key}' is given twice in one object.")
    return found
