"""The DB-API connection that users get. Whatever they run on it comes after all rows sent so far."""

from __future__ import annotations

import contextlib
import itertools
import pickle
import sys
import tempfile
from collections.abc import Iterator
from typing import IO, TYPE_CHECKING, Any

from ..errors import IngestionError, UncommittedTransactionError
from .base import Database

if TYPE_CHECKING:
    from ..job import Job

_ROWS_AT_A_TIME = 1_000


class ManagedConnection:
    """Behaves as the driver's connection does, and opens again after a close."""

    _database: Database
    _job: Job

    def __init__(self, database: Database, job: Job) -> None:
        vars(self).update(_database=database, _job=job)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        # pandas warns about every connection that is not SQLite's or SQLAlchemy's.
        return type(self._database.connection) if self._database.title == "SQLite" else type(self)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        with self._job.turn():
            found = getattr(self._database.connection, name)
        if not callable(found) or isinstance(found, type) or name.endswith("factory"):
            return found

        def call(*arguments: Any, **options: Any) -> Any:
            with self._job.turn():
                if self._database.cursors_share_result and not name.startswith("fetch"):
                    self._database.set_cursors_aside()
                return getattr(self._database.connection, name)(*arguments, **options)

        return call

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._database.connection, name, value)

    def connect(self) -> ManagedConnection:
        return self

    def cursor(self, *arguments: Any, **options: Any) -> ManagedCursor:
        return ManagedCursor(self._database, self._job, self._database.cursor(*arguments, **options))

    def execute(self, *arguments: Any, **options: Any) -> ManagedCursor:
        return self.cursor().execute(*arguments, **options)

    def executemany(self, *arguments: Any, **options: Any) -> ManagedCursor:
        return self.cursor().executemany(*arguments, **options)

    def execute_query(self, sql: str) -> list[Any]:
        return self._job.execute_statement(self._database, [sql], []).rows

    def commit(self) -> None:
        self._end_transaction("commit")

    def rollback(self) -> None:
        self._end_transaction("rollback")

    def _end_transaction(self, method: str) -> None:
        try:
            with self._job.turn():
                getattr(self._database, method)()
                if journal := self._job.context.retry_journal:
                    journal.record_statement(self._database, method, None, -1)
        except IngestionError:
            # Rows that belonged to the transaction were rejected, so none of it may be committed.
            self._database.rollback()
            raise

    def close(self) -> None:
        with self._job.turn():
            try:
                # While an exception propagates, the implicit rollback is intended.
                if sys.exc_info()[0] is None:
                    self._database.commit_cursor_writes()
                    if self._database.has_open_transaction():
                        raise UncommittedTransactionError(self._database.title, "the connection was closed")
            finally:
                self._database.close()

    def __enter__(self) -> ManagedConnection:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        self._end_transaction("rollback" if error_type else "commit")


class ManagedCursor:
    """Its rows are those of the moment when its query ran, even if they are then sent to the same table."""

    def __init__(self, database: Database, job: Job, cursor: Any) -> None:
        self._database = database
        self._job = job
        self._cursor = cursor
        self._set_aside: Iterator[Any] | None = None
        self.description: Any = None
        self.arraysize = 1

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or (self._set_aside is not None and self._database.cursors_share_result):
            raise AttributeError(f"{name} is not available once another statement has run. Use fetchall.")
        with self._job.turn():
            found = getattr(self._cursor, name)
        if callable(found):
            # Such as DuckDB's df(), which takes the rows for itself.
            self._database.unread_cursors.discard(self)
        return found

    def __setattr__(self, name: str, value: Any) -> None:
        own = name.startswith("_") or name in ("description", "arraysize")
        object.__setattr__(self, name, value) if own else setattr(self._cursor, name, value)

    def execute(self, *arguments: Any, **options: Any) -> ManagedCursor:
        with self._job.turn(), self._track_statement(arguments, options, arguments[1:]):
            self._cursor.execute(*arguments, **options)
            self.description = self._cursor.description
            if self.description:
                self._database.unread_cursors.add(self)
        return self

    def executemany(self, *arguments: Any, **options: Any) -> ManagedCursor:
        # A commit for each row would be hundreds of times slower.
        with self._job.turn(), self._track_statement(arguments, options, None), self._database.transaction():
            self._cursor.executemany(*arguments, **options)
        return self

    @contextlib.contextmanager
    def _track_statement(self, arguments: tuple[Any, ...], options: dict[str, Any], values: object) -> Iterator[None]:
        sql = str(arguments[0] if arguments else options.get("query", ""))
        self._database.unread_cursors.discard(self)
        self._set_aside = self.description = None
        if self._database.cursors_share_result:
            self._database.set_cursors_aside()
        self._database.check_statement(sql)
        journal = self._job.context.retry_journal
        if journal:
            # The caller may need the cursor's `rowcount` or `lastrowid`, so the statement cannot be skipped.
            journal.is_committed_statement(self._database, sql, values, can_skip=False)
        yield
        self._database.record_cursor_statement(sql)
        if journal:
            journal.record_statement(self._database, sql, values, self._cursor.rowcount)

    def fetchone(self) -> Any:
        return next(iter(self.fetchmany(1)), None)

    def fetchmany(self, size: int | None = None) -> list[Any]:
        size = self.arraysize if size is None else size
        if self._set_aside is not None:
            return list(itertools.islice(self._set_aside, size))
        return list(self._cursor.fetchmany(size))

    def fetchall(self) -> list[Any]:
        rows = list(self._cursor.fetchall() if self._set_aside is None else self._set_aside)
        self._finish()
        return rows

    def __iter__(self) -> ManagedCursor:
        return self

    def __next__(self) -> Any:
        row = self.fetchone()
        if row is None:
            raise StopIteration
        return row

    def set_aside(self) -> None:
        """Moves the remaining rows to a temporary file."""
        self._database.unread_cursors.discard(self)
        file = tempfile.SpooledTemporaryFile(1_000_000)  # noqa: SIM115  Its reader closes it.
        unpicklable = []
        while rows := self._cursor.fetchmany(_ROWS_AT_A_TIME):
            try:
                file.write(pickle.dumps(rows))
            except (TypeError, AttributeError, pickle.PicklingError):
                unpicklable = [*rows, *self._cursor.fetchall()]
        self._set_aside = itertools.chain(_read_back(file), unpicklable)

    def _finish(self) -> None:
        self._database.unread_cursors.discard(self)
        if self._set_aside is not None or self._database.cursors_share_result:
            self._set_aside = iter(())

    def close(self) -> None:
        self._finish()
        if not self._database.cursors_share_result:
            self._cursor.close()

    def __enter__(self) -> ManagedCursor:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _read_back(file: IO[bytes]) -> Iterator[Any]:
    with file:
        end = file.tell()
        file.seek(0)
        while file.tell() < end:
            yield from pickle.load(file)
