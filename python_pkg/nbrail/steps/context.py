"""What the engine gives a step to run with, and what all kinds of step share."""

import asyncio
import contextlib
import os
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from nbrail.kernels.process import SupervisedProcess
from nbrail.kernels.specs import Launch
from nbrail.kernels.template import supervisor
from nbrail.model.run import StepError, StepRun
from nbrail.model.trace import Trace
from nbrail.process import location
from nbrail.runtime import boot
from nbrail.tracing.summary import summarize

from .masking.masker import Masker
from .session import Checkpoint, Session

# How long an interrupted step has to end by itself.
INTERRUPT_SECONDS = 1
_MEMORY_SECONDS = 0.5
_KERNEL_CODE_DIRECTORIES = [os.path.dirname(module.__file__ or "") for module in (boot, supervisor)]
# A shorter trace takes less time to summarize than a thread takes to start on it.
_INLINE_EVENT_COUNT = 200


@dataclass(frozen=True)
class Job:
    """One step, with all its values filled in."""

    file: Path
    # All of the file that can affect the result.
    code: list[str]
    params: dict[str, Any]
    returns: list[str]
    launch: Launch
    timeout: float | None


@dataclass
class StepContext:
    run_id: str
    # This attempt's.
    folder: Path
    # The step updates its record as it goes, and calls `changed`.
    record: StepRun
    changed: Callable[[], None]
    notice: Callable[[str], None]
    masker: Masker
    # Where the step finds the kernel of the step before it, and leaves one that is still wanted.
    session: Session
    keeps_failed_kernel: bool = False
    # Set to go on from there, in the session's kernel.
    checkpoint: Checkpoint | None = None
    # Set by a step of a data job that asks to end the job.
    skips_the_rest: bool = False
    # Whether a process that the step starts may run under the seccomp filter.
    traces_syscalls: bool = True
    # Set as the step ends. The second covers only the cells that passed, for a kernel that stays after a failure.
    trace: Trace = field(default_factory=lambda: Trace(unobserved="ran without file tracing"))
    passed_cells_trace: Trace | None = None

    @property
    def trace_path(self) -> Path:
        return self.folder / "trace.json"

    @property
    def returns_path(self) -> Path:
        return self.folder / "returns.json"

    def list_internal_directories(self) -> list[str]:
        """Return the directories of nbrail's own files, which are no input or output of a step."""
        runs_directory = next((path for path in self.folder.parents if path.name == "runs"), self.folder)
        return [str(runs_directory), *_KERNEL_CODE_DIRECTORIES, location.private_folder()]

    async def collect_trace(self, process: SupervisedProcess, *, is_python: bool) -> Trace:
        """Return all that `process` and its descendants have used so far."""
        await process.collect_syscall_events()
        process.events.add_python_reports(self.trace_path)
        return await self.summarize_trace(process, is_python=is_python)

    async def summarize_trace(self, process: SupervisedProcess, *, is_python: bool) -> Trace:
        directories = self.list_internal_directories()
        if len(process.events.events) < _INLINE_EVENT_COUNT:
            return summarize(process.events, directories, is_python=is_python)
        return await asyncio.to_thread(summarize, process.events, directories, is_python=is_python)

    @contextlib.contextmanager
    def sampling_memory(self, process: SupervisedProcess) -> Iterator[None]:
        sampler = asyncio.create_task(self._sample_memory(process))
        try:
            yield
        finally:
            sampler.cancel()
            self.record.peak_memory = process.peak_memory or None

    async def _sample_memory(self, process: SupervisedProcess) -> None:
        await asyncio.sleep(_MEMORY_SECONDS / 2)
        while True:
            await asyncio.to_thread(process.sample_memory)
            if process.peak_memory != self.record.peak_memory:
                self.record.peak_memory = process.peak_memory
                self.changed()
            await asyncio.sleep(_MEMORY_SECONDS)


class StepFailed(Exception):
    def __init__(self, name: str, message: str, **details: Any) -> None:
        self.error = StepError(name=name, message=message, **details)


class StepSkipped(Exception):
    """The process that it shares has ended without coming to it. The message says why."""


def past_limit(what: str, seconds: float | None) -> str:
    return f"The {what} ran past its limit of {seconds:g} s."


async def despite_cancellation(cleanup: Awaitable[object]) -> None:
    """A stop that comes while the step is closing must not cut that short."""
    task = asyncio.ensure_future(cleanup)
    while not task.done():
        with contextlib.suppress(asyncio.CancelledError):
            await asyncio.shield(task)
    task.result()
