"""Translates the paths in a worker's trace to those of the project."""

import re
from typing import TypeVar

from nbrail.model.trace import CellTrace, Trace
from nbrail.runtime.file_state import DIRECTORY
from nbrail.tracing.system_paths import is_system_path

from .workspace import Workspace

State = TypeVar("State")

# Outside the workspace, these hold the worker's own programs and settings.
_WORKER_PATH = re.compile(r"/\.|/(s?bin|lib|share|ssl)(/|$)")


def to_project_paths(trace: Trace, workspace: Workspace) -> Trace:
    """Paths outside the workspace stay as they are, and are listed in `elsewhere`.

    The worker's installation is left out, since the client cannot inspect it. The backend compares that itself.
    """
    root, home_prefix = workspace.root, f"{workspace.home}/"

    def is_included(path: str) -> bool:
        # Libraries resolve the working directory by testing each of its ancestors.
        if path.startswith(home_prefix) or root.startswith(path) or is_system_path(path, root):
            return False
        return is_in_workspace(path) or not (_WORKER_PATH.search(path) or trace.tested.get(path) == DIRECTORY)

    def translate_keys(states: dict[str, State]) -> dict[str, State]:
        return {path.removeprefix(root): state for path, state in states.items() if is_included(path)}

    def translate(paths: list[str]) -> list[str]:
        return list(translate_keys(dict.fromkeys(paths)))

    def is_in_workspace(path: str) -> bool:
        return path.startswith(f"{root}/")

    programs = {path for path in trace.programs if not is_in_workspace(path)}
    changes: dict[str, object] = {
        "read": translate_keys({path: version for path, version in trace.read.items() if path not in programs}),
        "written": translate_keys(trace.written),
        "listed": translate_keys(trace.listed),
        "tested": translate_keys(trace.tested),
        "readable_appended": dict.fromkeys(translate(list(trace.readable_appended)), 0),
        "listed_modules": {},
        "libraries": [],
        "cells": {
            cell_id: CellTrace(**{name: translate(paths) for name, paths in cell})
            for cell_id, cell in trace.cells.items()
        },
        "elsewhere": sorted(path for path in trace.list_paths() if is_included(path) and not is_in_workspace(path)),
        "uses_state": any(path.startswith(home_prefix) for path in (*trace.read, *trace.written)),
    }
    for name in ("updated", "directories", "module_directories"):
        changes[name] = translate(list(filter(is_in_workspace, getattr(trace, name))))
    return trace.model_copy(update=changes)
