"""Starts the run of each tick, follows it to its end, and does what is due then."""

import asyncio
import contextlib
import logging
import os
from collections.abc import Coroutine
from typing import Literal

from nbrail.engine.engine import POLL_SECONDS, Engine
from nbrail.engine.feed import Change
from nbrail.engine.redaction import build_run_masker
from nbrail.errors import NbrailError, NotFound
from nbrail.model.base import now
from nbrail.model.retention import PruneRule
from nbrail.model.run import Run
from nbrail.model.schedule import FAILURES, Occasion, Tick, TickStatus
from nbrail.runtime.frozen import copy_folder
from nbrail.runtime.jobs.errors import JobError
from nbrail.steps.masking.masker import Masker
from nbrail.store import ticks, versions
from nbrail.store.schedules import Record
from nbrail.store.store import Snapshot, Store

from . import notifications, retention
from .environment import folder_of
from .requests import build_schedule_env, request_for
from .staging.jobs import Jobs
from .timetable import Timetable

# A tick that has had no run for so long was taken by a service that has died.
_ABANDONED_SECONDS = 300
# Reading targets takes threads, which runs under way need too.
_STARTS_AT_ONCE = 2

log = logging.getLogger(__name__)


class Dispatcher:
    def __init__(self, engine: Engine, timetable: Timetable) -> None:
        self.jobs = Jobs(engine)
        self._engine = engine
        self._store = engine.store
        self._timetable = timetable
        self._tasks: set[asyncio.Task[object]] = set()
        # The ticks that this service has in hand, and the schedules for which it is about to take one.
        self._held: set[tuple[str, str]] = set()
        self._dispatching: set[str] = set()
        self._starts = asyncio.Semaphore(_STARTS_AT_ONCE)
        self._is_closing = False

    @property
    def has_work(self) -> bool:
        return bool(self._tasks)

    def stop_starting(self) -> None:
        self._is_closing = True

    async def close(self) -> None:
        """Call it once the runs have ended, so that their ticks and notifications are not lost."""
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=10)

    def dispatch_soon(self, schedule_id: str) -> None:
        if schedule_id not in self._dispatching:
            self._dispatching.add(schedule_id)
            self._in_background(self.dispatch(schedule_id))

    async def dispatch(self, schedule_id: str) -> list[Tick]:
        """Starts as many waiting ticks as there is room for, and gives them."""
        taken = []
        async with self._starts:
            self._dispatching.discard(schedule_id)
            while not self._is_closing and (entry := self._timetable.entries.get(schedule_id)):
                if not self._timetable.is_ours(entry) or not (
                    tick := await self._store.call(ticks.take, entry.schedule)
                ):
                    break
                taken.append(tick)
                self._held.add((schedule_id, tick.key))
                run = await self._start(entry.record, tick)
                self._in_background(self._follow(entry.record, tick, "starting", run))
        return taken

    async def follow_attempt(self, tick: Tick, run: Run) -> None:
        """A tick that has not succeeded goes on with a run that resumes or repeats its own."""
        key, was = (tick.schedule, tick.key), tick.status
        if was not in (*FAILURES, "stopped") or not (entry := self._timetable.entries.get(tick.schedule)):
            return
        tick.run, tick.status, tick.notes = run.id, "starting", []
        if await self._store.call(ticks.set_tick, tick, was):
            self._held.add(key)
            self._in_background(self._follow(entry.record, tick, "starting", run, had_failed=was in FAILURES))

    async def take_up_leftovers(self) -> None:
        """Those of a service that has ended, or that another one has left waiting."""
        held = set(self._held)
        waiting, under_way = await self._store.call(ticks.unfinished)
        busy = {tick.schedule for tick, _ in under_way}
        for schedule_id in waiting - busy:
            self.dispatch_soon(schedule_id)
        for tick, seconds in under_way:
            entry = self._timetable.entries.get(tick.schedule)
            if (tick.schedule, tick.key) in held | self._held or not entry or not self._timetable.is_ours(entry):
                continue
            run = None
            with contextlib.suppress(NotFound):
                run = await self._engine.get(tick.run or "")
            if not run.active if run else tick.run or seconds > _ABANDONED_SECONDS:
                was, tick.status = tick.status, "interrupted"
                if not tick.run:
                    tick.status, tick.notes = "refused", ["The service ended before its run had started."]
                self._held.add((tick.schedule, tick.key))
                self._in_background(self._follow(entry.record, tick, was, run))

    async def _start(self, record: Record, tick: Tick) -> Run | None:
        try:
            if tick.files:
                tick.files = await asyncio.to_thread(list, filter(os.path.exists, tick.files))
            version = await self._store.call(versions.current, record.schedule.request.target)
            request, caller = await asyncio.to_thread(request_for, record, tick, version, self._engine.home)
            if record.definition:
                _, run = await self.jobs.start_defined(record, request, caller)
            else:
                run = await self._engine.start(request, caller)
        except Exception as error:
            masker = await asyncio.to_thread(self._build_masker, record, tick)
            tick.status, tick.notes = "refused", masker.mask(str(error)).splitlines()
            return None
        tick.run, tick.status = run.id, run.status
        return run

    def _build_masker(self, record: Record, tick: Tick) -> Masker:
        env = build_schedule_env(record, tick, self._engine.home)
        return build_run_masker([folder_of(record.schedule.request.target)], env, self._engine.home)

    async def _follow(
        self, record: Record, tick: Tick, stored: TickStatus, run: Run | None, *, had_failed: bool = False
    ) -> None:
        """Whichever service stores a tick's end is the one that acts on it."""
        try:
            if run and run.active:
                run, stored = await self._wait(record, tick, stored, run)
            tick.status = run.status if run else tick.status
            if not await self._store.call(ticks.set_tick, tick, stored):
                return
        finally:
            self._held.discard((tick.schedule, tick.key))
        if not (entry := self._timetable.entries.get(tick.schedule)):
            return
        schedule = entry.schedule
        occasion: Occasion | None = "failure" if tick.status in FAILURES else None
        if tick.status == "succeeded":
            occasion = "recovery" if had_failed or await self._store.call(ticks.had_failed, tick) else "success"
        self.dispatch_soon(schedule.id)
        if occasion and (problems := await self._notify(entry.record, tick, run, occasion)):
            tick.notes += problems
            await self._store.call(ticks.set_tick, tick, tick.status)
            await self._show_on(run, problems)
        if schedule.keep_runs or schedule.keep_days:
            rule = PruneRule(schedule=schedule.id, keep_runs=schedule.keep_runs or 1, keep_days=schedule.keep_days)
            old = await retention.prunable(self._engine, rule)
            await retention.delete_runs(self._engine, [each.id for each in old.runs])

    async def _wait(self, record: Record, tick: Tick, stored: TickStatus, run: Run) -> tuple[Run, TickStatus]:
        limit, warning = record.schedule.notify.slow_after, None
        with self._engine.feed.subscribe(run.id) as subscription:
            while run.active:
                if stored != run.status:
                    tick.status = run.status
                    await self._store.call(ticks.set_tick, tick, stored)
                    stored = tick.status
                    continue
                if limit and run.started_at and (now() - run.started_at).total_seconds() > limit:
                    limit, warning = None, asyncio.create_task(self._notify(record, tick, run, "slow"))
                await subscription.next(POLL_SECONDS if limit and run.started_at else 60)
        if warning and (problems := await warning):
            tick.notes += problems
            await self._show_on(run, problems)
        return run, stored

    async def _notify(
        self, record: Record, tick: Tick, run: Run | None, occasion: Occasion | Literal["slow"]
    ) -> list[str]:
        schedule, addresses = record.schedule, self._timetable.addresses
        wanted = {"slow", *schedule.notify.on, *(["recovery"] if "success" in schedule.notify.on else [])}
        urls = addresses.urls(schedule.id) if occasion in wanted else []
        problems = []
        if occasion != "slow":
            frozen = run and run.origin and run.origin.frozen
            job = (copy_folder(self._engine.home, frozen) if frozen else "") + schedule.request.target
            try:
                urls += addresses.mail_to(notifications.contacts_of(job, occasion, run))
            except JobError as error:
                problems.append(f"The contacts were not told: {error}")
        if not urls:
            return problems
        env = await asyncio.to_thread(build_schedule_env, record, tick, self._engine.home)
        message = notifications.compose(schedule, tick, run, occasion)
        return problems + await asyncio.to_thread(notifications.send, urls, message, env)

    async def _show_on(self, run: Run | None, problems: list[str]) -> None:
        if run:
            with contextlib.suppress(NotFound):
                run = await self._store.call(Store.get, run.id)
                run.notices += problems
                await self._store.call(Store.update, Snapshot.of(run, ()))
                self._engine.feed.publish(Change(await self._engine.get(run.id)))

    def _in_background(self, work: Coroutine[None, None, object]) -> None:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._on_done)

    def _on_done(self, task: asyncio.Task[object]) -> None:
        self._tasks.discard(task)
        # What it has left undone is taken up as a leftover.
        if not task.cancelled() and (error := task.exception()):
            log.warning("A tick was broken off: %s", error, exc_info=None if isinstance(error, NbrailError) else error)
