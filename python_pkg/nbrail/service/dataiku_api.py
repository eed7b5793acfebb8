"""The calls for Dataiku. Their code is loaded only when one is made."""

import asyncio

from nbrail.engine.engine import Engine
from nbrail.model.dataiku import (
    DataikuChoices,
    DataikuCleaning,
    DataikuExport,
    DataikuObject,
    DataikuPull,
    DataikuReport,
    DataikuSelection,
)
from nbrail.model.request import Caller
lazy from nbrail.exports.dataiku import operations


class DataikuApi:
    engine: Engine

    async def dataiku_choices(self, instance: str | None, caller: Caller) -> DataikuChoices:
        return await asyncio.to_thread(operations.choices, instance, caller)

    async def export_to_dataiku(self, request: DataikuExport, caller: Caller) -> DataikuReport:
        return await asyncio.to_thread(operations.export, request, caller, self.engine.home)

    async def list_in_dataiku(self, request: DataikuSelection, caller: Caller) -> list[DataikuObject]:
        return await asyncio.to_thread(operations.listing, request, caller)

    async def clear_in_dataiku(self, request: DataikuCleaning, caller: Caller) -> DataikuReport:
        return await asyncio.to_thread(operations.clear, request, caller)

    async def delete_in_dataiku(self, request: DataikuCleaning, caller: Caller) -> DataikuReport:
        return await asyncio.to_thread(operations.delete, request, caller)

    async def pull_from_dataiku(self, request: DataikuPull, caller: Caller) -> DataikuReport:
        return await asyncio.to_thread(operations.pull, request, caller)
