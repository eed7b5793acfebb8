"""Jupyter Scheduler's routes, under /scheduler."""

import sys
from pathlib import Path
from typing import Any

from nbrail.process.caller import current_umask

from .access import permits
from .handler import Handler

_SUPPORTED = ("job_name", "output_formats", "job_definition", "idempotency_token", "tags", "stop_job", "delete_job")
_UNSUPPORTED = (
    *("email_notifications", "timeout_seconds", "retry_on_timeout"),
    *("max_retries", "min_retry_interval_millis", "output_filename_template"),
)


class SchedulerRoute(Handler):
    async def ask(self, method: str, **arguments: object) -> Any:
        return await self.gateway.call(method, **arguments, root=self.gateway.root)

    async def create(self, method: str) -> str:
        fields = self.body()
        uri = self.gateway.relative(fields.get("input_uri"), "input_uri")
        return str(await self.gateway.call_with_caller(method, fields=fields, input_uri=uri))

    def listing(self) -> dict[str, object]:
        wanted = {
            name: text for name in self.request.query_arguments if (text := self.get_query_argument(name, strip=False))
        }
        return {**wanted, **{name: self.get_query_arguments(name, strip=False) for name in ("tags", "sort_by")}}


class JobsHandler(SchedulerRoute):
    @permits("read")
    async def get(self) -> None:
        self.reply(await self.ask("list_jobs", wanted=self.listing()))

    @permits("execute")
    async def post(self) -> None:
        self.reply({"job_id": await self.create("create_job")})


class CountHandler(SchedulerRoute):
    @permits("read")
    async def get(self) -> None:
        wanted = {"status": self.get_query_argument("status", "") or "IN_PROGRESS", "max_items": 0}
        self.reply({"count": (await self.ask("list_jobs", wanted=wanted))["total_count"]})


class JobHandler(SchedulerRoute):
    @permits("read")
    async def get(self, job_id: str) -> None:
        self.reply(await self.ask("get_job", id=job_id))

    @permits("write")
    async def patch(self, job_id: str) -> None:
        await self.ask("change_job", id=job_id, change=self.body())
        self.reply_nothing()

    @permits("write")
    async def delete(self, job_id: str) -> None:
        await self.ask("delete_jobs", ids=[job_id])
        self.reply_nothing()


class DownloadHandler(SchedulerRoute):
    # A GET, as clients expect, but it writes into the project.
    @permits("write")
    async def get(self, job_id: str) -> None:
        again = self.get_query_argument("redownload", "").lower() not in ("", "false")
        await self.ask("download_job", id=job_id, again=again, umask=current_umask())
        self.reply_nothing()


class BatchHandler(SchedulerRoute):
    @permits("write")
    async def delete(self) -> None:
        await self.ask("delete_jobs", ids=self.get_query_arguments("job_id"))
        self.reply_nothing()


class DefinitionsHandler(SchedulerRoute):
    @permits("read")
    async def get(self) -> None:
        self.reply(await self.ask("list_definitions", wanted=self.listing()))

    @permits("execute")
    async def post(self) -> None:
        self.reply({"job_definition_id": await self.create("create_definition")})


class DefinitionHandler(SchedulerRoute):
    @permits("read")
    async def get(self, definition_id: str) -> None:
        self.reply(await self.ask("get_definition", id=definition_id))

    @permits("execute")
    async def patch(self, definition_id: str) -> None:
        change = {name: value for name, value in self.body().items() if value is not None}
        uri = self.gateway.relative(change["input_uri"], "input_uri") if "input_uri" in change else None
        await self.gateway.call_with_caller("change_definition", id=definition_id, change=change, input_uri=uri)
        self.reply_nothing()

    @permits("write")
    async def delete(self, definition_id: str) -> None:
        await self.ask("delete_definition", id=definition_id)
        self.reply_nothing()


class DefinedJobsHandler(SchedulerRoute):
    @permits("execute")
    async def post(self, definition_id: str) -> None:
        parameters = self.body().get("parameters") if self.request.body else None
        self.reply({"job_id": await self.ask("run_definition", id=definition_id, parameters=parameters)})


class EnvironmentsHandler(Handler):
    @permits("read")
    async def get(self) -> None:
        """One, since the notebook's kernel decides where it runs."""
        name = Path(sys.prefix).name
        environment = {
            "name": name,
            "label": name,
            "description": f"Environment: {name}",
            "file_extensions": ["ipynb"],
            "output_formats": [{"name": "ipynb", "label": "Notebook"}, {"name": "html", "label": "HTML"}],
            "metadata": {"path": sys.prefix},
        }
        self.reply([environment | dict.fromkeys(("compute_types", "default_compute_type", "utc_only"))])


class ConfigHandler(Handler):
    @permits("read")
    async def get(self) -> None:
        features = dict.fromkeys(_SUPPORTED, True) | dict.fromkeys(_UNSUPPORTED, False)
        self.reply({"supported_features": features, "manage_environments_command": ""})


_JOB = r"/scheduler/jobs/(?P<job_id>[^/]+)"
_DEFINITION = r"/scheduler/job_definitions/(?P<definition_id>[^/]+)"
ROUTES: list[tuple[str, type[Handler]]] = [
    (r"/scheduler/jobs/?", JobsHandler),
    (r"/scheduler/jobs/count", CountHandler),
    (_JOB, JobHandler),
    (_JOB + "/download_files", DownloadHandler),
    (r"/scheduler/batch/jobs", BatchHandler),
    (r"/scheduler/job_definitions/?", DefinitionsHandler),
    (_DEFINITION, DefinitionHandler),
    (_DEFINITION + "/jobs", DefinedJobsHandler),
    (r"/scheduler/runtime_environments", EnvironmentsHandler),
    (r"/scheduler/config", ConfigHandler),
]
