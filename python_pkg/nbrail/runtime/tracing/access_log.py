"""Turns file operations into events that hold the state of each path just before its first use."""

from __future__ import annotations

import os
import re
import stat

from ..file_state import (
    DIRECTORY,
    LINK,
    compute_version,
    get_file_version,
    get_listing_digest,
    get_module_listing_digest,
    get_path_state,
)

MAX_EVENTS = 2_000_000
# Events outside any cell or Kedro node.
BASE_SEGMENT = ""
# nbrail's own bookkeeping in one thread, and Kedro's opening of a session, whose `git status` tests every file.
INTERNAL_SEGMENT, SESSION_SEGMENT = IGNORED_SEGMENTS = ("<internal>", "<session>")

# Event kinds whose state is the file's version, or 0 if it is missing.
READ = "read"
WRITE = "write"
APPEND = "append"
APPEND_OR_READ = "append_or_read"
# Opened for reading and writing without truncation, as databases do.
UPDATE = "update"
DELETE = "delete"
MAKE_DIRECTORY = "make_directory"
# Event kinds whose state is a string from `file_state`.
PROBE = "probe"
LIST = "list"
LIST_MODULES = "list_modules"
# Event kinds without a state. The subject is a path, a name or a description.
EXECUTE = "execute"
LIBRARY = "library"
VARIABLE = "variable"
# A name that the import system searched for, whether or not it was found.
IMPORT = "import"
NETWORK = "network"
# A catalog dataset outside local files, under a made-up path that lineage can match.
REMOTE_READ, REMOTE_WRITE = "remote_read", "remote_write"
UNOBSERVED = "unobserved"
UNATTRIBUTED = "unattributed"
PRIVILEGED = "privileged"

# Group 1 is the installed package's top-level file or directory. It is unset for the standard library.
LIBRARY_PATH = re.compile(r"(.*/(?:site|dist)-packages(?:/[^/]+|$))|.*/lib(?:64)?/python3[\d.]+t?(?:zip)?(?:/|$)")
_LIBRARY_CODE = re.compile(r"\.(?:pyc?|pth|so[.\d]*)$|\.(?:dist|egg)-info(?:/|$)")
_BYTECODE = re.compile(r"/([^/]+?)\.(?:cpython|pypy)-?\d+[^/]*\.pyc(?:\.\d+|\.tmp)?$")
_VIRTUAL_PATH = re.compile(r"/(?:proc|sys|dev(?!/shm/))(?:/|$)")

_stat = os.stat


class AccessLog:
    """Events as (segment, kind, subject) -> state, in the order of their first occurrence.

    A segment is a cell or a Kedro node. Paths must be absolute and normalized.
    """

    def __init__(self) -> None:
        # While this is None, nothing is recorded.
        self.segment: str | None = BASE_SEGMENT
        self._events: dict[tuple[str, str, str], int | str] = {}
        self._source_by_module_name: dict[str, str] = {}

    def drain(self) -> list[tuple[str, str, str, int | str]]:
        """Return the events so far, and forget them."""
        events, self._events = self._events, {}
        return [(*key, state) for key, state in list(events.items())]

    def add(self, kind: str, subject: str, state: int | str = 0) -> None:
        if self.segment is None:
            return
        if len(self._events) >= MAX_EVENTS:
            kind, subject = UNOBSERVED, f"makes more than {MAX_EVENTS:,} file operations"
        self._events.setdefault((self.segment, kind, subject), state)

    def record_open(self, path: str, flags: int) -> None:
        access_mode = flags & os.O_ACCMODE
        if flags & os.O_DIRECTORY or flags & getattr(os, "O_PATH", 0):  # O_TMPFILE includes O_DIRECTORY.
            self.record_directory_entry(path)
        elif access_mode == os.O_RDONLY:
            self.record_read(path)
        elif get_path_state(path).endswith(DIRECTORY):  # `tempfile` reports its directory to audit hooks.
            self.record_probe(path)
        elif flags & (os.O_TRUNC | os.O_EXCL):
            self.record_change(WRITE, path)
        elif flags & os.O_APPEND:
            self.record_change(APPEND if access_mode == os.O_WRONLY else APPEND_OR_READ, path)
        else:
            self.record_change(WRITE if access_mode == os.O_WRONLY else UPDATE, path)

    def record_read(self, path: str) -> None:
        if bytecode := ".pyc" in path and _BYTECODE.search(path):
            # The import system has just tested the source, and reads the bytecode in its place.
            path = self._source_by_module_name.pop(bytecode[1], "/proc")
        if not self._is_new(READ, path) or (_LIBRARY_CODE.search(path) and self._record_library(path)):
            return
        try:
            status = _stat(path)
        except (OSError, ValueError):
            self.add(READ, path, 0)
            return
        if stat.S_ISREG(status.st_mode):
            self.add(READ, path, compute_version(status))
        elif stat.S_ISFIFO(status.st_mode):
            self.add(NETWORK, f"reads the named pipe {path}")
        else:
            self.record_probe(path)

    def record_change(self, kind: str, path: str) -> None:
        """Record that `path` is about to be written, created or deleted."""
        if self._is_new(kind, path) and not _is_bytecode(path):
            self.add(kind, path, get_file_version(path))

    def record_rename(self, source: str, destination: str) -> None:
        if not _is_bytecode(destination):
            self.record_read(source)
            self.record_change(DELETE, source)
            self.record_change(WRITE, destination)

    def record_probe(self, path: str) -> None:
        if self._record_library(path):
            return
        if path.endswith(".py"):
            self._source_by_module_name[path.rpartition("/")[2][:-3]] = path
        if self._is_new(PROBE, path) and not _is_bytecode(path):
            self.add(PROBE, path, get_path_state(path))

    def record_directory_entry(self, directory: str) -> None:
        """Later calls name the resolved `directory`, which hides the links that led there. So record those too."""
        is_library = LIBRARY_PATH.match(directory)
        self.record_probe(directory)
        while not is_library and (directory := os.path.dirname(directory)).strip("/"):
            if get_path_state(directory).startswith(LINK):
                self.record_probe(directory)

    def record_listing(self, directory: str, *, by_import: bool = False) -> None:
        """With `by_import`, only the modules in `directory` matter."""
        kind = LIST_MODULES if by_import else LIST
        if self._is_new(kind, directory) and not self._record_library(directory):
            self.add(kind, directory, (get_module_listing_digest if by_import else get_listing_digest)(directory))

    def _is_new(self, kind: str, path: str) -> bool:
        if self.segment is None or (self.segment, kind, path) in self._events:
            return False
        return not _VIRTUAL_PATH.match(path)

    def _record_library(self, path: str) -> bool:
        """Record one event for a whole installed package. Return False if `path` is outside Python's libraries."""
        match = ("-packages" in path or "/python3" in path) and LIBRARY_PATH.match(path)
        if match and match[1] and not match[1].endswith("-info"):
            self.add(LIBRARY, match[1])
        return bool(match)


def _is_bytecode(path: str) -> bool:
    return "/__pycache__" in path or (".pyc" in path and bool(_BYTECODE.search(path)))
