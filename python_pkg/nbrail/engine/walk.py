"""Decides, as steps end, which are skipped and which may start. It runs nothing itself."""

import hashlib
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Protocol

from nbrail.model.result import StepResult
from nbrail.model.run import StepError, StepRun, StepStatus

from .expressions import ExpressionError
from .graph import Graph, Item, Node, Outcome, Scope, Unavailable
from .selection import Selection

_LONGEST_RETRY_DELAY = 3600
_FALSE_WORDS = ("false", "no", "off")


class Route(Protocol):
    """What a walk needs of a plan."""

    graph: Graph
    selection: Selection

    def unfold(self, node: Node) -> None: ...


class Worker(Protocol):
    def begin(self, item: Item) -> None:
        """Carry it out, and then call `Walk.end`."""

    def changed(self, record: StepRun) -> None: ...

    def finished(self) -> None: ...


class Walk:
    def __init__(
        self, plan: Route, earlier: dict[str, StepResult], worker: Worker, *, pretending: bool = False
    ) -> None:
        """When `pretending`, nothing really runs, so it is no failure that a value is not known."""
        self._plan = plan
        self._earlier = earlier
        self._worker = worker
        self._pretending = pretending
        self._unended: dict[Scope | Node, int] = {}
        self._awaited: dict[Node, int] = {}
        self._unstarted: dict[Node, deque[Item]] = {}
        # A queue rather than recursion, since a chain may be thousands of steps long.
        self._tasks: deque[Callable[[], None]] = deque()

    def start(self) -> None:
        self._later(partial(self._open, self._plan.graph.root))

    def end(self, item: Item, outcome: Outcome) -> None:
        self._later(partial(self._end_item, item, outcome))

    def _later(self, task: Callable[[], None]) -> None:
        self._tasks.append(task)
        if len(self._tasks) == 1:
            while self._tasks:
                self._tasks[0]()
                self._tasks.popleft()

    def _open(self, scope: Scope) -> None:
        self._unended[scope] = len(scope.nodes)
        for node in scope.nodes.values():
            self._awaited[node] = len(node.after)
            if not node.after:
                self._later(partial(self._consider, node))
        if not scope.nodes:
            self._worker.finished()

    def _consider(self, node: Node) -> None:
        step = node.step
        node.culprit = next((each.culprit for each in node.after if each.outcome is Outcome.FAILED), None)
        if node.culprit and not step.always:
            self._pass_over(node, Outcome.FAILED, f"{node.culprit} failed.")
        elif node.scope.is_cut_short:
            self._pass_over(node, Outcome.SKIPPED, "An earlier step skipped the remaining ones.")
        elif step.disabled:
            self._pass_over(node, Outcome.SKIPPED, "It is disabled.")
        elif node.needs and not step.always and all(each.outcome is Outcome.SKIPPED for each in node.needs):
            self._pass_over(node, Outcome.SKIPPED, "All that it needs was skipped.")
        else:
            try:
                self._unfold(node)
            except ExpressionError as error:
                outcomes = [self._cannot_evaluate(leaf, error) for leaf in node.leaves()]
                self._end_node(node, outcomes[0])

    def _unfold(self, node: Node) -> None:
        condition = node.step.condition
        about_items = any(found.root in node.step.for_each for found in node.scope.references(condition))
        if condition is not None and not about_items and not _is_true(node.scope.evaluate(condition, {})):
            self._pass_over(node, Outcome.SKIPPED, "Its condition is false.")
            return
        if not node.unfolded:
            self._plan.unfold(node)
            for leaf in node.leaves():
                self._mark(leaf, "pending")
        self._unended[node], self._unstarted[node] = len(node.items), deque(node.items)
        at_once = node.step.concurrency or len(node.items) if node.scope.pipeline.parallel else 1
        for _ in range(min(at_once, len(node.items))):
            self._later(partial(self._start_item, self._unstarted[node].popleft()))

    def _start_item(self, item: Item) -> None:
        step = item.node.step
        try:
            is_empty = bool(step.for_each) and not item.variables
            wanted = step.condition is None or is_empty or _is_true(item.evaluate(step.condition))
        except ExpressionError as error:
            self.end(item, max((self._cannot_evaluate(leaf, error) for leaf in item.leaves()), key=_severity))
            return
        if not wanted:
            self._skip(item, Outcome.SKIPPED, "Its condition is false.")
            self.end(item, Outcome.SKIPPED)
        elif item.scope:
            self._open(item.scope)
        elif is_empty or step.pipeline:
            item.returns = {}
            self._mark(item, "succeeded", "It has nothing to run.")
            self.end(item, Outcome.PASSED)
        elif self._plan.selection.includes(item):
            self._worker.begin(item)
        else:
            self._leave_out(item)

    def _leave_out(self, item: Item) -> None:
        """Steps that were selected see its last result."""
        if earlier := self._earlier.get(item.name):
            item.returns, item.token = earlier.record.returns, earlier.token
        self._mark(item, "skipped", "It was not selected.")
        self.end(item, Outcome.PASSED)

    def _cannot_evaluate(self, leaf: Item, error: ExpressionError) -> Outcome:
        assert leaf.record
        if not self._plan.selection.includes(leaf):
            self._mark(leaf, "skipped", "It was not selected.")
        elif self._pretending and isinstance(error, Unavailable):
            leaf.token = "new"
            self._mark(leaf, "pending", "It depends on the values of a step that will run.")
        else:
            leaf.record.error = StepError(name="ExpressionError", message=str(error))
            leaf.node.culprit = leaf.name
            self._mark(leaf, "failed")
        leaf.outcome = Outcome.FAILED if leaf.record.error else Outcome.PASSED
        return leaf.outcome

    def _pass_over(self, node: Node, outcome: Outcome, reason: str) -> None:
        for item in node.items:
            self._skip(item, outcome, reason)
        node.unfolded = False  # Its values are null, rather than a list of nulls.
        self._end_node(node, outcome)

    def _skip(self, item: Item, outcome: Outcome, reason: str) -> None:
        item.outcome = outcome
        for node in item.scope.nodes.values() if item.scope else ():
            node.outcome, node.unfolded = outcome, False
            for inner in node.items:
                self._skip(inner, outcome, reason)
        if item.record:
            item.record.wanted &= outcome is Outcome.FAILED
            self._mark(item, "skipped", reason)

    def _mark(self, item: Item, status: StepStatus, reason: str | None = None) -> None:
        assert item.record
        item.record.status, item.record.reason = status, reason
        self._worker.changed(item.record)

    def _end_item(self, item: Item, outcome: Outcome) -> None:
        node, item.outcome = item.node, outcome
        if outcome is Outcome.FAILED:
            node.culprit = node.culprit or item.name
        unstarted = self._unstarted[node]
        while node.culprit and not node.scope.pipeline.parallel and not node.step.always and unstarted:
            self._skip(unstarted.popleft(), Outcome.FAILED, f"{node.culprit} failed.")
            self._unended[node] -= 1
        if unstarted:
            self._later(partial(self._start_item, unstarted.popleft()))
        self._unended[node] -= 1
        if not self._unended[node]:
            self._end_node(node, max((each.outcome for each in node.items if each.outcome), key=_severity))

    def _end_node(self, node: Node, outcome: Outcome) -> None:
        # A clean-up step does not hide a failure from what follows it.
        node.outcome = Outcome.FAILED if node.culprit else outcome
        node.token = _digest([*(each.token for each in node.after), *(leaf.token for leaf in node.leaves())])
        for follower in node.followers:
            self._awaited[follower] -= 1
            if not self._awaited[follower]:
                self._later(partial(self._consider, follower))
        scope = node.scope
        self._unended[scope] -= 1
        if self._unended[scope]:
            return
        if scope.owner:
            inner = scope.nodes.values()
            culprit = next((each.culprit for each in inner if each.culprit), None)
            scope.owner.node.culprit = scope.owner.node.culprit or culprit
            self.end(scope.owner, max((each.outcome for each in inner if each.outcome), key=_severity))
        else:
            self._worker.finished()


def upstream_tokens(item: Item) -> dict[str, str]:
    """The results that it follows, by step."""
    return {each.name: each.token for part in item.lineage() for each in part.node.after}


def retry_delay(item: Item, attempt: int) -> float:
    """Seconds from the failure of that attempt to the next one."""
    return float(min(item.setting("retry_delay") * 2 ** min(attempt - 1, 30), _LONGEST_RETRY_DELAY))


def _severity(outcome: Outcome) -> int:
    return (Outcome.SKIPPED, Outcome.PASSED, Outcome.FAILED).index(outcome)


def _digest(tokens: list[str]) -> str:
    return hashlib.blake2b("\n".join(tokens).encode(), digest_size=12).hexdigest()


def _is_true(condition: object) -> bool:
    """Raises ExpressionError for text such as `no`, which YAML 1.2 does not read as a boolean."""
    if isinstance(condition, str) and condition.lower() in _FALSE_WORDS:
        raise ExpressionError(
            f"The condition is the text {condition!r}, which would count as true. "
            "Write the value as false, without quotes, or compare it with == in the condition."
        )
    return bool(condition)
