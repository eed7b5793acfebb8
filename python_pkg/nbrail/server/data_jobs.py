"""Routes for data jobs: creating and converting one, and its properties and secrets."""

import asyncio
import os
from pathlib import Path

from nbrail.process import location
lazy from nbrail.formats.job_conversion import convert_job
lazy from nbrail.formats.job_sample import create_job

from .access import permits
from .handler import Handler


class JobsHandler(Handler):
    @permits("write")
    async def post(self) -> None:
        """Writes a sample job at `path` or, with `convert`, that job with its steps as notebooks."""
        body = self.body()
        folder = Path(self.gateway.absolute(body.get("path"), "path"))
        if "convert" in body:
            source = Path(self.gateway.absolute(body["convert"], "convert"))
            notebook = await asyncio.to_thread(convert_job, source, folder, self.gateway.confinement(), location.home())
        else:
            notebook = await asyncio.to_thread(create_job, folder, location.home())
        self.reply({"notebook": os.path.relpath(notebook, self.gateway.root)}, 201)


class JobSettingsHandler(Handler):
    @permits("read")
    async def get(self) -> None:
        """The `properties` and `secret_names` of the folder `?path=`."""
        await self._change({})

    @permits("write")
    async def patch(self) -> None:
        """Takes `properties` and `secrets`. Null removes one."""
        await self._change(self.body())

    async def _change(self, change: object) -> None:
        folder = self.gateway.absolute(self.get_query_argument("path", None, strip=False), "path")
        self.reply(await self.gateway.call("job_settings", folder=folder, change=change))
