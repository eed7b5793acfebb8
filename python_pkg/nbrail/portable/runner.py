"""Runs one step on a worker, with the same code as a local run, and stores all that comes of it."""

import asyncio
import contextlib
import dataclasses
import os
import re
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from nbrail.engine.declared import files_of
from nbrail.engine.expressions import ExpressionError
from nbrail.engine.graph import Item, Scope
from nbrail.engine.jobs import JobMaker
from nbrail.engine.kedro_projects import KedroProjects
from nbrail.engine.launches import Launcher
from nbrail.engine.selection import Selection
from nbrail.errors import NbrailError
from nbrail.executors.local import LocalExecutor
from nbrail.formats.notebook import NotebookReader
from nbrail.kernels.pool import KernelPool
from nbrail.model.base import now
from nbrail.model.request import Caller, RunRequest
from nbrail.model.run import StepError
from nbrail.model.trace import Trace
from nbrail.process import location
from nbrail.process.caller import this_caller
from nbrail.runtime.jobs.state import JobState
from nbrail.steps.context import Job, StepContext, StepFailed, despite_cancellation
from nbrail.steps.masking.discovery import find_secret_settings
from nbrail.steps.masking.masker import Masker

from .order import Order, Report, item_of
from .storage import Entry, Storage, entry_of
from .trace_paths import to_project_paths
from .workspace import Workspace, with_text_changed

LOG, NOTEBOOK, JOURNAL, DRAFT = "step.log", "executed.ipynb", "cells.jsonl", "draft.json"
_SECRET_PREFIX = "NBRAIL_SECRET_"

# Gives the name that a file is to have in the storage, or None for its digest. The flag is set for the step's papers.
Naming = Callable[[Entry, bool], str | None]


def secret_variable(name: str) -> str:
    return _SECRET_PREFIX + re.sub(r"[^A-Z0-9]", "_", name.upper())


def job_maker(run_id: str, request: RunRequest, caller: Caller, root: Scope, home: Path) -> JobMaker:
    notebooks = NotebookReader()
    launcher = Launcher(request, caller, root.pipeline, notebooks)
    return JobMaker(
        run_id, request, launcher, notebooks, Selection(root, request), home, KedroProjects(request, caller, launcher)
    )


class Runner:
    """One for each worker process. It holds the warm kernels."""

    def __init__(self, *, keep_spares: bool) -> None:
        self.caller = Caller.model_validate(this_caller())
        self._secrets = {name: value for name, value in self.caller.env.items() if name.startswith(_SECRET_PREFIX)}
        self.caller.env = {name: value for name, value in self.caller.env.items() if name not in self._secrets}
        self._kernels = KernelPool(Path(tempfile.mkdtemp(dir=location.private_folder())), keep_spares=keep_spares)
        self.executor = LocalExecutor(self._kernels)

    def secrets(self, folder: str, names: list[str]) -> dict[str, Any]:
        """From this worker's variables, or else from its own `nbrail secrets` for that folder."""
        stored = JobState(location.home(), folder).secrets() if names else {}
        given = {
            name: self._secrets[variable] for name in names if (variable := secret_variable(name)) in self._secrets
        }
        return {name: stored[name] for name in names if name in stored} | given

    def close(self) -> None:
        self._kernels.close()
        shutil.rmtree(self._kernels.sockets_folder, ignore_errors=True)


class Errand:
    """One attempt at one step."""

    def __init__(
        self, order: Order, runner: Runner, workspace: Workspace, storage: Storage, *, keeps_log: bool = True
    ) -> None:
        """Without `keeps_log`, the log is not stored, since it is passed on as it grows."""
        self._papers = (LOG, NOTEBOOK) if keeps_log else (NOTEBOOK,)
        self.record = record = order.record
        self.folder = workspace.home / "runs" / f"{record.id}-{record.attempt}"
        self.folder.mkdir(parents=True)
        record.log = str(self.folder / LOG)
        record.notebook = str(self.folder / NOTEBOOK) if record.in_kernel else None
        self._order, self._runner, self._workspace, self._storage = order, runner, workspace, storage
        self._report = Report(record=record)
        self._context: StepContext | None = None
        self._masker = Masker([])

    async def run(self, naming: Naming = lambda *_: None) -> Report:
        """Cancelling stops the step, which is then reported too. Raises only if the storage fails."""
        record = self.record
        record.status, record.started_at = "running", now()
        try:
            await self._run()
            record.status = "succeeded"
        except asyncio.CancelledError:
            record.status = "stopped"
        except StepFailed as failure:
            record.status, record.error = "failed", failure.error
        except (ExpressionError, NbrailError, OSError) as error:
            record.status, record.error = (
                "failed",
                StepError(name=type(error).__name__, message=self._masker.mask(str(error))),
            )
        record.ended_at = now()
        await despite_cancellation(asyncio.to_thread(self._store, naming))
        return self._report

    async def _run(self) -> None:
        order, report = self._order, self._report
        job, masker = await asyncio.to_thread(self._set_up)
        context = self._context = StepContext(
            order.run_id, self.folder, self.record, lambda: None, report.notices.append, masker, self._workspace.session
        )
        context.keeps_failed_kernel = order.keeps_failed_kernel
        self.record.params, self.record.kernel = masker.mask(job.params), job.launch.kernel_name
        if order.declared and (missing := self._missing(order.declared.inputs or [])):
            raise StepFailed("MissingInput", f"Its input {missing} is neither in the bundle nor from an earlier step.")
        await self._runner.executor.run(job, context)
        report.skips_the_rest = context.skips_the_rest
        if order.declared and (missing := self._missing(order.declared.outputs)):
            raise StepFailed("MissingOutput", f"It did not write {missing} in its folder, {order.folder}.")

    def _set_up(self) -> tuple[Job, Masker]:
        order, workspace = self._order, self._workspace
        sent = {
            path for entry in order.files if entry.has_content for path in (entry.path, os.path.dirname(entry.path))
        }
        # A path that an earlier step has returned leads to this step's own copy of the file.
        item = item_of(
            order,
            workspace.place,
            lambda values: with_text_changed(values, lambda text: workspace.place(text) if text in sent else text),
        )
        files = [Entry(path=order.folder, kind="folder"), *order.files]
        workspace.unpack(files, self._storage, workspace.in_project(str(item.node.folder)))
        for folder, names in order.secrets.items():
            if secrets := self._runner.secrets(folder, names):
                JobState(workspace.home, workspace.place(folder)).set_secrets(secrets)
                self._masker.add_secrets(map(str, secrets.values()))

        request = order.request.model_copy(update={"cwd": workspace.place(order.folder)})
        jobs = job_maker(order.run_id, request, self._runner.caller, item.lineage()[0].node.scope, workspace.home)
        jobs.absent_secret = _refuse_absent_secret
        job, notices = jobs.job(item, self.folder / "returns.json")
        self._report.notices += [f"{item.node.step.file}: {notice}" for notice in notices]
        return self._as_under_elyra(job, item), Masker(jobs.states_of(item), find_secret_settings(job.launch.env))

    def _as_under_elyra(self, job: Job, item: Item) -> Job:
        if not item.node.scope.pipeline.from_elyra:
            return job
        launch, (engine, run_name) = job.launch, self._order.elyra
        env, run_env = launch.env | {"ELYRA_RUNTIME_ENV": engine}, launch.run_env | {"ELYRA_RUN_NAME": run_name}
        return dataclasses.replace(job, launch=dataclasses.replace(launch, env=env, run_env=run_env))

    def _missing(self, patterns: list[str]) -> str:
        """An absolute path may be in the project, or on the worker's own disks."""
        root, folder = self._workspace.root, self._workspace.place(self._order.folder)
        return ", ".join(
            pattern
            for pattern in patterns
            if files_of(pattern, folder) is None and (pattern[0] != "/" or files_of(pattern[1:], root) is None)
        )

    def _store(self, naming: Naming) -> None:
        report, record, workspace = self._report, self.record, self._workspace
        trace = report.trace = to_project_paths(self._context.trace if self._context else Trace(), workspace)
        record.returns, record.params = workspace.in_project([record.returns, record.params])
        record.error = record.error and StepError.model_validate(workspace.in_project(record.error.model_dump()))
        record.log = record.notebook = None

        appended = {path for path, only_appended in trace.written.items() if only_appended}
        papers = [file for file in self.folder.iterdir() if file.name in self._papers or file.stem == "source"]
        for is_paper, files in (
            (True, ((entry_of(f"/{file.name}", str(file)), str(file)) for file in papers)),
            (False, workspace.changes(appended)),
        ):
            for entry, source in files:
                if entry.has_content:
                    entry.name = naming(entry, is_paper)
                    self._storage.send(entry, source)
                (report.papers if is_paper else report.changes).append(entry)

        changed = {entry.path for entry in report.changes}
        empty = [path for path in trace.listed if _is_empty(workspace.root + path)]
        absent = [path for path in trace.list_paths() if not os.path.exists(workspace.root + path)]
        unread = {path for path, version in trace.read.items() if version == 0}
        report.missed = sorted(({*empty, *absent} - changed | unread) - set(trace.elsewhere))


def _refuse_absent_secret(name: str) -> None:
    raise ExpressionError(
        f"The secret '{name}' is not set on the worker. Give it the variable {secret_variable(name)}."
    )


def _is_empty(folder: str) -> bool:
    with contextlib.suppress(OSError):
        return not os.listdir(folder)
    return False
