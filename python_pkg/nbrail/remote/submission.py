"""A run that Airflow or Kubeflow carries out.

The engine here walks the pipeline as it always does, but waits for each step's report in the storage instead of
running it. So the sidebar, the canvas and the history show such a run as they show any other.
"""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

from nbrail.engine.graph import Item
from nbrail.engine.plan import Plan
from nbrail.engine.recorder import Recorder
from nbrail.engine.results import Results
from nbrail.engine.slots import Slots
from nbrail.errors import BadInput, NbrailError
from nbrail.exports.consignment import Consignment
from nbrail.model.base import now
from nbrail.model.engines import TITLES, Runtime
from nbrail.portable.ledger import Ledger
from nbrail.portable.workspace import STATE
from nbrail.runtime.file_state import get_file_version
from nbrail.steps.context import Job, StepContext, StepFailed, despite_cancellation

from .homecoming import Homecoming, conclude

POLL_SECONDS = 1
# How long the engine or the storage may be out of reach.
_PATIENCE_SECONDS = 600
_ANSWER_SECONDS = 90
_STEPS_WATCHED = 512

State = Literal["running", "succeeded", "failed"]


@dataclass(frozen=True)
class Receipt:
    run_id: str
    url: str


class Server(Protocol):
    """An engine's own client or API. Every method blocks, and raises NbrailError."""

    def offer(self) -> bool:
        """Hands the pipeline over. Called until the engine is ready to run it."""

    def start(self, run_id: str, name: str) -> Receipt: ...

    def state(self, run_id: str) -> State: ...

    def stop(self, run_id: str) -> None: ...


def consign(plan: Plan, results: Results, runtime: Runtime, home: Path) -> Consignment:
    if results.resumption:
        raise BadInput(f"A run on {TITLES[runtime.engine]} is resumed there. Open its page, and retry what failed.")
    if not runtime.storage:
        raise BadInput(f"The runtime '{runtime.name}' needs a storage that its workers can reach.")
    results.site_facts = {"The engine": runtime.name}
    return Consignment(plan, runtime, home)


class Submission:
    def __init__(self, plan: Plan, consignment: Consignment, server: Server, home: Path) -> None:
        self.name = plan.request.engine
        self.slots = Slots(_STEPS_WATCHED, 1 << 62)
        self._plan, self._consignment, self._server = plan, consignment, server
        self._title = TITLES[consignment.runtime.engine]
        self._homecoming = Homecoming(plan, consignment.packer.sources, home)
        self._sent = {path: get_file_version(source) for path, source in consignment.packer.files.items()}
        self._ledger: Ledger
        self._looked = asyncio.Event()
        self._state: State = "running"
        self._fault: NbrailError | None = None
        plan.notices += consignment.notices

    @contextlib.asynccontextmanager
    async def attend(self, recorder: Recorder) -> AsyncIterator[None]:
        await asyncio.to_thread(self._consignment.upload, recorder.run.id)
        while not await asyncio.to_thread(self._server.offer):
            recorder.notice(f"It waited for {self._title} to read the pipeline.")
            await asyncio.sleep(POLL_SECONDS)
        starting = asyncio.create_task(self._ask(self._server.start, recorder.run.id, recorder.run.name))
        try:
            receipt = await asyncio.shield(starting)
            recorder.run.engine_url = receipt.url
            recorder.changed()
            self._ledger = Ledger(self._consignment.storage, self._consignment.name, receipt.run_id)
            watching = asyncio.create_task(self._watch(receipt.run_id))
            try:
                yield
                await watching
            finally:
                watching.cancel()
        except asyncio.CancelledError:
            await despite_cancellation(self._stop(starting, recorder))
            raise
        if self._fault:
            raise self._fault
        if self._state == "failed" and all(step.status != "failed" for step in recorder.run.steps):
            raise NbrailError(f"{self._title} counts the run as failed. Its page says why.")

    async def run(self, item: Item, job: Job, context: StepContext) -> None:
        record, ledger = context.record, self._ledger
        record.status = "queued"
        while not ledger.has_ended(item.name, record.attempt):
            if ledger.attempts(item.name) > record.attempt or self._state != "running" or self._fault:
                message = f"{self._title} has no result of it. Its page of the run says why."
                raise StepFailed("NoResult", str(self._fault or message))
            if record.status == "queued" and ledger.attempts(item.name) == record.attempt:
                record.status, record.started_at = "running", now() if record.attempt == 1 else record.started_at
                context.changed()
            await self._looked.wait()
        try:
            report = await asyncio.to_thread(ledger.report, item.name, record.attempt)
            # A job's state stays in the storage, for the engine's next run.
            report.changes = [entry for entry in report.changes if not entry.path.startswith(f"{STATE}/")]
            receiving = (item, report, self._consignment.storage, self._sent, context)
            await despite_cancellation(asyncio.to_thread(self._homecoming.receive, *receiving))
        except NbrailError as error:
            raise StepFailed(type(error).__name__, str(error)) from None
        record.started_at = (record.attempt == 1 and report.record.started_at) or record.started_at
        record.ended_at = report.record.ended_at
        conclude(report, context)

    async def _ask[Result](self, question: Callable[..., Result], *arguments: str) -> Result:
        try:
            return await asyncio.wait_for(asyncio.to_thread(question, *arguments), _ANSWER_SECONDS)
        except TimeoutError:
            raise NbrailError(f"{self._title} has not answered for {_ANSWER_SECONDS} s.") from None

    async def _watch(self, run_id: str) -> None:
        heard_at = time.monotonic()
        while self._state == "running" and not self._fault:
            await asyncio.sleep(POLL_SECONDS)
            try:
                # In this order, so that all reports are seen before the end is.
                state = await self._ask(self._server.state, run_id)
                await asyncio.to_thread(self._ledger.refresh)
                self._state, heard_at = state, time.monotonic()
            except NbrailError as error:
                if isinstance(error, BadInput) or time.monotonic() - heard_at > _PATIENCE_SECONDS:
                    self._fault = NbrailError(f"The run can no longer be followed from here. {error}")
            self._looked.set()
            self._looked.clear()

    async def _stop(self, starting: asyncio.Task[Receipt], recorder: Recorder) -> None:
        try:
            if self._state == "running":  # Kubeflow refuses to stop a run that has ended.
                await self._ask(self._server.stop, (await starting).run_id)
        except NbrailError as error:
            recorder.notice(f"The run may go on in {self._title}. {error}")
