"""Settles which of a project's nodes run. It is done for all at once, since Kedro runs them in one session."""

from collections import defaultdict
from dataclasses import dataclass

from nbrail.model.result import StepResult
from nbrail.runtime.kedro.datasets import is_parameter
from nbrail.steps.kedro.batch import Batch
from nbrail.steps.kedro.inspection import Inspection
from nbrail.steps.kedro.process import ProjectProcess, hand_over_address
from nbrail.steps.map_keys import encode_map_keys

from .graph import Item, Scope
from .holds import Hold
from .kedro_projects import Opened, values_of


@dataclass(frozen=True)
class Settled:
    # The nodes that run, with why if that is news.
    reasons: dict[str, str | None]
    batch: Batch


def find_uncacheable_reason(inspection: Inspection, name: str) -> str | None:
    node, computed = inspection.nodes[name], inspection.memory_inputs(name)
    if inspection.project.problem:
        return "It is not reused, since the configuration could not be read ahead of the run."
    if not node.outputs:
        return "It has no outputs, so nothing of it is stored."
    given = (each for each in node.inputs if each in inspection.in_memory and each not in computed)
    return next((f"It is not reused, since {each} comes from a hook." for each in given), None)


def settle(
    scope: Scope,
    selected: list[Item],
    own_reasons: dict[str, str | None],
    opened: Opened,
    earlier: dict[str, StepResult],
    holds: list[Hold],
    workers: int | None,
) -> Settled:
    """`own_reasons` has the nodes that run for their own sake."""
    inspection = opened.inspection
    offered = {name: address for hold in holds for address, names in _offers(hold) for name in names}
    reasons = _with_consequences(own_reasons, inspection, _followers(selected, earlier), offered)
    nodes = [name for name in inspection.nodes if name in reasons]
    handed_over: defaultdict[str, list[str]] = defaultdict(list)
    for dataset, writer in {
        key: value for name in nodes for key, value in inspection.memory_inputs(name).items()
    }.items():
        if writer not in reasons and dataset in offered:
            handed_over[offered[dataset]].append(dataset)
    inputs = [each for name in nodes for each in inspection.nodes[name].inputs if is_parameter(each)]
    retries = {name: scope.owner.setting(name) if scope.owner else 0 for name in ("retries", "retry_delay")}
    arguments = {
        "folder": scope.pipeline.folder,
        "options": opened.options.model_dump(),
        "params": encode_map_keys(scope.params),
        "nodes": nodes,
        "by_name": set(nodes) != set(inspection.chosen or inspection.nodes),
        "workers": workers,
        "reporting": {"parameters": values_of(inspection, inputs), **retries},
        "handed_over": handed_over,
    }
    return Settled(reasons, Batch(arguments, inspection.secrets))


def _offers(hold: Hold) -> list[tuple[str, list[str]]]:
    script, connection_file = hold.session.script, hold.session.connection_file
    if isinstance(script, ProjectProcess) and connection_file:
        return [(hand_over_address(connection_file), script.offered)]
    return []


def _followers(selected: list[Item], earlier: dict[str, StepResult]) -> dict[str, list[str]]:
    """By datasets, and by files that one node was seen to write and another to read."""
    readers: defaultdict[str, list[str]] = defaultdict(list)
    for item in selected:
        for path in earlier[item.name].footprint.read if item.name in earlier else ():
            readers[path].append(item.node.step.name)
    names = {item.node.step.name for item in selected}
    followers = {}
    for item in selected:
        written = earlier[item.name].footprint.written if item.name in earlier else []
        linked = [node.step.name for node in item.node.followers if node.step.name in names]
        followers[item.node.step.name] = [*linked, *(reader for path in written for reader in readers[path])]
    return followers


def _with_consequences(
    own_reasons: dict[str, str | None], inspection: Inspection, followers: dict[str, list[str]], offered: dict[str, str]
) -> dict[str, str | None]:
    """A node that runs only to fill memory may give other values this time, so all that follows it runs as well."""
    reasons = dict(own_reasons)
    running = list(reasons)
    for name in running:
        further = dict.fromkeys(followers[name], f"{name} runs before it.")
        for dataset, writer in inspection.memory_inputs(name).items():
            if dataset not in offered and writer in followers:
                further[writer] = f"{name} needs {dataset}, which is kept only in memory."
        for other in further.keys() - reasons.keys():
            reasons[other] = further[other]
            running.append(other)
    return reasons
