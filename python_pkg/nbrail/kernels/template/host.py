"""What a template holds ready: a kernel (`app.py`), or the plain interpreter that a script gets."""

from __future__ import annotations

import contextlib
import json
import os
import socket
import sys
from collections.abc import Callable
from typing import Any, Protocol

from . import shutdown
from .pages import copy_pages_until_asked
from .supervisor import import_runtime_module


class Host(Protocol):
    def configuration_paths(self) -> list[str]: ...

    def has_startup_code(self) -> bool: ...

    def importing(self) -> contextlib.AbstractContextManager[Callable[[], object]]:
        """The circumstances of the user's own imports. Gives a test of whether anything has been shown since."""

    def serve_step(self, request: dict[str, str], fds: list[int]) -> None:
        """In a fork. The process exits when this returns."""


class ScriptHost:
    def __init__(self) -> None:
        shutdown.register([])

    def configuration_paths(self) -> list[str]:
        return []

    def has_startup_code(self) -> bool:
        return False

    def importing(self) -> contextlib.AbstractContextManager[Callable[[], object]]:
        return contextlib.nullcontext(lambda: False)

    def serve_step(self, request: dict[str, str], fds: list[int]) -> None:
        with socket.socket(fileno=fds[0]) as connection, connection.makefile("rb") as lines:
            copy_pages_until_asked(connection)
            if not (line := lines.readline()):
                os._exit(1)
        order = json.loads(line)
        for fd, pipe in enumerate(fds[1:], 1):
            os.dup2(pipe, fd)
            os.close(pipe)
        become_step(order["cwd"], order["env"])
        import_runtime_module("script").run(*order["arguments"])


def become_step(folder: str, variables: dict[str, Any]) -> None:
    """Takes on what differs from run to run."""
    os.chdir(folder)
    os.environ.update(variables)
    if process := sys.modules.get("multiprocessing.process"):
        vars(process)["ORIGINAL_DIR"] = os.getcwd()
    if numpy_random := sys.modules.get("numpy.random"):
        numpy_random.seed()
