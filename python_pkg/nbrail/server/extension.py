"""Adds the routes, and tells Jupyter when runs are under way."""

import contextlib
from datetime import UTC, datetime

from jupyter_server.extension.application import ExtensionApp
from tornado.ioloop import PeriodicCallback

from nbrail.errors import NbrailError

from . import data_jobs, dataiku, debugging, documents, engines, jupyter_scheduler, kedro, runs, schedules, sockets
from .gateway import Gateway
from .held_kernels import HeldKernels

_RUN = r"/nbrail/api/runs/(?P<run_id>[^/]+)"
_STEP = _RUN + r"/steps/(?P<step>[0-9]{1,9})"
ROUTES = [
    (r"/nbrail/api/describe", runs.DescribeHandler),
    (r"/nbrail/api/events", sockets.AllRunsSocket),
    (r"/nbrail/api/pipelines/inspect", documents.InspectHandler),
    (r"/nbrail/api/pipelines/read", documents.ReadHandler),
    (r"/nbrail/api/pipelines/write", documents.WriteHandler),
    (r"/nbrail/api/runs/?", runs.RunsHandler),
    (r"/nbrail/api/plan", runs.PlanHandler),
    (r"/nbrail/api/history", debugging.HistoryHandler),
    (r"/nbrail/api/jobs", data_jobs.JobsHandler),
    (r"/nbrail/api/jobs/settings", data_jobs.JobSettingsHandler),
    (_RUN, runs.RunHandler),
    (_RUN + "/again", runs.AgainHandler),
    (_RUN + "/compare", debugging.CompareHandler),
    (_RUN + "/holds", debugging.HoldsHandler),
    (_RUN + "/resume", debugging.ResumeHandler),
    (_RUN + "/source", runs.SourceHandler),
    (_RUN + "/events", sockets.RunSocket),
    (_STEP + "/events", sockets.StepSocket),
    (_STEP + "/kernel", debugging.KernelHandler),
    (_STEP + "/reproduce", debugging.ReproduceHandler),
    (_STEP + "/log", runs.LogHandler),
    (_STEP + "/notebook", runs.NotebookHandler),
    *dataiku.ROUTES,
    *engines.ROUTES,
    *kedro.ROUTES,
    *schedules.ROUTES,
]
_ACTIVITY_MILLISECONDS = 2000


class NbrailExtension(ExtensionApp):
    name = "nbrail"
    _active_runs = 0

    def initialize_settings(self) -> None:
        assert self.serverapp
        self._gateway = self.settings["nbrail_gateway"] = Gateway(self.serverapp)
        self._held_kernels = self.settings["nbrail_held_kernels"] = HeldKernels(self.serverapp)
        self._activity_check = PeriodicCallback(self._note_activity, _ACTIVITY_MILLISECONDS)
        self.serverapp.io_loop.add_callback(self._activity_check.start)
        self.serverapp.io_loop.add_callback(self._gateway.revive_schedules)

    def initialize_handlers(self) -> None:
        assert self.serverapp
        self.handlers.extend(ROUTES)
        scheduler = self.serverapp.extension_manager.extensions.get("jupyter_scheduler")
        if not (scheduler and scheduler.enabled):
            self.handlers.extend(jupyter_scheduler.ROUTES)

    def current_activity(self) -> int | None:
        return self._active_runs or None

    async def stop_extension(self) -> None:
        self._activity_check.stop()
        await self._gateway.close()

    async def _note_activity(self) -> None:
        """JupyterHub culls a server by the latest of its settings that end in `_last_activity`."""
        assert self.serverapp
        with contextlib.suppress(NbrailError):
            self._active_runs = await self._gateway.active_runs()
        await self._held_kernels.drop_ended()
        if self._active_runs:
            self.serverapp.web_app.settings["nbrail_last_activity"] = datetime.now(UTC)
