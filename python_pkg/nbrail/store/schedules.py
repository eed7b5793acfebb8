"""Reads and writes schedules. Several services may do so at once, so each change says what it expects."""

import json
import secrets
from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sa

from nbrail.model.base import Value
from nbrail.model.schedule import Circumstances, Schedule, Tick
from nbrail.model.staged import StoredDefinition

from .store import Store
from .tables import runs, schedules, ticks
from .ticks import admit

_FINGERPRINT = sa.select(sa.func.count(schedules.c.revision), sa.func.sum(schedules.c.revision))


class Record(Value):
    schedule: Schedule
    circumstances: Circumstances
    definition: StoredDefinition | None = None


@dataclass(eq=False)
class Entry:
    record: Record
    cursor: float
    # The size and time of each file that has arrived, or the ids of successes that lie beyond the cursor.
    seen: dict[str, list[int]] = field(default_factory=dict)
    revision: int = 0

    @property
    def schedule(self) -> Schedule:
        return self.record.schedule


def fingerprint(store: Store) -> object:
    """It changes whenever a schedule does."""
    with store.database.connect() as connection:
        return tuple(connection.execute(_FINGERPRINT).one())


def load(store: Store, known: dict[str, Entry]) -> dict[str, Entry]:
    """All schedules. Those that are `known` at their present revision are not read again."""
    with store.database.connect() as connection:
        revisions = dict(connection.execute(sa.select(schedules.c.id, schedules.c.revision)).tuples().all())
        entries = {key: entry for key, entry in known.items() if revisions.get(key) == entry.revision}
        query = sa.select(schedules)
        for row in connection.execute(
            query.where(schedules.c.id.in_(revisions.keys() - entries)) if entries else query
        ):
            record = Record.model_validate(json.loads(row.record))
            entries[row.id] = Entry(record, row.cursor, json.loads(row.seen), row.revision)
    return entries


def save(store: Store, entry: Entry, *, is_new: bool, rewound: bool) -> None:
    """The cursor and the files seen are written only if `rewound`: another service may have moved them on."""
    entry.revision = secrets.randbits(31)
    # Python's own JSON, in which an infinite parameter stays a number.
    values: dict[str, Any] = {"revision": entry.revision, "record": json.dumps(entry.record.model_dump(), default=str)}
    if rewound:
        values |= {"cursor": entry.cursor, "seen": json.dumps(entry.seen)}
    with store.database.begin() as connection:
        if is_new:
            connection.execute(schedules.insert(), {"id": entry.schedule.id, **values})
        else:
            connection.execute(schedules.update().where(schedules.c.id == entry.schedule.id), values)


def remove(store: Store, schedule_id: str) -> None:
    with store.database.begin() as connection:
        connection.execute(schedules.delete().where(schedules.c.id == schedule_id))
        connection.execute(ticks.delete().where(ticks.c.schedule == schedule_id))


def advance(store: Store, entry: Entry, cursor: float, due: list[Tick], seen: dict[str, list[int]]) -> bool:
    """Records the ticks that were due up to `cursor`. False if another service, or an edit, came first."""
    unchanged = (schedules.c.revision == entry.revision, schedules.c.cursor == entry.cursor)
    with store.database.begin() as connection:
        moved = schedules.update().where(schedules.c.id == entry.schedule.id, *unchanged)
        if not connection.execute(moved, {"cursor": cursor, "seen": json.dumps(seen)}).rowcount:
            return False
        admit(connection, entry.schedule, due)
    return True


def successes_since(store: Store, moment: float, targets: set[str]) -> list[tuple[str, str, float]]:
    """The id, target and end of each, oldest first. A run of some steps only is no success of its target."""
    query = sa.select(runs.c.id, runs.c.target, runs.c.ended, runs.c.request).order_by(runs.c.ended)
    with store.database.connect() as connection:
        rows = connection.execute(query.where(runs.c.ended > moment, runs.c.status.concat("") == "succeeded")).all()
    return [
        (run_id, target, ended)
        for run_id, target, ended, request in rows
        if target in targets and not any(map(json.loads(request).get, ("only", "from_steps", "to_steps")))
    ]
