"""Disk space that is set aside, so that runs can be listed and deleted after the disk has filled up."""

import contextlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import sqlalchemy as sa

Result = TypeVar("Result")

_RESERVE_BYTES = 1 << 20
_BLOCK_BYTES = 1 << 14
_OUT_OF_SPACE_ERRORS = ("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_CANTOPEN")


class DiskReserve:
    def __init__(self, home: Path) -> None:
        self._path = home / "disk-reserve"

    def allocate(self) -> None:
        """Grow the reserve to its full size, or as far as the free space allows."""
        with contextlib.suppress(OSError), open(self._path, "ab", buffering=0) as file:
            os.fchmod(file.fileno(), 0o600)
            # Random bytes, since a file system may compress zeros.
            while file.tell() < _RESERVE_BYTES and file.write(os.urandom(_BLOCK_BYTES)):
                pass

    def call(self, operation: Callable[[], Result]) -> Result:
        """Return the result of `operation`. If SQLite runs out of space, repeat it with the reserve released."""
        try:
            return operation()
        except sa.exc.OperationalError as error:
            if not getattr(error.orig, "sqlite_errorname", "").startswith(_OUT_OF_SPACE_ERRORS):
                raise
        with contextlib.suppress(OSError):
            os.truncate(self._path, 0)
        try:
            return operation()
        finally:
            self.allocate()
