"""Summarizes the state of a path, so that a later change can be detected without reading the file."""

from __future__ import annotations

import os
import stat
import zlib
from collections.abc import Iterable

MISSING = "missing"
DIRECTORY = "directory"
LINK = "link to "
# Separates a file's modification time from the rest of its path state.
TIME_SEPARATOR = "\0"

_IGNORED_ENTRIES = ("__pycache__", ".ipynb_checkpoints")
_MODULE_SUFFIXES = (".py", ".pyc", ".so")

# The audit tracer wraps these functions of `os`, and must not record its own calls.
_stat, _lstat, _readlink = os.stat, os.lstat, os.readlink


def get_file_version(path: str) -> int:
    """Return a number that changes whenever the file does, or 0 if `path` is missing."""
    try:
        return compute_version(_stat(path))
    except (OSError, ValueError):
        return 0


def compute_version(status: os.stat_result) -> int:
    return hash((status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino))


def get_installed_version(path: str) -> int:
    """Like `get_file_version`, but without the change time, which an installer alters by adding a hard link."""
    try:
        status = _stat(path)
    except (OSError, ValueError):
        return 0
    return hash((status.st_mtime_ns, status.st_size, status.st_ino))


def get_path_state(path: str) -> str:
    """Return what `stat`, `access` and `readlink` can learn about `path`."""
    link = ""
    try:
        status = _lstat(path)
        if stat.S_ISLNK(status.st_mode):
            link = f"{LINK}{_readlink(path)}: "
            status = _stat(path)
    except (OSError, ValueError):
        return link + MISSING
    if stat.S_ISDIR(status.st_mode):
        return link + DIRECTORY
    if not stat.S_ISREG(status.st_mode):
        return link + "special file"
    return f"{link}{status.st_size} bytes, mode {status.st_mode:o}{TIME_SEPARATOR}{status.st_mtime_ns}"


def get_listing_digest(directory: str) -> str:
    """Return a digest of the names in `directory`."""
    try:
        return _digest_names(name for name in os.listdir(directory) if name not in _IGNORED_ENTRIES)
    except (OSError, ValueError):
        return MISSING


def get_module_listing_digest(directory: str) -> str:
    """Return a digest of the modules and regular packages in `directory`."""
    try:
        names = os.listdir(directory)
    except (OSError, ValueError):
        return MISSING
    return _digest_names(
        name
        for name in names
        if name.endswith(_MODULE_SUFFIXES) or ("." not in name and get_file_version(f"{directory}/{name}/__init__.py"))
    )


def list_importable_names(directory: str) -> set[str]:
    """Return the top-level module names that `directory` could supply, namespace packages included."""
    try:
        names = os.listdir(directory)
    except OSError:
        return set()
    return {name.partition(".")[0] for name in names if "." not in name or name.endswith(_MODULE_SUFFIXES)}


def _digest_names(names: Iterable[str]) -> str:
    joined = os.fsencode("/".join(sorted(names)))
    return f"{len(joined)}-{zlib.crc32(joined)}-{zlib.adler32(joined)}"
