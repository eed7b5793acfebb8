"""Each schedule's queue and history of ticks. Several services may change them, so each says what it expects."""

import time

import sqlalchemy as sa

from nbrail.model.schedule import FAILURES, UNDER_WAY, Schedule, Tick, TickStatus

from .store import Store
from .tables import schedules, ticks

# Of each schedule. A tick with a run stays as long as that does.
KEPT_WITHOUT_RUN = 200

_NEWEST_FIRST = (ticks.c.made.desc(), ticks.c.time.desc())
_LATEST_TICKS = (
    sa.select(ticks.c.record)
    .where(ticks.c.schedule == sa.bindparam("schedule"))
    .order_by(*_NEWEST_FIRST)
    .limit(sa.bindparam("count"))
)
_ONE_TICK = sa.and_(ticks.c.schedule == sa.bindparam("of"), ticks.c.key == sa.bindparam("known_as"))
_SET_TICK = ticks.update().where(_ONE_TICK, ticks.c.status == sa.bindparam("was"))


def add_by_hand(store: Store, schedule: Schedule, new: list[Tick]) -> None:
    with store.database.begin() as connection:
        _lock(connection, schedule.id)
        admit(connection, schedule, new)


def take(store: Store, schedule: Schedule) -> Tick | None:
    """The next waiting tick, if there is room for it. It is then the caller's to start."""
    with store.database.begin() as connection:
        _lock(connection, schedule.id)
        under_way = _with_status(connection, schedule.id, UNDER_WAY)
        if under_way and schedule.overlap != "allow":
            return None
        # A backfill goes one tick at a time, and lets today's run go first.
        is_backfill = ticks.c.cause == "backfill"
        query = _select_ticks(schedule.id, ("waiting",)).order_by(is_backfill, ticks.c.made, ticks.c.time).limit(1)
        if not (record := connection.scalar(query)):
            return None
        tick = Tick.model_validate_json(record)
        if tick.cause == "backfill" and any(other.cause == "backfill" for other in under_way):
            return None
        tick.status = "starting"
        if schedule.files:
            tick.files = sorted({*tick.files, *_take_files_left_over(connection, schedule.id)})
        _set(connection, tick, "waiting")
        return tick


def set_tick(store: Store, tick: Tick, was: TickStatus) -> bool:
    """False if another service has changed it, or its schedule is gone."""
    with store.database.begin() as connection:
        return _set(connection, tick, was)


def drop_waiting(store: Store, schedule_id: str, note: str) -> None:
    with store.database.begin() as connection:
        _lock(connection, schedule_id)
        for tick in _with_status(connection, schedule_id, ("waiting",)):
            if not tick.files:  # They would come with no later tick.
                _skip(connection, tick, note)
        _forget_old(connection, schedule_id)


def unfinished(store: Store) -> tuple[set[str], list[tuple[Tick, float]]]:
    """The schedules with waiting ticks, and the ticks under way with their seconds in that state."""
    with store.database.connect() as connection:
        waiting = set(connection.scalars(sa.select(ticks.c.schedule).where(ticks.c.status == "waiting").distinct()))
        rows = connection.execute(sa.select(ticks.c.record, ticks.c.changed).where(ticks.c.status.in_(UNDER_WAY)))
        return waiting, [(Tick.model_validate_json(record), time.time() - changed) for record, changed in rows]


def is_busy(store: Store, schedule_id: str) -> bool:
    with store.database.connect() as connection:
        return bool(connection.scalar(_select_ticks(schedule_id, ("waiting", *UNDER_WAY)).limit(1)))


def latest_ticks(store: Store, schedule_ids: list[str], count: int) -> dict[str, list[Tick]]:
    """Oldest first."""
    found: dict[str, list[Tick]] = {}
    with store.database.connect() as connection:
        for schedule_id in schedule_ids:
            records = connection.scalars(_LATEST_TICKS, {"schedule": schedule_id, "count": count}).all()
            found[schedule_id] = [Tick.model_validate_json(record) for record in reversed(records)]
    return found


def tick_of(store: Store, run_id: str, schedule_id: str, moment: float) -> Tick | None:
    """The run's own or, if a later attempt has taken that over, the latest for the same time."""
    query = (
        sa.select(ticks.c.record)
        .where(ticks.c.schedule == schedule_id, ticks.c.time == moment, ticks.c.run_id.is_not(None))
        .order_by(ticks.c.run_id != run_id, *_NEWEST_FIRST)
    )
    with store.database.connect() as connection:
        record = connection.scalar(query.limit(1))
    return Tick.model_validate_json(record) if record else None


def had_failed(store: Store, tick: Tick) -> bool:
    """Whether the schedule's last result before this one was a failure."""
    query = (
        sa.select(ticks.c.status)
        .where(ticks.c.schedule == tick.schedule, ticks.c.key != tick.key, ticks.c.status.in_(("succeeded", *FAILURES)))
        .order_by(*_NEWEST_FIRST)
    )
    with store.database.connect() as connection:
        return connection.scalar(query.limit(1)) in FAILURES


def admit(connection: sa.Connection, schedule: Schedule, new: list[Tick]) -> None:
    """Applies the policy on overlap, which a backfill and ticks that are made up for stand outside of."""
    runnable = [tick for tick in new if tick.status == "waiting" and tick.cause != "backfill"]
    if runnable and schedule.overlap != "allow":
        unfinished = _with_status(connection, schedule.id, ("waiting", *UNDER_WAY))
        earlier = [tick for tick in unfinished if tick.cause != "backfill"]
        if schedule.overlap == "skip":
            for tick in runnable if earlier else ():
                tick.status, tick.notes = "skipped", ["The run before it was still under way."]
        else:
            for tick in earlier:
                # Files that have arrived come with no later tick.
                if tick.status == "waiting" and not tick.files and schedule.missed != "all":
                    _skip(connection, tick, "A later tick took its place in the queue.")
    made = time.time()
    rows = [
        {"schedule": schedule.id, "key": tick.key, "made": made, "time": tick.time.timestamp(), "cause": tick.cause}
        | _columns(tick)
        for tick in new
    ]
    if rows:
        connection.execute(ticks.insert(), rows)
        _forget_old(connection, schedule.id)


def _forget_old(connection: sa.Connection, schedule_id: str) -> None:
    without_run = ticks.c.status.in_(("missed", "skipped", "refused"))
    old = sa.select(ticks.c.key).where(ticks.c.schedule == schedule_id, without_run)
    # Sorted by an expression, or the database would walk all of the schedule's ticks in their order.
    old = old.order_by((ticks.c.made + 0).desc(), ticks.c.time.desc()).offset(KEPT_WITHOUT_RUN)
    connection.execute(ticks.delete().where(ticks.c.schedule == schedule_id, ticks.c.key.in_(old)))


def _take_files_left_over(connection: sa.Connection, schedule_id: str) -> list[str]:
    """Those of ticks that could not start. No run has had them."""
    files = []
    for tick in _with_status(connection, schedule_id, ("refused",)):
        if tick.files:
            files += tick.files
            tick.files, tick.notes = [], [*tick.notes, "Its files went to a later tick."]
            _set(connection, tick, "refused")
    return files


def _lock(connection: sa.Connection, schedule_id: str) -> None:
    """Until the transaction ends, on either database."""
    connection.execute(schedules.update().where(schedules.c.id == schedule_id).values(cursor=schedules.c.cursor))


def _select_ticks(schedule_id: str, statuses: tuple[TickStatus, ...]) -> sa.Select[str]:
    return sa.select(ticks.c.record).where(ticks.c.schedule == schedule_id, ticks.c.status.in_(statuses))


def _with_status(connection: sa.Connection, schedule_id: str, statuses: tuple[TickStatus, ...]) -> list[Tick]:
    return [Tick.model_validate_json(record) for record in connection.scalars(_select_ticks(schedule_id, statuses))]


def _skip(connection: sa.Connection, tick: Tick, note: str) -> None:
    tick.status, tick.notes = "skipped", [note]
    _set(connection, tick, "waiting")


def _set(connection: sa.Connection, tick: Tick, was: TickStatus) -> bool:
    values = {"of": tick.schedule, "known_as": tick.key, "was": was, **_columns(tick)}
    return bool(connection.execute(_SET_TICK, values).rowcount)


def _columns(tick: Tick) -> dict[str, object]:
    return {"status": tick.status, "run_id": tick.run, "changed": time.time(), "record": tick.model_dump_json()}
