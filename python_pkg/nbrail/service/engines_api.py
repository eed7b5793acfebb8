"""The calls that keep and test runtimes, and that export."""

import asyncio
import os
from datetime import timedelta
from typing import Any

from nbrail.engine.plan import with_absolute_paths
from nbrail.errors import BadInput, Conflict
from nbrail.model.base import now
from nbrail.model.engines import Export, ExportRequest, Finding, Pruning, Runtime
from nbrail.model.request import Caller
from nbrail.model.schedule import ScheduleFilter
from nbrail.remote.finder import test_runtime
from nbrail.remote.runtimes import Runtimes, runtime_of
from nbrail.runtime.jobs.config import read_config
from nbrail.runtime.jobs.errors import JobError
from nbrail.scheduling.cron import local_zone, read_cron
lazy from nbrail.portable import retention
lazy from nbrail.portable.client_storage import open_client_storage
lazy from nbrail.remote.exporting import export

from .schedules_api import SchedulesApi

_MOST_DAYS = 100_000


class EnginesApi(SchedulesApi):
    async def list_runtimes(self) -> list[Runtime]:
        return Runtimes(self.engine.home).all()

    async def put_runtime(self, fields: dict[str, Any], is_new: bool, caller: Caller) -> Runtime:
        runtimes, runtime = Runtimes(self.engine.home), _with_absolute_folders(fields, caller)
        if is_new and any(each.name == runtime.name for each in runtimes.all()):
            raise Conflict(f"There is a runtime '{runtime.name}' already.")
        runtimes.put(runtime)
        return runtime

    async def get_runtime(self, name: str) -> Runtime:
        return Runtimes(self.engine.home).find(name)

    async def remove_runtime(self, name: str) -> Runtime:
        return Runtimes(self.engine.home).remove(name)

    async def test_runtime(self, fields: dict[str, Any], caller: Caller) -> list[Finding]:
        return await test_runtime(_with_absolute_folders(fields, caller), caller)

    async def prune_storage(self, name: str, keep_days: float, deletes: bool, caller: Caller) -> Pruning:
        runtime = Runtimes(self.engine.home).named(name)
        if not (url := runtime.storage):
            raise BadInput(f"The runtime '{name}' has no storage.")
        if not 0 < keep_days <= _MOST_DAYS:
            raise BadInput(f"--keep-days must be above 0, so that a run under way stays, and at most {_MOST_DAYS:,}.")

        def prune() -> Pruning:
            files = open_client_storage(url, runtime.storage_endpoint, caller)
            return retention.prune(files, now() - timedelta(days=keep_days), deletes=deletes)

        return await asyncio.to_thread(prune)

    async def export(self, request: ExportRequest, caller: Caller) -> Export:
        schedule, notices = await self._schedule_to_export(request, caller)

        def write() -> Export:
            return export(request, schedule, caller, self.engine.home)

        exported = await asyncio.to_thread(write)
        exported.notices += notices
        return exported

    async def _schedule_to_export(
        self, request: ExportRequest, caller: Caller
    ) -> tuple[tuple[str, str] | None, list[str]]:
        """The one that is asked for, or else the target's own, or else that of its config.ini. Also gives notices."""
        if request.to == "dockerfile" or request.cron == "none":
            return None, []
        target, notices = with_absolute_paths(request.run, caller).target, []
        cron, zone = request.cron, request.timezone or local_zone(caller.env.get("TZ"))
        own = [] if cron else await self.list_schedules(ScheduleFilter(target=target))
        if own := [each for each in own if not each.paused]:
            first, request_of = own[0], own[0].request
            has_values = request_of.params or request_of.text_params or request_of.arguments or first.env
            if request.to == "airflow" and (own[1:] or not first.cron or has_values):
                raise BadInput(
                    f"A DAG has one schedule, by the clock and without values of its own, and so cannot hold "
                    f"{', '.join(repr(each.name) for each in own)}. Give --cron EXPR, or --cron none."
                )
            cron, zone = first.cron or first.when, request.timezone or first.timezone
            notices.append(
                f"The schedule '{first.name}' still runs here too. Pause it once the other engine has taken over."
            )
        elif not cron and os.path.isdir(target):
            cron, zone = _cron_in_config(target), request.timezone or "UTC"
        if cron and request.to == "airflow":
            read_cron(cron, zone)
        return (cron, zone) if cron else None, notices


def _cron_in_config(folder: str) -> str | None:
    try:
        return read_config(folder).schedule_cron
    except JobError as error:
        raise BadInput(str(error)) from None


def _with_absolute_folders(fields: dict[str, Any], caller: Caller) -> Runtime:
    runtime = runtime_of(fields)
    for name in ("storage", "dags"):
        if (path := getattr(runtime, name)) and "://" not in path:
            setattr(runtime, name, os.path.normpath(os.path.join(caller.cwd, os.path.expanduser(path))))
    return runtime
