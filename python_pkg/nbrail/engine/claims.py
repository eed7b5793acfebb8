"""Makes runs that declare the same output take turns.

They take turns as whole runs. Were it only the writing steps, one run could replace a file while the other reads it.
Claims are locked files in the home, so they hold between processes and end with their owner.
"""

import asyncio
import contextlib
import fcntl
import glob
import json
import os
import time
from collections.abc import AsyncIterator, Callable
from pathlib import Path

from nbrail.store.owners import is_unlocked

from .overlaps import find_overlap

_POLL_SECONDS = 0.05


@contextlib.asynccontextmanager
async def turn(
    folder: Path, run_id: str, outputs: list[str], parent_id: str | None, on_wait: Callable[[str], None]
) -> AsyncIterator[None]:
    """`outputs` are absolute globs. A run does not wait for those that started it, since they wait for it."""
    if not outputs and not parent_id:
        yield
        return
    folder.mkdir(exist_ok=True)
    draft = folder / f".{run_id}"
    with draft.open("w") as claim:
        fcntl.flock(claim, fcntl.LOCK_EX)
        parents = [_read(each) for each in folder.glob(f"*-{glob.escape(parent_id)}")] if parent_id else []
        ancestors = [parent_id, *(each for parent in parents for each in parent["ancestors"])]
        json.dump({"outputs": outputs, "ancestors": ancestors}, claim)
        claim.flush()
        path, earlier = _join_line(draft, run_id)
        try:
            for other in earlier:
                other_id, theirs = other.name.partition("-")[2], _read(other)["outputs"]
                shared = await asyncio.to_thread(find_overlap, outputs, theirs)
                # One that waits for an ancestor of ours cannot go first.
                if shared and other_id not in ancestors and not _waits_for(folder, theirs, ancestors):
                    on_wait(f"It waited for run {other_id}, which also writes {shared}.")
                    while other.exists() and not is_unlocked(other):
                        await asyncio.sleep(_POLL_SECONDS)
            yield
        finally:
            path.unlink(missing_ok=True)


def _join_line(draft: Path, run_id: str) -> tuple[Path, list[Path]]:
    lock = os.open(draft.parent, os.O_RDONLY)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)
        earlier = []
        for other in sorted(draft.parent.glob("[!.]*")):
            if is_unlocked(other):
                other.unlink(missing_ok=True)
            else:
                earlier.append(other)
        return draft.rename(draft.with_name(f"{time.time_ns()}-{run_id}")), earlier
    finally:
        os.close(lock)


def _waits_for(folder: Path, outputs: list[str], run_ids: list[str | None]) -> bool:
    claims = (path for run_id in filter(None, run_ids) for path in folder.glob(f"*-{glob.escape(run_id)}"))
    return any(find_overlap(outputs, _read(path)["outputs"]) for path in claims)


def _read(path: Path) -> dict[str, list[str]]:
    try:
        return dict(json.loads(path.read_text()))
    except FileNotFoundError:
        return {"outputs": [], "ancestors": []}
