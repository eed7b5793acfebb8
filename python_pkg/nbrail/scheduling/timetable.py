"""The schedules: checking and keeping them, and how lists show them."""

import asyncio
import glob
import itertools
import os
import secrets
from datetime import datetime
from pathlib import Path

from nbrail.engine.engine import Engine
from nbrail.engine.plan import confine, with_absolute_paths
from nbrail.errors import BadInput, NotFound, did_you_mean
from nbrail.files import SCHEDULES_MARKER
from nbrail.formats.parameters.field_text import format_typed_text
from nbrail.formats.targets import check_exists
from nbrail.model.request import Caller, RunRequest
from nbrail.model.schedule import Schedule, ScheduleFilter, ScheduleSettings, ScheduleState, Tick
from nbrail.store import schedules, ticks, versions
from nbrail.store.schedules import Entry, Record

from . import clock, triggers
from .cron import local_zone, read_cron, zone_named
from .environment import after_edit, circumstances_of
from .notifications import AddressBook, masked
from .removed_schedules import save_removed_schedule
from .requests import request_for
from .schedule_secrets import ScheduleSecrets

_TICKS_SHOWN = 12
_PAUSED = "The schedule was paused."


class Timetable:
    def __init__(self, engine: Engine) -> None:
        self.entries: dict[str, Entry] = {}
        self.addresses = AddressBook(engine.home)
        # It changes whenever `entries` does.
        self.edition = 0
        self._engine = engine
        self._store = engine.store
        self._fingerprint: object = None
        self._loading = asyncio.Lock()

    async def refresh(self, stale: Entry | None = None) -> None:
        """Takes in what other services have changed."""
        async with self._loading:
            fingerprint = await self._store.call(schedules.fingerprint)
            if fingerprint != self._fingerprint or stale:
                known = {key: entry for key, entry in self.entries.items() if entry is not stale}
                self.entries, self._fingerprint = await self._store.call(schedules.load, known), fingerprint
                self.edition += 1
                self._mark()

    def is_ours(self, entry: Entry) -> bool:
        """A job's database, secrets and versions are in one home, and a service of another would run without them."""
        return not os.environ.get("NBRAIL_STORE_URL") or entry.record.circumstances.home == str(self._engine.home)

    def active(self) -> list[Entry]:
        return [
            entry
            for entry in self.entries.values()
            if (each := entry.schedule) and not each.paused and (each.cron or each.files or each.after)
            if self.is_ours(entry)
        ]

    async def inside(self, root: str | None) -> list[Entry]:
        await self.refresh()
        return self._matching(ScheduleFilter(root=root))

    async def find(self, key: str, root: str | None = None) -> Entry:
        """By its id, the first characters of that, or its name."""
        visible = await self.inside(root)
        found = [each for each in visible if key in (each.schedule.id, each.schedule.name)]
        found = found or [each for each in visible if key and each.schedule.id.startswith(key)]
        if not found:
            raise NotFound(
                f"There is no schedule '{key}'.{did_you_mean(key, [each.schedule.name for each in visible])}"
            )
        if len(found) > 1:
            raise BadInput(f"'{key}' could be any of {', '.join(each.schedule.id for each in found)}. Give the id.")
        return found[0]

    async def listed(self, wanted: ScheduleFilter) -> list[ScheduleState]:
        await self.refresh()
        found = sorted(
            self._matching(wanted), key=lambda each: (each.schedule.name.casefold(), each.schedule.created_at)
        )
        return await self.states(found[: wanted.limit])

    async def states(self, entries: list[Entry], tick_count: int = _TICKS_SHOWN) -> list[ScheduleState]:
        latest = await self._store.call(ticks.latest_ticks, [each.schedule.id for each in entries], tick_count)
        numbers = await self._store.call(versions.current_numbers)
        return [self._state(entry, latest[entry.schedule.id], numbers) for entry in entries]

    async def put(
        self, settings: ScheduleSettings, caller: Caller, earlier: Entry | None = None
    ) -> tuple[Entry, list[str]]:
        """Makes every check that a tick would, so nothing is stored that could not run. Also gives notices."""
        await self.refresh()
        if sum(bool(getattr(settings, name)) for name in ("cron", "files", "after")) != 1 and not (
            earlier and earlier.record.definition
        ):
            raise BadInput("A schedule needs one trigger: a cron expression, files that arrive, or another target.")
        record = await asyncio.to_thread(self.record_of, settings, caller, earlier)
        schedule_secrets = ScheduleSecrets(self._engine.home, record.schedule.id)
        schedule = record.schedule = await asyncio.to_thread(schedule_secrets.reveal, record.schedule)
        if earlier:
            record.circumstances = after_edit(earlier.record.circumstances, record.circumstances)
        self._refuse_circle(schedule)
        urls = self.addresses.resolve(schedule.id, schedule.notify.urls)
        schedule.notify = schedule.notify.model_copy(update={"urls": await asyncio.to_thread(masked, urls)})
        notices = [] if record.definition else await self._rehearse(record)
        self.addresses.keep(schedule.id, urls)
        record.schedule = await asyncio.to_thread(schedule_secrets.hide, schedule)
        return await self.save(record, earlier), notices + self._twins_of(record.schedule)

    def record_of(self, settings: ScheduleSettings, caller: Caller, earlier: Entry | None) -> Record:
        """It blocks, and raises BadInput."""
        request = with_absolute_paths(settings.request, caller)
        if earlier:
            fields = earlier.schedule.model_dump(include={"id", "created_at", "from_config", "definition"})
        else:
            fields = {"id": secrets.token_hex(6), "created_at": clock.now()}
        fields |= {"request": request.model_copy(update={"origin": None})}
        fields["name"] = settings.name or self._free_name(request.target, fields["id"])
        fields["timezone"] = (
            zone_named(settings.timezone).key if settings.timezone else local_zone(caller.env.get("TZ"))
        )
        if settings.cron:
            read_cron(settings.cron, fields["timezone"])
        if settings.files:
            fields["files"] = _absolute_glob(settings.files, caller)
        if settings.after:
            fields["after"] = with_absolute_paths(RunRequest(target=settings.after), caller).target
            check_exists(Path(fields["after"]))
        return Record(
            schedule=Schedule(**{name: getattr(settings, name) for name in ScheduleSettings.model_fields} | fields),
            circumstances=circumstances_of(caller, self._engine.home),
            definition=earlier.record.definition if earlier else None,
        )

    async def save(self, record: Record, earlier: Entry | None) -> Entry:
        """A new or resumed trigger counts from now, except that files which came during a pause still count."""
        schedule, was = record.schedule, earlier.schedule if earlier else None
        is_new_trigger = not was or _trigger_of(schedule) != _trigger_of(was)
        is_resumed = bool(was and was.paused and not schedule.paused and not schedule.files)
        entry = Entry(record, clock.now().timestamp())
        if earlier and not is_new_trigger and not is_resumed:
            entry.cursor, entry.seen = earlier.cursor, earlier.seen
        elif schedule.files:
            entry.seen = await asyncio.to_thread(triggers.matching_files, schedule.files)
        await self._store.call(schedules.save, entry, is_new=not was, rewound=is_new_trigger or is_resumed)
        if schedule.paused and was and not was.paused:
            await self._store.call(ticks.drop_waiting, schedule.id, _PAUSED)
        await self.refresh()
        return self.entries.get(schedule.id, entry)

    async def set_paused(self, entry: Entry, paused: bool) -> Entry:
        record = entry.record.model_copy(update={"schedule": entry.schedule.model_copy(update={"paused": paused})})
        if not paused:
            record.circumstances = record.circumstances.model_copy(update={"home": str(self._engine.home)})
        elif entry.schedule.paused:  # A backfill may have been queued since.
            await self._store.call(ticks.drop_waiting, entry.schedule.id, _PAUSED)
        return await self.save(record, entry)

    async def remove(self, entry: Entry) -> None:
        """Its runs stay in the history."""
        await self._store.call(schedules.remove, entry.schedule.id)
        self.addresses.keep(entry.schedule.id, [])
        ScheduleSecrets(self._engine.home, entry.schedule.id).delete()
        if entry.schedule.env:
            await asyncio.to_thread(save_removed_schedule, entry.record, self._engine.home)
        await self.refresh()

    async def _rehearse(self, record: Record) -> list[str]:
        schedule = record.schedule
        tick = triggers.by_hand(schedule, triggers.next_time(schedule, clock.now().timestamp()) or clock.now())
        tick.files, tick.after_run = [schedule.files or ""], ""
        version = await self._store.call(versions.current, schedule.request.target)
        request, caller = await asyncio.to_thread(request_for, record, tick, version, self._engine.home)
        try:
            return (await self._engine.prepare(request, caller))[0].notices
        except BadInput as error:
            # What another target or an arriving file will bring need not be there yet.
            if schedule.cron or not all("Its input " in line for line in str(error).splitlines()):
                raise
            return str(error).splitlines()

    def _others(self, schedule_id: str) -> list[Schedule]:
        return [each.schedule for each in self.entries.values() if each.schedule.id != schedule_id]

    def _free_name(self, target: str, schedule_id: str) -> str:
        """The target's, with a number if that is taken, since commands find a schedule by its name."""
        name = os.path.basename(target).removesuffix(".rail.yaml").removesuffix(".ipynb").strip()[:190] or "schedule"
        taken = {each.name for each in self._others(schedule_id)}
        numbered = (f"{name}-{number}" for number in itertools.count(2))
        return next(each for each in itertools.chain([name], numbered) if each not in taken)

    def _twins_of(self, schedule: Schedule) -> list[str]:
        twins = (
            each.name
            for each in self._others(schedule.id)
            if not each.paused and _trigger_of(each) == _trigger_of(schedule) and each.request == schedule.request
        )
        return [f"The schedule {name} runs the same at the same times." for name in itertools.islice(twins, 1)]

    def _refuse_circle(self, schedule: Schedule) -> None:
        others = self._others(schedule.id)
        started = [schedule.request.target] if schedule.after else []
        for target in started:
            if target == schedule.after:
                raise BadInput(f"{os.path.basename(target)} would start itself again and again.")
            started += {each.request.target for each in others if each.after == target} - set(started)

    def _matching(self, wanted: ScheduleFilter) -> list[Entry]:
        root, search = f"{(wanted.root or '').rstrip('/')}/", (wanted.search or "").casefold()
        return [
            entry
            for entry in self.entries.values()
            if f"{(target := entry.schedule.request.target)}/".startswith(root)
            and wanted.target in (None, target)
            and search in f"{entry.schedule.name}\n{target.removeprefix(root)}".casefold()
        ]

    def _state(self, entry: Entry, latest: list[Tick], numbers: dict[str, int]) -> ScheduleState:
        schedule = entry.schedule
        next_at: datetime | None = triggers.next_time(schedule, max(entry.cursor, clock.now().timestamp()))
        state = ScheduleState(**dict(schedule), when=_in_words(schedule), next_at=next_at, ticks=latest)
        texts = {name: format_typed_text(value) for name, value in schedule.request.params.items()}
        state.parameter_texts = texts | schedule.request.text_params
        state.version = numbers.get(schedule.request.target) if schedule.deployed else None
        if not self.is_ours(entry):
            state.notices.append(
                f"The service of {entry.record.circumstances.home} runs it. Resume it here to take it over."
            )
        return state

    def _mark(self) -> None:
        marker = self._engine.home / SCHEDULES_MARKER
        if self.active():
            marker.touch()
        elif marker.exists():
            marker.unlink(missing_ok=True)


def _absolute_glob(pattern: str, caller: Caller) -> str:
    """It comes in quotes, so no shell has filled in `~`. A folder stands for the files in it."""
    is_in_home = pattern.partition("/")[0] == "~" and "HOME" in caller.env
    start, rest = (caller.env["HOME"], pattern[1:].lstrip("/")) if is_in_home else (caller.cwd, pattern)
    confine(path := os.path.normpath(os.path.join(start, rest)), caller)
    if pattern.endswith("/") or os.path.isdir(path):
        rest = os.path.join(rest, "*")
    return os.path.normpath(os.path.join(glob.escape(start), rest))


def _trigger_of(schedule: Schedule) -> object:
    return schedule.cron and (schedule.cron.split(), schedule.timezone), schedule.files, schedule.after


def _in_words(schedule: Schedule) -> str:
    if schedule.cron:
        return read_cron(schedule.cron, schedule.timezone).words
    if schedule.files:
        return f"When {'/'.join(Path(schedule.files).parts[-2:])} arrives"
    return f"After {os.path.basename(schedule.after)} succeeds" if schedule.after else "Only by hand"
