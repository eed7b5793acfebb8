"""The Jupyter server's connection to the service."""

import asyncio
import contextlib
import functools
import os
import re
import socket
from collections.abc import AsyncGenerator, Callable
from typing import Any

from jupyter_core.utils import ensure_async
from jupyter_server.serverapp import ServerApp

from nbrail.errors import BadInput, NotFound, ServiceUnavailable
from nbrail.files import SCHEDULES_MARKER, is_inside
from nbrail.process import location
from nbrail.process.caller import this_caller
from nbrail.service.client import LOST, Client, decode_answer, encode_call

_MAX_ANSWER_BYTES = 1 << 31


class Gateway:
    def __init__(self, server: ServerApp) -> None:
        self.root = os.path.realpath(server.root_dir)
        self._server = server
        self._client = Client()
        self._connecting = asyncio.Lock()

    async def close(self) -> None:
        await asyncio.to_thread(self._client.close)

    async def call(self, method: str, **arguments: object) -> Any:
        return await self._result(await self.connect(), method, arguments)

    async def call_with_caller(self, method: str, **arguments: object) -> Any:
        return await self.call(method, **arguments, caller=await self.caller())

    async def connect(self) -> socket.socket:
        async with self._connecting:
            return await asyncio.to_thread(self._client.connect)

    async def revive_schedules(self) -> None:
        """After a reboot, nothing else may start the service."""
        if os.path.exists(os.path.join(location.home(), SCHEDULES_MARKER)):
            (await self.connect()).close()

    async def connect_if_running(self) -> socket.socket | None:
        return await asyncio.to_thread(self._client.connect_if_running)

    async def events(self, connection: socket.socket, method: str, **arguments: object) -> AsyncGenerator[Any]:
        async with contextlib.aclosing(_answers(connection, method, arguments)) as answers:
            async for answer in answers:
                if event := answer.get("event"):
                    self._add_paths(event.get("run"), event.get("steps", {}).values())
                    yield event

    async def active_runs(self) -> int:
        connection = await self.connect_if_running()
        return int((await self._result(connection, "status", {}))["active_runs"]) if connection else 0

    async def caller(self) -> dict[str, object]:
        """This server's environment and kernels, as a notebook opened in it would have."""
        assert self._server.kernel_spec_manager
        found = await ensure_async(self._server.kernel_spec_manager.get_all_specs())
        kernels = [{**each["spec"], "name": name, "resource_dir": each["resource_dir"]} for name, each in found.items()]
        return {**this_caller(), "cwd": self.root, "root": self.root, "kernels": kernels}

    async def visible_run(self, run_id: str) -> Any:
        """A run of a target outside the root is as unknown as that target is."""
        run = await self.call("get_run", id=run_id)
        if not f"{run['target']}/".startswith(self.root.rstrip("/") + "/"):
            raise NotFound(f"There is no run '{run_id}'.")
        return self.with_paths(run)

    async def visible_id(self, id_or_prefix: str) -> str:
        return str((await self.visible_run(id_or_prefix))["id"])

    def with_paths(self, run: Any) -> Any:
        self._add_paths(run, run.get("steps", ()))
        return run

    def without_root(self, message: str) -> str:
        return message.replace(f" {self.root}/", " ").removeprefix(f"{self.root}/")

    def relative(self, path: object, field: str) -> str:
        """A path from a request, checked, and without its leading slash."""
        if not isinstance(path, str) or re.search("[\0\ud800-\udfff]", path):
            raise BadInput(f"{field}: Input should be a path from the server's root.")
        absolute = os.path.join(self.root, path.lstrip("/"))
        if not is_inside(absolute, self.root):
            raise BadInput(f"{path} is outside the Jupyter server's root folder.")
        if not self._server.contents_manager.allow_hidden and _is_hidden(os.path.realpath(absolute), self.root):
            raise BadInput(f"{path} is hidden, and this Jupyter server does not serve hidden files.")
        return path.lstrip("/") or "."

    def absolute(self, path: object, field: str) -> str:
        """A path from a request, checked as by `relative`."""
        return os.path.normpath(os.path.join(self.root, self.relative(path, field)))

    def confinement(self) -> Callable[[str], None]:
        """For the files that a pipeline names, during one request."""
        prefix = self.root.rstrip("/") + "/"

        @functools.cache
        def check(path: str) -> None:
            is_below = path.startswith(prefix) or "\0" in path
            self.relative(
                path.removeprefix(prefix) if is_below else os.path.relpath(os.path.realpath(path), prefix), "run"
            )

        def confine(path: str) -> None:
            # Resolving a path is slow, and most steps share a folder.
            folder, name = os.path.split(path)
            check(path if name.startswith(".") or "\0" in name or os.path.islink(path) else folder)

        return confine

    def _add_paths(self, run: Any, steps: Any) -> None:
        if run:
            run["path"] = os.path.relpath(run["target"], self.root)
        for step in steps:
            step["path"] = os.path.relpath(step["file"], self.root)

    async def _result(self, connection: socket.socket, method: str, arguments: dict[str, object]) -> Any:
        return [answer async for answer in _answers(connection, method, arguments)][-1]["result"]


def _is_hidden(path: str, root: str) -> bool:
    """By name alone, so that it also holds for a file that is yet to be written."""
    return any(part.startswith(".") and part != "." for part in os.path.relpath(path, root).split("/"))


async def _answers(connection: socket.socket, method: str, arguments: dict[str, object]) -> AsyncGenerator[Any]:
    reader, writer = await asyncio.open_unix_connection(sock=connection, limit=_MAX_ANSWER_BYTES)
    with contextlib.closing(writer):
        writer.write(encode_call(method, arguments))
        try:
            while "event" in (answer := decode_answer(await reader.readline())):
                yield answer
        except ConnectionError:
            raise ServiceUnavailable(LOST) from None
        yield answer
