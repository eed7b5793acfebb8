"""Finds out what one task has to do, by walking the pipeline as a local run would, with its ancestors' results."""

from collections import deque
from typing import Any

from nbrail.engine.graph import Graph, Item, Node, Outcome
from nbrail.engine.selection import Selection
from nbrail.engine.walk import Walk
from nbrail.errors import BadInput, did_you_mean
from nbrail.formats.parameters.resolution import convert_values
from nbrail.model.parameter_values import decode_value
from nbrail.model.pipeline import Pipeline
from nbrail.model.run import StepRun

from .bundle import Bundle
from .ledger import Ledger
from .order import Report
from .storage import Entry
from .tasks import VERDICT, last_of, path_of, tasks_of


class Replay:
    """It is both the route and the worker of its walk. It blocks, and raises BadInput or ExpressionError."""

    def __init__(self, bundle: Bundle, given: dict[str, Any], ledger: Ledger, task_id: str, only: str | None) -> None:
        """`only` names one item of the task. The task VERDICT runs nothing, and follows all others."""
        tasks = {task.id: task for task in tasks_of(bundle.pipeline, bool(bundle.sweep))}
        if task_id not in (*tasks, VERDICT):
            raise BadInput(f"The bundle has no task '{task_id}'.{did_you_mean(task_id, list(tasks))}")
        self.task = tasks.get(task_id)
        # The steps that this task can start now.
        self.ready: deque[Item] = deque()
        self.graph = Graph(_without_limits(bundle.pipeline), _params(bundle, given), bundle.sweep)
        self.selection = Selection(self.graph.root, bundle.request)
        self._ledger = ledger
        self._only = only
        self._path = self.task.path if self.task and not bundle.pipeline.is_job else ()
        self._changes: dict[Item, list[Entry]] = {}
        ancestors = list(self.task.needs if self.task else last_of(list(tasks.values())))
        for each in ancestors:
            ancestors += [need for need in tasks[each].needs if need not in ancestors]
        self._ancestors = {() if bundle.pipeline.is_job else tasks[each].path for each in ancestors}
        self._walk = Walk(self, {}, self)
        ledger.refresh()
        self._walk.start()

    def unit_of(self, leaf: Item) -> str:
        """The name under which the engine runs it. For a step of a data job, that is the job's."""
        return leaf.lineage()[: len(self._path)][-1].name if self._path else ""

    def own_leaves(self) -> list[Item]:
        """With what stands for them, where they were never unfolded."""
        leaves = [(leaf, path_of(leaf)) for leaf in self.graph.root.leaves()]
        own = [leaf for leaf, path in leaves if all(map(str.__eq__, path, self._path))]
        return [leaf for leaf in own if self._only in (None, self.unit_of(leaf))]

    def inherited(self, item: Item) -> list[Entry]:
        """What the steps before it have done to the project's files, in order."""
        nodes = [node for part in item.lineage() for node in part.node.scope.sequence if part.node.follows(node)]
        return [entry for node in nodes for leaf in node.leaves() for entry in self._changes.get(leaf, ())]

    def end(self, item: Item, reports: list[Report]) -> None:
        """With its attempts. If it has none, the engine has lost it, which is a failure."""
        assert item.record
        last = reports[-1] if reports else None
        self._changes[item] = [entry for report in reports for entry in report.changes]
        passed = last is not None and last.record.status == "succeeded"
        item.record.status = "succeeded" if passed else "failed"
        item.record.error = last.record.error if last else None
        if last and passed:
            item.returns = last.record.returns
            item.node.scope.is_cut_short = last.skips_the_rest and item.node.scope.pipeline.is_job
        self._walk.end(item, Outcome.PASSED if passed else Outcome.FAILED)

    def pass_over(self, item: Item) -> None:
        """As if it had succeeded, to let the walk go on to the task's further items."""
        item.returns = {}
        self._walk.end(item, Outcome.PASSED)

    def begin(self, item: Item) -> None:
        path = path_of(item)
        if path in self._ancestors or (item.node.step.process and path[:-1] in self._ancestors):
            self.end(item, self._ledger.reports(item.name))
        elif path[: len(self._path)] != self._path:
            return
        elif self._only in (None, self.unit_of(item)):
            self.ready.append(item)
        elif self.task and not self.task.lineage[-1][0].parallel:
            # An item that comes before ours, where the first failure ends them all.
            if reports := self._ledger.reports(item.name):
                self.end(item, reports)
            else:
                self.pass_over(item)

    def unfold(self, node: Node) -> None:
        self.graph.unfold(node)

    def changed(self, record: StepRun) -> None:
        pass

    def finished(self) -> None:
        pass


def _params(bundle: Bundle, given: dict[str, Any]) -> dict[str, Any]:
    """A value that equals its default is left out, so that a notebook's derived defaults stay its own."""
    if unknown := sorted(given.keys() - bundle.offered.keys()):
        offer = did_you_mean(unknown[0], list(bundle.offered))
        raise BadInput(f"{bundle.pipeline.name} has no parameter '{unknown[0]}'.{offer}")
    changed_values = {name: value for name, value in given.items() if value != bundle.offered[name]}
    return bundle.params | convert_values(bundle.pipeline.parameters, decode_value(changed_values))


def _without_limits(pipeline: Pipeline) -> Pipeline:
    """The engine holds `concurrency`. Here it would only keep items from coming up."""
    steps = [
        step.model_copy(update={"concurrency": None, "pipeline": step.pipeline and _without_limits(step.pipeline)})
        for step in pipeline.steps
    ]
    return pipeline.model_copy(update={"steps": steps})
