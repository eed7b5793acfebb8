"""One warm template process, as the service sees it."""

import asyncio
import contextlib
import json
import os
import re
import socket
import tempfile
import time
from collections.abc import Callable
from typing import Any, Protocol, Self, TypeVar, cast

from . import template as template_package
from .process import SupervisedProcess, spawn
from .specs import Launch
from .template.fingerprint import fingerprint

_ENTRY = os.path.join(os.path.dirname(template_package.__file__), "__main__.py")
_START_SECONDS = 120
_LIBRARY_FILE = re.compile(r"/lib/python[^/]*/.*\.(py|so)$")


class Refused(Exception):
    """No template can be made as asked. If `module` is set, one without it can."""

    def __init__(self, reason: str, module: str | None = None) -> None:
        super().__init__(reason)
        self.module = module


class Spare(Protocol):
    process: SupervisedProcess

    def discard(self) -> None: ...


Taken = TypeVar("Taken", bound=Spare)


class Template:
    def __init__(
        self, control: socket.socket, env: dict[str, str], preloaded: frozenset[str], report: dict[str, Any]
    ) -> None:
        self.preloaded = preloaded
        self.has_startup_code: bool = report["has_startup_code"]
        # Resident bytes, with the copy that its spare makes. Pages that it shares with other templates count in each.
        self.memory: int = report["memory"]
        self.last_used = time.monotonic()
        # Modules that cannot be preloaded in this environment.
        self.unfit: set[str] = set()
        self._control = control
        self.variables_read = frozenset(report["variables_read"])
        self._env = env
        self._fingerprints: dict[str, int] = report["fingerprints"]
        # Installing a package changes its folder. Only an edit by hand changes a library's file alone.
        self._likely_to_change = [path for path in self._fingerprints if not _LIBRARY_FILE.search(path)]
        self._checked_in_full_for: str | None = None
        self._looked_up = frozenset(report["looked_up"])
        self.keeps_spare = False
        self._spare: Spare | None = None

    @classmethod
    async def start(cls, launch: Launch, env: dict[str, str], cwd: str) -> Self:
        control, report, fds = _connections()
        interpreter, arguments = template_command(launch)
        argv = [*interpreter, _ENTRY, *map(str, fds), *arguments]
        with tempfile.TemporaryFile() as output:
            try:
                spawn(
                    argv, env, cwd, launch.limits, output.fileno(), output.fileno(), is_supervised=False, fds=fds
                ).close()
            finally:
                _close(fds)
        return cls(control, env, frozenset(), await _read_report(control, report))

    async def extend(self, modules: list[str]) -> "Template":
        """A further template, forked from this one, that also holds `modules`."""
        control, report, fds = _connections()
        self.fork({"fork": "template", "modules": " ".join(modules)}, fds)
        _close(fds)
        return Template(control, self._env, self.preloaded | set(modules), await _read_report(control, report))

    def is_current(self, run_id: str) -> bool:
        """Whether it is alive, and nothing that it has loaded has changed on disk."""
        with contextlib.suppress(BlockingIOError):
            self._control.recv(1, socket.MSG_DONTWAIT)
            return False
        paths = self._likely_to_change if self._checked_in_full_for == run_id else self._fingerprints
        if any(fingerprint(path) != self._fingerprints[path] for path in paths):
            return False
        self._checked_in_full_for = run_id
        return True

    def variables_for(self, launch: Launch) -> dict[str, str]:
        """Those that a fork must set."""
        return {name: value for name, value in launch.env.items() if name not in self._env} | launch.run_env

    def is_shadowed_by(self, local_names: set[str]) -> bool:
        return not self._looked_up.isdisjoint(local_names)

    def take(self, make: Callable[[], Taken]) -> Taken:
        """The fork that stands ready, or else a new one. All of a template's forks are of one kind."""
        spare, self._spare = self._spare, None
        if self.keeps_spare:
            asyncio.get_running_loop().call_soon(self._prepare_spare, make)
        if spare and not spare.process.ended.done():
            return cast(Taken, spare)
        if spare:
            spare.discard()
        return make()

    def _prepare_spare(self, make: Callable[[], Spare]) -> None:
        """It runs none of the user's code until it is taken."""
        if self._spare is None and self._control.fileno() >= 0:
            self._spare = make()

    def close(self) -> None:
        """Kernels in use carry on, since each has a supervisor of its own."""
        self._control.close()
        if self._spare:
            self._spare.discard()
            self._spare = None

    def fork(self, request: dict[str, str], fds: list[int]) -> None:
        # If the template has died, the fork's sockets close, which reads as the fork's own death.
        with contextlib.suppress(OSError):
            socket.send_fds(self._control, [json.dumps(request).encode()], fds)


def template_command(launch: Launch) -> tuple[list[str], list[str]]:
    """What stands before the template's entry point, and what after it."""
    if (position := launch.module_position) is None:
        return launch.argv[:1], ["script"]
    return launch.argv[:position], ["kernel", *launch.argv[position + 2 :]]


def _connections() -> tuple[socket.socket, socket.socket, list[int]]:
    control, their_control = socket.socketpair(type=socket.SOCK_SEQPACKET)
    report, their_report = socket.socketpair()
    return control, report, [their_control.detach(), their_report.detach()]


def _close(fds: list[int]) -> None:
    for fd in fds:
        os.close(fd)


async def _read_report(control: socket.socket, connection: socket.socket) -> dict[str, Any]:
    reader, writer = await asyncio.open_unix_connection(sock=connection, limit=1 << 26)
    with contextlib.closing(writer), contextlib.ExitStack() as unless_ready:
        unless_ready.callback(control.close)
        try:
            line = await asyncio.wait_for(reader.readline(), _START_SECONDS)
        except TimeoutError:
            raise Refused("the template did not start in time") from None
        report: dict[str, Any] = json.loads(line) if line else {"refused": "the template could not start"}
        if "refused" in report:
            raise Refused(report["refused"], report.get("module"))
        unless_ready.pop_all()
        return report
