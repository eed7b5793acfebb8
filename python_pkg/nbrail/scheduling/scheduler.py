"""Watches the triggers, records the ticks that fall due, and has them run."""

import asyncio
import contextlib
import heapq
import logging
import math
import time
from collections import defaultdict

from nbrail.engine.engine import Engine
from nbrail.errors import NbrailError, NotFound
from nbrail.files import is_inside
from nbrail.model.run import Run
from nbrail.model.schedule import Tick
from nbrail.store import schedules, ticks
from nbrail.store.schedules import Entry

from . import clock, triggers
from .dispatcher import Dispatcher
from .timetable import Timetable

# How often files, and what other services have done, are looked at.
_LOOK_SECONDS = 1
# How long after its end another process may store a run.
_STORE_DELAY_SECONDS = 30
# How many of a schedule's runs are checked for having written a file that has arrived.
_RECENT_TICK_COUNT = 5

log = logging.getLogger(__name__)


class Scheduler:
    def __init__(self, engine: Engine) -> None:
        self.timetable = Timetable(engine)
        self.dispatcher = Dispatcher(engine, self.timetable)
        self._engine = engine
        self._edition = -1
        self._active: list[Entry] = []
        # A heap of each cron schedule's next time, with its id.
        self._upcoming: list[tuple[float, str]] = []
        self._next_times: dict[Entry, float] = {}
        self._followers: list[Entry] = []
        self._watchers: dict[Entry, triggers.Arrivals] = {}
        self._successes_read = 0.0

    @property
    def has_work(self) -> bool:
        return bool(self._active or self.dispatcher.has_work)

    async def run(self) -> None:
        """Until it is cancelled."""
        next_look, last_problem = 0.0, ""
        with self._engine.feed.subscribe() as subscription:
            while True:
                soonest = self._upcoming[0][0] - clock.now().timestamp() if self._upcoming else _LOOK_SECONDS
                changes = await subscription.next(max(min(soonest, next_look - time.monotonic()), 0.001))
                try:
                    if is_look := time.monotonic() >= next_look:
                        next_look = time.monotonic() + _LOOK_SECONDS
                        await self.timetable.refresh()
                    await self._attend(is_look, any(change.run.status == "succeeded" for change in changes))
                    last_problem = ""
                except Exception as error:
                    if str(error) != last_problem:
                        log.warning("Schedules wait: %s", error, exc_info=not isinstance(error, NbrailError))
                    last_problem, self._edition = str(error), -1
                    await asyncio.sleep(_LOOK_SECONDS)

    async def _attend(self, is_look: bool, has_success: bool) -> None:
        if self._edition != self.timetable.edition:
            self._sort_entries()
        await self._by_clock()
        if self._followers and (is_look or has_success):
            await self._after_successes()
        if is_look and self._watchers:
            await self._on_arrivals()
        if is_look and self.timetable.entries:
            await self.dispatcher.take_up_leftovers()

    def _sort_entries(self) -> None:
        self._edition, self._active = self.timetable.edition, self.timetable.active()
        timed = [entry for entry in self._active if entry.schedule.cron]
        self._next_times = {entry: self._next_times.get(entry) or _next_time(entry) for entry in timed}
        self._upcoming = sorted((at, entry.schedule.id) for entry, at in self._next_times.items())
        self._followers = [entry for entry in self._active if entry.schedule.after]
        self._successes_read = min((entry.cursor for entry in self._followers), default=0)
        self._watchers = {
            entry: self._watchers.get(entry) or triggers.Arrivals() for entry in self._active if entry.schedule.files
        }

    async def _by_clock(self) -> None:
        while self._upcoming and self._upcoming[0][0] <= (now := clock.now()).timestamp():
            entry = self.timetable.entries.get(heapq.heappop(self._upcoming)[1])
            if entry and entry in self._next_times:
                due = await asyncio.to_thread(triggers.due_by_clock, entry.schedule, entry.cursor, now)
                await self._record(entry, now.timestamp(), due, entry.seen)
                self._next_times[entry] = _next_time(entry)
                heapq.heappush(self._upcoming, (self._next_times[entry], entry.schedule.id))

    async def _after_successes(self) -> None:
        since, self._successes_read = self._successes_read, time.time() - _STORE_DELAY_SECONDS
        targets = {entry.schedule.after or "" for entry in self._followers}
        successes = defaultdict(list)
        for run_id, target, ended in await self._engine.store.call(schedules.successes_since, since, targets):
            successes[target].append((run_id, ended))
        for entry in self._followers:
            recent = [
                (run_id, ended) for run_id, ended in successes[entry.schedule.after or ""] if ended > entry.cursor
            ]
            if new := [(run_id, ended) for run_id, ended in recent if run_id not in entry.seen]:
                # Runs are not stored in the order of their ends, so the cursor stays behind and the latest go by id.
                cursor = max(math.nextafter(entry.cursor, math.inf), self._successes_read)
                seen: triggers.Seen = {run_id: [] for run_id, ended in recent if ended > cursor}
                await self._record(entry, cursor, triggers.due_after(entry.schedule, new, clock.now()), seen)

    async def _on_arrivals(self) -> None:
        watchers = list(self._watchers.items())
        found = await asyncio.to_thread(list, (each.settled(entry.schedule, entry.seen) for entry, each in watchers))
        for (entry, _), arrived in zip(watchers, found, strict=True):
            schedule, root = entry.schedule, entry.record.circumstances.root
            # Files wait for a run of their own, whatever the policy: skipping them would lose them.
            if not arrived or (
                schedule.overlap != "allow" and await self._engine.store.call(ticks.is_busy, schedule.id)
            ):
                continue
            tick = triggers.by_hand(schedule, clock.now())
            outputs = await asyncio.to_thread(triggers.find_outputs, arrived, await self._get_recent_runs(schedule.id))
            paths = arrived.keys() - outputs
            tick.cause, tick.files = "files", sorted(path for path in paths if not root or is_inside(path, root))
            seen = await asyncio.to_thread(triggers.still_there, entry.seen) | arrived
            await self._record(entry, entry.cursor + 1, [tick] if tick.files else [], seen)

    async def _get_recent_runs(self, schedule_id: str) -> list[Run]:
        ticks_by_schedule = await self._engine.store.call(ticks.latest_ticks, [schedule_id], _RECENT_TICK_COUNT)
        runs = []
        for run_id in filter(None, (tick.run for tick in ticks_by_schedule[schedule_id])):
            with contextlib.suppress(NotFound):
                runs.append(await self._engine.get(run_id))
        return runs

    async def _record(self, entry: Entry, cursor: float, due: list[Tick], seen: triggers.Seen) -> None:
        recorded = await self._engine.store.call(schedules.advance, entry, cursor, due, seen)
        entry.cursor, entry.seen = cursor, seen
        if recorded:
            self.dispatcher.dispatch_soon(entry.schedule.id)
        else:
            await self.timetable.refresh(stale=entry)


def _next_time(entry: Entry) -> float:
    found = triggers.next_time(entry.schedule, entry.cursor)
    return found.timestamp() if found else float("inf")
