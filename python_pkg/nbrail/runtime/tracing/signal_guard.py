"""Keeps a signal handler from making Python's file functions fail with EINTR under the seccomp filter.

A call that waits for the listener can be interrupted, although the call itself never blocks. Python repeats `open` in
that case, but not `stat` and its relatives. They are wrapped once a step installs a handler.
"""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Callable
from typing import Any

from .audit_tracer import replace_os_function

_FILE_FUNCTIONS = (
    *("access", "chdir", "link", "listdir", "lstat", "mkdir", "readlink", "remove", "rename", "replace", "rmdir"),
    *("stat", "symlink", "truncate", "unlink"),
)

_signal: Any = sys.modules["_signal"]
_handled_signals: set[int] = set()


def guard_against_signals() -> None:
    install_handler = _signal.signal

    @functools.wraps(install_handler)
    def signal(number: int, handler: Any) -> Any:
        previous_handler = install_handler(number, handler)
        # These two end the step.
        if callable(handler) and number not in (_signal.SIGINT, _signal.SIGTERM):
            if not _handled_signals:
                _wrap_file_functions()
            _handled_signals.add(number)
        return previous_handler

    _signal.signal = signal


def _wrap_file_functions() -> None:
    for name in _FILE_FUNCTIONS:
        replace_os_function(name, _defer_signals(getattr(os, name)))
    open_directory = os.scandir

    @functools.wraps(open_directory)
    def scandir(*arguments: Any, **options: Any) -> _DirectoryEntries:
        with open_directory(*arguments, **options) as entries:
            return _DirectoryEntries(list(entries))

    replace_os_function("scandir", _defer_signals(scandir))
    os.supports_fd.add(os.scandir)
    machinery: Any = sys.modules["_frozen_importlib_external"]
    machinery._path_stat = _defer_signals(machinery._path_stat)
    machinery.FileFinder._fill_cache = _defer_signals(machinery.FileFinder._fill_cache)


def _defer_signals(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def call_with_signals_blocked(*arguments: Any, **options: Any) -> Any:
        previous_mask = _signal.pthread_sigmask(_signal.SIG_BLOCK, ())
        try:
            _signal.pthread_sigmask(_signal.SIG_BLOCK, _handled_signals)
            return function(*arguments, **options)
        finally:
            _signal.pthread_sigmask(_signal.SIG_SETMASK, previous_mask)

    return call_with_signals_blocked


class _DirectoryEntries:
    """The interface of the iterator that `os.scandir` returns, over entries that have already been read."""

    def __init__(self, entries: list[os.DirEntry[Any]]) -> None:
        self._entries = iter(entries)

    def __iter__(self) -> _DirectoryEntries:
        return self

    def __next__(self) -> os.DirEntry[Any]:
        return next(self._entries)

    def __enter__(self) -> _DirectoryEntries:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._entries = iter(())
