"""Detects edits to installed Python packages, whose code files a trace does not list one by one."""

import contextlib
import functools
import os

_CODE_SUFFIXES = (".py", ".so")
_SKIPPED_DIRECTORIES = frozenset({"__pycache__", "tests", "include"})


@functools.lru_cache(maxsize=1024)
def get_newest_code_time(library_path: str, _run_id: str) -> int:
    """Return the latest modification time, in nanoseconds, of the code at or below `library_path`."""
    if library_path.endswith(_CODE_SUFFIXES):
        return os.stat(library_path).st_mtime_ns if os.path.exists(library_path) else 0
    if library_path.endswith("-packages"):  # The package digest covers the directory itself.
        return 0
    newest_time, directories = 0, [library_path]
    for directory in directories:
        with contextlib.suppress(OSError), os.scandir(directory) as entries:
            for entry in entries:
                if entry.name.endswith(_CODE_SUFFIXES):
                    newest_time = max(newest_time, entry.stat().st_mtime_ns)
                elif entry.name not in _SKIPPED_DIRECTORIES and entry.is_dir(follow_symlinks=False):
                    directories.append(entry.path)
    return newest_time


def get_site_directory(library_path: str) -> str:
    return library_path if library_path.endswith("-packages") else os.path.dirname(library_path)
