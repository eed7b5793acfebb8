"""A connection to a Dask scheduler, and what is known of its workers."""

import asyncio
import contextlib
import logging
import os
from collections.abc import AsyncIterator, Callable, Coroutine
from dataclasses import dataclass
from typing import Any

from distributed import Client, Security
from distributed.comm.core import CommClosedError

import nbrail
from nbrail.errors import BadInput, NbrailError
from nbrail.model.engines import Runtime
from nbrail.model.request import Caller
from nbrail.process.network import NetworkProcess

from .dask_worker import POLL_SECONDS

_CONNECT_SECONDS = 5
_ANSWER_SECONDS = 12 * POLL_SECONDS


class Lost(NbrailError):
    """A worker or the scheduler has gone, or does not answer."""


def _is_news(record: logging.LogRecord) -> bool:
    """A run says itself that its scheduler has gone. Dask would add tracebacks of its attempts to reconnect."""
    return not (record.exc_info and isinstance(record.exc_info[1], CommClosedError | asyncio.CancelledError))


def _make_relay() -> Callable[..., Coroutine[None, None, Any]]:
    """A local function is pickled by value, so a scheduler or worker without nbrail can still unpack it."""

    async def nbrail_step(version: str, method: str, *arguments: object, dask_worker: Any = None) -> Any:
        import asyncio
        import importlib
        import sys

        from distributed import get_worker

        if not hasattr(sys.modules.get("nbrail.remote.dask_worker"), "station_of"):
            try:
                found = importlib.import_module("nbrail").__version__
            except ImportError, AttributeError:
                return {"unfit": "has no nbrail"}
            if found != version:
                return {"unfit": f"has nbrail {found}"}
            importlib.import_module("nbrail.process.startup").skip_iri_grammar()
            await asyncio.to_thread(importlib.import_module, "nbrail.remote.dask_worker")
        if (found := sys.modules["nbrail"].__version__) != version:
            return {"unfit": f"has nbrail {found}"}
        station = sys.modules["nbrail.remote.dask_worker"].station_of(dask_worker or get_worker())
        return await getattr(station, method)(*arguments)

    return nbrail_step


relay = _make_relay()


@dataclass(frozen=True)
class WorkerFacts:
    address: str
    label: str
    threads: int
    memory: int
    resources: dict[str, float]


class Cluster:
    def __init__(self, client: Client, address: str) -> None:
        self.client = client
        self.address = address
        self.workers: dict[str, WorkerFacts] = {}

    async def refresh(self) -> None:
        if not self.client.scheduler:
            raise Lost(f"The Dask scheduler at {self.address} went away.")
        found = await self._answer(
            self.client.scheduler.identity(n_workers=-1), f"The Dask scheduler at {self.address}"
        )
        self.workers = {
            address: WorkerFacts(
                address,
                address if each["name"] == address else f"{each['name']} ({address})",
                each["nthreads"],
                each["memory_limit"] or 1 << 50,
                each["resources"] or {},
            )
            for address, each in found["workers"].items()
        }

    def label(self, address: str) -> str:
        return self.workers[address].label if address in self.workers else address

    async def call(self, worker: str, method: str, *arguments: object) -> Any:
        """A coroutine of that worker's Station."""
        asking = self.client.run(relay, nbrail.__version__, method, *arguments, workers=[worker])
        return (await self._answer(asking, f"The worker {self.label(worker)}"))[worker]

    async def inspect(self) -> list[dict[str, Any]]:
        """Each worker's facts. Raises BadInput, naming the workers that cannot run steps."""
        await self.refresh()
        if not self.workers:
            raise BadInput(f"The Dask scheduler at {self.address} has no workers.")
        asking = self.client.run(relay, nbrail.__version__, "facts", workers=list(self.workers), on_error="return")
        answers = await self._answer(asking, "A worker")
        faults = {
            worker: f"cannot load nbrail ({answer!r})" if isinstance(answer, Exception) else answer.get("unfit")
            for worker, answer in answers.items()
        }
        if unfit := [f"The worker {self.label(worker)} {fault}." for worker, fault in faults.items() if fault]:
            raise BadInput("\n".join([*unfit, f"Install nbrail {nbrail.__version__} on every worker."]))
        return list(answers.values())

    async def _answer(self, asking: Any, who: str) -> Any:
        try:
            return await asyncio.wait_for(asking, _ANSWER_SECONDS)
        except TimeoutError:
            raise Lost(f"{who} has not answered for {_ANSWER_SECONDS} s.") from None
        except Exception as error:  # Dask passes on whatever broke the connection, or the worker, such as a full disk.
            raise Lost(f"{who} went away or failed ({type(error).__name__}: {error!s:.200}).") from None


def _read_tls_settings() -> Security:
    """Read the certificates that Dask's configuration names. Relative paths start at the client's directory."""
    security = Security()
    for name in ("tls_ca_file", "tls_client_cert", "tls_client_key"):
        if (path := getattr(security, name)) and "\n" not in path:
            setattr(security, name, os.path.abspath(path))
    return security


@contextlib.asynccontextmanager
async def connect(runtime: Runtime, caller: Caller) -> AsyncIterator[Cluster]:
    assert runtime.address
    address = runtime.address.replace("dask://", "tcp://", 1).rstrip("/")
    for name in ("distributed.batched", "distributed.client"):
        logging.getLogger(name).addFilter(_is_news)
    try:
        security = Security(require_encryption=False)
        if address.startswith("tls://"):
            security = await asyncio.to_thread(NetworkProcess(caller.env, caller.cwd).call, _read_tls_settings)
        client = await Client(
            address, security=security, asynchronous=True, set_as_default=False, timeout=_CONNECT_SECONDS, name="nbrail"
        )
    except Exception as error:
        raise BadInput(f"No Dask scheduler answers at {runtime.address}: {error.__cause__ or error}") from None
    try:
        yield Cluster(client, runtime.address)
    finally:
        with contextlib.suppress(TimeoutError):
            await client.close(timeout=_CONNECT_SECONDS)
