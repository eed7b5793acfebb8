"""The results of a target's earlier runs: what can be reused, and what partial runs build on."""

import functools
import secrets
import threading
from dataclasses import dataclass, field, replace
from pathlib import Path

from nbrail.files import write_atomically
from nbrail.model.result import StepResult
from nbrail.steps.context import Job
from nbrail.steps.kedro.node import NodeJob

from .borrowed_results import check_borrowed_results
from .cache import facts
from .cache.fingerprint import DependencyTracker, Exemptions
from .graph import Item, Node, Scope
from .kedro_batches import Settled, find_uncacheable_reason, settle
from .kedro_projects import Opened
from .plan import Plan
from .resume_policy import ResumeDecision, Resumption
from .walk import upstream_tokens

_REUSED_FIELDS = (
    *("notebook", "log", "returns", "params", "kernel", "left_over"),
    *("completed_cells", "total_cells", "cell_times", "phases", "kedro_node", "setup"),
)


@dataclass(frozen=True)
class CacheDecision:
    job: Job
    tracker: DependencyTracker
    notices: list[str]
    reusable: StepResult | None = None
    reason: str | None = None
    resume: ResumeDecision = field(default_factory=ResumeDecision)


class Results:
    def __init__(self, plan: Plan, earlier: dict[str, StepResult], home: Path, resumption: Resumption | None) -> None:
        self.resumption = resumption
        self.earlier = earlier
        # Of the engine that runs the steps, if that is not this machine.
        self.site_facts: dict[str, str] = {}
        self._plan = plan
        self._key = _digest_key(home)
        parameters = plan.graph.root.params
        self.run_params = {name: facts.compute_digest(value, self._key) for name, value in parameters.items()}
        self._ranks: dict[Node, float] = {}
        self._settled: dict[Scope, Settled] = {}
        self._settling = threading.Lock()

    def check_cache(self, item: Item, returns_path: Path) -> CacheDecision:
        """Whether the step must run. It blocks, and raises what `JobMaker` does."""
        job, tracker, notices = self._prepare_step(item, returns_path)
        if isinstance(job, NodeJob):
            return self._check_node_cache(item, job, tracker)
        if resumption := self.resumption:
            if resumption.had_finished(item.name):
                earlier = self.earlier.get(item.name)
                reason = resumption.reason_to_repeat(item.name, earlier, tracker)
                return CacheDecision(job, tracker, notices, None if reason else earlier, reason)
            resume = resumption.decide(item.name, job, tracker)
            if resume.reason or not self._plan.request.changed:
                return CacheDecision(job, tracker, notices, None, resume.reason, resume)
        if not self._plan.request.changed:
            return CacheDecision(job, tracker, notices)
        reason = self._reason_to_run(item, tracker) or self._reason_of_companions(item)
        return CacheDecision(job, tracker, notices, None if reason else self.earlier[item.name], reason)

    def _prepare_step(self, item: Item, returns_path: Path) -> tuple[Job, DependencyTracker, list[str]]:
        jobs = self._plan.jobs
        job, notices = jobs.job(item, returns_path)
        upstream = self._upstream_of_node(item, job) if isinstance(job, NodeJob) else upstream_tokens(item)
        context_facts = {f"{facts.UPSTREAM}:{name}": token for name, token in upstream.items()} | self.site_facts
        return job, DependencyTracker(job, jobs.declared(item), self._key, context_facts), notices

    def _upstream_of_node(self, item: Item, job: NodeJob) -> dict[str, str]:
        """Stored inputs speak for themselves. One in memory stands or falls with the result that made it."""
        scope = item.node.scope
        tokens = upstream_tokens(scope.owner) if scope.owner else {}
        for name in self._plan.kedro.opened(item, job.launch).inspection.memory_inputs(job.asked.name).values():
            for writer in scope.nodes[name].items if name in scope.nodes else ():
                earlier = self.earlier.get(writer.name)
                tokens[writer.name] = writer.token or (earlier.token if earlier else "")
        return tokens

    def _check_node_cache(self, item: Item, job: NodeJob, tracker: DependencyTracker) -> CacheDecision:
        scope = item.node.scope
        with self._settling:
            if scope not in self._settled:
                self._settled[scope] = self._settle(scope, self._plan.kedro.opened(item, job.launch))
        settled = self._settled[scope]
        if job.asked.name not in settled.reasons:
            return CacheDecision(job, tracker, [], self.earlier[item.name])
        hold = self.resumption.hold_of(item.name) if self.resumption else None
        resume = ResumeDecision(hold=hold)
        return CacheDecision(
            replace(job, batch=settled.batch), tracker, [], None, settled.reasons[job.asked.name], resume
        )

    def _settle(self, scope: Scope, opened: Opened) -> Settled:
        resumption, reasons = self.resumption, dict[str, str | None]()
        selected = list(filter(self._plan.selection.includes, scope.leaves()))
        for item in selected:
            name = item.node.step.name
            if resumption and resumption.had_finished(item.name):
                tracker = self._prepare_step(item, Path())[1]
                reason = resumption.reason_to_repeat(item.name, self.earlier.get(item.name), tracker)
            elif self._plan.request.changed:
                tracker = self._prepare_step(item, Path())[1]
                reason = self._reason_to_run(item, tracker) or find_uncacheable_reason(opened.inspection, name)
            else:
                reason = reasons[name] = None
            if reason:
                reasons[name] = reason
        holds = [hold for item in selected if resumption and (hold := resumption.hold_of(item.name))]
        return settle(scope, selected, reasons, opened, self.earlier, holds, self._plan.request.workers)

    def _reason_to_run(
        self, item: Item, tracker: DependencyTracker, exemptions: Exemptions | None = None
    ) -> str | None:
        earlier = self.earlier.get(item.name)
        if not all(part.node.step.reuse for part in item.lineage()):
            return "It is set to run every time."
        if not earlier or not Path(earlier.record.log or "").is_file():
            return "It has no earlier success to reuse."
        return earlier.evidence.obstacle or tracker.find_change(
            earlier.evidence, exemptions or self._get_exemptions(item)
        )

    def _get_exemptions(self, item: Item) -> Exemptions:
        """The trace of a shared process is cumulative, so its last step has the final state of each file."""
        last_item = item.node.scope.sequence[-1].items[0] if item.node.step.process else item
        last_result = self.earlier.get(last_item.name) if last_item is not item else None
        return Exemptions(paths=last_result.evidence.written if last_result else ())

    def _reason_of_companions(self, item: Item) -> str | None:
        """Steps that share a process leave state for each other, so they are reused together or not at all."""
        if not item.node.step.process or item.node.after:
            return None
        for other in item.node.scope.leaves():
            tracker = self._prepare_step(other, Path())[1]
            if (
                self._reason_to_run(other, tracker, replace(self._get_exemptions(other), fact_kinds=(facts.UPSTREAM,)))
                or self.earlier[other.name].run_id != self.earlier[item.name].run_id
            ):
                return f"It shares a process with {other.name}, which must run."
        return None

    def reuse(self, item: Item, result: StepResult) -> None:
        assert item.record
        vars(item.record).update({name: getattr(result.record, name) for name in _REUSED_FIELDS})
        item.record.status, item.record.cached_from = "cached", result.run_id
        item.returns, item.token = result.record.returns, result.token

    def check_borrowed_values(self) -> list[str]:
        """Return notices about the earlier results that a partial run uses. Raises BadInput."""
        return check_borrowed_results(self._plan, self.earlier, self.run_params)

    def rank(self, item: Item) -> float:
        """The length of the longest path from this step on, by the times that steps last took."""
        node, owner = item.node, item.node.scope.owner
        if node not in self._ranks:
            self._rank_scope(node.scope)
        return self._seconds(item) + self._ranks[node] + (self.rank(owner) - self._seconds(owner) if owner else 0)

    def _rank_scope(self, scope: Scope) -> None:
        with_own_time: dict[Node, float] = {}
        for node in reversed(scope.sequence):
            self._ranks[node] = max((with_own_time[follower] for follower in node.followers), default=0)
            with_own_time[node] = self._ranks[node] + max(map(self._seconds, node.items))

    def _seconds(self, item: Item) -> float:
        if item.scope:
            return sum(map(self._seconds, item.leaves()))
        earlier = self.earlier.get(item.name)
        return (earlier and earlier.record.seconds) or 1


@functools.cache
def _digest_key(home: Path) -> bytes:
    path = home / "digest.key"
    if not path.exists():
        write_atomically(path, secrets.token_bytes(32))
    return path.read_bytes()
