"""Serves the API on a Unix socket, and decides when to leave."""

import asyncio
import contextlib
import functools
import gc
import inspect
import json
import logging
import os
import shutil
import socket
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import psutil
from pydantic import ValidationError, validate_call
from pydantic_core import to_json

import nbrail
from nbrail.engine.engine import POLL_SECONDS, Engine
from nbrail.engine.holds import Holds
from nbrail.engine.slots import Slots
from nbrail.errors import ERRORS_BY_NAME, BadInput, NbrailError
from nbrail.executors.local import LocalExecutor
from nbrail.kernels.pool import TEMPLATE_MEGABYTES, KernelPool
from nbrail.kernels.template.fingerprint import fingerprint
from nbrail.process import location
from nbrail.remote.finder import find_site
from nbrail.scheduling.scheduler import Scheduler
from nbrail.steps.kedro.process import answer_warm
from nbrail.store.store import AsyncStore, Store

from .api import PASSIVE_METHODS, Api
from .client import GREETING, Client
from .machine import available_memory, usable_cpus, usable_memory

_GARBAGE_BYTES = 50_000_000
_MAX_CALL_BYTES = 1 << 28

log = logging.getLogger(__name__)


class Server:
    def __init__(self, listener: socket.socket, *, shared: bool, leave_when_idle: bool) -> None:
        self._listener = listener
        self._path: str = listener.getsockname()
        self._socket_file = os.stat(self._path).st_ino
        # Kernels' sockets. The name is this listener's alone, as a successor may run beside us for a while.
        self._sockets_folder = Path(f"{self._path}.{os.getpid()}")
        self._shared = shared
        self._leave_when_idle = leave_when_idle
        self._installation = fingerprint(nbrail.__file__)
        self._home = Path(location.home())
        self._leaving = asyncio.Event()
        self._retired = False
        self._owes_successor = False
        self.is_outdated = False
        self._last_activity = time.monotonic()
        self._resident_at_rest = psutil.Process().memory_info().rss
        self._calls: dict[asyncio.Task[Any], bool] = {}  # Whether each keeps the service from leaving.
        self._api: Api | NbrailError

    def leave(self) -> None:
        self._leaving.set()

    async def serve(self) -> None:
        async with contextlib.AsyncExitStack() as stack:
            try:
                idle_seconds = location.positive_setting("NBRAIL_IDLE_SECONDS", 600)
                self._api = await self._open(stack)
            except (NbrailError, OSError) as error:
                # Stay a moment, to tell the clients that are waiting why.
                self._api = error if isinstance(error, NbrailError) else NbrailError(f"Cannot use NBRAIL_HOME: {error}")
                idle_seconds = 0
            self._server = await asyncio.start_unix_server(
                self._on_connection, sock=self._listener, limit=_MAX_CALL_BYTES, backlog=1024
            )
            stack.callback(self._retire)
            await self._stay(idle_seconds)
        if busy := [task for task, counts in self._calls.items() if counts]:
            await asyncio.wait(busy, timeout=1)

    async def _open(self, stack: contextlib.AsyncExitStack) -> Api:
        workers = max(1, int(location.positive_setting("NBRAIL_WORKERS", usable_cpus())))
        store = AsyncStore(Store(self._home, os.environ.get("NBRAIL_STORE_URL")))
        stack.push_async_callback(store.close)
        # Held open, so that a new file cannot be given the same number.
        self._store_file = os.fstat(stack.enter_context((self._home / "store.lock").open()).fileno()).st_ino
        self._remove_dead_services_sockets()
        stack.callback(shutil.rmtree, self._sockets_folder, ignore_errors=True)
        megabytes = location.positive_setting("NBRAIL_TEMPLATE_MB", min(TEMPLATE_MEGABYTES, usable_memory() / 4e6))
        kernels = KernelPool(self._sockets_folder, keep_spares=self._shared, megabytes=megabytes)
        answer_warm(kernels)
        stack.callback(kernels.close)
        holds = Holds(location.positive_setting("NBRAIL_HOLD_SECONDS", 12 * 3600), usable_memory(), available_memory)
        engine = Engine(store, LocalExecutor(kernels), Slots(workers, usable_memory()), holds, find_site)
        scheduler = Scheduler(engine)
        stack.push_async_callback(scheduler.dispatcher.close)
        stack.push_async_callback(engine.close)
        stack.callback(scheduler.dispatcher.stop_starting)
        if self._shared:
            stack.callback(asyncio.create_task(scheduler.run()).cancel)
        return Api(engine, scheduler, kernels, self._home, self.leave)

    def _remove_dead_services_sockets(self) -> None:
        for folder in self._sockets_folder.parent.glob(f"{self._sockets_folder.stem}.*"):
            if not psutil.pid_exists(int(folder.suffix[1:])):
                shutil.rmtree(folder, ignore_errors=True)

    async def _stay(self, idle_seconds: float) -> None:
        while not self._leaving.is_set():
            engine = self._api.engine if isinstance(self._api, Api) else None
            busy = bool(engine and engine.executions)
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._leaving.wait(), POLL_SECONDS if busy or not engine else 1)
            if engine:
                await engine.look_around()
                self._retire_if_outdated()
                await self._hand_schedules_over()
                if self._shared and not engine.executions and not any(self._calls.values()):
                    self._free_ended_runs()
            if self._is_needed():
                self._last_activity = time.monotonic()
            elif self._retired or (self._leave_when_idle and time.monotonic() - self._last_activity > idle_seconds):
                return

    def _free_ended_runs(self) -> None:
        """Their objects refer to each other. Python looks for such garbage by the number of objects, not their size."""
        if psutil.Process().memory_info().rss > self._resident_at_rest + _GARBAGE_BYTES:
            gc.collect()
            self._resident_at_rest = psutil.Process().memory_info().rss

    def _is_needed(self) -> bool:
        if any(self._calls.values()) or not isinstance(self._api, Api):
            return any(self._calls.values())
        engine, scheduler = self._api.engine, self._api.scheduler
        if engine.executions or scheduler.dispatcher.has_work:
            return True
        # Nobody can reach the kernels that a retired service holds.
        return self._owes_successor if self._retired else bool(engine.holds or scheduler.has_work)

    async def _hand_schedules_over(self) -> None:
        """They go on firing here until a successor answers, which it cannot in the middle of an upgrade."""
        if self._owes_successor and isinstance(self._api, Api):
            with contextlib.suppress(NbrailError):
                await asyncio.to_thread(Client().call, "status")
                self._owes_successor = False
                self._api.scheduler.dispatcher.stop_starting()

    def _retire_if_outdated(self) -> None:
        """After an upgrade, or once the socket or the home has been removed, the next client starts a new service."""
        if not self._shared or self._retired or not isinstance(self._api, Api):
            return
        has_home = _inode(self._home / "store.lock") == self._store_file
        if (
            not has_home
            or _inode(self._path) != self._socket_file
            or fingerprint(nbrail.__file__) != self._installation
        ):
            log.info("Handing over. Runs under way end here.")
            self.is_outdated = True
            # One that runs in the foreground is started again by whatever started it.
            self._owes_successor = has_home and self._leave_when_idle and self._api.scheduler.has_work
            self._retire()

    def _retire(self) -> None:
        self._retired = True
        lock = location.lock_sockets()
        try:
            if self._server.is_serving() and _inode(self._path) == self._socket_file:
                os.unlink(self._path)
            self._server.close()
        finally:
            os.close(lock)

    async def _on_connection(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        task = asyncio.current_task()
        assert task
        self._calls[task] = True
        try:
            self._retire_if_outdated()
            if not self._retired:
                writer.write(GREETING)
                if line := await reader.readline():
                    call = json.loads(line)
                    self._calls[task] = call["method"] not in PASSIVE_METHODS
                    writer.write(_line(await self._answer(call["method"], call["arguments"], reader, writer)))
                    await writer.drain()
        except ConnectionError, asyncio.CancelledError:
            pass
        finally:
            if self._calls.pop(task):
                self._last_activity = time.monotonic()
            writer.close()

    async def _answer(
        self, method: str, arguments: dict[str, Any], reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> dict[str, Any]:
        try:
            if isinstance(self._api, NbrailError):
                self.leave()
                raise self._api
            if method.startswith("_") or not callable(getattr(Api, method, None)):
                raise NbrailError(f"The service has no call '{method}'. After an upgrade, restart the Jupyter server.")
            _check_text({name: value for name, value in arguments.items() if name != "caller"})
            outcome = _validating(method)(self._api, **arguments)
            if inspect.isawaitable(outcome):
                return {"result": await outcome}
            await _send_events(outcome, reader, writer)
        except ValidationError as error:
            return _refusal(BadInput("\n".join(map(_describe_problem, error.errors()))))
        except NbrailError as error:
            return _refusal(error)
        except ConnectionError:
            raise
        except Exception as error:
            log.exception("The call %s failed", method)
            return _refusal(NbrailError(f"nbrail failed: {error!r}. See {location.service_log()}"))
        return {"result": None}


@functools.cache
def _validating(method: str) -> Callable[..., Any]:
    """Arguments arrive as JSON, and become what the method's annotations say. Made on first use, for a quick start."""
    validated: Callable[..., Any] = validate_call(getattr(Api, method))
    return validated


async def _send_events(events: Any, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    """Until they end, or the client hangs up."""
    task = asyncio.current_task()
    assert task
    hangup = asyncio.ensure_future(reader.read())
    hangup.add_done_callback(lambda done: done.cancelled() or (done.exception(), task.cancel()))
    try:
        async with contextlib.aclosing(events):
            async for event in events:
                writer.write(_line({"event": event}))
                await writer.drain()
    finally:
        hangup.cancel()


def _check_text(arguments: dict[str, Any]) -> None:
    """A caller's environment may hold any bytes. All else is stored and shown, and must be text."""
    try:
        json.dumps(arguments, ensure_ascii=False).encode()
    except UnicodeEncodeError as error:
        excerpt = error.object[max(0, error.start - 30) : error.end + 10]
        raise BadInput(f"Some text is not valid Unicode, near {excerpt!a}.") from None


def _line(answer: dict[str, Any]) -> bytes:
    return to_json(answer, inf_nan_mode="strings") + b"\n"


def _refusal(error: NbrailError) -> dict[str, Any]:
    return {
        "error": next(kind.__name__ for kind in type(error).__mro__ if kind.__name__ in ERRORS_BY_NAME),
        "message": str(error).encode(errors="replace").decode(),
    }


def _describe_problem(problem: Any) -> str:
    where = ".".join(str(part) for part in problem["loc"][1:3] or problem["loc"])
    return f"{where}: {problem['msg']}."


def _inode(path: str | Path) -> int | None:
    try:
        return os.stat(path).st_ino
    except OSError:
        return None
