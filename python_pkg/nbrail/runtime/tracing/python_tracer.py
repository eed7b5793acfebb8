"""Starts tracing inside a Python step, and records what makes no system call: variables and import names."""

from __future__ import annotations

import atexit
import contextlib
import functools
import importlib.util
import json
import os
import socket
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any

from . import access_log, seccomp
from .access_log import LIBRARY_PATH, AccessLog
from .audit_tracer import AuditTracer, to_absolute_path
from .import_bypass import enable_import_bypass
from .signal_guard import guard_against_signals
from .syscall_tracer import ENTER_SEGMENT, LEAVE_SEGMENT, SKIP_LISTING
from .traced_thread import IMPORT_MACHINERY

# Recorded as a variable's name when the step iterates over the environment.
ALL_VARIABLES = "*"
_IMPORT_FRAME_DEPTH = 8

# All variables that this process has read since `watch_variables`, in a step or before it.
variables_read: set[str] = set()

_tracer: _PythonTracer | None = None
_thread_state = threading.local()
# What a forkserver did on behalf of its steps.
_preload_log = AccessLog()
_preload_log.segment = None
_preloaded_packages: set[str] = set()
_stat, _access = os.stat, os.access


@functools.cache
def watch_variables() -> None:
    environment_type: Any = type(os.environ)
    get_item, iterate = environment_type.__getitem__, environment_type.__iter__

    def record(name: Any) -> None:
        if isinstance(name, (str, bytes)):
            variables_read.add(name := os.fsdecode(name))
            get_log().add(access_log.VARIABLE, name)

    def __getitem__(self: Any, name: Any) -> Any:
        record(name)
        return get_item(self, name)

    def __iter__(self: Any) -> Any:
        record(ALL_VARIABLES)
        return iterate(self)

    environment_type.__getitem__, environment_type.__iter__ = __getitem__, __iter__


@contextlib.contextmanager
def record_preloading() -> Iterator[None]:
    """Attribute the imports within the block to each step that is later forked from this process."""
    modules_before = set(sys.modules)
    _preload_log.segment = access_log.BASE_SEGMENT
    yield
    _preload_log.segment = None
    _preloaded_packages.update(name.partition(".")[0] for name in sys.modules.keys() - modules_before)


def start(report_path: str, traces_syscalls: bool) -> None:
    """Start tracing. For a later step in the same process, only `report_path` changes."""
    global _tracer
    if _tracer is None:
        watch_variables()
        _tracer = _PythonTracer(_install_filter(traces_syscalls))
        sys.addaudithook(_tracer.create_audit_hook())
        atexit.register(write_report)
    _tracer.report_path = report_path
    set_segment(access_log.BASE_SEGMENT)


def is_started() -> bool:
    return _tracer is not None


def get_log() -> AccessLog:
    """Return the log of the calling thread. It discards events outside a step."""
    return getattr(_thread_state, "log", None) or (_tracer.log if _tracer else _preload_log)


def set_segment(segment: str | None) -> None:
    """Attribute later events to the cell with the id `segment`. None suspends recording."""
    if _tracer:
        _tracer.log.segment = segment


@contextlib.contextmanager
def trace_thread(segment: str) -> Iterator[AccessLog]:
    """Attribute the calling thread's events to `segment`, for one of several steps that share this process."""
    outer_log = getattr(_thread_state, "log", None)
    log = _thread_state.log = AccessLog()
    log.segment = segment
    _send_command(ENTER_SEGMENT + segment)
    try:
        yield log
    finally:
        _send_command(ENTER_SEGMENT + outer_log.segment if outer_log else LEAVE_SEGMENT)
        _thread_state.log = outer_log


def build_report(thread_log: AccessLog | None = None) -> dict[str, Any]:
    """Return the events since the last report, with those of `thread_log`, and the state of the import system."""
    if not _tracer:
        return {}
    segment, _tracer.log.segment = _tracer.log.segment, None
    try:
        return _tracer.build_report(thread_log)
    finally:
        _tracer.log.segment = segment


def write_report() -> None:
    if _tracer and _tracer.pid == os.getpid() and _tracer.report_path != os.devnull:
        report = json.dumps(build_report())
        with open(_tracer.report_path, "a", encoding="utf-8") as file:
            file.write(f"{report}\n")


def _install_filter(is_requested: bool) -> bool:
    descriptor = os.environ.pop(seccomp.SOCKET_VARIABLE, None)
    if descriptor is None:
        return False
    with socket.socket(fileno=int(descriptor)) as supervisor_socket:
        return is_requested and seccomp.install_filter(supervisor_socket)


def _send_command(command: str) -> None:
    """A spawned worker is under its parent's filter without knowing. Without a filter, the call just fails."""
    if _tracer and sys.platform == "linux":
        _access(command, os.F_OK, dir_fd=seccomp.COMMAND_FD)


class _PythonTracer:
    def __init__(self, has_filter: bool) -> None:
        self.has_filter = has_filter
        self.log = _preload_log
        self.pid = os.getpid()
        self.report_path = os.devnull
        # The segment in which each module was last requested.
        self._import_segments: dict[str, str | None] = {}
        self._inherited_packages = {name for name in sys.modules if "." not in name} - _preloaded_packages
        self._audit_tracer = None if has_filter else AuditTracer(get_log)
        if has_filter:
            enable_import_bypass()
            guard_against_signals()
        if "matplotlib" in _preloaded_packages:
            self._record_matplotlib_settings()

    def create_audit_hook(self) -> Any:
        handlers: dict[str, Callable[..., None]] = {
            **(self._audit_tracer.handlers if self._audit_tracer else {}),
            "os.listdir": self._record_listing,
            "os.scandir": self._record_listing,
            "import": lambda name, *_: self._import_segments.update({name: get_log().segment}),
            "open": self._record_open,
        }

        def handle_event(event: str, arguments: tuple[Any, ...]) -> None:
            if event in handlers:
                try:
                    handlers[event](*arguments)
                except (OSError, TypeError, ValueError):
                    if not self.has_filter:
                        get_log().add(access_log.UNOBSERVED, "uses a path that could not be resolved")

        return handle_event

    def build_report(self, thread_log: AccessLog | None) -> dict[str, Any]:
        events = [*self.log.drain(), *(thread_log.drain() if thread_log else ())]
        packages = {name: module for name, module in sys.modules.copy().items() if "." not in name}
        local_packages = set()
        for name in packages.keys() - self._inherited_packages:
            file = str(getattr(packages[name], "__dict__", {}).get("__file__"))
            if not (match := LIBRARY_PATH.match(file)):
                local_packages.add(name)
            elif match[1]:
                events.append((access_log.BASE_SEGMENT, access_log.LIBRARY, match[1], 0))
        for reason in self._audit_tracer.list_unobserved_reasons() if self._audit_tracer else ():
            events.append((access_log.BASE_SEGMENT, access_log.UNOBSERVED, reason, 0))
        names = {name for name in packages if not name.startswith("_")}
        import_segments, self._import_segments = self._import_segments, {}
        for name, segment in import_segments.items():
            parts = name.split(".")
            if segment is not None and (parts[0] in local_packages or parts[0] not in packages):
                events.append((segment, access_log.IMPORT, parts[-1], 0))
        searched_paths = [path for path in sys.path_importer_cache.copy() if isinstance(path, str)]
        return {
            "events": events,
            "imported_names": sorted(names),
            "module_directories": [os.path.abspath(path) for path in searched_paths if not LIBRARY_PATH.match(path)],
            "local_module_files": self._list_local_module_files(local_packages),
        }

    def _list_local_module_files(self, local_packages: set[str]) -> list[str]:
        modules = sys.modules.copy() if local_packages else {}
        local_modules = (module for name, module in modules.items() if name.partition(".")[0] in local_packages)
        return [str(file) for module in local_modules if (file := getattr(module, "__dict__", {}).get("__file__"))]

    def _record_matplotlib_settings(self) -> None:
        """The forkserver read them when it imported matplotlib."""
        matplotlib = sys.modules["matplotlib"]
        self.log.segment = access_log.BASE_SEGMENT
        for directory in (os.getcwd(), matplotlib.get_configdir()):
            self.log.record_read(os.path.join(directory, "matplotlibrc"))
        self.log.record_read(os.path.abspath(matplotlib.matplotlib_fname()))
        styles_directory = os.path.join(matplotlib.get_configdir(), "stylelib")
        record_directory_files(self.log, styles_directory)

    def _record_open(self, path: Any, _mode: Any, flags: int) -> None:
        if isinstance(path, str) and path.endswith(".pyc"):
            if not flags & os.O_ACCMODE and not LIBRARY_PATH.match(path):
                _record_bytecode_read(path)
        elif not self.has_filter and not isinstance(path, int):
            get_log().record_open(to_absolute_path(path), flags)

    def _record_listing(self, directory: Any) -> None:
        if isinstance(directory, int) or getattr(_thread_state, "is_listing", False):
            return
        directory = to_absolute_path("." if directory is None else directory)
        if _is_called_by_import():
            if not LIBRARY_PATH.match(directory):
                _send_command(SKIP_LISTING + directory)
        elif not self.has_filter:
            _thread_state.is_listing = True  # Recording lists the directory too.
            try:
                get_log().record_listing(directory)
            finally:
                _thread_state.is_listing = False


def record_directory_files(log: AccessLog, directory: str, *, is_written: bool = False) -> None:
    """Record all files below `directory` as read or written, where no tracer saw that happen."""
    if not is_written:
        log.record_probe(directory)
    for parent, _, names in os.walk(directory):
        if not is_written:
            log.record_listing(parent)
        for name in names:
            log.record_open(os.path.join(parent, name), os.O_WRONLY if is_written else os.O_RDONLY)


def _record_bytecode_read(bytecode_path: str) -> None:
    with contextlib.suppress(OSError, ValueError):
        source_path = to_absolute_path(importlib.util.source_from_cache(bytecode_path))
        get_log().record_read(source_path)
        # Python compares whole seconds, and would miss an edit made in the same second as the last run.
        if _stat(source_path).st_ctime_ns >= _stat(bytecode_path).st_mtime_ns:
            os.unlink(bytecode_path)


def _is_called_by_import() -> bool:
    frame: Any = sys._getframe(1)
    for _ in range(_IMPORT_FRAME_DEPTH):
        if frame is None:
            break
        module_name = str(frame.f_globals.get("__name__")).removeprefix("_frozen_")
        if module_name.startswith(IMPORT_MACHINERY) and not module_name.startswith("importlib.resources"):
            return True
        if frame.f_code.co_name == "<module>":
            break
        frame = frame.f_back
    return False
