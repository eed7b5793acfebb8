"""Lets imports of installed libraries pass the seccomp filter untraced, since they make thousands of calls.

The step's dependency on those libraries is recorded from `sys.modules` instead.
"""

from __future__ import annotations

import io
import os
import sys
from typing import Any

from .seccomp import BYPASS_FD

_stat = os.stat


def enable_import_bypass() -> None:
    machinery: Any = sys.modules["_frozen_importlib_external"]
    standard_library = os.path.dirname(os.__file__)
    prefixes = tuple(
        entry for entry in (standard_library, *sys.path) if entry == standard_library or entry.endswith("-packages")
    )
    absolute_prefixes = tuple(prefix for prefix in prefixes if prefix.startswith("/"))
    traced_stat, traced_get_data = machinery._path_stat, machinery.FileLoader.get_data

    def stat_path(path: Any) -> Any:
        if type(path) is str and path.startswith(absolute_prefixes):
            return _stat(path, dir_fd=BYPASS_FD)
        return traced_stat(path)

    def get_data(loader: Any, path: Any) -> Any:
        if type(path) is str and path.endswith((".pyc", ".py")) and path.startswith(absolute_prefixes):
            with io.FileIO(os.open(path, os.O_RDONLY, dir_fd=BYPASS_FD)) as file:
                return file.readall()
        return traced_get_data(loader, path)

    machinery._path_stat, machinery.FileLoader.get_data = stat_path, get_data
