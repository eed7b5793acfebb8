"""Owns the runs of this process, and answers for the rest from the store."""

import asyncio
import contextlib
import logging
import secrets
from collections.abc import Coroutine
from typing import TypeVar

from nbrail.errors import BadInput, Conflict, NbrailError
from nbrail.executors.local import LocalExecutor
from nbrail.model.request import Caller, RunRequest
from nbrail.model.run import Run, RunChange, RunFilter, RunSummary
from nbrail.store.store import AsyncStore, Snapshot, Store

from .attempt import Workshop, assign_files
from .delivery import Delivery
from .deployed_code import open_deployed_code
from .execution import Conclusion, Execution, new_run
from .feed import Change, Feed
from .holds import Holds
from .plan import Plan
from .preview import Preview
from .recorder import Recorder
from .results import Results
from .resume_policy import Resumption
from .sites import LocalSite, Site, SiteFinder
from .slots import Holder, Slots

# How often the store is asked about runs that another process owns.
POLL_SECONDS = 0.25
_FOREIGN_STOP_SECONDS = 15

Summary = TypeVar("Summary", bound=RunSummary)

log = logging.getLogger(__name__)


class Engine:
    def __init__(
        self, store: AsyncStore, executor: LocalExecutor, slots: Slots, holds: Holds, find_site: SiteFinder
    ) -> None:
        self.store = store
        self.home = store.runs_folder.parent
        self.feed = Feed()
        self.slots = slots
        self.holds = holds
        self.executions: dict[str, Execution] = {}
        self._executor = executor
        self._find_site = find_site
        self._tasks: set[asyncio.Task[None]] = set()
        holds.on_change = self._on_holds_changed

    async def prepare(
        self, request: RunRequest, caller: Caller, resumed: Run | None = None
    ) -> tuple[Plan, Results, Delivery]:
        """Makes every check that comes before a run."""
        return (await self._prepare(request, caller, resumed))[:3]

    async def _prepare(
        self, request: RunRequest, caller: Caller, resumed: Run | None
    ) -> tuple[Plan, Results, Delivery, Site]:
        if is_remote := request.engine not in (None, "local"):
            request = request.model_copy(update={"hold": False})  # Only a kernel of this machine can be held.

        def make_plan() -> tuple[Plan, Delivery]:
            plan = Plan(secrets.token_hex(6), request, caller, self.home)
            return plan, Delivery(plan)

        resumption = None
        if resumed:
            resumption = Resumption(resumed, self.holds.of_run(resumed.id), trusts_unobserved=request.trust_unobserved)
        plan, delivery = await asyncio.to_thread(make_plan)
        needs_history = resumed or request.changed or not plan.is_lone
        earlier = await self.store.call(Store.results_of, plan.request.target) if needs_history else {}
        results = Results(plan, earlier, self.home, resumption)
        plan.notices += results.check_borrowed_values()
        site = await self._find_site(plan, results, self.home) if is_remote else LocalSite(self._executor, self.slots)
        return plan, results, delivery, site

    async def preview(self, request: RunRequest, caller: Caller, resumed: Run | None = None) -> Run:
        plan, results, _ = await self.prepare(request, caller, resumed)
        return await asyncio.to_thread(Preview(plan, results, new_run(plan, resumed.id if resumed else None)).complete)

    async def start(
        self, request: RunRequest, caller: Caller, resumed: Run | None = None, conclude: Conclusion | None = None
    ) -> Run:
        plan, results, delivery, site = await self._prepare(request, caller, resumed)
        run = new_run(plan, resumed.id if resumed else None)
        run.engine = site.name
        recorder = Recorder(run, self.store, self.feed, plan.masker)
        for record in run.steps:
            assign_files(record, recorder.folder)
        await self.store.call(Store.add, run, plan.request, plan.source, recorder.vault)
        deployed_code = open_deployed_code(plan.request.origin, self.home, plan.pipeline.folder)
        workshop = Workshop(plan, results, recorder, site, self.holds, deployed_code)
        execution = self.executions[run.id] = Execution(workshop, self._parent(caller), conclude)
        self._in_background(self._complete(execution, delivery))
        self.feed.publish(Change(run))
        return run

    async def get(self, id_or_prefix: str) -> Run:
        if id_or_prefix not in self.executions:
            await self.store.call(Store.interrupt_orphans)
            run = await self.store.call(Store.get, id_or_prefix)
            if run.id not in self.executions:
                # It may have ended here between the store's answer and now.
                return self._with_holds(await self.store.call(Store.get, run.id) if run.active else run)
            id_or_prefix = run.id
        return self.executions[id_or_prefix].run

    async def find(self, wanted: RunFilter) -> list[RunSummary]:
        await self.store.call(Store.interrupt_orphans)
        found = await self.store.call(Store.find, wanted)
        return [
            self.executions[run.id].run.summary() if run.id in self.executions else self._with_holds(run)
            for run in found
        ]

    async def stop(self, run_id: str) -> Run:
        """Returns once the run and its processes have ended."""
        run = await self.get(run_id)
        with self.feed.subscribe(run.id) as subscription:
            if run.id in self.executions:
                self._stop_with_nested(run.id)
            elif run.active:
                await self.store.call(Store.request_stop, run.id)
            try:
                async with asyncio.timeout(None if run.id in self.executions else _FOREIGN_STOP_SECONDS):
                    while run.active:
                        await subscription.next(POLL_SECONDS)
                        run = await self.get(run.id)
            except TimeoutError:
                raise Conflict(f"Run {run.id} belongs to another nbrail process, which has not stopped it.") from None
        return run

    async def change(self, run_id: str, change: RunChange) -> Run:
        run = await self.get(run_id)
        if change.completed_cells is not None:
            if run.active and not change.status:
                raise Conflict("The run is still counting its cells. Correct the count once it has ended.")
            if change.completed_cells > run.total_cells:
                raise BadInput(f"completed_cells cannot be above the run's {run.total_cells} cells.")
        if change.status:
            run = await self.stop(run.id)
        if change.name is None and change.completed_cells is None:
            return run
        if run.active and run.id not in self.executions:
            raise Conflict(f"Run {run.id} belongs to another nbrail process. Rename it once it has ended.")
        run.name = change.name or run.name
        if change.completed_cells is not None:
            run.completed_cells = change.completed_cells
            if len(run.steps) == 1:
                run.steps[0].completed_cells = change.completed_cells
        await self.store.call(Store.update, Snapshot.of(run, range(len(run.steps))))
        self.feed.publish(Change(run, set(range(len(run.steps)))))
        return run

    async def delete(self, run_id: str) -> Run:
        run = await self.get(run_id)
        if run.active:
            raise Conflict(f"Run {run.id} is {run.status}. Stop it before you delete it.")
        await self.holds.release(self.holds.of_run(run.id))
        await self.store.call(Store.delete, run.id)
        self.feed.publish(Change(run, deleted=True))
        return run

    async def look_around(self) -> None:
        """Call it every second or so. It ends holds that are due, and obeys other processes' requests to stop."""
        await self.holds.review()
        if self.executions:
            with contextlib.suppress(NbrailError):
                for run_id in await self.store.call(Store.stop_requests):
                    self._stop_with_nested(run_id)

    async def close(self) -> None:
        for execution in self.executions.values():
            execution.stop()
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=30)
        self.holds.on_change = lambda _: None
        await self.holds.close()

    def _with_holds(self, run: Summary) -> Summary:
        run.holds = self.holds.shown_for(run.id)
        return run

    def _on_holds_changed(self, run_id: str) -> None:
        async def announce() -> None:
            with contextlib.suppress(NbrailError):
                self.feed.publish(Change(await self.get(run_id)))

        if run_id in self.executions:
            self.feed.publish(Change(self._with_holds(self.executions[run_id].run)))
        else:
            self._in_background(announce())

    def _in_background(self, work: Coroutine[None, None, None]) -> None:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)

    def _parent(self, caller: Caller) -> Holder | None:
        run_id = caller.env.get("NBRAIL_RUN_ID", "")
        return (run_id, caller.env.get("NBRAIL_STEP", "")) if run_id in self.executions else None

    def _stop_with_nested(self, run_id: str) -> None:
        for execution in self.executions.values():
            if execution.run.id == run_id:
                execution.stop()
            elif execution.parent and execution.parent[0] == run_id:
                self._stop_with_nested(execution.run.id)

    async def _complete(self, execution: Execution, delivery: Delivery) -> None:
        try:
            await execution.complete(delivery)
        except Exception as error:
            log.exception("Run %s broke off", execution.run.id)
            if execution.run.active:
                execution.run.error = f"nbrail could not carry out the run: {error!r}"
                await execution.recorder.finish("failed")
        finally:
            del self.executions[execution.run.id]
