"""A run's steps as a graph that grows: fan-outs and included pipelines unfold once their values are known.

A Scope is one pipeline with its parameters. It has a Node for each step in the file. A node has an Item for each value
of `for_each`, or just one. An item is either something to run, with a record, or a further scope.
"""

import itertools
import json
import math
import os
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from nbrail.errors import BadInput, did_you_mean
from nbrail.formats.parameters.resolution import convert_values
from nbrail.model.parameter_values import to_json_value
from nbrail.model.pipeline import Pipeline, Step
from nbrail.model.run import StepRun
from nbrail.runtime.frozen import working_path
from nbrail.steps.masking.masker import Masker

from .expressions import ExpressionError, Named, Reference, evaluate, references

MAX_ITEMS = 10_000
MAX_STEPS = 50_000
_LONGEST_ITEM_NAME = 60


class Outcome(Enum):
    PASSED = "passed"
    SKIPPED = "skipped"
    # It failed, or something before it did.
    FAILED = "failed"


class Unavailable(ExpressionError):
    """The values of a step that has not run, and has no earlier result."""


@dataclass(eq=False)
class Item:
    node: "Node"
    name: str
    order: list[int]
    variables: dict[str, Any] = field(default_factory=dict)
    record: StepRun | None = None
    scope: "Scope | None" = None
    outcome: Outcome | None = None
    # None while they are not known.
    returns: dict[str, Any] | None = None
    # Names the result, so that later steps can tell whether it is the one that they last saw.
    token: str = ""

    def leaves(self) -> Iterator["Item"]:
        return self.scope.leaves() if self.scope else iter([self])

    def evaluate(self, value: Any, **names: Any) -> Any:
        return self.node.scope.evaluate(value, self.variables | names)

    def lineage(self) -> list["Item"]:
        """The items that it is part of, outermost first, and itself."""
        owner = self.node.scope.owner
        return [*owner.lineage(), self] if owner else [self]

    def setting(self, name: str) -> Any:
        """What a step does not set itself, it takes from the step that includes its pipeline."""
        steps = [item.node.step for item in reversed(self.lineage())]
        return getattr(next((step for step in steps if name in step.model_fields_set), steps[0]), name)


@dataclass(eq=False)
class Node:
    scope: "Scope"
    step: Step
    position: int
    needs: list["Node"] = field(default_factory=list)
    # What it waits for: its needs and, where steps run one at a time, the step before it.
    after: list["Node"] = field(default_factory=list)
    followers: list["Node"] = field(default_factory=list)
    # A bit for the position of each node that must end before it starts.
    ancestors: int = 0
    # Until it is unfolded, one item stands for it.
    items: list[Item] = field(default_factory=list)
    unfolded: bool = False
    outcome: Outcome | None = None
    # The step whose failure made it fail.
    culprit: str | None = None
    # Stands for its items' results, or if it has none, for the results before it.
    token: str = ""
    _fan_out_values: Named | None = None

    @property
    def name(self) -> str:
        return self.scope.prefix + self.step.name

    @property
    def folder(self) -> Path:
        return self.file.parent

    @cached_property
    def file(self) -> Path:
        return Path(os.path.normpath(os.path.join(self.scope.pipeline.folder, self.step.file)))

    def follows(self, other: "Node") -> bool:
        return bool(self.ancestors >> other.position & 1)

    def leaves(self) -> Iterator[Item]:
        return (leaf for item in self.items for leaf in item.leaves())

    def values(self) -> Named:
        """What `steps.NAME` is."""
        if not self.unfolded and self.outcome is Outcome.PASSED:
            raise Unavailable(f"{self.name} has no result yet.")
        if not self.unfolded or not self.step.for_each:
            return self._values_of(self.items[0])
        # Expressions read a node only after it has ended, so its values are final.
        if self._fan_out_values is None:
            item_values = [self._values_of(item) for item in self.items if item.variables]
            self._fan_out_values = _side_by_side(self.step, item_values)
        return self._fan_out_values

    def _values_of(self, item: Item) -> Named:
        if item.scope:
            return item.scope.steps()
        if item.outcome is not Outcome.PASSED:
            return _nulls(self.step)
        if item.returns is None:
            raise Unavailable(f"{item.name} has no result yet.")
        return Named(f"What {item.name} returned", item.returns)


def _nulls(step: Step) -> Named:
    inner = {each.name: _nulls(each) for each in step.pipeline.steps} if step.pipeline else {}
    return Named(step.name, inner, lambda _: None)


def _side_by_side(step: Step, items: list[Named]) -> Named:
    """For each name, a list of the items' values."""
    if step.pipeline:
        inner = {each.name: each for each in step.pipeline.steps}
        return Named(
            step.name, missing=cache(lambda name: _side_by_side(inner[name], [values[name] for values in items]))
        )
    known = {name: [values.get(name) for values in items] for values in items[:1] for name in values}
    return Named(step.name, known, cache(lambda name: [values[name] for values in items]))


@dataclass(eq=False)
class Scope:
    pipeline: Pipeline
    params: dict[str, Any]
    owner: Item | None = None
    nodes: dict[str, Node] = field(default_factory=dict)
    # Each node after all that it waits for.
    sequence: list[Node] = field(default_factory=list)
    # A step of a data job has asked to skip the rest.
    is_cut_short: bool = False

    @property
    def prefix(self) -> str:
        return f"{self.owner.name}/" if self.owner else ""

    def leaves(self) -> Iterator[Item]:
        return (leaf for node in self.nodes.values() for leaf in node.leaves())

    def steps(self) -> Named:
        def values(name: str) -> Named:
            if name not in self.nodes:
                raise ExpressionError(f"There is no step '{name}'.{did_you_mean(str(name), list(self.nodes))}")
            if self.nodes[name].outcome is None:
                raise ExpressionError(f"The step '{name}' has not ended yet. Add it to `needs`.")
            return self.nodes[name].values()

        return Named("steps", missing=values)

    def evaluate(self, value: Any, variables: dict[str, Any]) -> Any:
        if self.pipeline.from_elyra or not value:
            return value
        return evaluate(value, {**variables, "params": Named("params", self.params), "steps": self.steps()})

    def references(self, value: Any) -> list[Reference]:
        return [] if self.pipeline.from_elyra else references(value)

    def is_known_at_once(self, value: Any) -> bool:
        return all(found.root != "steps" for found in self.references(value))


class Graph:
    def __init__(
        self, pipeline: Pipeline, params: dict[str, Any], sweep: dict[str, list[Any]], masker: Masker | None = None
    ) -> None:
        """`sweep` is a `for_each` of plain values for a lone step. Raises ExpressionError.

        An item whose value contains a secret of `masker` is named by its number.
        """
        self._masker = masker
        self.records: list[StepRun] = []
        self._sweep = sweep
        self._spare_record: StepRun | None = None
        self.root = self._scope(pipeline, params, None)

    def unfold(self, node: Node) -> None:
        """Raises ExpressionError, and leaves the node as it was."""
        if node.unfolded:
            return
        combinations = self._combinations(node)
        if combinations == [{}] and not node.step.pipeline:
            node.unfolded = True
            return
        placeholder, records = node.items[0].record, len(self.records)
        assert placeholder
        self._spare_record, before = placeholder, dict(vars(placeholder))
        names = _item_names(node, combinations, self._masker)
        try:
            # An empty fan-out keeps one item, to show that it has succeeded.
            node.items = [
                self._item(node, *pair, index) for index, pair in enumerate(zip(names, combinations, strict=True))
            ]
            node.items = node.items or [self._leaf(node, node.name, {}, 0)]
        except ExpressionError:
            del self.records[records:]
            vars(placeholder).update(before)
            raise
        finally:
            self._spare_record = None
        node.unfolded = True

    def _scope(self, pipeline: Pipeline, params: dict[str, Any], owner: Item | None) -> Scope:
        scope = Scope(pipeline, params, owner)
        scope.nodes = {step.name: Node(scope, step, position) for position, step in enumerate(pipeline.steps)}
        _link(scope)
        for node in scope.nodes.values():
            step = node.step
            node.items = [self._leaf(node, node.name, {}, 0)]
            # What may yet be skipped is not unfolded early if that would fail.
            if scope.is_known_at_once([step.for_each, step.params if step.pipeline else None]):
                try:
                    self.unfold(node)
                except ExpressionError as error:
                    if step.condition is None and not step.disabled:
                        raise ExpressionError(f"{node.name}: {error}") from None
        return scope

    def _combinations(self, node: Node) -> list[dict[str, Any]]:
        lists = self._sweep or node.scope.evaluate(node.step.for_each, {})
        for name, values in lists.items():
            if not isinstance(values, list | None):
                shown_value = json.dumps(to_json_value(values))[:80]
                raise ExpressionError(f"for_each needs a list for '{name}', but got {shown_value}.")
        count = math.prod(len(values or ()) for values in lists.values())
        if count > MAX_ITEMS or len(self.records) + count > MAX_STEPS:
            limits = f"A step may have {MAX_ITEMS:,}, and a run {MAX_STEPS:,} steps in all"
            raise ExpressionError(f"for_each gives {count:,} items. {limits}.")
        return [
            dict(zip(lists, row, strict=True)) for row in itertools.product(*(each or () for each in lists.values()))
        ]

    def _item(self, node: Node, name: str, variables: dict[str, Any], index: int) -> Item:
        if not (inner := node.step.pipeline) or not inner.steps:
            return self._leaf(node, name, variables, index)
        item = Item(node, name, _order(node, index), variables)
        offered = node.scope.params | variables
        defaults = offered if inner.is_job else {each.name: each.default for each in inner.parameters}
        if inner.kedro:  # The project's own defaults are in its configuration.
            defaults = variables
        params = defaults | {key: offered[key] for key in defaults if key in offered} | item.evaluate(node.step.params)
        try:
            params = params if inner.is_job else convert_values(inner.parameters, params)
        except BadInput as error:
            raise ExpressionError(str(error)) from None
        item.scope = self._scope(inner, params, item)
        return item

    def _leaf(self, node: Node, name: str, variables: dict[str, Any], index: int) -> Item:
        item = Item(node, name, _order(node, index), variables)
        step = node.step
        fields: dict[str, Any] = {
            "name": name,
            "order": item.order,
            "item": to_json_value(variables),
            "file": working_path(node.file),
        }
        fields |= {
            "node": item.lineage()[0].node.step.name,
            "label": step.label,
            "kind": step.kind,
            "in_kernel": runs_in_kernel(step),
        }
        fields["shares_process"] = step.process is not None
        if self._spare_record:
            # Records are never removed, so the one that stood for the node becomes its first item's.
            item.record, self._spare_record = self._spare_record, None
            vars(item.record).update(fields)
        else:
            item.record = StepRun.model_validate({"id": len(self.records), **fields})
            self.records.append(item.record)
        return item


def runs_in_kernel(step: Step) -> bool:
    return step.kind in ("notebook", "sql") or (step.process is not None and step.kind != "node")


def _order(node: Node, index: int) -> list[int]:
    return [*(node.scope.owner.order if node.scope.owner else ()), node.position, index]


def _link(scope: Scope) -> None:
    for node in scope.nodes.values():
        node.needs = [scope.nodes[name] for name in dict.fromkeys(node.step.needs)]
    seen: set[Node] = set()
    # File order, with each node's ancestors first. That is also the order in which Elyra runs them.
    stack = [(node, False) for node in reversed(scope.nodes.values())]
    while stack:
        node, needs_placed = stack.pop()
        if needs_placed:
            scope.sequence.append(node)
        elif node not in seen:
            seen.add(node)
            stack += [(node, True), *((need, False) for need in reversed(node.needs))]
    for previous, node in zip([None, *scope.sequence], scope.sequence, strict=False):
        in_turn = [previous] if previous and not scope.pipeline.parallel else []
        node.after = list(dict.fromkeys([*node.needs, *in_turn]))
        for earlier in node.after:
            earlier.followers.append(node)
            node.ancestors |= earlier.ancestors | 1 << earlier.position


def _item_names(node: Node, combinations: list[dict[str, Any]], masker: Masker | None) -> list[str]:
    if combinations == [{}]:
        return [node.name]
    uses: Counter[str] = Counter()
    names = []
    for number, variables in enumerate(combinations, 1):
        text = ",".join(
            value if isinstance(value, str) else json.dumps(value) for value in to_json_value(variables).values()
        )
        if (
            len(text) > _LONGEST_ITEM_NAME
            or re.search(r"[\[\]{}\x00-\x1f]", text)
            or (masker and masker.contains_secret(text))
        ):
            text = f"#{number}"
        uses[text] += 1
        names.append(f"{node.name}[{text}]" if uses[text] == 1 else f"{node.name}[{text}]#{uses[text]}")
    return names


def are_ordered(first: Item, second: Item) -> bool:
    """Whether one is sure to end before the other starts."""
    for one, other in zip(first.lineage(), second.lineage(), strict=False):
        if one.node.scope.pipeline.kedro:
            return True  # What Kedro runs is not failed for a link that Kedro does without.
        if one.node is not other.node:
            return one.node.follows(other.node) or other.node.follows(one.node)
        if one is not other:
            return one.node.step.concurrency == 1 or not one.node.scope.pipeline.parallel
    return True
