"""Everything that a client can ask. The CLI, `nbrail.run()` and the REST routes all come here."""

import asyncio
import os
from collections.abc import AsyncIterator, Callable
from pathlib import Path

import nbrail
from nbrail.engine import watching
from nbrail.engine.delivery import check_writable, write_copy
from nbrail.engine.description import describe
from nbrail.engine.engine import Engine
from nbrail.engine.plan import with_absolute_paths
from nbrail.errors import Conflict, NotFound
from nbrail.kernels.pool import KernelPool
from nbrail.model.events import Event
from nbrail.model.reports import Description, ServiceStatus
from nbrail.model.request import Caller, NotebookCopy, Origin, RunRequest
from nbrail.model.run import Run, RunChange, RunFilter, RunSummary
from nbrail.scheduling import repeating
from nbrail.scheduling.scheduler import Scheduler
from nbrail.store.store import Store

from .dataiku_api import DataikuApi
from .debugging_api import DebuggingApi
from .engines_api import EnginesApi
from .job_settings_api import JobSettingsApi
from .kedro_api import KedroApi
from .staging_api import StagingApi

# An open JupyterLab makes these calls all day. They do not keep the service from leaving.
PASSIVE_METHODS = frozenset({"status", "watch_runs", "list_schedules", "disk_use"})


class Api(DataikuApi, DebuggingApi, EnginesApi, JobSettingsApi, KedroApi, StagingApi):
    def __init__(
        self, engine: Engine, scheduler: Scheduler, kernels: KernelPool, home: Path, leave: Callable[[], None]
    ) -> None:
        self.engine = engine
        self.scheduler = scheduler
        self._kernels = kernels
        self._home = home
        self._leave = leave

    async def describe(self, request: RunRequest, caller: Caller, deployed: bool = False) -> Description:
        """Describe the working files or, if `deployed`, the target's current version."""
        if deployed:
            version = await self._deployer.version(with_absolute_paths(request, caller).target, None)
            request.origin = Origin(version=version.number, frozen=version.frozen)
        return await asyncio.to_thread(describe, request, caller, self._home)

    async def validate(self, request: RunRequest, caller: Caller) -> list[str]:
        """The notices that a run would get. Raises if it would be refused."""
        return (await self.engine.prepare(request, caller))[0].notices

    async def preview(self, request: RunRequest, caller: Caller) -> Run:
        """What a run would do with each step. Nothing runs, and nothing is stored."""
        return await self.engine.preview(request, caller)

    async def get_source(self, id: str) -> str:
        return await self.engine.store.call(Store.source_of, (await self.engine.get(id)).id)

    async def start_run(self, request: RunRequest, caller: Caller) -> Run:
        return await self.engine.start(request, caller)

    async def run_again(self, id: str, hold: bool, caller: Caller) -> Run:
        return await repeating.run_again(self.engine, self.scheduler, await self.engine.get(id), hold, caller)

    async def list_runs(self, wanted: RunFilter) -> list[RunSummary]:
        return await self.engine.find(wanted)

    async def get_run(self, id: str) -> Run:
        run = await self.engine.get(id)
        if run.active:
            run.count_progress()
        return run

    async def change_run(self, id: str, change: RunChange) -> Run:
        return await self.engine.change(id, change)

    async def delete_run(self, id: str) -> Run:
        return await self.engine.delete(id)

    async def copy_notebook(self, id: str, step: int, copy: NotebookCopy, umask: int, root: str | None = None) -> None:
        record = watching.step_at(await self.engine.get(id), step)
        if not record.notebook or not os.path.exists(record.notebook):
            raise NotFound(f"The step '{record.name}' has no executed notebook.")
        check_writable(Path(copy.path), Path(record.file))
        if os.path.lexists(copy.path) and not copy.overwrite:
            raise Conflict(f"{os.path.basename(copy.path)} exists already.")
        await asyncio.to_thread(write_copy, record, Path(copy.path), copy.hide_code, umask, root)

    def watch_runs(self, root: str) -> AsyncIterator[Event]:
        return watching.watch_runs(self.engine, root)

    def watch_run(self, id: str, with_logs: bool = False) -> AsyncIterator[Event]:
        return watching.watch_run(self.engine, id, with_logs)

    def follow_step(self, id: str, step: int, log_offset: int) -> AsyncIterator[Event]:
        return watching.follow_step(self.engine, id, step, log_offset)

    async def status(self) -> ServiceStatus:
        return ServiceStatus(
            pid=os.getpid(),
            version=nbrail.__version__,
            home=str(self._home),
            workers=self.engine.slots.workers,
            active_runs=len(self.engine.executions),
            held_kernels=len(self.engine.holds),
            templates=self._kernels.template_count,
        )

    async def stop_service(self, force: bool) -> int:
        """The service's process id."""
        if (count := len(self.engine.executions)) and not force:
            raise Conflict(f"{count} {'run is' if count == 1 else 'runs are'} under way. Use --force to stop them too.")
        self._leave()
        return os.getpid()
