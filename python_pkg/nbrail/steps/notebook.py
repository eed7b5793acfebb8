"""Runs a notebook's cells in a kernel."""

import asyncio
from dataclasses import dataclass, replace
from typing import Any

from nbrail.formats.notebook import Cell, Notebook
from nbrail.kernels.kernel import Kernel, KernelDied
from nbrail.kernels.process import describe_ending
from nbrail.runtime.tracing.access_log import BASE_SEGMENT

from . import in_kernel
from .cell_errors import SKIP_REMAINING_STEPS, find_cell_error, is_successful_exit
from .context import INTERRUPT_SECONDS, Job, StepContext, StepFailed, despite_cancellation, past_limit
from .in_kernel import DataJob
from .resuming import with_notes
from .returns import Returns
from .session import EXIT_SECONDS, Checkpoint, Passed


@dataclass(frozen=True)
class NotebookJob(Job):
    notebook: Notebook
    # With the cell that sets `params`.
    cells: list[Cell]
    language: str
    cell_timeout: float | None
    data_job: DataJob
    # Whether later steps will use its kernel.
    shares_kernel: bool
    # The Python that the kernel will run, over all those steps.
    foreseen_code: list[str]

    @property
    def selected(self) -> list[tuple[int, Cell]]:
        return [(index, cell) for index, cell in enumerate(self.cells) if self.notebook.runs(cell)]

    @property
    def is_wrapped(self) -> bool:
        """Whether its one cell only shows a .sql or .py file, which is what really runs."""
        return self.file.suffix.lower() != ".ipynb"


class NotebookStep:
    def __init__(self, job: NotebookJob, context: StepContext, kernel: Kernel) -> None:
        # Imported here, since nbclient can load while the first template does.
        from .transcript import Transcript

        self._job = job
        self._context = context
        self._kernel = kernel
        self._cell: Cell | None = None
        # Whether holding the kernel rolled back writes of cells that passed, so that a resume must repeat them.
        self._was_rolled_back = False
        self._returns = Returns(job, context)
        spec = job.launch.spec
        assert spec
        metadata: dict[str, Any] = {
            **job.notebook.metadata,
            "kernelspec": {"name": spec.name, "display_name": spec.display_name, "language": spec.language},
            "nbrail": {"run": context.run_id},
            # Where scrapbook and other readers of papermill's notebooks look.
            "papermill": {"parameters": job.params},
        }
        selected = [cell for _, cell in job.selected]
        self._checkpoint = context.checkpoint or Checkpoint([])
        cells = with_notes(job.cells, selected, self._checkpoint)
        self._selected = [(index, cell) for index, cell in enumerate(cells) if job.notebook.runs(cell)]
        carried = {
            index: replace(passed, cell=cell)
            for (index, cell), passed in zip(self._selected, self._checkpoint.passed, strict=False)
        }
        self._executed = self._passed = len(carried)
        if context.checkpoint:
            metadata["nbrail"]["resumed"] = True
        self._transcript = Transcript(context, kernel, cells, metadata, carried)

    async def run(self) -> None:
        """Raises StepFailed. Cancelling stops the step, and keeps what it has produced."""
        succeeded = keep = False
        with self._context.sampling_memory(self._kernel.process):
            try:
                await self._run_cells()
                succeeded, keep = True, self._job.shares_kernel and not self._context.skips_the_rest
            except StepFailed:
                keep = self._context.keeps_failed_kernel
                raise
            finally:
                await despite_cancellation(self._close(succeeded, keep))
        outputs = (output for cell in self._transcript.notebook.cells for output in cell.get("outputs", ()))
        self._context.record.returns = self._returns.gather(outputs)

    async def _run_cells(self) -> None:
        job, step_limit = self._job, asyncio.timeout(self._job.timeout)
        try:
            async with step_limit:
                await self._begin()
                for index, cell in self._selected[self._passed :]:
                    if not await self._run_cell(index, cell):
                        break
                self._cell = None
                await self._end()
        except KernelDied as death:
            last_words = "" if self._executed else self._transcript.last_process_output.strip()
            raise self._failure("KernelDied", f"{death} {last_words}".strip(), announce=True) from None
        except TimeoutError:
            what, seconds = ("step", job.timeout) if step_limit.expired() else ("cell", job.cell_timeout)
            raise self._failure("Timeout", past_limit(what, seconds), announce=True) from None

    async def _begin(self) -> None:
        kernel, job = self._kernel, self._job
        is_used = kernel.language_info is not None
        kernel.listen(self._transcript)
        if is_used:
            kernel.process.set_trace_segment(BASE_SEGMENT)
            if not self._context.checkpoint:
                kernel.process.events.merge_segments()
        if not is_used:
            kernel.language_info = await kernel.start()
        self._transcript.notebook.metadata["language_info"] = kernel.language_info
        if job.language == "r":
            await self._run_own(in_kernel.R_QUIT_HOOK)
        # A notebook that goes on keeps all that it has.
        if job.launch.is_python and (job.is_wrapped or not self._context.checkpoint):
            wrapped = job.file if job.is_wrapped else None
            reply = await self._run_own(
                in_kernel.begin(
                    self._context.trace_path,
                    job.data_job,
                    wrapped,
                    reset=is_used,
                    traces_syscalls=self._context.traces_syscalls,
                )
            )
            # Under a Python that is too old for it, a notebook goes without job_input, and is not watched.
            if wrapped:
                self._check(reply)

    async def _run_cell(self, index: int, cell: Cell) -> bool:
        """False if the notebook ends itself here."""
        self._cell = cell
        self._executed += 1
        request_id = f"{self._context.run_id}-{self._context.record.id}-{self._executed}"
        self._kernel.process.set_trace_segment(cell.id)
        # Sent first, so that the kernel works while the last cell is being recorded.
        source = in_kernel.RUN_STEP if self._job.is_wrapped else cell.executed_source or cell.source
        answer = self._kernel.execute(request_id, source, cell.id)
        self._transcript.begin_cell(index, cell, request_id)
        reply = await (asyncio.wait_for(answer, self._job.cell_timeout) if self._job.cell_timeout else answer)
        if self._transcript.fault:
            raise self._transcript.fault

        error = find_cell_error(reply, self._transcript.displayed_errors, self._transcript.notebook.cells[index])
        self._context.skips_the_rest = error is not None and error["ename"] == SKIP_REMAINING_STEPS
        ends_here = error is not None and is_successful_exit(error)
        passed = error is None or ends_here or "raises-exception" in cell.tags
        self._transcript.end_cell(self._executed, passed=passed)
        self._passed += passed
        if error and not passed:
            raise self._failure(error["ename"], error["evalue"], error["traceback"])
        return not ends_here

    async def _end(self) -> None:
        job = self._job
        self._kernel.process.set_trace_segment(BASE_SEGMENT)
        if job.launch.is_python:
            self._check(await self._run_own(in_kernel.END))
        if job.returns and (code := in_kernel.write_returns(job.language, self._returns.variables_path, job.returns)):
            self._check(await self._run_own(code), "BadReturn")

    async def _run_own(self, code: str) -> dict[str, Any]:
        return await self._kernel.execute(f"{in_kernel.OWN_REQUEST}{self._executed}", code, None)

    def _check(self, reply: dict[str, Any], name: str | None = None) -> None:
        if reply["status"] != "ok":
            raise self._failure(name or reply.get("ename", "Error"), reply.get("evalue", ""), announce=True)

    def _failure(
        self, name: str, message: str, traceback: list[str] | None = None, *, announce: bool = False
    ) -> StepFailed:
        mask = self._context.masker.mask
        if announce:
            self._transcript.log.write_line(mask(f"{name}: {message}"))
        failure = StepFailed(name, mask(message), traceback=mask(traceback or []))
        if (cell := self._cell) and not self._job.is_wrapped:
            failure.error.cell, failure.error.source = cell.position, mask(cell.source)
            failure.error.cell_id = cell.id if cell.id_is_original else None
        return failure

    async def _close(self, succeeded: bool, keep: bool) -> None:
        kernel, kept = self._kernel, False
        try:
            patience = EXIT_SECONDS
            if kernel.is_busy:
                # So that `finally` blocks run, and the traceback shows where the cell was.
                await kernel.interrupt_and_wait(INTERRUPT_SECONDS)
                patience = 0 if kernel.is_busy else INTERRUPT_SECONDS
            self._transcript.end_cell(self._executed, passed=False)
            self._transcript.end()
            if keep and patience and await self._pause(hold=not succeeded):
                kernel.listen(None)
                self._context.session.leave(kernel, None if succeeded else self._new_checkpoint())
                kept = True
            elif not await kernel.finish(patience) and patience == EXIT_SECONDS:
                self._context.notice(f"The kernel was stopped, as it had not exited {patience} s after its last cell.")
                await kernel.interrupt_and_wait(EXIT_SECONDS)
            elif succeeded and kernel.process.ended.done() and (exit_code := kernel.process.ended.result()):
                message = f"The kernel {describe_ending(exit_code)} after the last cell."
                raise self._failure("KernelDied", message, announce=True)
            await self._collect_trace(is_held=kept and not succeeded)
        finally:
            if not kept:
                await kernel.close(spare_daemons=succeeded)
            await self._transcript.close()

    async def _collect_trace(self, *, is_held: bool) -> None:
        context, process, is_python = self._context, self._kernel.process, self._job.launch.is_python
        context.trace = await context.collect_trace(process, is_python=is_python)
        if is_held:
            process.set_trace_segment(None)
            if self._cell:  # Mending a file that only the failed cell reads is a usual fix.
                process.events.discard_inputs(self._cell.id)
            context.passed_cells_trace = await context.summarize_trace(process, is_python=is_python)
            if failed_cell := self._cell and context.trace.cells.get(self._cell.id):
                for path in failed_cell.written:
                    context.passed_cells_trace.written.pop(path, None)

    def _new_checkpoint(self) -> Checkpoint:
        seconds = {time.id: time.seconds for time in self._context.record.cell_times}
        executed = self._transcript.notebook.cells
        # A wrapped file whose end failed has to run again, since its one cell is all that there is.
        passed = [] if self._job.is_wrapped or self._was_rolled_back else self._selected[: self._passed]
        return Checkpoint(
            [Passed(cell, executed[index], seconds.get(cell.id)) for index, cell in passed],
            self._checkpoint.notes,
            self._job.launch.env | self._job.launch.run_env,
        )

    async def _pause(self, *, hold: bool) -> bool:
        """Has the kernel write what it would at its exit. False if it is in no state to be kept."""
        kernel = self._kernel
        if kernel.process.ended.done() or kernel.language_info is None:
            return False
        try:
            if self._job.launch.is_python:
                reply = await asyncio.wait_for(self._run_own(in_kernel.pause(hold=hold)), EXIT_SECONDS)
                self._was_rolled_back = reply.get("ename") == "UncommittedTransactionError"
        except (KernelDied, TimeoutError):
            return False
        return True
