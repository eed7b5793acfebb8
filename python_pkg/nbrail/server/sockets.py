"""The WebSocket routes. Each passes on one of the service's event streams, and closes with 1000 when that is done."""

import asyncio
import contextlib
import json
import re
from collections.abc import AsyncGenerator
from typing import Any

from jupyter_server.base.handlers import JupyterHandler
from jupyter_server.base.websocket import WebSocketMixin
from tornado.websocket import WebSocketClosedError, WebSocketHandler

from nbrail.errors import BadInput, NbrailError, NotFound

from .access import permits
from .gateway import Gateway

_DONE, _TRY_AGAIN = 1000, 1013
_LOOK_FOR_SERVICE_SECONDS = 0.3


class EventSocket(WebSocketMixin, WebSocketHandler, JupyterHandler):
    _forwarding: asyncio.Task[None] | None = None

    @property
    def gateway(self) -> Gateway:
        return self.settings["nbrail_gateway"]  # type: ignore[no-any-return]

    async def subscribe(self, **path: str) -> AsyncGenerator[Any]:
        """Checks the request, before the connection becomes a WebSocket."""
        raise NotImplementedError

    @permits("read")
    async def get(self, **path: str) -> None:
        self._events = await self.subscribe(**path)
        await super().get(**path)

    def open(self, *args: str, **path: str) -> None:
        super().open(*args, **path)
        self._forwarding = asyncio.create_task(self._forward())

    def on_message(self, message: str | bytes) -> None:
        """Events flow one way."""

    def on_close(self) -> None:
        if self._forwarding:
            self._forwarding.cancel()

    async def _forward(self) -> None:
        code = _DONE
        try:
            async with contextlib.aclosing(self._events):
                async for event in self._events:
                    await self.write_message(json.dumps(event))
        except NotFound, WebSocketClosedError:
            pass
        except NbrailError:
            code = _TRY_AGAIN
        self.close(code)

    async def _stream(self, method: str, **arguments: object) -> AsyncGenerator[Any]:
        async with contextlib.aclosing(self.gateway.events(await self._connect(), method, **arguments)) as events:
            async for event in events:
                yield event

    async def _connect(self) -> Any:
        return await self.gateway.connect()


class AllRunsSocket(EventSocket):
    async def subscribe(self, **path: str) -> AsyncGenerator[Any]:
        """Sends `watching`, the time to list the runs, and then `run` and `deleted`. It starts no service."""
        return self._stream("watch_runs", root=self.gateway.root)

    async def _connect(self) -> Any:
        """An open JupyterLab waits for the service. Starting it would undo `nbrail service stop`."""
        while not (connection := await self.gateway.connect_if_running()):
            await asyncio.sleep(_LOOK_FOR_SERVICE_SECONDS)
        return connection


class RunSocket(EventSocket):
    async def subscribe(self, **path: str) -> AsyncGenerator[Any]:
        """Sends `run`, with all steps at first, and then with those that changed."""
        return self._stream("watch_run", id=(await self.gateway.visible_run(path["run_id"]))["id"])


class StepSocket(EventSocket):
    async def subscribe(self, **path: str) -> AsyncGenerator[Any]:
        """Sends `cells` and `log`. `?log_offset=` takes the last `end` seen, or counts back if negative."""
        run, step = await self.gateway.visible_run(path["run_id"]), int(path["step"])
        if step >= len(run["steps"]):
            raise NotFound(f"Run {run['id']} has no step {step}.")
        offset = self.get_query_argument("log_offset", "0")
        if not re.fullmatch(r"-?[0-9]{1,18}", offset):
            raise BadInput(f"log_offset must be a whole number, not {offset!r}.")
        return self._stream("follow_step", id=run["id"], step=step, log_offset=int(offset))
