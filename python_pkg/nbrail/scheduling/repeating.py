"""Resuming a scheduled run, or running it again, in the circumstances of its schedule."""

import asyncio

from nbrail.engine.engine import Engine
from nbrail.model.request import Caller, RunRequest
from nbrail.model.run import Run
from nbrail.model.schedule import Tick
from nbrail.store import ticks, versions
from nbrail.store.store import Store

from . import triggers
from .environment import circumstances_of, scheduled_caller
from .removed_schedules import read_removed_schedule
from .requests import caller_for
from .scheduler import Scheduler
from .timetable import Timetable


async def resume(engine: Engine, scheduler: Scheduler, run: Run, caller: Caller, *, trust_unobserved: bool) -> Run:
    """Starts a new run, which goes on from where this one ended."""
    request, caller = await as_before(engine, scheduler.timetable, run, caller, resuming=True)
    request = request.model_copy(update={"trust_unobserved": trust_unobserved})
    return await _in_place_of(engine, scheduler, run, await engine.start(request, caller, run))


async def run_again(engine: Engine, scheduler: Scheduler, run: Run, hold: bool, caller: Caller) -> Run:
    """With the same options, less the copies that it was to write: one click must not overwrite files."""
    request, caller = await as_before(engine, scheduler.timetable, run, caller, resuming=False)
    request = request.model_copy(update={"output": None, "in_place": False, "hold": hold or request.hold})
    return await _in_place_of(engine, scheduler, run, await engine.start(request, caller))


async def as_before(
    engine: Engine, timetable: Timetable, run: Run, caller: Caller, *, resuming: bool
) -> tuple[RunRequest, Caller]:
    """The run's request, and who asks for it. The shell of whoever mends a nightly job may name another database."""
    request = await engine.store.call(Store.request_of, run.id)
    if not (origin := request.origin) or not origin.schedule or not origin.tick:
        return request, caller
    version = await engine.store.call(versions.current, request.target) if origin.version else None
    if version and resuming:  # A fix reaches it by being deployed.
        origin.version, origin.frozen = version.number, version.frozen
    await timetable.refresh()
    entry = timetable.entries.get(origin.schedule)
    record = entry.record if entry else await asyncio.to_thread(read_removed_schedule, origin.schedule, engine.home)
    if not record:
        made_by = await asyncio.to_thread(circumstances_of, caller, engine.home)
        today = origin.tick.astimezone().date().isoformat()
        return request, await asyncio.to_thread(scheduled_caller, made_by, request.target, {}, today)
    tick = await _tick_of(engine, run) or triggers.by_hand(record.schedule, origin.tick)
    return request, await asyncio.to_thread(caller_for, record, tick, request.target, version, engine.home)


async def _in_place_of(engine: Engine, scheduler: Scheduler, earlier: Run, run: Run) -> Run:
    if tick := await _tick_of(engine, earlier):
        await scheduler.dispatcher.follow_attempt(tick, run)
    return run


async def _tick_of(engine: Engine, run: Run) -> Tick | None:
    if not (origin := run.origin) or not origin.schedule or not origin.tick:
        return None
    return await engine.store.call(ticks.tick_of, run.id, origin.schedule, origin.tick.timestamp())
