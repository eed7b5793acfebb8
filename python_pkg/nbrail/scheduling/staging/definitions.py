"""Job definitions: each is a schedule, with a copy of its notebook that was taken when it was made."""

import asyncio
import os
import uuid
from datetime import datetime
from pathlib import Path
from typing import Any

from nbrail.engine.engine import Engine
from nbrail.engine.plan import with_absolute_paths
from nbrail.errors import NotFound
from nbrail.model.base import now
from nbrail.model.request import Caller, RunRequest
from nbrail.model.schedule import ScheduleSettings
from nbrail.model.staged import DefinitionFields, Listing, StoredDefinition
from nbrail.store import jobs
from nbrail.store.schedules import Entry

from .. import clock, triggers
from ..requests import request_for
from ..timetable import Timetable
from . import copies
from .jobs import Jobs
from .listing import milliseconds, page, sort_order

_SORT_KEYS = (
    "name",
    "create_time",
    "update_time",
    "input_filename",
    "schedule",
    "timezone",
    "active",
    "job_definition_id",
)


class Definitions:
    def __init__(self, engine: Engine, timetable: Timetable, jobs: Jobs) -> None:
        self._engine = engine
        self._timetable = timetable
        self._jobs = jobs

    async def create(self, fields: DefinitionFields, input_uri: str, caller: Caller) -> str:
        definition_id = str(uuid.uuid4())
        await self.put(definition_id, fields, input_uri, caller)
        return definition_id

    async def put(
        self,
        definition_id: str,
        fields: DefinitionFields,
        target: str,
        caller: Caller,
        earlier: Entry | None = None,
        source: Path | None = None,
        created_at: datetime | None = None,
    ) -> Entry:
        """The notebook is copied from `source`, which is the target's own file for a new definition."""
        base = earlier.schedule if earlier else ScheduleSettings(request=RunRequest(target=target))
        request = with_absolute_paths(base.request.model_copy(update={"target": target}), caller)
        changes = {"request": request, "name": fields.name, "paused": not fields.active}
        changes |= {"cron": fields.schedule or None, "timezone": fields.timezone or "UTC"}
        record = await asyncio.to_thread(self._timetable.record_of, base.model_copy(update=changes), caller, earlier)
        record.schedule.definition = definition_id
        record.schedule.created_at = created_at or record.schedule.created_at
        fields.input_filename = fields.input_filename or os.path.basename(request.target)
        was = record.definition.notebook if record.definition else None
        notebook = was
        if source or not was:
            whole, home = bool(fields.package_input_folder), self._engine.home
            source = source or Path(request.target)
            notebook = str(await asyncio.to_thread(copies.stage, source, request.target, whole, home, caller.root))
        record.definition = StoredDefinition(fields=fields, notebook=notebook, updated=milliseconds(now()))
        entry = await self._timetable.save(record, earlier)
        if was and was != notebook:
            await asyncio.to_thread(copies.discard, was)
        return entry

    async def change(self, definition_id: str, change: dict[str, Any], input_uri: str | None, caller: Caller) -> None:
        entry = await self._find(definition_id, caller.root)
        renewed = {"input_filename": None} if input_uri else {}
        fields = DefinitionFields.model_validate(_fields_of(entry).model_dump() | renewed | change)
        target = with_absolute_paths(RunRequest(target=input_uri or entry.schedule.request.target), caller).target
        await self.put(definition_id, fields, target, caller, entry, Path(target) if input_uri else None)

    async def describe(self, definition_id: str, root: str) -> dict[str, Any]:
        return await asyncio.to_thread(_description, await self._find(definition_id, root))

    async def listed(self, wanted: Listing, root: str) -> dict[str, Any]:
        order = sort_order(wanted, _SORT_KEYS)
        found = [
            each
            for each in await asyncio.to_thread(list, map(_description, await self.all(root)))
            if each["name"].startswith(wanted.name)
            and set(wanted.tags) <= set(each["tags"] or ())
            and each["create_time"] >= (wanted.create_time or 0)
        ]
        for key, descends in reversed(order):
            found.sort(key=lambda each: (each[key] is not None, each[key]), reverse=descends)
        return page("job_definitions", found[wanted.next_token :][: wanted.max_items], len(found), wanted)

    async def run(self, definition_id: str, parameters: dict[str, str] | None, root: str) -> str:
        """At once, as that API has no queue."""
        entry = await self._find(definition_id, root)
        tick = triggers.by_hand(entry.schedule, clock.now())
        request, caller = await asyncio.to_thread(request_for, entry.record, tick, None, self._engine.home)
        return (await self._jobs.start_defined(entry.record, request, caller, parameters))[0].id

    async def delete(self, definition_id: str, root: str) -> None:
        for entry in await self.all(root):
            if entry.schedule.definition == definition_id:
                await self.remove(entry)

    async def remove(self, entry: Entry) -> None:
        """Its jobs leave that API, and their runs stay in the history."""
        await self._timetable.remove(entry)
        if entry.record.definition and entry.schedule.definition:
            await self._engine.store.call(jobs.hide_those_of, entry.schedule.definition)
            await asyncio.to_thread(copies.discard, entry.record.definition.notebook)

    async def all(self, root: str | None) -> list[Entry]:
        return [entry for entry in await self._timetable.inside(root) if entry.record.definition]

    async def _find(self, definition_id: str, root: str | None) -> Entry:
        if not (found := [entry for entry in await self.all(root) if entry.schedule.definition == definition_id]):
            raise NotFound(f"There is no job definition '{definition_id}'.")
        return found[0]


def _fields_of(entry: Entry) -> DefinitionFields:
    """With what has been changed through nbrail's own commands."""
    assert entry.record.definition
    schedule, fields = entry.schedule, entry.record.definition.fields
    zone = schedule.timezone if fields.timezone or schedule.timezone != "UTC" else None
    own = {"name": schedule.name, "active": not schedule.paused, "schedule": schedule.cron, "timezone": zone}
    return fields.model_copy(update=own)


def _description(entry: Entry) -> dict[str, Any]:
    assert entry.record.definition
    definition = entry.record.definition
    return _fields_of(entry).model_dump() | {
        "job_definition_id": entry.schedule.definition,
        "create_time": milliseconds(entry.schedule.created_at),
        "update_time": definition.updated,
        "packaged_files": copies.files_beside(definition.notebook) if definition.fields.package_input_folder else [],
    }
