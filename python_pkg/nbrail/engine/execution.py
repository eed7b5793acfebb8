"""One run, from queued to its end."""

import asyncio
import os
from collections import defaultdict
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path

from nbrail.errors import NbrailError
from nbrail.model.base import now
from nbrail.model.parameter_values import to_json_value
from nbrail.model.run import Run, RunStatus, StepRun
from nbrail.runtime.frozen import working_path
from nbrail.steps.context import despite_cancellation
from nbrail.steps.session import Session
from nbrail.store.journal import discard_journal

from . import claims
from .attempt import Attempt, Workshop, assign_files
from .delivery import Delivery
from .graph import Item, Outcome, Scope
from .lineage import Lineage
from .plan import Plan
from .recorder import storable
from .redaction import mask_run, mask_step
from .slots import Holder, Line, Ticket
from .walk import Walk, retry_delay

# The last act of a run whose steps have succeeded. If it raises an NbrailError, the run fails with that.
Conclusion = Callable[[Run], Awaitable[None]]


def new_run(plan: Plan, resumed_from: str | None) -> Run:
    run = Run(
        id=plan.run_id, name=plan.request.name or plan.pipeline.name, target=plan.request.target, created_at=now()
    )
    run.params, run.notices = to_json_value(plan.params), plan.notices
    run.resumed_from, run.origin = resumed_from, plan.request.origin
    run.is_pipeline = not plan.is_lone or bool(plan.sweep)
    run.steps = plan.graph.records  # The same list, which grows as the graph unfolds.
    run.count_progress()
    mask_run(run, plan.masker)
    for record in run.steps:
        mask_step(record, plan.masker)
    return run


class Execution:
    """The walk's worker."""

    def __init__(self, workshop: Workshop, parent: Holder | None, conclude: Conclusion | None = None) -> None:
        self.recorder = workshop.recorder
        self.run = workshop.recorder.run
        # The step that started this run, if one did.
        self.parent = parent
        self._conclude = conclude
        self._workshop = workshop
        self._plan = plan = workshop.plan
        self._results = results = workshop.results
        self._slots = workshop.site.slots
        self._walk = Walk(plan, results.earlier, self)
        self._lineage = Lineage(self.run, working_path(plan.pipeline.folder))
        self._line: Line
        self._tasks: set[asyncio.Task[None]] = set()
        self._sessions: defaultdict[Scope | Item, Session] = defaultdict(Session)
        self._ended = asyncio.Event()
        self._stopping = False
        self._fault: BaseException | None = None
        self._work: asyncio.Task[None] | None = None

    def stop(self) -> None:
        if not self._stopping and not self._ended.is_set():
            self._stopping = True
            if self._work:
                self._work.cancel()

    async def complete(self, delivery: Delivery) -> None:
        refusal = None
        if not self._stopping:
            self._work = asyncio.create_task(self._in_turn())
            await asyncio.wait([self._work])
            try:
                self._work.result()
            except asyncio.CancelledError:
                pass
            except NbrailError as error:
                refusal = str(error)
        for record in self.run.steps:
            if record.status in ("pending", "queued", "running"):
                waited = record.status == "pending" and (self.run.is_pipeline or refusal)
                reason = "The run could not start." if refusal else "The run was stopped."
                record.status, record.reason = ("skipped", reason) if waited else ("stopped", None)
                self.changed(record)
        for notice in self._lineage.notices():
            self.recorder.notice(notice)
        unmatched = [] if self._stopping else self._plan.selection.unmatched()
        errors = [refusal, self._lineage.error(), *(f"No step is called {name}." for name in unmatched)]
        errors += await asyncio.to_thread(delivery.deliver, self.run) if delivery.is_wanted else []
        self.run.error = storable(self._plan.masker.mask("\n".join(filter(None, errors)))) or None
        if self._conclude and not self._stopping and self._outcome() == "succeeded":
            try:
                await self._conclude(self.run)
            except NbrailError as error:
                self.run.error = storable(str(error))
        await self.recorder.finish(self._outcome())
        for record in self.run.steps:
            if record.notebook and not record.cached_from:
                discard_journal(Path(record.notebook))

    def begin(self, item: Item) -> None:
        assert item.record
        earlier = self._results.earlier.get(item.name)
        item.record.status = "queued"
        self.changed(item.record)
        memory = item.setting("memory") or (earlier and earlier.record.peak_memory) or 0
        ticket = Ticket(
            (self.run.id, item.name),
            item.setting("cpu") or 1,
            memory,
            self._results.rank(item),
            partial(self._admit, item),
        )
        self._slots.request(self._line, ticket)

    def changed(self, record: StepRun) -> None:
        if record.status in ("pending", "queued") and record.attempt == 1:
            assign_files(record, self.recorder.folder)
        elif record.status not in ("queued", "running"):
            record.notebook = record.notebook if record.notebook and os.path.exists(record.notebook) else None
            record.log = record.log if record.log and os.path.exists(record.log) else None
        self.recorder.changed(record)

    def finished(self) -> None:
        self._ended.set()

    async def _in_turn(self) -> None:
        plan, home = self._plan, self.recorder.folder.parent.parent
        parent_id = plan.caller.env.get("NBRAIL_RUN_ID")
        with self._slots.line(plan.request.workers, self.parent) as self._line:
            async with (
                claims.turn(home / "claims", self.run.id, plan.outputs, parent_id, self.recorder.notice),
                self._workshop.site.attend(self.recorder),
            ):
                try:
                    self._walk.start()
                    await self._ended.wait()
                finally:
                    self._line.waiting.clear()
                    for task in self._tasks:
                        task.cancel()
                    if self._tasks:
                        await asyncio.wait(self._tasks)
                    for session in self._sessions.values():
                        await despite_cancellation(session.close())
                if self._fault:
                    raise self._fault

    def _admit(self, item: Item, ticket: Ticket) -> None:
        if self._stopping:
            return
        if not self.run.started_at:
            self.run.status, self.run.started_at = "running", now()
        task = asyncio.create_task(self._try(item, ticket))
        self._tasks.add(task)
        task.add_done_callback(self._on_task_done)

    def _on_task_done(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and task.exception():
            self._fault = task.exception()
            self._ended.set()

    async def _try(self, item: Item, ticket: Ticket) -> None:
        session = self._sessions[item.node.scope if item.node.step.process else item]
        attempt = Attempt(item, session, self._workshop)
        record = attempt.record
        await attempt.carry_out()
        self._slots.release(self._line, ticket)
        if attempt.deserves_another and not self._stopping:
            await self._retry(item, record)
            return
        if record.status in ("failed", "stopped"):
            await despite_cancellation(session.close())
        self._lineage.add(item, attempt.footprint, self._plan.jobs.folder(item))
        record.left_over[:] = map(storable, record.left_over)
        for link in self.run.missing_links:
            link.file = storable(self._plan.masker.mask(link.file))
        self.changed(record)
        if not self._stopping:
            self._walk.end(item, Outcome.FAILED if record.status == "failed" else Outcome.PASSED)

    async def _retry(self, item: Item, record: StepRun) -> None:
        assert record.error
        self.recorder.notice(
            f"{record.name} failed in attempt {record.attempt} with {record.error.name}, and was tried again."
        )
        record.status = "queued"
        self.recorder.changed(record)
        await asyncio.sleep(retry_delay(item, record.attempt))
        if record.notebook:
            discard_journal(Path(record.notebook))
        record.attempt += 1
        record.resumed = record.resumed and bool(item.node.step.process)
        record.completed_cells, record.cell_times = 0, []
        record.error = record.current_cell = record.ended_at = None
        assign_files(record, self.recorder.folder)
        self.begin(item)

    def _outcome(self) -> RunStatus:
        statuses = {record.status for record in self.run.steps}
        if self._stopping and not statuses <= {"succeeded", "cached", "failed"}:
            return "stopped"
        return "failed" if "failed" in statuses or self.run.error else "succeeded"
