"""Measures run folders, and finds the runs that a rule lets go."""

import contextlib
import json
import os

import sqlalchemy as sa

from nbrail.model.retention import DiskUse, Prunable, PruneRule
from nbrail.model.run import ACTIVE, RunSummary
from nbrail.model.schedule import UNDER_WAY

from .store import Store
from .tables import runs, steps, ticks

_MEASURED_AT_ONCE = 500


def unmeasured(store: Store) -> dict[str, str]:
    """Some folders of runs that have ended, by id. Each is measured once, when somebody first asks."""
    query = sa.select(runs.c.id, runs.c.folder).where(runs.c.bytes.is_(None), runs.c.status.not_in(ACTIVE))
    with store.database.connect() as connection:
        return dict(connection.execute(query.limit(_MEASURED_AT_ONCE)).tuples().all())


def folder_size(folder: str) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with contextlib.suppress(OSError):
                total += os.lstat(os.path.join(parent, name)).st_size
    return total


def set_sizes(store: Store, sizes: dict[str, int]) -> None:
    def update_rows() -> None:
        with store.database.begin() as connection:
            rows = [{"run": run_id, "bytes": size} for run_id, size in sizes.items()]
            connection.execute(runs.update().where(runs.c.id == sa.bindparam("run")), rows)

    store.reserve.call(update_rows)


def disk_use(store: Store) -> DiskUse:
    with store.database.connect() as connection:
        count, size = connection.execute(sa.select(sa.func.count(runs.c.bytes), sa.func.sum(runs.c.bytes))).one()
    return DiskUse(runs=count, bytes=size or 0)


def prunable(store: Store, rule: PruneRule, now: float, spared: set[str]) -> Prunable:
    """Never a run whose results a run that stays has reused: `--changed` still relies on those results."""
    place = sa.func.row_number().over(partition_by=runs.c.target, order_by=runs.c.created.desc())
    query = sa.select(runs.c.id, runs.c.target, runs.c.created, place.label("place")).where(
        runs.c.status.not_in(ACTIVE)
    )
    if rule.target:
        query = query.where(runs.c.target == rule.target)
    if rule.status:
        query = query.where(runs.c.status.in_(rule.status))
    if rule.schedule:
        query = query.where(runs.c.schedule == rule.schedule)
    ranked = query.subquery()
    # Its tick has yet to tell of it.
    untold = sa.exists().where(ticks.c.run_id == ranked.c.id, ticks.c.status.in_(UNDER_WAY))
    old = sa.select(ranked.c.id).where(ranked.c.place > (rule.keep_runs or 0), ~untold)
    if rule.keep_days is not None:
        old = old.where(ranked.c.created < now - rule.keep_days * 86400)
    reusing = (
        sa.select(steps.c.run_id, steps.c.record)
        .join(runs, runs.c.id == steps.c.run_id)
        .where(runs.c.target.in_(sa.select(ranked.c.target)), steps.c.record.contains('"cached_from":"'))
    )
    with store.database.connect() as connection:
        found = sa.select(runs.c.id, runs.c.record, runs.c.bytes).where(runs.c.id.in_(old)).order_by(runs.c.created)
        rows = {row.id: row for row in connection.execute(found) if row.id not in spared}
        # Newest first, since a run that is spared may have reused an older one in turn.
        for run_id, record in connection.execute(reusing.order_by(runs.c.created.desc())) if rows else ():
            if run_id not in rows:
                rows.pop(json.loads(record)["cached_from"], None)
    return Prunable(
        runs=[RunSummary.model_validate_json(row.record) for row in rows.values()],
        bytes=sum(row.bytes or 0 for row in rows.values()),
    )
