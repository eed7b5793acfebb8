"""Moves files between the project and a Dask worker in pieces, where the two share no storage."""

import asyncio
import os
from collections.abc import Iterator
from pathlib import Path

from nbrail.portable.storage import CHUNK, Entry, blob_key, checked

from .dask_cluster import Cluster

Piece = tuple[str, bytes, bool]


async def deliver(cluster: Cluster, worker: str, token: str, sources: dict[str, tuple[Entry, str]]) -> None:
    """`sources` has an entry and its file for each digest. The worker gets those that it does not have."""
    batches = _batches([sources[digest] for digest in await cluster.call(worker, "missing", token)])
    while batch := await asyncio.to_thread(lambda: next(batches, None)):
        await cluster.call(worker, "put", token, batch)


async def collect(cluster: Cluster, worker: str, entries: list[Entry], at_hand: dict[str, bytes], folder: Path) -> None:
    """Makes `folder` a storage that has the entries. `at_hand` came with the report."""

    def write(pieces: list[tuple[str, bytes]]) -> None:
        os.makedirs(folder / blob_key(""), exist_ok=True)
        for digest, content in pieces:
            with open(folder / blob_key(os.path.basename(digest)), "ab") as file:
                file.write(content)

    write(list(at_hand.items()))
    sizes = {entry.digest: entry.size for entry in entries if entry.has_content and entry.digest not in at_hand}
    wanted: list[tuple[str, int]] = []
    pieces = [(digest, start) for digest, size in sizes.items() for start in range(0, size or 1, CHUNK)]
    load = 0
    for digest, start in pieces:
        wanted.append((digest, start))
        load += min(CHUNK, sizes[digest] - start)
        if load >= CHUNK or (digest, start) == pieces[-1]:
            contents = await cluster.call(worker, "get", wanted)
            await asyncio.to_thread(
                write, [(each, content) for (each, _), content in zip(wanted, contents, strict=True)]
            )
            wanted, load = [], 0


def _batches(files: list[tuple[Entry, str]]) -> Iterator[list[Piece]]:
    batch: list[Piece] = []
    load = 0
    for entry, source in files:
        with open(source, "rb") as file:
            for content in checked(entry, file):
                batch.append((entry.digest, content, False))
                if (load := load + len(content)) >= CHUNK:
                    yield batch
                    batch, load = [], 0
        # Only now is it known to be what its digest says, and fit for the worker's cache.
        batch.append((entry.digest, b"", True))
    yield batch
