"""The calls behind Jupyter Scheduler's API."""

from pathlib import Path
from typing import Any

from nbrail.model.request import Caller, Text
from nbrail.model.staged import DefinitionFields, JobChange, JobFields, Listing, Source
from nbrail.scheduling.staging.importing import import_definitions

from .schedules_api import SchedulesApi

Document = dict[str, Any]


class StagingApi(SchedulesApi):
    async def create_job(self, fields: JobFields, input_uri: Text, caller: Caller) -> str:
        return await self.scheduler.dispatcher.jobs.create(fields, input_uri, caller)

    async def get_job(self, id: Text, root: str) -> Document:
        return await self.scheduler.dispatcher.jobs.describe(id, root)

    async def list_jobs(self, wanted: Listing, root: str) -> Document:
        return await self.scheduler.dispatcher.jobs.listed(wanted, root)

    async def change_job(self, id: Text, change: JobChange, root: str) -> None:
        await self.scheduler.dispatcher.jobs.change(id, change, root)

    async def delete_jobs(self, ids: list[Text], root: str) -> None:
        await self.scheduler.dispatcher.jobs.delete(ids, root)

    async def download_job(self, id: Text, root: str, again: bool, umask: int) -> None:
        await self.scheduler.dispatcher.jobs.download(id, root, again, umask)

    async def create_definition(self, fields: DefinitionFields, input_uri: Text, caller: Caller) -> str:
        return await self._definitions.create(fields, input_uri, caller)

    async def get_definition(self, id: str, root: str) -> Document:
        return await self._definitions.describe(id, root)

    async def list_definitions(self, wanted: Listing, root: str) -> Document:
        return await self._definitions.listed(wanted, root)

    async def change_definition(self, id: str, change: Document, input_uri: Text | None, caller: Caller) -> None:
        await self._definitions.change(id, change, input_uri, caller)

    async def run_definition(self, id: str, parameters: dict[str, Source] | None, root: str) -> str:
        return await self._definitions.run(id, parameters, root)

    async def delete_definition(self, id: str, root: str) -> None:
        await self._definitions.delete(id, root)

    async def import_definitions(self, database: Path, staging: Path, caller: Caller) -> Document:
        entries, problems = await import_definitions(self._definitions, database, staging, caller)
        return {"imported": await self.scheduler.timetable.states(entries), "left": problems}
