"""The service's end of a supervisor: a process that can be interrupted, and killed with all that it started."""

import asyncio
import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Sequence
from typing import Any

import psutil

from nbrail.model.request import Limits
from nbrail.tracing.event_buffer import EventBuffer

from .pipes import Reader, as_lines
from .specs import Launch
from .template import supervisor

_REPLY_SECONDS = 10
_LARGE_TRACE_BYTES = 100_000


class SupervisedProcess:
    def __init__(self, control: socket.socket) -> None:
        loop = asyncio.get_running_loop()
        self.pid: int | None = None
        self.peak_memory = 0
        # The exit code, negative for a signal. None if the supervisor went before it could tell.
        self.ended: asyncio.Future[int | None] = loop.create_future()
        self.events = EventBuffer()
        self._unparsed_traces: list[bytes] = []
        self._trace_replies: deque[asyncio.Future[None]] = deque()
        self._collection_lock = asyncio.Lock()
        self._supervisor_exited = asyncio.Event()
        self._control = control
        self._on_lines = as_lines(self._on_report)
        Reader(os.dup(control.fileno()), self._on_bytes)

    def _on_bytes(self, chunk: bytes) -> None:
        self._on_lines(chunk)
        if chunk:
            return
        if not self.ended.done():
            if self.pid:
                with contextlib.suppress(OSError):
                    os.killpg(self.pid, signal.SIGKILL)
            self.ended.set_result(None)
        self._control.close()
        self._supervisor_exited.set()

    def _on_report(self, line: bytes) -> None:
        if line.startswith(supervisor.TRACE_PREFIX):
            self._unparsed_traces.append(line[len(supervisor.TRACE_PREFIX) :])
            if self._trace_replies:
                self._trace_replies.popleft().set_result(None)
            return
        report = json.loads(line)
        if "pid" in report:
            self.pid = report["pid"]
        else:
            self.peak_memory = max(self.peak_memory, report["peak_memory"])
            self.ended.set_result(report["code"])

    def interrupt(self) -> None:
        self._send_command(supervisor.INTERRUPT)

    def set_trace_segment(self, segment: str | None) -> None:
        """Attribute later system calls to the cell with the id `segment`. None suspends recording."""
        self._send_command(supervisor.SET_SEGMENT + json.dumps(segment).encode())

    async def collect_syscall_events(self) -> None:
        """Add all system calls so far to `events`. The supervisor sends the last ones before the exit code."""
        async with self._collection_lock:
            if not self.ended.done():
                self._trace_replies.append(reply := asyncio.get_running_loop().create_future())
                self._send_command(supervisor.SEND_TRACE)
                futures: list[asyncio.Future[Any]] = [reply, self.ended]
                if not (await asyncio.wait(futures, timeout=_REPLY_SECONDS, return_when=asyncio.FIRST_COMPLETED))[0]:
                    self.events.mark_unobserved("could not be traced to its end")
            while self._unparsed_traces:
                content = self._unparsed_traces.pop(0)
                if len(content) > _LARGE_TRACE_BYTES:
                    await asyncio.to_thread(self.events.add_syscall_events, content)
                else:
                    self.events.add_syscall_events(content)

    def _send_command(self, command: bytes) -> None:
        with contextlib.suppress(OSError):
            self._control.send(command + b"\n")

    def kill(self) -> None:
        with contextlib.suppress(OSError):
            self._control.shutdown(socket.SHUT_WR)

    async def close(self, *, spare_daemons: bool) -> None:
        """Kills all that is left. If the process has ended by itself, what it had detached can be spared."""
        if spare_daemons and self.ended.done():
            self._send_command(supervisor.RELEASE)
            return
        self.kill()
        # A process that is stuck in the operating system, on a dead mount say, must not hold up the run.
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._supervisor_exited.wait(), 10)

    def sample_memory(self) -> int:
        """The resident bytes now. Blocks while it scans the process table."""
        if not self.pid or self.ended.done():
            return 0
        resident = 0
        with contextlib.suppress(psutil.Error):
            root = psutil.Process(self.pid)
            for process in (root, *root.children(recursive=True)):
                with contextlib.suppress(psutil.Error):
                    resident += process.memory_info().rss
        self.peak_memory = max(self.peak_memory, resident)
        return resident


def describe_ending(code: int | None) -> str:
    if code is None:
        return "was killed"
    if code >= 0:
        return f"exited with code {code}"
    name = next((each.name for each in signal.Signals if each == -code), f"signal {-code}")
    return f"was killed by {name}" + (", as happens when memory runs out" if name == "SIGKILL" else "")


def start_process(
    argv: list[str], launch: Launch, stdout: int, stderr: int, *, traces_syscalls: bool
) -> SupervisedProcess:
    """Start a supervised program. Python installs its filter by itself, once its own start-up is over."""
    tracing = "deferred" if launch.is_python else "immediate" if traces_syscalls else None
    env = launch.env | launch.run_env
    return SupervisedProcess(
        spawn(argv, env, launch.cwd, launch.limits, stdout, stderr, is_supervised=True, tracing=tracing)
    )


def spawn(
    argv: list[str],
    env: dict[str, str],
    cwd: str,
    limits: Limits,
    stdout: int,
    stderr: int,
    *,
    is_supervised: bool,
    tracing: str | None = None,
    fds: Sequence[int] = (),
) -> socket.socket:
    """Starts a program as the caller would have, and returns the control socket."""
    ours, theirs = socket.socketpair()
    with theirs:
        launcher = subprocess.Popen(
            [sys.executable, "-I", "-S", supervisor.__file__, str(theirs.fileno())],
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
            pass_fds=[theirs.fileno(), *fds],
            start_new_session=True,
        )
    threading.Thread(target=launcher.wait, daemon=True).start()
    # Not on the command line, where other users could read the environment.
    request: dict[str, Any] = {"argv": argv, "env": env, "cwd": cwd, "limits": limits.model_dump()}
    request |= {"is_supervised": is_supervised, "tracing": tracing}
    supervisor.send_json(ours, request)
    return ours
