"""Which ticks are due: by the clock, as files arrive, or after another target."""

import contextlib
import glob
import os
import secrets
import stat
import time
from collections import defaultdict
from datetime import UTC, datetime, timedelta

from nbrail.errors import BadInput
from nbrail.model.run import Run
from nbrail.model.schedule import Schedule, Tick
from nbrail.store.written_paths import hash_path, read_written_path_hashes

from .cron import read_cron, read_moment

# A tick that is seen later than this was missed.
_ON_TIME = timedelta(seconds=60)
_MISSED_SHOWN = 100
MOST_TICKS = 10_000

Seen = dict[str, list[int]]


def next_time(schedule: Schedule, cursor: float) -> datetime | None:
    if not schedule.cron or schedule.paused:
        return None
    return next(read_cron(schedule.cron, schedule.timezone).after(datetime.fromtimestamp(cursor, UTC)), None)


def due_by_clock(schedule: Schedule, cursor: float, now: datetime) -> list[Tick]:
    assert schedule.cron
    most = MOST_TICKS if schedule.missed == "all" else _MISSED_SHOWN
    since = datetime.fromtimestamp(cursor, UTC)
    times = read_cron(schedule.cron, schedule.timezone).between(since, now, most + 1)
    due = [Tick(schedule=schedule.id, key=f"cron {at.timestamp():.0f}", time=at, cause="cron") for at in times]
    _mark_missed(schedule, due, now)
    if len(due) > most:
        due[0].status, due[0].notes = "missed", [f"So was any other tick since {since:%Y-%m-%d %H:%M} UTC."]
    return due


def due_after(schedule: Schedule, successes: list[tuple[str, float]], now: datetime) -> list[Tick]:
    due = [
        Tick(
            schedule=schedule.id,
            key=f"after {run_id}",
            time=datetime.fromtimestamp(ended, UTC),
            cause="after",
            after_run=run_id,
        )
        for run_id, ended in successes
    ]
    _mark_missed(schedule, due, now)
    return due


def _mark_missed(schedule: Schedule, due: list[Tick], now: datetime) -> None:
    made_up_for = {"all": due, "latest": due[-1:], "none": []}[schedule.missed]
    for tick in due[: len(due) - len(made_up_for)]:
        if now - tick.time >= _ON_TIME:
            tick.status = "missed"


def by_hand(schedule: Schedule, now: datetime) -> Tick:
    return Tick(schedule=schedule.id, key=f"hand {secrets.token_hex(8)}", time=now, cause="hand")


def backfill(schedule: Schedule, first: str, last: str) -> list[Tick]:
    """A date without a time stands for that whole day."""
    if not schedule.cron:
        raise BadInput(f"{schedule.name} has no cron expression, and so no ticks to make up for.")
    cron = read_cron(schedule.cron, schedule.timezone)
    start, end = read_moment(first, cron.zone), read_moment(last, cron.zone)
    if len(last.strip()) <= len("2027-01-31"):
        end = end.replace(hour=23, minute=59, second=59)
    if not 1970 < start.year <= end.year < 3000 or end < start:
        raise BadInput(f"{first} to {last} is not a range of dates, from the earlier to the later.")
    times = cron.between(start.astimezone(UTC) - timedelta(microseconds=1), end, MOST_TICKS + 1)
    if not times or len(times) > MOST_TICKS:
        raise BadInput(f"{schedule.name} has {f'over {MOST_TICKS:,}' if times else 'no'} ticks from {first} to {last}.")
    batch = secrets.token_hex(4)
    return [
        Tick(schedule=schedule.id, key=f"backfill {batch} {at.timestamp():.0f}", time=at, cause="backfill")
        for at in times
    ]


def matching_files(pattern: str) -> Seen:
    found = {}
    for path in glob.iglob(pattern, recursive=True):
        with contextlib.suppress(OSError, UnicodeEncodeError):
            path.encode()  # A name that is not text cannot be a parameter.
            if stat.S_ISREG((facts := os.stat(path)).st_mode):
                found[path] = [facts.st_size, facts.st_mtime_ns]
    return found


def find_outputs(arrived: Seen, runs: list[Run]) -> set[str]:
    """Return the `arrived` paths that a step of `runs` wrote last. They must not trigger the schedule again."""
    intervals = defaultdict(list)
    for step in (step for run in runs for step in run.steps):
        if step.started_at and step.ended_at:
            for path_hash in read_written_path_hashes(step):
                intervals[path_hash].append((step.started_at.timestamp(), step.ended_at.timestamp()))
    return {
        path
        for path, (_, mtime_ns) in arrived.items()
        if any(start <= mtime_ns / 1e9 <= end for start, end in intervals[hash_path(os.path.realpath(path))])
    }


def still_there(seen: Seen) -> Seen:
    return {path: state for path, state in seen.items() if os.path.exists(path)}


class Arrivals:
    """Watches new and changed files until they stay the same."""

    def __init__(self) -> None:
        self._unsettled: dict[str, tuple[list[int], float]] = {}

    def settled(self, schedule: Schedule, seen: Seen) -> Seen:
        """It blocks."""
        assert schedule.files
        now = time.monotonic()
        earlier, self._unsettled = self._unsettled, {}
        for path, state in matching_files(schedule.files).items():
            if seen.get(path) != state:
                self._unsettled[path] = earlier[path] if path in earlier and earlier[path][0] == state else (state, now)
        return {path: state for path, (state, since) in self._unsettled.items() if now - since >= schedule.settle}
