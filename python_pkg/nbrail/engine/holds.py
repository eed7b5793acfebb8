"""Kernels that are kept after a failure, within bounds of time, number and memory."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta

from nbrail.errors import NotFound
from nbrail.model.base import now
from nbrail.model.result import Fingerprint
from nbrail.model.run import HeldKernel, StepRun
from nbrail.steps.context import despite_cancellation
from nbrail.steps.session import Session

MAX_HOLDS = 8
# Shares of the machine's memory: what holds may use together, and what must stay available.
_MEMORY_SHARE = 0.5
_PRESSURE_SHARE = 0.1


@dataclass(eq=False)
class Hold:
    run_id: str
    step: int
    name: str
    completed_cells: int
    session: Session
    # What the kernel's state rests on.
    fingerprint: Fingerprint
    until: datetime
    memory: int


class Holds:
    def __init__(self, seconds: float, memory: int, available_memory: Callable[[], int]) -> None:
        self.on_change: Callable[[str], object] = lambda _: None
        self._holds: list[Hold] = []
        self._lifetime = timedelta(seconds=seconds)
        self._memory = memory
        self._available_memory = available_memory
        self._closing: set[asyncio.Task[None]] = set()

    def __len__(self) -> int:
        return len(self._holds)

    @property
    def run_ids(self) -> set[str]:
        return {hold.run_id for hold in self._holds}

    def add(self, run_id: str, step: StepRun, session: Session, fingerprint: Fingerprint) -> None:
        until, memory = now() + self._lifetime, step.peak_memory or 0
        self._holds.append(Hold(run_id, step.id, step.name, step.completed_cells, session, fingerprint, until, memory))
        self.on_change(run_id)
        while len(self._holds) > MAX_HOLDS:
            self.release_soon(self._holds[0])

    def of_run(self, run_id: str) -> list[Hold]:
        return [hold for hold in self._holds if hold.run_id == run_id and hold.session.process]

    def shown_for(self, run_id: str) -> list[HeldKernel]:
        return [
            HeldKernel(step=hold.step, name=hold.name, until=hold.until, memory=hold.memory)
            for hold in self.of_run(run_id)
        ]

    def find(self, run_id: str, step: int) -> Hold:
        if not (found := [hold for hold in self.of_run(run_id) if hold.step == step]):
            raise NotFound(f"No kernel is held for step {step} of run {run_id}.")
        return found[0]

    def take(self, hold: Hold) -> bool:
        """Ends the hold, but not its kernel. False if it has ended already."""
        if hold not in self._holds:
            return False
        self._holds.remove(hold)
        self.on_change(hold.run_id)
        return True

    def release_soon(self, hold: Hold) -> None:
        if self.take(hold):
            self._closing.add(task := asyncio.create_task(hold.session.close()))
            task.add_done_callback(self._closing.discard)

    async def release(self, holds: list[Hold]) -> None:
        """Returns once their processes have gone."""
        for hold in holds:
            self.release_soon(hold)
        await despite_cancellation(asyncio.gather(*self._closing))

    async def close(self) -> None:
        await self.release(list(self._holds))

    async def review(self) -> None:
        """Call it every second or so."""
        for hold in list(self._holds):
            if (process := hold.session.process) and now() < hold.until:
                hold.memory = await asyncio.to_thread(process.sample_memory)
            else:
                self.release_soon(hold)
        if self._holds and not self._closing:
            too_much = sum(hold.memory for hold in self._holds) > _MEMORY_SHARE * self._memory
            if too_much or self._available_memory() < _PRESSURE_SHARE * self._memory:
                self.release_soon(max(self._holds, key=lambda hold: hold.memory))
