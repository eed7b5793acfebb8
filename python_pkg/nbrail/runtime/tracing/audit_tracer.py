"""Records a Python process's own file operations through audit hooks, where the seccomp filter is unavailable.

Native libraries and other processes are invisible to these hooks, so their use marks the step as unobserved.
"""

from __future__ import annotations

import contextlib
import functools
import importlib.machinery
import os
import sys
from collections.abc import Callable, Iterator
from typing import Any

from . import access_log
from .access_log import AccessLog

# Libraries whose native code opens no data files of its own.
_TRANSPARENT_LIBRARIES = {
    *("PIL", "_cffi_backend", "_cyutility", "_csparsetools", "_ni_label", "charset_normalizer", "contourpy"),
    *("debugpy", "_pydevd_bundle", "_pydevd_frame_eval", "fontTools", "greenlet", "kiwisolver", "markupsafe"),
    *("matplotlib", "numexpr", "numpy", "orjson", "pandas", "psutil", "pyarrow", "pydantic_core", "regex", "rpds"),
    *("scipy", "sklearn", "sqlalchemy", "statsmodels", "tornado", "wrapt", "yaml", "zmq"),
    *("bottleneck", "zstandard"),  # pandas loads these wherever they are installed.
}
# pandas loads Arrow's core for its strings. These parts of Arrow read files.
_ARROW_READERS = tuple(f"pyarrow._{part}" for part in ("parquet", "csv", "dataset", "feather", "json", "orc", "fs"))
# Each is imported when the first worker starts, which raises no audit event.
_WORKER_MODULES = (
    *("multiprocessing.popen_spawn_posix", "multiprocessing.popen_forkserver", "concurrent.interpreters"),
    "concurrent.futures.interpreter",
)
# Libraries run these to learn about the machine.
_HARMLESS_PROGRAMS = {"lscpu", "uname", "ldconfig", "fc-list", "sysctl"}


class AuditTracer:
    def __init__(self, get_log: Callable[[], AccessLog]) -> None:
        """`get_log` returns the log of the calling thread."""
        self._get_log = get_log
        self._inherited_modules = set(sys.modules)
        process_events = ("os.system", "os.exec", "os.spawn", "os.fork", "os.forkpty")
        self.handlers: dict[str, Callable[..., None]] = {
            **dict.fromkeys(process_events, lambda *_: self._mark_unobserved("starts a subprocess")),
            **dict.fromkeys(("subprocess.Popen", "os.posix_spawn"), self._record_program),
            **dict.fromkeys(("socket.connect", "socket.sendto"), self._record_network),
            **dict.fromkeys(("os.link", "os.symlink"), lambda _, new, *__: self._record_change(access_log.WRITE, new)),
            **dict.fromkeys(("os.remove", "os.rmdir"), self._record_deletion),
            "os.truncate": lambda path, _: self._record_change(access_log.WRITE, path),
            "os.mkdir": lambda path, *_: self._record_change(access_log.MAKE_DIRECTORY, path),
            "os.rename": lambda old, new, *_: get_log().record_rename(to_absolute_path(old), to_absolute_path(new)),
            "sqlite3.connect": self._record_database,
        }
        # Python audits none of these.
        for name in ("stat", "lstat", "access", "readlink"):
            replace_os_function(name, self._wrap_probe(getattr(os, name)))

    def list_unobserved_reasons(self) -> Iterator[str]:
        """Yield why the hooks may have missed a file, going by the modules that the step has imported."""
        modules = sys.modules.copy()
        if any(name in modules for name in _ARROW_READERS):
            yield "reads or writes through Arrow"
        for name in modules.keys() - self._inherited_modules:
            attributes = getattr(modules[name], "__dict__", {})
            file = str(attributes.get("__file__"))
            is_native = file.endswith(tuple(importlib.machinery.EXTENSION_SUFFIXES)) and "/lib-dynload/" not in file
            # Cython also lists a module under its last name alone, and a vendored module keeps its original name.
            packages = {full_name.partition(".")[0] for full_name in (name, str(attributes.get("__name__")))}
            if is_native and _TRANSPARENT_LIBRARIES.isdisjoint(packages):
                yield f"uses {name.partition('.')[0]}, which can read files natively"
            elif name in _WORKER_MODULES:
                yield "starts workers"
        if getattr(modules.get("joblib.externals.loky.reusable_executor"), "_executor", None):
            yield "starts workers"

    def _wrap_probe(self, function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def probe(path: Any, *arguments: Any, **options: Any) -> Any:
            if options.get("dir_fd") is None and not isinstance(path, int):
                with contextlib.suppress(OSError, TypeError, ValueError):
                    self._get_log().record_probe(to_absolute_path(path))
            return function(path, *arguments, **options)

        return probe

    def _record_change(self, kind: str, path: Any) -> None:
        if not isinstance(path, int):
            self._get_log().record_change(kind, to_absolute_path(path))

    def _record_deletion(self, path: Any, directory_fd: int | None) -> None:
        if directory_fd in (None, -1):
            self._record_change(access_log.DELETE, path)

    def _record_program(self, _executable: Any, command: Any, *_: Any) -> None:
        program = command if isinstance(command, (str, bytes, os.PathLike)) else next(iter(command), "")
        if os.path.basename(os.fsdecode(program)) not in _HARMLESS_PROGRAMS:
            self._mark_unobserved("starts a subprocess")

    def _record_network(self, *_: Any) -> None:
        self._get_log().add(access_log.NETWORK, "uses a socket")

    def _record_database(self, name: Any) -> None:
        if name != ":memory:":
            self._mark_unobserved("opens a database")

    def _mark_unobserved(self, reason: str) -> None:
        self._get_log().add(access_log.UNOBSERVED, reason)


def to_absolute_path(path: Any) -> str:
    return str(os.path.abspath(os.fsdecode(path)))


def replace_os_function(name: str, replacement: Callable[..., Any]) -> None:
    """Replace `os.<name>`, so that feature tests and pickling by name still work."""
    original = getattr(os, name)
    replacement.__module__ = "os"
    for functions in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks, os.supports_effective_ids):
        if original in functions:
            functions.add(replacement)
    setattr(os, name, replacement)
