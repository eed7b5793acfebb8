"""The parent process of each kernel and script. It traces the process tree, reports its exit, and kills it on request.

The supervisor holds one end of a control socket, and the service holds the other. When that socket closes, because the
run was stopped or the service died, the supervisor kills the child and all its descendants.

Run as a script, this file reads a launch request from the control socket and starts that program.
"""

from __future__ import annotations

import contextlib
import ctypes
import importlib
import json
import os
import resource
import select
import signal
import socket
import sys
import time
from typing import Any, NoReturn

# Commands on the control socket, one for each line.
INTERRUPT = b"i"
RELEASE = b"r"  # The step succeeded, so processes that it detached may stay.
SET_SEGMENT = b"s"  # Followed by the segment as JSON.
SEND_TRACE = b"t"
# Starts a line that holds the traced events as JSON, or null if the child is not traced. Other lines are JSON objects.
TRACE_PREFIX = b"T"

RUNTIME = "_nbrail_runtime"

_DETACHED_OPTION = "--detached"
_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36
_GROUP_GRACE_SECONDS = 0.5
_GROUP_POLL_MILLISECONDS = 5
_MAXRSS_UNIT = 1 if sys.platform == "darwin" else 1024


def send_json(connection: socket.socket, message: object) -> None:
    connection.sendall(json.dumps(message).encode() + b"\n")


def import_runtime_module(name: str) -> Any:
    """Import `nbrail.runtime.<name>` in an interpreter that may lack nbrail."""
    if RUNTIME not in sys.modules:
        boot_path = os.path.join(os.path.dirname(os.path.realpath(__file__)), "..", "..", "runtime", "boot.py")
        with open(boot_path, "rb") as boot_file:
            exec(boot_file.read(), {"__name__": "boot", "__file__": boot_path})
    return importlib.import_module(f"{RUNTIME}.{name}")


def fork_supervised(control: socket.socket) -> socket.socket | None:
    """Fork, and return in the child only. The calling process becomes its supervisor.

    The result is the socket to pass to `seccomp.install_filter`, or None on a system without seccomp.
    """
    # Orphans are reparented to the supervisor, so a daemon cannot escape a stop.
    _call_prctl(_PR_SET_CHILD_SUBREAPER, 1)
    parent_socket, child_socket = socket.socketpair()
    child_pid = os.fork()
    if child_pid:
        child_socket.close()
        _Supervisor(child_pid, control, parent_socket).run()
    control.close()
    parent_socket.close()
    os.setsid()
    _call_prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if import_runtime_module("tracing.seccomp").is_supported():
        return child_socket
    child_socket.close()
    return None


def _call_prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(option, ctypes.c_ulong(value), 0, 0, 0)


class _Supervisor:
    def __init__(self, child_pid: int, control: socket.socket, filter_socket: socket.socket) -> None:
        self._child_pid = child_pid
        self._control = control
        self._filter_socket = filter_socket
        self._unread_commands = b""
        self._segment: str | None = ""
        self._tracer: Any = None
        self._is_forkserver_child = __name__ != "__main__" and import_runtime_module("tracing.seccomp").is_supported()
        self._is_released: bool | None = None
        self._wakeup_fd, signal_fd = os.pipe()
        os.set_blocking(signal_fd, False)
        signal.set_wakeup_fd(signal_fd)
        self._poller = select.poll()
        for source in (self._wakeup_fd, filter_socket, control):
            self._poller.register(source, select.POLLIN)

    def run(self) -> NoReturn:
        try:
            signal.signal(signal.SIGCHLD, lambda *_: None)
            signal.signal(signal.SIGTERM, lambda *_: sys.exit())
            send_json(self._control, {"pid": self._child_pid})
            self._reap_children()
            if self._is_forkserver_child:
                import_runtime_module("tracing.syscall_tracer").SyscallTracer.prefault()
            while self._is_released is None:
                self._handle_events(self._poller.poll())
        finally:
            try:
                if not self._is_released:
                    _kill_descendants(self._child_pid)
                elif self._tracer and _has_traced_processes(self._tracer.listener):
                    _exec_detached_listener(self._tracer.listener)
            finally:
                os._exit(0)

    def _handle_events(self, events: list[tuple[int, int]]) -> None:
        """Answer a system call last, since a segment set before that call must apply to it."""
        listener_event = 0
        for fd, event in events:
            if fd == self._control.fileno():
                self._read_commands()
            elif fd == self._wakeup_fd:
                os.read(fd, 4096)
                self._reap_children()
                return  # That may have answered the pending call.
            elif fd == self._filter_socket.fileno():
                self._receive_listener()
            else:
                listener_event = event
        if listener_event & select.POLLIN:
            self._tracer.answer_notification()
        elif listener_event:  # All traced processes have ended.
            self._poller.unregister(self._tracer.listener)

    def _receive_listener(self) -> None:
        message, fds, _, _ = socket.recv_fds(self._filter_socket, 1, 1)
        self._poller.unregister(self._filter_socket)
        self._filter_socket.close()
        if fds:
            self._tracer = import_runtime_module("tracing.syscall_tracer").SyscallTracer(
                fds[0], disables_setuid=message == b"1", abort_step=self._abort_step
            )
            self._tracer.log.segment = self._segment
            self._poller.register(fds[0], select.POLLIN)
            # `poll` checks its descriptors in order. A command that preceded a call is then never seen after it.
            self._poller.unregister(self._control)
            self._poller.register(self._control, select.POLLIN)

    def _abort_step(self, thread_id: int) -> None:
        _signal_group(self._child_pid, signal.SIGKILL)
        with contextlib.suppress(OSError):  # It may be in a group of its own.
            os.kill(thread_id, signal.SIGKILL)

    def _read_commands(self) -> None:
        received = self._control.recv(65536)
        if not received:
            self._is_released = False
        *commands, self._unread_commands = (self._unread_commands + received).split(b"\n")
        for command in commands:
            if command.startswith(SET_SEGMENT):
                self._segment = json.loads(command[len(SET_SEGMENT) :])
                if self._tracer:
                    self._tracer.log.segment = self._segment
            elif command == INTERRUPT:
                _signal_group(self._child_pid, signal.SIGINT)
            elif command == SEND_TRACE:
                self._send_trace()
            else:
                self._is_released = command == RELEASE

    def _send_trace(self) -> None:
        events = self._tracer.log.drain() if self._tracer else None
        self._control.sendall(TRACE_PREFIX + json.dumps(events).encode() + b"\n")

    def _reap_children(self) -> None:
        if exit_report := _reap().get(self._child_pid):
            self._terminate_group()
            self._send_trace()
            send_json(self._control, exit_report)

    def _terminate_group(self) -> None:
        """End the child's helpers, leaving multiprocessing's resource tracker time to clean up."""
        deadline = time.monotonic() + _GROUP_GRACE_SECONDS
        is_alive = _signal_group(self._child_pid, signal.SIGTERM)
        listener_poller = select.poll()
        if self._tracer:
            listener_poller.register(self._tracer.listener, select.POLLIN)
        while is_alive:
            if any(event & select.POLLIN for _, event in listener_poller.poll(_GROUP_POLL_MILLISECONDS)):
                self._tracer.answer_notification()
            _reap()
            is_expired = time.monotonic() > deadline
            is_alive = _signal_group(self._child_pid, signal.SIGKILL if is_expired else 0) and not is_expired


def _reap() -> dict[int, dict[str, int]]:
    """Return the exit report of each child that has ended, by process id."""
    reports = {}
    with contextlib.suppress(ChildProcessError):
        while (result := os.wait4(-1, os.WNOHANG))[0]:
            pid, status, usage = result
            reports[pid] = {"code": os.waitstatus_to_exitcode(status), "peak_memory": usage.ru_maxrss * _MAXRSS_UNIT}
    return reports


def _signal_group(leader_pid: int, signal_number: int) -> bool:
    try:
        os.killpg(leader_pid, signal_number)
    except OSError:
        return False
    return True


def _kill_descendants(child_pid: int) -> None:
    _signal_group(child_pid, signal.SIGKILL)
    # Each round's orphans become our children, and are killed in the next.
    with contextlib.suppress(ChildProcessError):
        while True:
            os.waitpid(-1, os.WNOHANG)
            for pid in _list_children():
                with contextlib.suppress(OSError):
                    os.kill(pid, signal.SIGKILL)
            os.wait()


def _list_children() -> list[int]:
    children = []
    for name in filter(str.isdigit, os.listdir("/proc") if sys.platform == "linux" else []):
        with contextlib.suppress(OSError, IndexError), open(f"/proc/{name}/stat", "rb") as stat:
            if int(stat.read().rpartition(b")")[2].split()[1]) == os.getpid():
                children.append(int(name))
    return children


def _has_traced_processes(listener: int) -> bool:
    _reap()
    poller = select.poll()
    poller.register(listener, select.POLLIN)
    return not any(event & select.POLLHUP for _, event in poller.poll(0))


def _exec_detached_listener(listener: int) -> NoReturn:
    """A filter cannot be removed, and its calls fail once the listener closes. So a daemon needs one for its life.

    A new interpreter holds none of the forkserver's memory, and none of the step's pipes.
    """
    null_fd = os.open(os.devnull, os.O_RDWR)
    for fd in (0, 1, 2):
        os.dup2(null_fd, fd)
    os.chdir("/")
    os.set_inheritable(listener, True)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    os.execv(sys.executable, [sys.executable, "-I", "-S", __file__, _DETACHED_OPTION, str(listener)])


def _serve_detached_processes(listener: int) -> None:
    answer_notification = import_runtime_module("tracing.syscall_tracer").answer_notification
    poller = select.poll()
    poller.register(listener, select.POLLIN)
    while poller.poll()[0][1] & (select.POLLIN | select.POLLERR):
        answer_notification(listener)


def _apply_limits(limits: dict[str, Any]) -> None:
    """Take on the client's limits, as far as an unprivileged process may."""
    os.umask(limits["umask"])
    for name, (soft, hard) in limits["resources"].items():
        number = getattr(resource, name)
        try:
            resource.setrlimit(number, (soft, hard))
        except ValueError:
            ceiling = resource.getrlimit(number)[1]
            resource.setrlimit(number, (soft if 0 <= soft <= ceiling else ceiling, ceiling))
    with contextlib.suppress(OSError):
        os.setpriority(os.PRIO_PROCESS, 0, limits["niceness"])
    if limits["cpus"] and sys.platform == "linux":
        with contextlib.suppress(OSError):
            os.sched_setaffinity(0, limits["cpus"])


def _launch(control: socket.socket) -> NoReturn:
    with control.makefile("rb") as lines:
        request = json.loads(lines.readline())
    argv, env, filter_socket = request["argv"], request["env"], None
    if request["is_supervised"]:
        env["JPY_PARENT_PID"] = str(os.getpid())
        import_runtime_module("tracing.syscall_tracer")
        filter_socket = fork_supervised(control)
    try:
        os.chdir(request["cwd"])
        _apply_limits(request["limits"])
        for number in (signal.SIGINT, signal.SIGHUP, signal.SIGQUIT, signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(number, signal.SIG_DFL)
        if filter_socket and request["tracing"] == "deferred":
            filter_socket.set_inheritable(True)
            env[import_runtime_module("tracing.seccomp").SOCKET_VARIABLE] = str(filter_socket.fileno())
        elif filter_socket and request["tracing"] == "immediate":
            os.get_exec_path(env)  # It imports a module, which is no input of the step.
            import_runtime_module("tracing.seccomp").install_filter(filter_socket)
        os.execvpe(argv[0], argv, env)
    except OSError as error:
        print(f"Cannot start {argv[0]} in {request['cwd']}: {error.strerror}", file=sys.stderr, flush=True)
        os._exit(127)


if __name__ == "__main__":
    if sys.argv[1] == _DETACHED_OPTION:
        _serve_detached_processes(int(sys.argv[2]))
    else:
        _launch(socket.socket(fileno=int(sys.argv[1])))
