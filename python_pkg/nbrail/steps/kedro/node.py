"""One node of a Kedro run, as a step."""

import asyncio
import contextlib
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NoReturn

from nbrail.kernels.pool import KernelPool
from nbrail.model.base import now
from nbrail.model.kedro import KedroQuestion
from nbrail.model.run import Phase
from nbrail.model.trace import Trace
from nbrail.store.logs import LogWriter

from ..context import Job, StepContext, StepFailed, StepSkipped, despite_cancellation, past_limit
from .batch import Batch


@dataclass(frozen=True)
class NodeJob(Job):
    # The project, the node's own name, and how the run was asked for.
    asked: KedroQuestion
    # What else its result depends on, in words that can tell the user what changed.
    facts: dict[str, object]
    # Of its function, for comparing runs.
    source: str
    # Given once it is settled which nodes run.
    batch: Batch | None = None


class NodeStep:
    def __init__(self, job: NodeJob, context: StepContext) -> None:
        assert job.batch
        self._job = job
        self._batch = job.batch
        self._context = context
        self._record = context.record
        self._course = job.batch.courses[job.asked.name]
        self._fault: OSError | None = None
        self._trace_details: dict[str, Any] | None = None
        context.masker.track_secrets(job.batch.secrets)

    async def run(self, kernels: KernelPool) -> None:
        """Raises StepFailed or StepSkipped. Cancelling stops the whole session."""
        record, batch, name = self._record, self._batch, self._job.asked.name
        record.status, record.started_at, record.setup = "queued", None, ""
        record.kedro_node, record.resumed = self._job.asked, bool(batch.taken_over)
        record.params = self._context.masker.mask(record.params)
        (self._context.folder / "source.py").write_text(self._job.source)
        try:
            await batch.start(kernels, self._job.launch, self._context)
            record.warm, record.preloaded = (
                batch.preloaded is not None,
                [each for each in batch.preloaded or () if each[0] != "_"],
            )
            self._course.listen(self._hear)
            await self._follow()
            await self._collect_trace()
            if may_fail := self._course.failure or not record.ended_at or batch.is_last(name):
                await batch.over.wait()
        except asyncio.CancelledError:
            await despite_cancellation(batch.interrupt())
            raise
        finally:
            self._write(self._context.masker.flush_streams().get("text", ""))
        if self._fault:
            raise self._fault
        if may_fail and (failure := batch.failure_of(name)):
            self._fail(**self._context.masker.mask_fields(failure))
        if not record.started_at:
            raise StepSkipped(batch.why_not_reached())

    async def _follow(self) -> None:
        assert self._batch.script
        await self._course.started.wait()
        try:
            with self._context.sampling_memory(self._batch.script.process):
                await asyncio.wait_for(self._course.ended.wait(), self._job.timeout)
        except TimeoutError:
            await self._batch.interrupt()
            self._fail("Timeout", past_limit("step", self._job.timeout), [])

    async def _collect_trace(self) -> None:
        assert self._batch.script
        await self._batch.script.process.collect_syscall_events()
        events = self._batch.script.process.events
        if self._trace_details:
            self._context.trace = self._batch.traces.build_trace(
                self._job.asked.name, self._trace_details, self._context.list_internal_directories()
            )
        else:
            self._context.trace = Trace(privileged_program=events.find_privileged_program())

    def _fail(self, name: str, message: str, traceback: list[str]) -> NoReturn:
        self._record.started_at = self._record.started_at or now()
        self._write("\n".join(traceback or [f"{name}: {message}"]) + "\n")
        raise StepFailed(name, message, traceback=traceback)

    def _hear(self, kind: str, value: Any) -> None:
        record = self._record
        if kind == "text":
            self._write(self._context.masker.mask_stream("text", value))
            return
        if kind == "started":
            record.status, record.started_at = "running", _moment(value)
        elif kind == "phase":
            # A generator saves each of its outputs many times.
            if all(phase.name != value[1] for phase in record.phases):
                self._end_phase(_moment(value[0]))
                record.phases.append(Phase(name=value[1], started_at=_moment(value[0])))
            record.completed_cells = min(len(record.phases), record.total_cells) - 1
        elif kind == "retry":
            self._context.notice(f"{record.name} failed with {value['name']}, and was tried again.")
            self._write("\n".join([*self._context.masker.mask(value["traceback"]), "══ another attempt ══\n"]))
            record.phases = []
        else:
            record.ended_at = _moment(value[0])
            self._end_phase(record.ended_at)
            if kind == "ended":
                record.completed_cells = record.total_cells
                self._trace_details = value[1]
                self._write("", create=True)
        self._context.changed()

    def _end_phase(self, moment: datetime) -> None:
        for phase in self._record.phases[-1:]:
            phase.ended_at = moment

    def _write(self, text: str, *, create: bool = False) -> None:
        """The file is not kept open, since Kedro still speaks of a node after its step has ended."""
        try:
            if (text or create) and self._record.log:
                with contextlib.closing(LogWriter(Path(self._record.log))) as log:
                    log.write(text)
        except OSError as fault:
            self._fault = fault


def _moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
