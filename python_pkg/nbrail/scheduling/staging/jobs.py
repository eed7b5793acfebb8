"""Jobs: each is a run in a staged copy of its own."""

import asyncio
import functools
import os
import uuid
from pathlib import Path
from typing import Any

from nbrail.engine.engine import Engine
from nbrail.engine.plan import with_absolute_paths
from nbrail.errors import BadInput, Conflict, NotFound
from nbrail.model.base import now
from nbrail.model.request import Caller, Origin, RunRequest
from nbrail.model.run import Run, RunChange, RunSummary
from nbrail.model.staged import JobChange, JobFields, Listing, StoredJob
from nbrail.store import jobs
from nbrail.store.schedules import Record
from nbrail.store.store import Store

from . import copies
from .listing import milliseconds, page, sort_order


class Jobs:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._store = engine.store
        # Those of jobs that are being staged.
        self._tokens: set[str] = set()

    async def create(self, fields: JobFields, input_uri: str, caller: Caller) -> str:
        request = with_absolute_paths(RunRequest(target=input_uri), caller)
        token = fields.idempotency_token or ""
        if token in self._tokens:
            raise _repeated(token)
        self._tokens.update([token] if token else [])
        try:
            if await self._store.call(jobs.has_token, token):
                raise _repeated(token)
            return (await self._start(fields, Path(request.target), request, caller))[0].id
        finally:
            self._tokens.discard(token)

    async def start_defined(
        self, record: Record, request: RunRequest, caller: Caller, parameters: dict[str, str] | None = None
    ) -> tuple[StoredJob, Run]:
        """`parameters` replace the definition's."""
        assert record.definition
        own = {"job_definition_id": record.schedule.definition, "name": record.schedule.name}
        own_parameters = {} if parameters is None else {"parameters": parameters}
        fields = JobFields.model_validate(record.definition.fields.model_dump() | own | own_parameters)
        return await self._start(fields, Path(record.definition.notebook), request, caller)

    async def describe(self, job_id: str, root: str) -> dict[str, Any]:
        job, run = await self._find(job_id, root)
        return await asyncio.to_thread(_description, job, run, _failure(run), root)

    async def listed(self, wanted: Listing, root: str) -> dict[str, Any]:
        await self._store.call(Store.interrupt_orphans)
        found, total = await self._store.call(jobs.find, wanted, sort_order(wanted, jobs.SORT_KEYS), root)
        failed = await self._store.call(Store.get_all, [run.id for _, run in found if run.status == "failed"])
        failures = {run.id: _failure(run) for run in failed}
        described = (_description(job, run, failures.get(run.id, run.error), root) for job, run in found)
        return page("jobs", await asyncio.to_thread(list, described), total, wanted)

    async def change(self, job_id: str, change: JobChange, root: str) -> None:
        job, run = await self._find(job_id, root)
        if change.status not in (None, "STOPPED"):
            raise BadInput("A job's status can only be set to STOPPED.")
        if change.status:
            await self._engine.stop(run.id)
            return
        count = change.completed_cells
        # The run takes a count that it can stand by. The API takes any, at any time.
        is_final = count is not None and not run.active and count <= run.total_cells
        await self._engine.change(run.id, RunChange(name=change.name, completed_cells=count if is_final else None))
        if count is not None:
            job.count_set = None if is_final else (count, run.completed_cells)
        job.fields.compute_type = change.compute_type or job.fields.compute_type
        job.updated = milliseconds(now())
        await self._store.call(jobs.update, job)

    async def delete(self, job_ids: list[str], root: str) -> None:
        """All are looked up first, so that a wrong id changes nothing."""
        for _, run in [await self._find(job_id, root) for job_id in dict.fromkeys(job_ids)]:
            await self._engine.stop(run.id)
            await self._engine.delete(run.id)

    async def download(self, job_id: str, root: str, again: bool, umask: int) -> None:
        job, run = await self._find(job_id, root)
        executed = run.steps[0] if run.steps[0].notebook and not run.active else None
        await asyncio.to_thread(copies.download, job, run.created_at, executed, root, again, umask)

    async def _find(self, job_id: str, root: str) -> tuple[StoredJob, Run]:
        if not (found := await self._store.call(jobs.get, job_id, root)):
            raise NotFound(f"There is no job '{job_id}'.")
        run = await self._engine.get(found[1])
        if run.active:
            run.count_progress()
        return found[0], run

    async def _start(
        self, fields: JobFields, source: Path, request: RunRequest, caller: Caller
    ) -> tuple[StoredJob, Run]:
        whole, home = bool(fields.package_input_folder), self._engine.home
        staged = await asyncio.to_thread(copies.stage, source, request.target, whole, home, caller.root)
        fields.input_filename = fields.input_filename or os.path.basename(request.target)
        origin = (request.origin or Origin()).model_copy(update={"frozen": copies.copy_id_of(staged)})
        changes = {"name": fields.name, "code_params": fields.parameters or {}, "cwd": str(staged.parent)}
        try:
            run = await self._engine.start(request.model_copy(update={**changes, "origin": origin}), caller)
        except BaseException:
            copies.discard(str(staged))
            raise
        job = StoredJob(id=str(uuid.uuid4()), fields=fields, notebook=str(staged), updated=milliseconds(run.created_at))
        await self._store.call(jobs.add, job, run.id)
        return job, run


def _repeated(token: str) -> Conflict:
    return Conflict(f"A job with the idempotency token '{token}' exists already.")


def _failure(run: Run) -> str | None:
    if not (error := run.steps[0].error):
        return run.error
    where = f"Cell {error.cell}:\n{error.source}\n\n" if error.cell else ""
    return where + "\n".join([*error.traceback, f"{error.name}: {error.message}"])


def _description(job: StoredJob, run: RunSummary, failure: str | None, root: str) -> dict[str, Any]:
    files = copies.job_files(job, run.created_at, root)
    started, ended = (at and milliseconds(at) for at in (run.started_at, run.ended_at))
    was_set = job.count_set and job.count_set[1] == run.completed_cells
    return job.fields.model_dump() | {
        "name": run.name,
        "job_id": job.id,
        "url": f"/jobs/{job.id}",
        "status": jobs.STATUSES[run.status],
        "status_message": failure,
        "create_time": milliseconds(run.created_at),
        "update_time": max(job.updated, started or 0, ended or 0),
        "start_time": started,
        "end_time": ended,
        "job_files": files,
        "downloaded": all(each["file_path"] for each in files),
        "packaged_files": [] if run.active else _files_at_end(job.notebook),
        "completed_cells": job.count_set[0] if job.count_set and was_set else run.completed_cells,
        "total_cells": run.total_cells,
        "run_id": run.id,
    }


_files_at_end = functools.lru_cache(maxsize=2048)(copies.files_beside)
