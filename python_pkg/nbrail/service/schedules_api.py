"""The calls for schedules, deployments and disk use."""

import asyncio
import itertools
from typing import Annotated

from pydantic import Field

from nbrail.engine.engine import Engine
from nbrail.engine.plan import with_absolute_paths
from nbrail.errors import Conflict, NbrailError
from nbrail.model.base import now
from nbrail.model.deployment import Deployments, Version
from nbrail.model.request import Caller, RunRequest, Text
from nbrail.model.retention import DiskUse, Prunable, PruneRule
from nbrail.model.run import Run
from nbrail.model.schedule import CronPreview, ScheduleFilter, ScheduleSettings, ScheduleState, Tick
from nbrail.scheduling import clock, freezing, notifications, retention, triggers
from nbrail.scheduling.cron import local_zone, read_cron, read_moment
from nbrail.scheduling.deployments import Deployer
from nbrail.scheduling.requests import build_schedule_env
from nbrail.scheduling.scheduler import Scheduler
from nbrail.scheduling.staging.definitions import Definitions
from nbrail.store.schedules import Entry
from nbrail.store.ticks import add_by_hand

Count = Annotated[int, Field(ge=1, le=10_000)]


class SchedulesApi:
    engine: Engine
    scheduler: Scheduler

    async def preview_cron(
        self, cron: Text, timezone: Text | None, after: Text | None, count: Count, tz_variable: str | None = None
    ) -> CronPreview:
        found = read_cron(cron, timezone or local_zone(tz_variable))
        times = found.after(read_moment(after, found.zone) if after else clock.now())
        return CronPreview(words=found.words, timezone=found.zone.key, times=list(itertools.islice(times, count)))

    async def list_schedules(self, wanted: ScheduleFilter) -> list[ScheduleState]:
        return await self.scheduler.timetable.listed(wanted)

    async def get_schedule(self, id: str, root: str | None = None, ticks: Count = 50) -> ScheduleState:
        return (await self.scheduler.timetable.states([await self._entry(id, root)], ticks))[0]

    async def put_schedule(self, settings: ScheduleSettings, caller: Caller, id: str | None = None) -> ScheduleState:
        """Adds one, or replaces the settings of the one with this id."""
        earlier = await self._entry(id, caller.root) if id else None
        entry, notices = await self.scheduler.timetable.put(settings, caller, earlier)
        state = await self._state(entry)
        state.notices += notices
        return state

    async def pause_schedule(
        self, id: str, paused: Annotated[bool, Field(strict=True)], root: str | None = None
    ) -> ScheduleState:
        return await self._state(await self.scheduler.timetable.set_paused(await self._entry(id, root), paused))

    async def remove_schedule(self, id: str, root: str | None = None) -> ScheduleState:
        state = await self._state(entry := await self._entry(id, root))
        await self._definitions.remove(entry)
        return state

    async def run_schedule(self, id: str, root: str | None = None) -> Tick:
        """Now, paused or not. The policy on overlap holds, so the tick may have to wait."""
        entry = await self._own_entry(id, root)
        tick = triggers.by_hand(entry.schedule, clock.now())
        await self.engine.store.call(add_by_hand, entry.schedule, [tick])
        taken = await self.scheduler.dispatcher.dispatch(entry.schedule.id)
        tick = next((each for each in taken if each.key == tick.key), tick)
        if tick.status in ("skipped", "refused"):
            raise Conflict("\n".join(tick.notes))
        return tick

    async def backfill(
        self, id: str, first: Text, last: Text, dry_run: bool = False, root: str | None = None
    ) -> list[Tick]:
        entry = await self._own_entry(id, root)
        ticks = await asyncio.to_thread(triggers.backfill, entry.schedule, first, last)
        if not dry_run:
            await self.engine.store.call(add_by_hand, entry.schedule, ticks)
            self.scheduler.dispatcher.dispatch_soon(entry.schedule.id)
        return ticks

    async def test_notifications(self, id: str, root: str | None = None) -> None:
        record = (await self._entry(id, root)).record
        schedule = record.schedule
        if not (urls := self.scheduler.timetable.addresses.urls(schedule.id)):
            raise Conflict(f"{schedule.name} notifies nobody.")
        message = notifications.Message("info", f"A test of {schedule.name}", "Its notifications will come here.")
        tick = triggers.by_hand(schedule, now())
        env = await asyncio.to_thread(build_schedule_env, record, tick, self.engine.home)
        if problems := await asyncio.to_thread(notifications.send, urls, message, env):
            raise NbrailError("\n".join(problems))

    async def set_mail(self, url: Text | None) -> None:
        await asyncio.to_thread(self.scheduler.timetable.addresses.set_mail, url)

    async def test_deployment(self, request: RunRequest, reason: str, caller: Caller) -> Run:
        return await self._deployer.start_test(request, reason, caller)

    async def deploy(self, target: Text, reason: str, caller: Caller) -> Version:
        return await self._deployer.deploy(target, reason, caller)

    async def deployments(self, target: Text, caller: Caller) -> Deployments:
        return await self._deployer.overview(_absolute(target, caller), caller)

    async def roll_back(self, target: Text, number: int | None, caller: Caller) -> Version:
        return await self._deployer.roll_back(_absolute(target, caller), number, caller)

    async def archive_version(self, target: Text, number: int | None, path: Text, caller: Caller) -> Version:
        version = await self._deployer.version(_absolute(target, caller), number)
        await asyncio.to_thread(freezing.write_archive, version, self.engine.home, path)
        return version

    async def disk_use(self) -> DiskUse:
        return await retention.disk_use(self.engine)

    async def prunable(self, rule: PruneRule, caller: Caller) -> Prunable:
        rule.target = rule.target and _absolute(rule.target, caller)
        return await retention.prunable(self.engine, rule)

    async def delete_runs(self, ids: list[str]) -> None:
        await retention.delete_runs(self.engine, ids)

    @property
    def _deployer(self) -> Deployer:
        return Deployer(self.engine, self.scheduler.timetable)

    @property
    def _definitions(self) -> Definitions:
        return Definitions(self.engine, self.scheduler.timetable, self.scheduler.dispatcher.jobs)

    async def _entry(self, key: str, root: str | None) -> Entry:
        return await self.scheduler.timetable.find(key, root)

    async def _own_entry(self, key: str, root: str | None) -> Entry:
        if not self.scheduler.timetable.is_ours(entry := await self._entry(key, root)):
            raise Conflict((await self._state(entry)).notices[0])
        return entry

    async def _state(self, entry: Entry) -> ScheduleState:
        return (await self.scheduler.timetable.states([entry]))[0]


def _absolute(target: str, caller: Caller) -> str:
    return with_absolute_paths(RunRequest(target=target), caller).target
