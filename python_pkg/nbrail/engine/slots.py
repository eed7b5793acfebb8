"""The queue. It admits steps while the machine has room, sharing it between runs, each run's longest path first."""

import asyncio
import contextlib
import heapq
import itertools
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

# A run's id and a step's name.
Holder = tuple[str, str]


@dataclass(eq=False)
class Ticket:
    holder: Holder
    cpu: float
    memory: int
    # Seconds from this step's start to the end of the run, at best.
    rank: float
    on_admit: Callable[["Ticket"], None]


@dataclass(eq=False)
class Line:
    """One run's steps."""

    # The run's own limit, which may be above or below the machine's.
    workers: int | None
    is_nested: bool
    waiting: list[tuple[float, int, Ticket]] = field(default_factory=list)
    running: set[Ticket] = field(default_factory=set)


class Slots:
    def __init__(self, workers: int, memory: int) -> None:
        self.workers = workers
        self._memory = memory
        self._lines: list[Line] = []
        self._lenders: Counter[Holder] = Counter()
        self._arrivals = itertools.count()
        self._admission: asyncio.Handle | None = None

    @contextlib.contextmanager
    def line(self, workers: int | None, parent: Holder | None) -> Iterator[Line]:
        """A step that waits for a run of its own takes no room meanwhile, so nested runs cannot deadlock."""
        line, lent = Line(workers, parent is not None), Counter([parent] if parent else [])
        self._lines.append(line)
        self._lenders += lent
        try:
            yield line
        finally:
            self._lines.remove(line)
            self._lenders -= lent
            self._admit_soon()

    def resize(self, workers: int) -> None:
        self.workers = workers
        self._admit_soon()

    def request(self, line: Line, ticket: Ticket) -> None:
        heapq.heappush(line.waiting, (-ticket.rank, next(self._arrivals), ticket))
        self._admit_soon()

    def release(self, line: Line, ticket: Ticket) -> None:
        line.running.discard(ticket)
        self._admit_soon()

    def _admit_soon(self) -> None:
        # Not at once: all the steps that have just become ready must be there to choose from.
        self._admission = self._admission or asyncio.get_running_loop().call_soon(self._admit)

    def _admit(self) -> None:
        self._admission = None
        while self._admit_one():
            pass

    def _admit_one(self) -> bool:
        busy = [ticket for line in self._lines for ticket in line.running if ticket.holder not in self._lenders]
        cpu, memory = sum(ticket.cpu for ticket in busy), sum(ticket.memory for ticket in busy)
        wanting = [line for line in self._lines if line.waiting and len(line.running) < (line.workers or 1 << 30)]
        for place, line in enumerate(sorted(wanting, key=lambda line: (not line.is_nested, len(line.running)))):
            ticket = line.waiting[0][2]
            room = max(self.workers, line.workers or 0)
            # None may overtake a large step that is waiting for room, except into room of its own asking.
            may_go = place == 0 or cpu >= self.workers
            # One that is larger than the machine runs alone.
            if may_go and (not busy or (cpu + ticket.cpu <= room and memory + ticket.memory <= self._memory)):
                heapq.heappop(line.waiting)
                line.running.add(ticket)
                ticket.on_admit(ticket)
                return True
        return False
