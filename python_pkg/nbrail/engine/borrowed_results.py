"""Checks the earlier results on which a partial run (`--only`, `--from`, `--to`) builds."""

import os
from collections import defaultdict

from nbrail.errors import BadInput
from nbrail.model.result import StepResult

from .graph import Node
from .plan import Plan


def check_borrowed_results(
    plan: Plan, previous_results: dict[str, StepResult], run_params: dict[str, str]
) -> list[str]:
    """Return notices that name the runs whose values are used. `run_params` holds digests of this run's parameters.

    Raises BadInput if a result is missing, or had another value of a parameter that this run sets or uses.
    """
    if not plan.selection.is_partial:
        return []
    root, notices = plan.graph.root, []
    results_by_node: defaultdict[str, list[StepResult]] = defaultdict(list)
    for result in previous_results.values():
        results_by_node[result.record.node].append(result)
    selected = [node for node in root.sequence if any(map(plan.selection.includes, node.leaves()))]
    for node in selected:
        for name in _list_references(node, "steps"):
            source = root.nodes.get(name)
            if not source or source in selected or source.step.disabled:
                continue
            if results := results_by_node[name]:
                notices.append(f"{node.name} uses the values that {name} returned in run {results[-1].run_id}.")
            elif source.step.condition is None:
                raise BadInput(f"{node.name} uses the values of {name}, which has no earlier success. Run {name} too.")
    # As in `kedro run --nodes`, a Kedro node loads whatever its datasets hold.
    if not plan.pipeline.kedro:
        _check_parameters(plan, selected, results_by_node, run_params)
    return sorted(notices)


def _check_parameters(
    plan: Plan, selected: list[Node], results_by_node: dict[str, list[StepResult]], run_params: dict[str, str]
) -> None:
    # By node: the pipeline parameters that it or one of its ancestors uses.
    used_names: dict[Node, set[str]] = {}
    for node in plan.graph.root.sequence:
        results = results_by_node[node.name]
        names = _list_references(node, "params").union(*map(_list_used_parameters, results))
        used_names[node] = names = names.union(*(used_names[upstream] for upstream in node.needs))
        if node in selected or node.step.disabled or not (dependents := [s for s in selected if s.follows(node)]):
            continue
        # A fan-out keeps the results of items that it no longer has.
        leaf_names = {leaf.name for leaf in node.leaves()}
        current_results = [result for result in results if result.record.name in leaf_names]
        for result in current_results or sorted(results, key=lambda result: result.evidence.started_ns or 0)[-1:]:
            digests = result.evidence.run_params
            for name in sorted(name for name in names & digests.keys() if run_params.get(name) != digests[name]):
                if name in plan.params or any(_may_use_parameter(other, name) for other in selected):
                    raise BadInput(
                        f"{dependents[0].name} depends on {node.name}, whose last success (run {result.run_id}) had "
                        f"another value of the parameter {name}. Run {node.name} too, or pass that value."
                    )
                # Nothing in this run sees the default, so its results belong to the earlier value.
                run_params[name] = digests[name]


def _may_use_parameter(node: Node, name: str) -> bool:
    if name in _list_references(node, "params") or node.step.pipeline or not node.file.is_file():
        return True
    return os.fsencode(name) in node.file.read_bytes()


def _list_references(node: Node, root_name: str) -> set[str]:
    step = node.step
    values = [step.for_each, step.condition, step.params, step.args, step.env, step.inputs, step.outputs]
    references = node.scope.references(values)
    return {reference.path[0] for reference in references if reference.root == root_name and reference.path}


def _list_used_parameters(result: StepResult) -> set[str]:
    """A script gets every parameter as a variable, but depends only on those that it can have read."""
    record = result.record
    if record.shares_process or record.kind == "sql":
        return set(result.evidence.run_params)
    return set(record.params) if record.in_kernel else set(record.params).intersection(result.evidence.used_variables)
