"""Streams of events about runs. Each reads from the store and the run's files, so it can start at any time."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Iterator
from pathlib import Path

from nbrail.errors import NotFound
from nbrail.model.events import CellsUpdated, Event, LogText, RunDeleted, RunUpdated, Watching
from nbrail.model.run import ACTIVE, Run, RunFilter, RunSummary, StepRun
from nbrail.store.journal import JournalReader
from nbrail.store.logs import read_log

from .engine import POLL_SECONDS, Engine

_FOREIGN_LIST_SECONDS = 1
_CELLS_IN_AN_EVENT = 100


async def watch_runs(engine: Engine, root: str) -> AsyncIterator[Event]:
    """Changes to any run whose target is inside `root`, without its steps. It never ends."""
    latest = RunFilter(root=root, limit=50)
    loop = asyncio.get_running_loop()
    with engine.feed.subscribe() as subscription:
        known = {run.id: run for run in await engine.find(latest)}
        yield Watching()
        next_look = loop.time() + _FOREIGN_LIST_SECONDS
        while True:
            for change in await subscription.next(_FOREIGN_LIST_SECONDS):
                if Path(change.run.target).is_relative_to(root):
                    known[change.run.id] = summary = change.run.summary()
                    yield RunDeleted(run=summary) if change.deleted else RunUpdated(run=summary)
            if loop.time() >= next_look:
                # Other installations write to the same store, and tell nobody.
                found: list[RunSummary] = await engine.find(latest)
                for run in found:
                    if run.id not in engine.executions and known.get(run.id) != run:
                        yield RunUpdated(run=run)
                known, next_look = {run.id: run for run in found}, loop.time() + _FOREIGN_LIST_SECONDS


async def watch_run(engine: Engine, run_id: str, with_logs: bool) -> AsyncIterator[Event]:
    """The whole run, then its changes, with an event a few times a second. The last one shows it ended."""
    offsets: dict[int, int] = {}
    async for run, positions in _states(engine, run_id):
        # Taken first: what is sent must not show the run ended while its log is still to come.
        update = RunUpdated(run=run.summary(), steps={position: run.steps[position] for position in sorted(positions)})
        for position, step in enumerate(run.steps) if with_logs else ():
            if step.status == "running" or (position in positions and not step.cached_from):
                for event in _new_log_text(step, position, offsets.get(position, 0)):
                    offsets[position] = event.end
                    yield event
        yield update


async def follow_step(engine: Engine, run_id: str, position: int, log_offset: int) -> AsyncIterator[Event]:
    """A step's executed notebook and log, as they fill in."""
    step_at(await engine.get(run_id), position)
    notebook, journal = None, None
    with contextlib.ExitStack() as journals:
        async for run, _ in _states(engine, run_id):
            step = run.steps[position]
            has_ended = step.status not in ("pending", *ACTIVE)
            if step.notebook and step.notebook != notebook:  # A retry has a notebook of its own.
                notebook, journal = step.notebook, JournalReader(Path(step.notebook))
                journals.callback(journal.close)
            cells = list((await asyncio.to_thread(journal.read_changes)).items()) if journal else []
            for start in range(0, len(cells), _CELLS_IN_AN_EVENT):
                yield CellsUpdated(cells=dict(cells[start : start + _CELLS_IN_AN_EVENT]))
            for event in _new_log_text(step, position, log_offset):
                log_offset = event.end
                yield event
            if has_ended:
                return


def step_at(run: Run, position: int) -> StepRun:
    if not 0 <= position < len(run.steps):
        raise NotFound(f"Run {run.id} has no step {position}.")
    return run.steps[position]


async def _states(engine: Engine, run_id: str) -> AsyncIterator[tuple[Run, set[int]]]:
    """The run and the steps that changed: at once, at each change, and now and then, until it is seen to have ended."""
    run_id = (await engine.get(run_id)).id
    with engine.feed.subscribe(run_id) as subscription:
        run = await engine.get(run_id)
        positions = set(range(len(run.steps)))
        while True:
            active = run.active
            yield run, positions
            if not active:
                return
            if changes := await subscription.next(POLL_SECONDS):
                run, positions = changes[0].run, changes[0].steps
            elif run_id in engine.executions:
                positions = set()
            else:
                run, earlier = await engine.get(run_id), run
                positions = {at for at, step in enumerate(run.steps) if earlier.steps[at : at + 1] != [step]}


def _new_log_text(step: StepRun, position: int, offset: int) -> Iterator[LogText]:
    while step.log:
        text, start, offset = read_log(Path(step.log), offset)
        if not text:
            return
        yield LogText(step=position, text=text, start=start, end=offset)
