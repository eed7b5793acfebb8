"""Routes that describe targets, and start, show and change runs."""

import os
import tempfile
from pathlib import Path
from typing import Any

from nbrail.errors import BadInput, NotFound
from nbrail.formats.output_names import reject_output_url
from nbrail.process.caller import current_umask

from .access import permits
from .handler import Handler


class DescribeHandler(Handler):
    @permits("read")
    async def get(self) -> None:
        """The parameters, steps and notices of `?target=`, or with `&deployed=true` of its current version."""
        request = {"target": self.gateway.relative(self.get_query_argument("target", None, strip=False), "target")}
        if kernel := self.get_query_argument("kernel", None):
            request["kernel"] = kernel
        is_deployed = self.get_query_argument("deployed", None) == "true"
        self.reply(
            await self.gateway.call("describe", request=request, caller=await self.reader(), deployed=is_deployed)
        )


class RunsHandler(Handler):
    @permits("read")
    async def get(self) -> None:
        """Lists runs, newest first. Takes `status`, `search`, `target`, `limit` and `before`, a `created_at`."""
        wanted: dict[str, Any] = {"root": self.gateway.root, "status": self.get_query_arguments("status")}
        wanted |= {name: text for name in ("search", "before", "limit") if (text := self.get_query_argument(name, ""))}
        if target := self.get_query_argument("target", ""):
            wanted["target"] = self.gateway.absolute(target, "target")
        self.reply([self.gateway.with_paths(run) for run in await self.gateway.call("list_runs", wanted=wanted)])

    @permits("execute")
    async def post(self) -> None:
        """Starts a run of `target`, and answers 201 with it at once."""
        await self.start("start_run", request=self.run_request())


class PlanHandler(Handler):
    @permits("read")
    async def post(self) -> None:
        """What `POST runs` would do with the same body. Nothing runs."""
        run = await self.gateway.call("preview", request=self.run_request(), caller=await self.reader())
        self.reply(self.gateway.with_paths(run))


class SourceHandler(Handler):
    @permits("read")
    async def get(self, run_id: str) -> None:
        """The pipeline's `text`, as it ran."""
        self.reply({"text": await self.gateway.call("get_source", id=await self.gateway.visible_id(run_id))})


class RunHandler(Handler):
    @permits("read")
    async def get(self, run_id: str) -> None:
        """The run, with its steps."""
        self.reply(await self.gateway.visible_run(run_id))

    @permits("write")
    async def patch(self, run_id: str) -> None:
        """Takes `{"status": "stopped"}`, a `name`, or for a run that has ended `completed_cells`."""
        run = await self.gateway.visible_run(run_id)
        self.reply(self.gateway.with_paths(await self.gateway.call("change_run", id=run["id"], change=self.body())))

    @permits("write")
    async def delete(self, run_id: str) -> None:
        """Deletes the run and its files: 204, or 409 while it is under way."""
        await self.gateway.call("delete_run", id=await self.gateway.visible_id(run_id))
        self.reply_nothing()


class AgainHandler(Handler):
    @permits("execute")
    async def post(self, run_id: str) -> None:
        """Starts the same request, without `output` and `in_place`. Takes `?hold=true`."""
        hold = self.get_query_argument("hold", "false")
        await self.start("run_again", id=await self.gateway.visible_id(run_id), hold=hold)


class LogHandler(Handler):
    @permits("read")
    async def get(self, run_id: str, step: str) -> None:
        """The log of the step whose `id` is N."""
        run = await self.gateway.visible_run(run_id)
        log = next((each["log"] for each in run["steps"] if each["id"] == int(step)), None)
        if not log or not os.path.exists(log):
            raise NotFound(f"Step {step} of run {run['id']} has no log.")
        await self.download(Path(log), f"{run['name']}-{run['id']}.log")


class NotebookHandler(Handler):
    @permits("read")
    async def get(self, run_id: str, step: str) -> None:
        """The executed notebook so far. Takes `format=html` and `hide_code=true`."""
        run = await self.gateway.visible_run(run_id)
        if (kind := self.get_query_argument("format", "ipynb")) not in ("ipynb", "html"):
            raise BadInput(f"format must be ipynb or html, not {kind!r}.")
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, f"{Path(run['target']).stem[:200]}.{kind}")
            copy = {"path": str(path), "hide_code": self.get_query_argument("hide_code", "false")}
            await self.gateway.call(
                "copy_notebook", id=run["id"], step=int(step), copy=copy, umask=0o077, root=self.gateway.root
            )
            await self.download(path, f"{run['name']}-{run['id']}.{kind}")

    @permits("write")
    async def post(self, run_id: str, step: str) -> None:
        """Saves it as `path`. Takes `hide_code`, and `overwrite` (else 409)."""
        run, body = await self.gateway.visible_run(run_id), self.body()
        path = self.gateway.relative(body.get("path"), "path")
        reject_output_url(path)
        copy = {**body, "path": os.path.realpath(os.path.join(self.gateway.root, path))}
        await self.gateway.call(
            "copy_notebook", id=run["id"], step=int(step), copy=copy, umask=current_umask(), root=self.gateway.root
        )
        self.reply({"path": path}, 201)
