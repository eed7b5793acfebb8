"""Runs a run's steps as Dask tasks. The engine still decides what runs when, and keeps the record."""

import asyncio
import contextlib
import secrets
import shutil
import time
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

import nbrail
from nbrail.engine.checks import pipelines_in
from nbrail.engine.graph import Item
from nbrail.engine.plan import Plan
from nbrail.engine.recorder import Recorder
from nbrail.engine.results import Results
from nbrail.engine.slots import Slots
from nbrail.errors import BadInput, NbrailError
from nbrail.files import make_folders, write_atomically
from nbrail.model.base import now
from nbrail.model.engines import Runtime
from nbrail.model.request import Caller
from nbrail.model.run import StepRun
from nbrail.portable import retention
from nbrail.portable.client_storage import open_client_storage
from nbrail.portable.order import Report
from nbrail.portable.runner import DRAFT, JOURNAL, LOG, NOTEBOOK
from nbrail.portable.storage import Changed, Storage
from nbrail.steps.context import Job, StepContext, StepFailed, despite_cancellation
from nbrail.steps.session import Session

from . import dask_ferry
from .dask_cluster import Cluster, Lost, connect, relay
from .dask_placement import Placement, place
from .dask_worker import TOPIC
from .homecoming import conclude, take_progress
from .shipping import Parcel, Shipping

_ROSTER_SECONDS = 2
# How long a step waits while no worker could take it.
_PATIENCE_SECONDS = 20
_STOP_SECONDS = 15
_PACKINGS = 3
_NEEDS = ("cpu", "memory", "gpu")


async def describe(runtime: Runtime, caller: Caller) -> str:
    async with connect(runtime, caller) as cluster:
        await cluster.inspect()
        threads = sum(worker.threads for worker in cluster.workers.values())
        return f"Workers: {len(cluster.workers)}. Threads: {threads}. All have nbrail {nbrail.__version__}."


async def site_for(runtime: Runtime, plan: Plan, results: Results, home: Path) -> DaskSite:
    shipping = await asyncio.to_thread(Shipping, plan, results, home)
    async with connect(runtime, plan.caller) as cluster:
        facts = await cluster.inspect()
    workers = list(cluster.workers.values())
    steps = [step for pipeline in pipelines_in(plan.pipeline) for step in pipeline.steps if not step.disabled]
    for leaf in {leaf.node: leaf for leaf in plan.graph.root.leaves() if plan.selection.includes(leaf)}.values():
        if not any(part.node.step.disabled for part in leaf.lineage()):
            place(leaf.node.name, {kind: leaf.setting(kind) for kind in _NEEDS}, workers)
    if any(step.image or step.kubernetes for step in steps):
        plan.notices.append(
            "Steps run in the Dask workers' own environment. Images and Kubernetes settings have no effect."
        )
    results.site_facts = {
        "The engine, or what its workers have installed or set,": " ".join(sorted({each["digest"] for each in facts}))
    }
    return DaskSite(runtime, plan, shipping, facts[0]["packages"])


class DaskSite:
    def __init__(self, runtime: Runtime, plan: Plan, shipping: Shipping, packages: dict[str, str]) -> None:
        self.name = plan.request.engine
        # As many steps as there are threads, so that Dask finds a free worker for each.
        self.slots = Slots(1, 1 << 62)
        self._runtime, self._plan, self._shipping, self._packages = runtime, plan, shipping, packages
        self._cluster: Cluster
        self._storage: Storage | None = None
        self._arrivals: dict[str, asyncio.Future[dict[str, Any]]] = {}
        # The name and worker of each process that waits for a further step.
        self._sessions: dict[Session, tuple[str, str]] = {}
        self._chores: set[asyncio.Task[Any]] = set()
        self._fault: Lost | None = None

    @contextlib.asynccontextmanager
    async def attend(self, recorder: Recorder) -> AsyncIterator[None]:
        recorder.note_packages(self._packages)
        async with connect(self._runtime, self._plan.caller) as self._cluster, self._holding_storage():
            self._cluster.client.subscribe_topic(TOPIC, self._on_arrival)
            await self._count_workers()
            watching = asyncio.create_task(self._watch_workers())
            try:
                yield
            finally:
                watching.cancel()
                for session, worker in self._sessions.values():
                    self._tell(worker, "end_session", session)
                if self._chores:
                    await despite_cancellation(asyncio.wait(set(self._chores), timeout=_STOP_SECONDS))

    @contextlib.asynccontextmanager
    async def _holding_storage(self) -> AsyncIterator[None]:
        if not (url := self._runtime.storage):
            yield
            return
        self._storage = storage = await asyncio.to_thread(self._storage_at, url)
        key = retention.key_of_run(self._plan.run_id)
        try:
            await despite_cancellation(asyncio.to_thread(retention.hold, storage, key, None))
            yield
        finally:
            with contextlib.suppress(NbrailError):
                await despite_cancellation(asyncio.to_thread(storage.remove, key))

    async def run(self, item: Item, job: Job, context: StepContext) -> None:
        context.record.status = "queued"
        kept = self._sessions.pop(context.session, None)
        try:
            for left in reversed(range(_PACKINGS)):
                if report := await self._visit(item, job, context, kept, may_repack=left > 0):
                    break
        except Lost as error:
            raise StepFailed("WorkerLost", str(error)) from None
        except NbrailError as error:
            raise StepFailed(type(error).__name__, str(error)) from None
        assert report
        conclude(report, context)

    async def _visit(
        self, item: Item, job: Job, context: StepContext, kept: tuple[str, str] | None, *, may_repack: bool
    ) -> Report | None:
        """None if one of its files was replaced on the way there, so that nothing has run."""
        record, token = context.record, f"{context.run_id}-{secrets.token_hex(4)}"
        session, placement = (kept[0], Placement(workers=[kept[1]])) if kept else (token, None)
        task = last = None
        try:
            parcel = await asyncio.to_thread(self._shipping.pack, item, job, context, self._storage)
            task, arrival = await self._submit(token, item, context, parcel, session, placement)
            record.status, record.worker = "running", self._cluster.label(worker := arrival["worker"])
            record.started_at = now() if record.attempt == 1 else record.started_at
            context.changed()
            if arrival["lacks_files"]:
                await dask_ferry.deliver(self._cluster, worker, token, parcel.sources)
            last = await self._follow_or_stop(worker, token, item, parcel, context)
            if last["is_open"]:
                self._sessions[context.session] = session, worker
            return await self._bring_home(last, worker, item, parcel, context)
        except Changed:
            if last or not may_repack:
                raise
            return None
        finally:
            taken = self._arrivals.pop(token, None)
            if taken and taken.done() and not last:  # Or it would keep its place on the worker for a while.
                self._tell(taken.result()["worker"], "stop", token)
            if task:
                task.release()

    async def _submit(
        self, token: str, item: Item, context: StepContext, parcel: Parcel, session: str, fixed: Placement | None
    ) -> tuple[Any, dict[str, Any]]:
        """Waits until a worker has taken the task."""
        needs = {kind: item.setting(kind) for kind in _NEEDS}
        arrival = self._arrivals[token] = asyncio.get_running_loop().create_future()
        storage = self._storage and [self._runtime.storage, self._runtime.storage_endpoint]
        arguments = (token, parcel.order.encode(), session, storage, [needs["cpu"] or 1, needs["memory"] or 0])
        placement = await self._until_placed(item, needs, fixed)
        if placement.notice:
            context.notice(placement.notice)
        task = self._cluster.client.submit(
            relay,
            *(nbrail.__version__, "step", *arguments),
            key=f"{item.node.step.name.replace('-', '_')}-{token.replace('-', '')}",
            workers=placement.workers,
            resources=placement.resources or None,
        )
        try:
            while not (await asyncio.wait([arrival], timeout=_ROSTER_SECONDS))[0]:
                if task.done() and (answer := await _outcome_of(task)):
                    raise Lost(f"The worker that took the step {answer}.")
                if placement.workers and not self._cluster.workers.keys() & placement.workers:
                    raise Lost("The workers that could run the step have gone.")
                await self._until_placed(item, needs, fixed)
        except BaseException:
            task.release()
            raise
        return task, arrival.result()

    async def _until_placed(self, item: Item, needs: dict[str, Any], fixed: Placement | None) -> Placement:
        """Workers may be on their way, so it waits a while for one that fits."""
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not self._fault:
            try:
                if not (workers := list(self._cluster.workers.values())):
                    raise BadInput(f"The Dask scheduler has had no workers for {_PATIENCE_SECONDS} s.")
                placement = place(item.node.name, needs, workers)
                return Placement(placement.resources, fixed.workers) if fixed else placement
            except BadInput as error:
                if time.monotonic() > deadline:
                    raise Lost(str(error)) from None
            await asyncio.sleep(_ROSTER_SECONDS / 4)
        raise self._fault

    async def _follow_or_stop(self, worker: str, token: str, item: Item, parcel: Parcel, context: StepContext) -> Any:
        following = asyncio.create_task(self._follow(worker, token, context))
        try:
            return await asyncio.shield(following)
        except asyncio.CancelledError:
            await despite_cancellation(self._stop(following, worker, token, item, parcel, context))
            raise

    async def _stop(
        self, following: asyncio.Task[Any], worker: str, token: str, item: Item, parcel: Parcel, context: StepContext
    ) -> None:
        """What it had produced is kept, as in a local run."""
        try:
            async with asyncio.timeout(_STOP_SECONDS):
                await self._cluster.call(worker, "stop", token)
                report = await self._bring_home(await following, worker, item, parcel, context)
                take_progress(context.record, report.record)
        except TimeoutError, NbrailError, StepFailed:
            following.cancel()

    async def _follow(self, worker: str, token: str, context: StepContext) -> Any:
        """Mirrors the step's log and cells into the run's folder, where viewers look. Gives the last answer."""
        assert context.record.log
        make_folders(context.folder, 0o077)
        Path(context.record.log).touch()
        while True:
            news = await self._cluster.call(worker, "follow", token)
            if NOTEBOOK in news:
                (context.folder / DRAFT).touch()
            for name in news.keys() & {NOTEBOOK, DRAFT}:
                write_atomically(context.folder / name, news[name])
            for name, path in ((LOG, Path(context.record.log)), (JOURNAL, context.folder / JOURNAL)):
                if name in news:
                    with path.open("ab") as file:
                        file.write(news[name])
            if "fault" in news:
                raise NbrailError(news["fault"])
            if "report" in news:
                return news
            if "record" in news:
                take_progress(context.record, StepRun.model_validate_json(news["record"]))
                context.changed()

    async def _bring_home(self, last: Any, worker: str, item: Item, parcel: Parcel, context: StepContext) -> Report:
        report, arrived = Report.decode(last["report"]), context.folder / "arrived"
        try:
            if not self._storage:
                await dask_ferry.collect(self._cluster, worker, report.papers + report.changes, last["blobs"], arrived)
            storage = self._storage or self._storage_at(str(arrived))
            await despite_cancellation(
                asyncio.to_thread(self._shipping.receive, item, parcel, report, storage, context)
            )
        finally:
            shutil.rmtree(arrived, ignore_errors=True)
        return report

    def _storage_at(self, url: str) -> Storage:
        return open_client_storage(url, self._runtime.storage_endpoint, self._plan.caller)

    def _on_arrival(self, event: tuple[float, dict[str, Any]]) -> None:
        token, worker = event[1]["token"], event[1]["worker"]
        if (arrival := self._arrivals.get(token)) and not arrival.done():
            arrival.set_result(event[1])
        elif token.startswith(f"{self._plan.run_id}-"):
            # Dask has repeated the task of a worker that died, or started one that we had given up.
            self._tell(worker, "stop", token)

    def _tell(self, worker: str, method: str, argument: str) -> None:
        async def tell() -> None:
            with contextlib.suppress(Lost):
                await self._cluster.refresh()
                if worker in self._cluster.workers:
                    await self._cluster.call(worker, method, argument)

        self._chores.add(chore := asyncio.create_task(tell()))
        chore.add_done_callback(self._chores.discard)

    async def _count_workers(self) -> None:
        await self._cluster.refresh()
        self.slots.resize(max(1, sum(worker.threads for worker in self._cluster.workers.values())))

    async def _watch_workers(self) -> None:
        try:
            while True:
                await asyncio.sleep(_ROSTER_SECONDS)
                await self._count_workers()
        except Lost as fault:
            self._fault = fault


async def _outcome_of(task: Any) -> str | None:
    """Of a task that has ended before it was heard from."""
    try:
        return str((await task or {}).get("unfit") or "") or None
    except (Exception, asyncio.CancelledError) as error:
        return f"could not start it: {type(error).__name__}: {error}"
