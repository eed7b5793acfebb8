"""What a storage must keep, and the removal of all else that nbrail has put there.

Files are stored by content and shared, so their age says nothing about their use. Whoever needs some lists them:

exports/PIPELINE/ID.json    for an exported file, until somebody deletes the list
uses/RUN.json               for a run that nbrail started. One on Dask cannot tell beforehand, and holds all with null.
state/PIPELINE/FOLDER.json  a data job's properties and default database, which lie in the run that last wrote them
"""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime

from nbrail.model.engines import Pruning

from .ledger import PROGRESS, RUNS, safe_name
from .storage import Entry, Storage, blob_key

STATES, _EXPORTS, _USES = "state", "exports", "uses"
# The storage may hold the user's own files too.
_BLOB = re.compile(blob_key("[0-9a-f]{64}"))
_EXPORT = re.compile(rf"{_EXPORTS}/[^/]+/[0-9a-f]{{12}}\.json")
_USE = re.compile(rf"{_USES}/[0-9a-f]{{12}}\.json")
_STATE = re.compile(rf"{STATES}/[^/]+/[^/]+\.json")


def key_of_run(run_id: str) -> str:
    return f"{_USES}/{run_id}.json"


def key_of_export(pipeline_name: str, digests: Iterable[str]) -> str:
    return f"{_EXPORTS}/{safe_name(pipeline_name)}/{hashlib.sha256(_listed(digests)).hexdigest()[:12]}.json"


def hold(storage: Storage, key: str, digests: Iterable[str] | None) -> None:
    """Call it before the files are sent, since those that are there already are not sent again."""
    if not storage.has(key):
        storage.write(key, [b"null" if digests is None else _listed(digests)])


def prune(storage: Storage, before: datetime, *, deletes: bool) -> Pruning:
    """Of what was last written before that time. It blocks."""

    def is_old(key: str) -> bool:
        return storage.written_at(key) < before

    blobs = {key: size for key, size in storage.sizes_below("blobs").items() if _BLOB.fullmatch(key) and is_old(key)}
    runs = {
        folder: files
        for folder, files in _runs(storage).items()
        if all(is_old(key) for key in files if key.startswith(f"{folder}/{PROGRESS}/"))
    }
    # The lists are read last, so that they cover what has begun meanwhile.
    uses = _keys(storage, _USES, _USE)
    lapsed = set(filter(is_old, uses))
    lists = [json.loads(storage.read(key)) for key in (*_keys(storage, _EXPORTS, _EXPORT), *(uses - lapsed))]
    states = [json.loads(storage.read(key)) for key in _keys(storage, STATES, _STATE)]
    needed = {blob_key(digest) for digests in lists for digest in digests or ()}
    needed |= {Entry.model_validate(entry).key for entries in states for entry in entries}

    runs = {folder: files for folder, files in runs.items() if needed.isdisjoint(files)}
    blobs = {} if None in lists else {key: size for key, size in blobs.items() if key not in needed}
    if deletes:
        for key in (*blobs, *lapsed):
            storage.remove(key)
        for folder in runs:
            storage.remove_folder(folder)
    return Pruning(
        storage=storage.url,
        runs=[folder.removeprefix(f"{RUNS}/") for folder in sorted(runs)],
        shared_files=len(blobs),
        bytes=sum(size for files in (blobs, *runs.values()) for size in files.values()),
        is_in_use=None in lists,
        deleted=deletes,
    )


def _listed(digests: Iterable[str]) -> bytes:
    return json.dumps(sorted(set(digests))).encode()


def _keys(storage: Storage, folder: str, form: re.Pattern[str]) -> set[str]:
    return set(filter(form.fullmatch, storage.sizes_below(folder)))


def _runs(storage: Storage) -> dict[str, dict[str, int]]:
    """The sizes of each run's files, by its folder."""
    folders: dict[str, dict[str, int]] = defaultdict(dict)
    for key, size in storage.sizes_below(RUNS).items():
        folders["/".join(key.split("/")[:3])][key] = size
    return {
        folder: files
        for folder, files in folders.items()
        if any(key.startswith(f"{folder}/{PROGRESS}/") for key in files)
    }
