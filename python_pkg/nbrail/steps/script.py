"""Runs a Python, R or shell script."""

import asyncio
import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from nbrail.kernels.kernel import new_connection_file
from nbrail.kernels.process import describe_ending
from nbrail.kernels.scripts import ScriptProcess
from nbrail.kernels.templates import Template
from nbrail.store.logs import LogWriter, without_colours

from .context import INTERRUPT_SECONDS, Job, StepContext, StepFailed, despite_cancellation, past_limit
from .returns import Returns

_STDERR_KEPT = 8000


class ScriptStep:
    def __init__(self, job: Job, context: StepContext) -> None:
        assert context.record.log
        self._job = job
        self._context = context
        self._log = LogWriter(Path(context.record.log))
        self._stderr = ""
        self._fault: OSError | None = None

    async def run(self, template: Template | None, sockets_folder: Path) -> None:
        """Raises StepFailed. Cancelling stops the step."""
        job, context = self._job, self._context
        returns = Returns(job, context)
        may_hold = context.keeps_failed_kernel and job.launch.is_python_script
        with contextlib.closing(self._log), _unedited(job):
            connection_file = new_connection_file(sockets_folder) if may_hold else None
            script = ScriptProcess(
                job.launch, template, str(context.trace_path), context.traces_syscalls, connection_file, self._on_output
            )
            endings: list[asyncio.Future[Any]] = [script.process.ended, script.held]
            with context.sampling_memory(script.process):
                try:
                    in_time, _ = await asyncio.wait(endings, timeout=job.timeout, return_when=asyncio.FIRST_COMPLETED)
                finally:
                    if script.held.done():
                        context.session.leave(script)
                    else:
                        await despite_cancellation(_close(script))
            context.trace = await context.collect_trace(script.process, is_python=job.launch.is_python)
            if script.held.done():
                script.process.set_trace_segment(None)
            for name, text in context.masker.flush_streams().items():
                self._write(name, text)
        if self._fault:
            raise self._fault
        lines = without_colours(self._stderr).strip().splitlines()[-40:]
        if not in_time:
            raise StepFailed("Timeout", past_limit("step", job.timeout), traceback=lines)
        if (code := 1 if script.held.done() else script.process.ended.result()) != 0:
            last_words = next((f": {line}" for line in reversed(lines) if line != "Execution halted"), ".")
            raise StepFailed("ScriptFailed", f"{job.file.name} {describe_ending(code)}{last_words}", traceback=lines)
        context.record.returns = returns.gather()

    def _on_output(self, name: str, text: str) -> None:
        self._write(name, self._context.masker.mask_stream(name, text))

    def _write(self, name: str, text: str) -> None:
        if name == "stderr":
            self._stderr = (self._stderr + text)[-_STDERR_KEPT:]
        try:
            self._log.write(text)
        except OSError as fault:
            self._fault = fault


@contextlib.contextmanager
def _unedited(job: Job) -> Iterator[None]:
    """Python reads a script whole. A shell and R read on from the file that they opened, as we do here."""
    if job.launch.is_python_script:
        yield
        return
    with job.file.open("rb", buffering=0) as opened:
        before = opened.read()
        yield
        opened.seek(0)
        if opened.read() != before:
            cause = "It is read bit by bit, so parts of both versions may have run."
            raise StepFailed("ScriptEdited", f"{job.file.name} was edited while it ran. {cause}")


async def _close(script: ScriptProcess) -> None:
    ended = script.process.ended
    succeeded = ended.done() and ended.result() == 0
    if not ended.done():
        script.process.interrupt()
        await asyncio.wait([ended], timeout=INTERRUPT_SECONDS)
    await script.close(spare_daemons=succeeded)
