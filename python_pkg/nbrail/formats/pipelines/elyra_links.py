"""Writes the links between steps as Elyra stores them: on their targets, and through the ports of supernodes."""

import uuid
from typing import Literal

from .elyra_fields import Json, as_number, as_text, maps_in, ui_data
from .elyra_flows import Flows, end_of

Side = Literal["inputs", "outputs"]
# A node's id, and one of its ports.
End = tuple[str, Json]

_BINDING_PORT = "Binding port for supernode"
_BINDING_OFFSET = 160


def new_id() -> str:
    return str(uuid.uuid4())


def step_port(side: Side) -> Json:
    return _port("inPort", "Input Port") if side == "inputs" else _port("outPort", "Output Port")


def _port(port_id: str, label: str) -> Json:
    return {"id": port_id, "app_data": {"ui_data": {"cardinality": {"min": 0, "max": -1}, "label": label}}}


def rewire(flows: Flows, needs: dict[str, list[str]]) -> None:
    """Links, ports and bindings that are still of use stay as they are."""
    wiring = _Wiring(flows)
    for target, sources in needs.items():
        for source in sources:
            wiring.connect(source, target)
    wiring.finish()


class _Wiring:
    def __init__(self, flows: Flows) -> None:
        self._flows = flows
        self._nodes = flows.steps | flows.supernodes | flows.bindings
        # For each port, by the identity of its object: the links that it is to have.
        self._links: dict[int, dict[tuple[str, str], Json]] = {}
        self._old_links = {
            (id(port), *self._origin(*end_of(link))): link
            for port in self._input_ports()
            for link in maps_in(port.get("links"))
        }
        self._gates: dict[tuple[str, Side, str], tuple[End, End]] = {}

    def connect(self, source: str, target: str) -> None:
        around_target = self._groups_around(target)
        around_source = self._groups_around(source) if source in self._flows.steps else around_target
        start, end = self._end(source, "outputs"), self._end(target, "inputs")
        for group in (each for each in around_source if each not in around_target):
            outside, inside = self._gate(group, "outputs", start)
            self._link(start, inside)
            start = outside
        for group in (each for each in around_target if each not in around_source):
            outside, inside = self._gate(group, "inputs", end)
            self._link(inside, end)
            end = outside
        self._link(start, end)

    def finish(self) -> None:
        ports = {id(outside[1]) for outside, _ in self._gates.values()}
        bindings = {inside[0] for _, inside in self._gates.values()}
        for group, supernode in self._flows.supernodes.items():
            for side in ("inputs", "outputs"):
                supernode[side] = [port for port in maps_in(supernode.get(side)) if id(port) in ports]
            flow = self._flows.flows[group]
            flow["nodes"] = [node for node in flow["nodes"] if node.get("type") != "binding" or node["id"] in bindings]
        for port in self._input_ports():
            if links := self._links.get(id(port)):
                port["links"] = list(links.values())
            elif port.get("links"):
                del port["links"]

    def _input_ports(self) -> list[Json]:
        return [port for node in self._nodes.values() for port in maps_in(node.get("inputs"))]

    def _groups_around(self, node_id: str) -> list[str]:
        """From the inside out."""
        groups = []
        while group := self._flows.group_of[node_id]:
            groups.append(node_id := group)
        return groups

    def _end(self, node_id: str, side: Side, port: Json | None = None) -> End:
        node = self._nodes.get(node_id, {})
        if not maps_in(node.get(side)):
            node[side] = [port or step_port(side)]
        return node_id, maps_in(node[side])[0]

    def _gate(self, group: str, side: Side, inner: End) -> tuple[End, End]:
        """The port of a supernode that leads to or from `inner`, and its binding on the inside."""
        port_id = f"{inner[0]}_{as_text(inner[1].get('id'))}"
        if (group, side, port_id) not in self._gates:
            supernode = self._nodes[group]
            ports = supernode[side] = maps_in(supernode.get(side))
            if not (port := next((each for each in ports if each.get("id") == port_id), None)):
                ports.append(port := _port(port_id, _BINDING_PORT))
            binding = as_text(port.get("subflow_node_ref"))
            if binding not in self._flows.bindings or self._flows.group_of[binding] != group:
                binding = port["subflow_node_ref"] = self._add_binding(group, side, self._nodes[inner[0]])
            facing: Side = "outputs" if side == "inputs" else "inputs"
            inside = self._end(binding, facing, _port(f"{facing[:-1]}_{port_id}", _BINDING_PORT))
            self._gates[group, side, port_id] = (group, port), inside
        return self._gates[group, side, port_id]

    def _add_binding(self, group: str, side: Side, beside: Json) -> str:
        x, y = (round(as_number(ui_data(beside).get(key)) or 0) for key in ("x_pos", "y_pos"))
        shown = {
            "label": "Binding",
            "x_pos": x + (-_BINDING_OFFSET if side == "inputs" else _BINDING_OFFSET),
            "y_pos": y,
        }
        node_id = new_id()
        self._nodes[node_id] = {"id": node_id, "type": "binding", "app_data": {"ui_data": shown}}
        self._flows.flows[group]["nodes"].append(self._nodes[node_id])
        return node_id

    def _origin(self, node_id: str, port_id: str) -> tuple[str, str]:
        """Only a supernode's ports differ in what they stand for."""
        return node_id, port_id if node_id in self._flows.supernodes else ""

    def _link(self, start: End, end: End) -> None:
        port_id = as_text(start[1].get("id"))
        origin, links = self._origin(start[0], port_id), self._links.setdefault(id(end[1]), {})
        if origin not in links:
            kept = self._old_links.get((id(end[1]), *origin))
            links[origin] = kept or {"id": new_id(), "node_id_ref": start[0], "port_id_ref": port_id}
