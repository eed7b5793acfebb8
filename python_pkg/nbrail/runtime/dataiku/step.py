"""Runs one step of a pipeline in a recipe, with nbrail's portable runner. Its folder holds all that it leaves."""

from __future__ import annotations

import importlib
import json
import shutil
import sys
import zipfile
from pathlib import Path
from typing import Any

from .paths import files_in
from .storage import Folder, workplace

_RUN = "dss"
# The runner's own records, in one file: hidden ones may not be listed in a managed folder.
_RECORDS = "nbrail.json"
_JOB_STATE = "nbrail-state.zip"


def run_step(
    task: str,
    *,
    target: str,
    params: dict[str, Any],
    make_folders: list[str],
    raw: Folder | None,
    earlier: list[Folder],
    output: Folder,
) -> None:
    """`earlier` has the folders of all steps before it, in order."""
    with workplace() as scratch:
        source, storage = scratch / "source", scratch / "storage"
        if target == ".":  # A data job, whose name and task id come from its directory's name.
            (scratch / "job").mkdir()
            source = source.rename(scratch / "job" / task)
        for path in make_folders:
            (source / path).mkdir(parents=True, exist_ok=True)
        if raw:
            raw.download(source, raw.filled_paths())
        state_keys = _restore_job_state(output, storage)
        for folder in earlier:
            _restore(folder, storage, source)
        before = _versions(storage)
        shutil.unpack_archive(Path(__file__).parents[1] / "runner.zip", scratch / "runner")
        sys.path.insert(0, str(scratch / "runner"))
        runner = importlib.import_module("nbrail.portable.entry")
        status = runner.run_task_of(str(source / target), task, params, _RUN, str(storage))
        # After a failure too: the executed notebook shows what went wrong.
        changed_keys = [path for path, now in _versions(storage).items() if now != before.get(path)]
        state_keys |= {key for key in changed_keys if key.startswith("state/")}
        _publish(changed_keys, state_keys, output, storage, source)
    if status == "failed":
        raise RuntimeError(f"The step failed. The folder {output.name} has its log.")


def _versions(storage: Path) -> dict[str, int]:
    return {path: (storage / path).stat().st_mtime_ns for path in files_in(storage) if not path.startswith("blobs/")}


def _publish(paths: list[str], state_keys: set[str], output: Folder, storage: Path, source: Path) -> None:
    """The runner's paths are runs/PIPELINE/RUN/STEP/…, and the folder's are STEP/…."""
    records = [path for path in paths if not path.startswith("runs/") or path.split("/")[3] == ".progress"]
    files = [path.split("/", 3) for path in paths if path not in records]
    run = "/".join(files[0][:3]) if files else ""
    kept = {"run": run, "source": str(source), "records": {path: (storage / path).read_text() for path in records}}
    (storage / run).mkdir(exist_ok=True)
    (storage / run / _RECORDS).write_text(json.dumps(kept))
    state_paths = _archive_job_state(state_keys, storage, storage / run / _JOB_STATE)
    output.upload(storage / run, [*(parts[3] for parts in files), _RECORDS, *state_paths])


def _archive_job_state(state_keys: set[str], storage: Path, archive_path: Path) -> list[str]:
    """Save the properties and default databases that `state_keys` list. Return the archive's name, if there is one."""
    if not state_keys:
        return []
    with zipfile.ZipFile(archive_path, "w") as archive:
        for key in sorted(state_keys):
            entries = json.loads((storage / key).read_text())
            for entry in entries:
                # Under its digest, since the next build reuses this build's keys.
                blob_key = f"blobs/{entry['digest']}"
                if blob_key not in archive.namelist():
                    archive.write(storage / (entry["name"] or blob_key), blob_key)
            archive.writestr(key, json.dumps([{**entry, "name": None} for entry in entries]))
    return [archive_path.name]


def _restore_job_state(output: Folder, storage: Path) -> set[str]:
    """Unpack what the previous build archived, and return its state keys."""
    if _JOB_STATE not in output.paths():
        return set()
    output.download(storage.parent, [_JOB_STATE])
    with zipfile.ZipFile(storage.parent / _JOB_STATE) as archive:
        archive.extractall(storage)
        return {key for key in archive.namelist() if key.startswith("state/")}


def _restore(folder: Folder, storage: Path, source: Path) -> None:
    paths = [path for path in folder.filled_paths() if path not in (_RECORDS, _JOB_STATE)]
    folder.download(storage.parent, [_RECORDS])
    kept = json.loads((storage.parent / _RECORDS).read_text())
    folder.download(storage / kept["run"], paths)
    # Each recipe has its copy of the source in another place.
    then, now = (json.dumps(each)[1:-1] for each in (kept["source"], str(source)))
    for path, text in kept["records"].items():
        (storage / path).parent.mkdir(parents=True, exist_ok=True)
        (storage / path).write_text(text.replace(then, now))
