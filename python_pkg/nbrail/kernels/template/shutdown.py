"""Python's own shutdown, less the dismantling of what the template had loaded.

A fork must end as any Python process does: exit handlers run, and the user's objects are finalised, which flushes
open files. Most of that time would go to tearing down thousands of library modules that hold nothing of the step's.
"""

from __future__ import annotations

import atexit
import contextlib
import ctypes
import gc
import io
import sys
from collections.abc import Callable
from types import ModuleType

_inherited: dict[str, ModuleType] = {}


def note_inherited_modules() -> None:
    _inherited.update(sys.modules)
    for name in ("__main__", "builtins", "sys"):  # They hold the user's objects.
        del _inherited[name]


def register(last_words: list[Callable[[], None]]) -> None:
    """Call it before any other handler is registered, so that it runs last."""
    atexit.register(_finish, last_words)


def _finish(last_words: list[Callable[[], None]]) -> None:
    # A file that only an inherited module still holds, through a callback say, will not be finalised.
    for candidate in gc.get_objects():
        if type(candidate) in (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom):
            with contextlib.suppress(OSError, ValueError):
                candidate.flush()
    for send in last_words:
        send()
    # Python clears the modules that it finds in sys.modules, and frees those that nothing refers to.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(_inherited))
    for name in _inherited:
        sys.modules.pop(name, None)
