"""Runs steps on this machine."""

import asyncio
import importlib

from nbrail.kernels.kernel import KernelDied
from nbrail.kernels.pool import KernelPool
from nbrail.steps.context import Job, StepContext, StepFailed
from nbrail.steps.kedro.node import NodeJob, NodeStep
from nbrail.steps.notebook import NotebookJob, NotebookStep
from nbrail.steps.resuming import wake
from nbrail.steps.script import ScriptStep
from nbrail.tracing.policy import PRIVILEGED_PROGRAM, allows_syscall_tracing


class LocalExecutor:
    def __init__(self, kernels: KernelPool) -> None:
        self._kernels = kernels
        self._loading: asyncio.Future[object] | None = None

    async def run(self, job: Job, context: StepContext) -> None:
        """Raises StepFailed. Cancelling stops the step."""
        context.folder.mkdir(parents=True, exist_ok=True)
        context.traces_syscalls = context.traces_syscalls and allows_syscall_tracing(job.code, job.launch.env)
        try:
            await self._run_step(job, context)
        except StepFailed:
            if not (program := context.trace.privileged_program):
                raise
            message = f"The step was stopped at {program}, which cannot gain its privileges under file tracing."
            raise StepFailed(PRIVILEGED_PROGRAM, f"{message} Set NBRAIL_TRACE=0 to run it untraced.") from None

    async def _run_step(self, job: Job, context: StepContext) -> None:
        if isinstance(job, NotebookJob):
            await self._run_notebook(job, context)
        elif isinstance(job, NodeJob):
            await NodeStep(job, context).run(self._kernels)
        else:
            await self._run_script(job, context)

    async def _run_notebook(self, job: NotebookJob, context: StepContext) -> None:
        self._loading = self._loading or asyncio.ensure_future(asyncio.to_thread(_load_output_folding))
        source = context.folder / f"source{job.file.suffix.lower()}"
        await asyncio.to_thread(source.write_bytes, job.notebook.content)
        kernel = await context.session.take_kernel() or await self._kernels.acquire(
            job.launch, job.foreseen_code, traces_syscalls=context.traces_syscalls
        )
        try:
            context.record.warm, context.record.preloaded = kernel.warm, sorted(kernel.preloaded)
            await asyncio.shield(self._loading)
            if context.checkpoint and kernel.language_info is None:
                raise StepFailed("KernelDied", "The held kernel has died. Resume again to start from the top.")
            if context.checkpoint:
                await wake(kernel, context.checkpoint, job.launch, context)
            step = NotebookStep(job, context, kernel)
        except BaseException as error:
            kernel.discard()
            if isinstance(error, KernelDied):
                raise StepFailed("KernelDied", str(error)) from None
            raise
        await step.run()

    async def _run_script(self, job: Job, context: StepContext) -> None:
        (context.folder / f"source{job.file.suffix}").write_text(job.code[0], errors="surrogateescape")
        if template := await self._kernels.template_for(job.launch, job.code):
            context.record.warm, context.record.preloaded = True, sorted(template.preloaded)
        await ScriptStep(job, context).run(template, self._kernels.sockets_folder)


def _load_output_folding() -> None:
    """On a cold start this takes a while, and happens beside the template's own start."""
    importlib.import_module("nbrail.steps.transcript")
    importlib.import_module("nbformat.v4").new_output("stream")  # Compiles the schema.
