"""Routes for Kedro projects. All run the project's code, even to list its nodes."""

import asyncio
import os
from typing import Any

from nbrail.service.kedro_files import free_path, register_kernel, write_notebook

from .access import permits
from .handler import Handler


class KedroHandler(Handler):
    async def ask(self, method: str) -> Any:
        question = self.body()
        question["target"] = self.gateway.relative(question.get("target"), "target")
        return await self.gateway.call_with_caller(method, question=question)

    async def save(self, notebook: dict[str, Any]) -> None:
        path = free_path(notebook)
        shown = self.gateway.relative(os.path.relpath(path, self.gateway.root), "path")
        await asyncio.to_thread(write_notebook, notebook, path)
        self.reply({"path": shown}, 201)


class InspectHandler(KedroHandler):
    @permits("execute")
    async def post(self) -> None:
        """Takes `target`, and optionally `kedro`, `params` and `kernel`, and gives a project's nodes and datasets."""
        self.reply(await self.ask("inspect_kedro"))


class DescribeHandler(KedroHandler):
    @permits("execute")
    async def post(self) -> None:
        """Takes a run's request and describes its target, running a Kedro project's code to list the nodes."""
        self.reply(await self.gateway.call_with_caller("describe", request=self.run_request()))


class PreviewHandler(KedroHandler):
    @permits("execute")
    async def post(self) -> None:
        """Takes `target` and a dataset's `name`, and gives the dataset's start as a table, a picture or text."""
        self.reply(await self.ask("preview_dataset"))


class KernelHandler(KedroHandler):
    @permits("execute")
    async def post(self) -> None:
        """Takes `target`, registers that Kedro project's kernel, and gives the kernel's name."""
        spec = await self.ask("kedro_kernel")
        await asyncio.to_thread(register_kernel, spec)
        self.reply({"name": spec["name"], "display_name": spec["display_name"]}, 201)


class NodeHandler(KedroHandler):
    @permits("execute")
    @permits("write")
    async def post(self) -> None:
        """Takes `target` and a node's `name`, writes the node as a notebook in the project, and gives its `path`."""
        await self.save(await self.ask("node_notebook"))


class StepHandler(KedroHandler):
    @permits("execute")
    @permits("write")
    async def post(self, run_id: str, step: str) -> None:
        """Writes a run's Kedro node as a notebook, with that run's settings, and gives its `path`."""
        where = {"id": await self.gateway.visible_id(run_id), "step": int(step)}
        await self.save(await self.gateway.call_with_caller("notebook_of_step", **where))


ROUTES: list[tuple[str, type[Handler]]] = [
    (r"/nbrail/api/kedro/inspect", InspectHandler),
    (r"/nbrail/api/kedro/describe", DescribeHandler),
    (r"/nbrail/api/kedro/preview", PreviewHandler),
    (r"/nbrail/api/kedro/kernel", KernelHandler),
    (r"/nbrail/api/kedro/node", NodeHandler),
    (r"/nbrail/api/kedro/runs/(?P<run_id>[^/]+)/steps/(?P<step>[0-9]{1,9})/node", StepHandler),
]
