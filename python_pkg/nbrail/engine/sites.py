"""Where a run's steps are carried out. The engine drives every site in the same way."""

import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable
from pathlib import Path
from typing import Protocol

from nbrail.executors.local import LocalExecutor
from nbrail.kernels.packages import installed_versions
from nbrail.steps.context import Job, StepContext

from .graph import Item
from .plan import Plan
from .recorder import Recorder
from .results import Results
from .slots import Slots


class Site(Protocol):
    """One for each run."""

    # None for this machine.
    name: str | None
    slots: Slots

    def attend(self, recorder: Recorder) -> contextlib.AbstractAsyncContextManager[None]:
        """Steps run within it. It may raise NbrailError, which fails the run."""

    async def run(self, item: Item, job: Job, context: StepContext) -> None:
        """Leaves the step's files in the project. Raises StepFailed. Cancelling stops the step."""


# Gives the site that a request's `engine` names, once it has passed its checks. Raises BadInput.
SiteFinder = Callable[[Plan, Results, Path], Awaitable[Site]]


class LocalSite:
    name: str | None = None

    def __init__(self, executor: LocalExecutor, slots: Slots) -> None:
        self.slots = slots
        self._executor = executor
        self._recorder: Recorder

    @contextlib.asynccontextmanager
    async def attend(self, recorder: Recorder) -> AsyncIterator[None]:
        self._recorder = recorder
        yield

    async def run(self, item: Item, job: Job, context: StepContext) -> None:
        self._recorder.note_packages(installed_versions(job.launch))
        await self._executor.run(job, context)
