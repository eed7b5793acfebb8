"""The calls that serve a failed run: its held kernels, resuming it, and comparing it."""

import asyncio
import contextlib
from pathlib import Path

from nbrail.engine import comparing
from nbrail.engine.engine import Engine
from nbrail.engine.watching import step_at
from nbrail.errors import BadInput, NbrailError, NotFound
from nbrail.files import is_inside, write_atomically
from nbrail.model.comparison import Comparison, HistoryPoint
from nbrail.model.reports import HeldConnection
from nbrail.model.request import Caller
from nbrail.model.run import Run, RunFilter
from nbrail.scheduling import repeating
from nbrail.scheduling.scheduler import Scheduler
from nbrail.steps.reproducing import reproduction
from nbrail.store.store import Store

_HISTORY_LENGTH = 100


class DebuggingApi:
    engine: Engine
    scheduler: Scheduler

    async def resume(self, id: str, caller: Caller, trust_unobserved: bool = False) -> Run:
        run = await self.engine.get(id)
        return await repeating.resume(self.engine, self.scheduler, run, caller, trust_unobserved=trust_unobserved)

    async def preview_resume(self, id: str, caller: Caller) -> Run:
        run = await self.engine.get(id)
        request, caller = await repeating.as_before(self.engine, self.scheduler.timetable, run, caller, resuming=True)
        return await self.engine.preview(request.model_copy(update={"trust_unobserved": False}), caller, run)

    async def held_kernel(self, id: str, step: int) -> HeldConnection:
        run = await self.engine.get(id)
        session = self.engine.holds.find(run.id, step).session
        return HeldConnection(
            connection_file=str(session.connection_file), kernel=step_at(run, step).kernel or "python3"
        )

    async def interrupt_held(self, id: str, step: int) -> None:
        if process := self.engine.holds.find((await self.engine.get(id)).id, step).session.process:
            process.interrupt()

    async def release(self, id: str) -> int:
        """How many kernels were held. It returns once they have gone."""
        holds = self.engine.holds.of_run((await self.engine.get(id)).id)
        await self.engine.holds.release(holds)
        return len(holds)

    async def reproduce(self, id: str, step: int, umask: int, root: str | None) -> str:
        """The path of a notebook beside the step's file. One that is there already may hold the user's work."""
        run = await self.engine.get(id)
        record = step_at(run, step)
        source = Path(record.file)
        suffix = f"-{step}" if run.is_pipeline else ""
        # At the top of a data job, a tagged notebook would become a step.
        path = source.parent / "reproduced" if record.shares_process else source.parent
        path /= f"{source.stem}-run-{run.id[:6]}{suffix}.ipynb"
        if root and not is_inside(path, root):
            raise BadInput(f"{source.name} is outside the Jupyter server's root folder.")
        if not path.exists():
            content = await asyncio.to_thread(reproduction, record, run.id)
            try:
                if not path.parent.exists():
                    path.parent.mkdir()
                    path.parent.chmod(0o777 & ~umask)
                write_atomically(path, content, 0o666 & ~umask)
            except OSError as error:
                raise NbrailError(f"Cannot write {path}: {error.strerror}.") from None
        return str(path)

    async def compare(self, first: str | None, second: str) -> Comparison:
        """Without `first`, the target's last success before `second` takes its place."""
        later = await self.engine.get(second)
        if first is None:
            wanted = RunFilter(target=later.target, status=["succeeded"], before=later.created_at, limit=1)
            if not (successes := await self.engine.find(wanted)):
                raise NotFound(f"{later.name} had not succeeded before run {later.id}.")
            first = successes[0].id
        earlier, sources = await self.engine.get(first), {}
        for run in (earlier, later):
            with contextlib.suppress(NotFound):
                sources[run.id] = await self.engine.store.call(Store.source_of, run.id)
        return await asyncio.to_thread(comparing.compare, earlier, later, self.engine.store.runs_folder, sources)

    async def history(self, target: str) -> list[HistoryPoint]:
        """The target's latest runs that have ended, oldest first."""
        found = await self.engine.find(RunFilter(target=target, limit=_HISTORY_LENGTH))
        ended = await self.engine.store.call(Store.get_all, [run.id for run in reversed(found) if not run.active])
        return [comparing.history_point(run) for run in ended]
