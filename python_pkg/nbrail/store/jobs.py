"""Reads and writes the jobs of Jupyter Scheduler's API. Each is a run, with a few fields more."""

import json
from typing import Any

import sqlalchemy as sa

from nbrail.model.run import RunSummary
from nbrail.model.staged import Listing, StoredJob

from .store import Store, inside
from .tables import jobs, runs

STATUSES = {
    "queued": "QUEUED",
    "running": "IN_PROGRESS",
    "succeeded": "COMPLETED",
    "failed": "FAILED",
    "interrupted": "FAILED",
    "stopped": "STOPPED",
}
SORT_KEYS: dict[str, sa.ColumnElement[Any]] = {
    "name": runs.c.name,
    "status": sa.case(STATUSES, value=runs.c.status),
    "create_time": runs.c.created,
    "start_time": runs.c.started,
    "end_time": runs.c.ended,
    "update_time": sa.func.coalesce(runs.c.ended, runs.c.started, runs.c.created),
    "input_filename": jobs.c.input_filename,
    "job_id": jobs.c.id,
    "job_definition_id": jobs.c.definition,
}
_JOINED = jobs.join(runs, runs.c.id == jobs.c.run_id)


def add(store: Store, job: StoredJob, run_id: str) -> None:
    fields = job.fields
    values = {
        "id": job.id,
        "run_id": run_id,
        "definition": fields.job_definition_id,
        "token": fields.idempotency_token,
        "input_filename": fields.input_filename,
        "tags": "".join(map(_delimited, fields.tags or ())),
        "record": job.model_dump_json(),
    }
    with store.database.begin() as connection:
        connection.execute(jobs.insert(), values)


def update(store: Store, job: StoredJob) -> None:
    with store.database.begin() as connection:
        connection.execute(jobs.update().where(jobs.c.id == job.id).values(record=job.model_dump_json()))


def get(store: Store, job_id: str, root: str) -> tuple[StoredJob, str] | None:
    """With its run's id."""
    query = sa.select(jobs.c.record, jobs.c.run_id).select_from(_JOINED).where(jobs.c.id == job_id, inside(root))
    with store.database.connect() as connection:
        row = connection.execute(query).first()
    return (StoredJob.model_validate_json(row.record), row.run_id) if row else None


def has_token(store: Store, token: str) -> bool:
    with store.database.connect() as connection:
        return bool(connection.scalar(sa.select(jobs.c.id).where(jobs.c.token == token)))


def find(
    store: Store, wanted: Listing, order: list[tuple[str, bool]], root: str
) -> tuple[list[tuple[StoredJob, RunSummary]], int]:
    """One page, and how many match. `order` has each sort key, and whether it descends."""
    conditions = [inside(root), sa.func.substr(runs.c.name, 1, len(wanted.name)) == wanted.name]
    # Not LIKE, which ignores case on SQLite.
    conditions += [sa.func.replace(jobs.c.tags, _delimited(tag), "") != jobs.c.tags for tag in wanted.tags]
    if wanted.status:
        conditions.append(runs.c.status.in_([ours for ours, theirs in STATUSES.items() if theirs == wanted.status]))
    if wanted.job_definition_id:
        conditions.append(jobs.c.definition == wanted.job_definition_id)
    if wanted.start_time is not None:
        conditions.append(runs.c.started >= wanted.start_time / 1000)
    sorting = [SORT_KEYS[key].desc() if descends else SORT_KEYS[key] for key, descends in order]
    page = sa.select(jobs.c.record, runs.c.record).select_from(_JOINED).where(*conditions).order_by(*sorting, jobs.c.id)
    with store.database.connect() as connection:
        total = connection.scalar(sa.select(sa.func.count()).select_from(_JOINED).where(*conditions)) or 0
        rows = connection.execute(page.offset(wanted.next_token).limit(wanted.max_items))
        return [(StoredJob.model_validate_json(job), RunSummary.model_validate_json(run)) for job, run in rows], total


def hide_those_of(store: Store, definition: str) -> None:
    """Their runs stay."""
    with store.database.begin() as connection:
        connection.execute(jobs.delete().where(jobs.c.definition == definition))


def _delimited(tag: str) -> str:
    return f"\t{json.dumps(tag)}\n"
