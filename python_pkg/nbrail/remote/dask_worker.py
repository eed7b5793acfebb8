"""nbrail's side of a Dask worker. A step is a task, and the service reaches it through the scheduler's `run`.

A task does nothing until the service first asks for its progress. So a task that Dask repeats after a worker's death
cannot run a step twice, and one that nobody asks about any longer is stopped.
"""

import asyncio
import contextlib
import hashlib
import json
import os
import sys
import time
from pathlib import Path
from typing import Any

from distributed import Worker, WorkerPlugin

from nbrail.engine.slots import Slots, Ticket
from nbrail.errors import NbrailError
from nbrail.kernels.packages import installed_versions
from nbrail.kernels.pool import NOISE
from nbrail.kernels.specs import Launch, installed_kernels
from nbrail.portable.order import Order
from nbrail.portable.runner import DRAFT, JOURNAL, LOG, NOTEBOOK, Errand, Runner
from nbrail.portable.storage import CHUNK, Storage
from nbrail.portable.workspace import Workspace
from nbrail.runtime.file_state import get_file_version
from nbrail.steps.context import despite_cancellation

TOPIC = "nbrail"
# The longest that a question about progress waits for news.
POLL_SECONDS = 5
_LEASE_SECONDS = 30
_LOOK_SECONDS = 0.1
_IDLE_SESSION_SECONDS = 2 * 3600
_CACHE_BYTES = 10 << 30
_CACHE_SPARES_SECONDS = 3600
_SENT_ALONG_BYTES = 1 << 20


class Visit:
    """One attempt at a step on this worker."""

    def __init__(self, order: Order) -> None:
        self.order = order
        self.asked_at = time.monotonic()
        self.may_start = asyncio.Event()
        self.ended = asyncio.Event()
        self.errand: Errand | None = None
        self.work: asyncio.Task[dict[str, Any]]
        # Removed once its end has been told, unless a later step shares it.
        self.spent: Workspace | None = None
        # How much of each of the step's growing files has been told, and the versions of the others.
        self._told: dict[str, int] = {}
        self._told_record = ""

    def news(self) -> dict[str, Any]:
        if not self.errand:
            return {}
        folder, news = self.errand.folder, {}
        # The journal builds on the blank notebook. A step that is over already sends only the finished one.
        if NOTEBOOK not in self._told and not self.ended.is_set() and (blank := _read(folder / NOTEBOOK, 0, None)):
            news[NOTEBOOK], self._told[NOTEBOOK] = blank, 0
        for name in (LOG, JOURNAL) if NOTEBOOK in self._told else (LOG,):
            if tail := _read(folder / name, self._told.get(name, 0), CHUNK):
                news[name], self._told[name] = tail, self._told.get(name, 0) + len(tail)
        if self.ended.is_set():
            return news
        if NOTEBOOK in self._told and (version := get_file_version(str(folder / DRAFT))) != self._told.get(DRAFT, 0):
            self._told[DRAFT] = version
            news |= {DRAFT: draft} if (draft := _read(folder / DRAFT, 0, None)) else {}
        if (record := self.errand.record.model_dump_json()) != self._told_record:
            news["record"], self._told_record = record.encode(), record
        return news


def _read(path: Path, offset: int, most: int | None) -> bytes:
    with contextlib.suppress(FileNotFoundError), path.open("rb") as file:
        file.seek(offset)
        return file.read(most)
    return b""


class Station(WorkerPlugin):
    """It lives as long as its worker. The service calls its public coroutines by name."""

    name = "nbrail"

    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._runner = Runner(keep_spares=True)
        self._folder = Path(worker.local_directory) / "nbrail"
        (self._folder / "blobs").mkdir(parents=True, exist_ok=True)
        self._cache = self._storage(str(self._folder), None)
        # Dask counts each task as one thread. A step may ask for more, or for memory.
        self._slots = Slots(worker.state.nthreads, worker.memory_manager.memory_limit or 1 << 62)
        self._visits: dict[str, Visit] = {}
        self._sessions: dict[str, tuple[Workspace, float]] = {}
        self._tidying = asyncio.create_task(self._keep_tidy())

    async def teardown(self, worker: Worker) -> None:
        self._tidying.cancel()
        self._runner.close()

    async def facts(self) -> dict[str, Any]:
        """Its packages, and a digest of all here that could change a result."""
        caller = self._runner.caller
        launch = Launch(None, [sys.executable], caller.env, "/", caller.limits, is_python_script=True)
        packages = await asyncio.to_thread(installed_versions, launch)
        kernels = await asyncio.to_thread(installed_kernels, caller)
        env = {
            name: text
            for name, text in os.environ.items()
            if not NOISE.match(name) and not name.startswith(("DASK_", "HOSTNAME"))
        }
        facts = json.dumps([packages, env, {name: spec.argv for name, spec in kernels.items()}], sort_keys=True)
        return {"packages": packages, "digest": hashlib.sha256(facts.encode()).hexdigest()}

    async def step(self, token: str, encoded: bytes, session: str, storage: list[Any] | None, needs: list[Any]) -> None:
        """The Dask task. `needs` is the step's cores and memory."""
        order = Order.decode(encoded)
        visit = self._visits[token] = Visit(order)
        visit.work = asyncio.create_task(self._attempt(visit, session, storage, needs))
        visit.work.add_done_callback(lambda _: visit.ended.set())
        lacks_files = not storage and bool(self._missing(order))
        self._worker.log_event(TOPIC, {"token": token, "worker": self._worker.address, "lacks_files": lacks_files})
        await visit.ended.wait()

    async def missing(self, token: str) -> list[str]:
        return self._missing(self._visit(token).order)

    async def put(self, token: str, pieces: list[tuple[str, bytes, bool]]) -> None:
        """Each piece is a file's digest, its next bytes, and whether those are its last."""

        def write() -> None:
            for digest, content, is_last in pieces:
                with (draft := self._blob(f"{digest}.{token}")).open("ab") as file:
                    file.write(content)
                if is_last:
                    draft.replace(self._blob(digest))

        self._visit(token)
        await asyncio.to_thread(write)

    async def get(self, pieces: list[tuple[str, int]]) -> list[bytes]:
        """The bytes of each digest from an offset on, a chunk at most."""
        return await asyncio.to_thread(lambda: [_read(self._blob(digest), start, CHUNK) for digest, start in pieces])

    async def follow(self, token: str) -> dict[str, Any]:
        """What is new. The last answer has the report."""
        visit = self._visit(token)
        visit.may_start.set()
        deadline = time.monotonic() + POLL_SECONDS
        while not visit.ended.is_set() and time.monotonic() < deadline:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(visit.ended.wait(), _LOOK_SECONDS)
            if not visit.ended.is_set() and (news := visit.news()):
                return news
        if not visit.ended.is_set():
            return {}
        if max(map(len, (news := visit.news()).values()), default=0) >= CHUNK:
            return news
        self._forget(token)
        return news | ({"fault": "It was stopped on its worker."} if visit.work.cancelled() else visit.work.result())

    async def stop(self, token: str) -> None:
        if visit := self._visits.get(token):
            visit.work.cancel()

    async def end_session(self, session: str) -> None:
        if kept := self._sessions.pop(session, None):
            await kept[0].session.close()
            await asyncio.to_thread(kept[0].remove)

    async def _attempt(self, visit: Visit, session: str, storage: list[Any] | None, needs: list[Any]) -> dict[str, Any]:
        await visit.may_start.wait()
        admitted = asyncio.Event()
        with self._slots.line(None, None) as line:
            self._slots.request(line, Ticket((session, ""), needs[0], needs[1], 0, lambda _: admitted.set()))
            await admitted.wait()
            workspace = visit.spent = (self._sessions.pop(session, None) or [Workspace(self._folder)])[0]
            try:
                files = await asyncio.to_thread(self._storage, *storage) if storage else self._cache
                visit.errand = Errand(visit.order, self._runner, workspace, files, keeps_log=False)
                report = await visit.errand.run()
            except (NbrailError, OSError) as error:
                await despite_cancellation(workspace.session.close())
                return {"fault": str(error)}
        if is_open := workspace.session.process is not None:
            self._sessions[session], visit.spent = (workspace, time.monotonic()), None
        entries = {entry.digest: entry for entry in report.papers + report.changes if entry.has_content}
        is_small = not storage and sum(entry.size for entry in entries.values()) <= _SENT_ALONG_BYTES
        blobs = {digest: self._blob(digest).read_bytes() for digest in entries} if is_small else {}
        return {"report": report.encode(), "blobs": blobs, "is_open": is_open}

    def _visit(self, token: str) -> Visit:
        visit = self._visits[token]
        visit.asked_at = time.monotonic()
        return visit

    def _forget(self, token: str) -> None:
        if spent := self._visits.pop(token).spent:
            asyncio.get_running_loop().run_in_executor(None, spent.remove)

    def _storage(self, url: str, endpoint: str | None) -> Storage:
        return Storage(url, endpoint, self._runner.caller)

    def _blob(self, digest: str) -> Path:
        return self._folder / "blobs" / os.path.basename(digest)

    def _missing(self, order: Order) -> list[str]:
        missing = []
        for digest in {entry.digest for entry in order.files if entry.has_content}:
            try:
                os.utime(self._blob(digest))
            except FileNotFoundError:
                missing.append(digest)
        return missing

    async def _keep_tidy(self) -> None:
        while True:
            await asyncio.sleep(POLL_SECONDS)
            for token, visit in list(self._visits.items()):
                if time.monotonic() - visit.asked_at > _LEASE_SECONDS and not visit.work.cancel():
                    self._forget(token)
            for session, (_, since) in list(self._sessions.items()):
                if time.monotonic() - since > _IDLE_SESSION_SECONDS:
                    await self.end_session(session)
            if int(time.monotonic()) % 300 < POLL_SECONDS:
                await asyncio.to_thread(self._prune_cache)

    def _prune_cache(self) -> None:
        """The files that were used longest ago go first."""
        kept = 0
        with contextlib.suppress(FileNotFoundError):
            found = [(path.stat(), path) for path in (self._folder / "blobs").iterdir()]
            for state, path in sorted(found, key=lambda each: -each[0].st_mtime):
                kept += state.st_size
                if kept > _CACHE_BYTES and time.time() - state.st_mtime > _CACHE_SPARES_SECONDS:
                    path.unlink()


def station_of(worker: Worker) -> Station:
    if Station.name not in worker.plugins:
        worker.plugins[Station.name] = Station(worker)
    station = worker.plugins[Station.name]
    assert isinstance(station, Station)
    return station
