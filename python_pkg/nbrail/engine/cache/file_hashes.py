"""Compares files by content, reading them only when their size or times have changed."""

import functools
import hashlib
import os
from pathlib import Path

from nbrail.model.result import FileState
from nbrail.runtime.file_state import get_file_version
from nbrail.runtime.frozen import MANIFEST_NAME, working_path

# A run without `--changed` spends no time on hashing larger files, or more files than this.
_MAX_HASHED_BYTES = 64 << 20
MAX_HASHED_FILES = 10_000
_STEP_SUFFIXES = (".ipynb", ".sh", ".r", ".sql", ".rail.yaml", ".pipeline")


def get_file_state(path: str, *, hashes_large_files: bool) -> FileState:
    version = get_file_version(path)
    is_hashed = os.path.isfile(path) and (hashes_large_files or os.path.getsize(path) <= _MAX_HASHED_BYTES)
    return FileState(version=version, digest=compute_content_digest(path, version) if is_hashed else None)


@functools.lru_cache(maxsize=65536)
def compute_content_digest(path: str, version: int) -> str | None:
    """Return a digest of the file's content and mode, or None if it cannot be read at this `version`."""
    if not os.path.isfile(path):  # Reading a named pipe would never end.
        return None
    try:
        with open(path, "rb") as file:
            digest = f"{hashlib.file_digest(file, 'sha256').hexdigest()}-{os.fstat(file.fileno()).st_mode:o}"
    except OSError:
        return None
    return digest if get_file_version(path) == version else None


@functools.lru_cache(maxsize=64)
def hash_shared_snapshot_files(snapshot_directory: str) -> list[tuple[str, str]]:
    """Hash what any step may read of a deployed snapshot. The steps' own files are compared one by one."""
    paths = (path for path in Path(snapshot_directory).rglob("*") if path.is_file())
    return sorted(
        (working_path(path), hashlib.sha256(path.read_bytes()).hexdigest())
        for path in paths
        if not path.name.lower().endswith(_STEP_SUFFIXES) and path.name != MANIFEST_NAME
    )
