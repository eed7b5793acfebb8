"""Tables are stored as they are sent. Single rows wait for company, but never past a query, a cell or a step."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from ..config import Settings
from ..databases.base import Database
from ..databases.registry import Databases
from ..errors import IngestionError, JobError, UserCodeError, VdkConfigurationError
from ..values.column_types import Column
from ..values.plain import PLAIN_TYPES, plain
from .batches import BadRow, Batch, batch_of_records, batches_of_rows, weight
from .frames import batches_of_table, library_of, move_index_to_columns
from .writer import Refusal, TableWriter

if TYPE_CHECKING:
    from ..context import Context

_PLUGIN_SETTINGS = ("ingest_payload_preprocess_sequence", "ingest_payload_postprocess_sequence")
_ROWS_BETWEEN_WEIGHINGS = 16


class _Destination:
    def __init__(self, writer: TableWriter) -> None:
        self.writer = writer
        self.waiting: list[dict[Any, Any]] = []
        self.objects_sent = 0


class Ingester:
    def __init__(
        self, context: Context, databases: Databases, settings: Settings, lock: threading.RLock, may_wait: bool
    ) -> None:
        self._context = context
        self._databases = databases
        self._settings = settings
        self._lock = lock
        self._may_wait = may_wait
        self._destinations: dict[tuple[Database, str], _Destination] = {}
        self._routes: dict[tuple[object, ...], _Destination] = {}
        self._pending: list[_Destination] = []
        self._waiting_bytes = self._row_bytes = 0
        self._stores_at_once = True
        # The call that met it was about something else, and its caller may have caught the error unawares.
        self._late_failure: JobError | None = None

    def send_object(self, payload: Any, table: str | None, method: str | None, target: str | None) -> None:
        if type(payload) is not dict and library_of(payload):
            self.send_rows(payload, None, table, method, target)
            return
        if not isinstance(payload, Mapping) or not payload:
            given = "an empty one" if isinstance(payload, Mapping) else f"a {type(payload).__name__}"
            raise UserCodeError(f"The payload must be a dict or a table, not {given}.")
        # A copy, since the caller may change it before it is stored.
        record = dict(payload) if PLAIN_TYPES.issuperset(map(type, payload.values())) else plain(payload)
        with self._lock:
            destination = self._destination(table, method, target)
            if not destination.waiting:
                self._pending.append(destination)
            if not len(destination.waiting) % _ROWS_BETWEEN_WEIGHINGS:
                self._row_bytes = weight(record)
            destination.waiting.append(record)
            destination.objects_sent += 1
            self._waiting_bytes += self._row_bytes
            database = destination.writer.database
            full = len(destination.waiting) >= database.batch_rows or self._waiting_bytes >= database.batch_bytes
            if full or self._stores_at_once:
                self.flush()

    def send_rows(
        self, rows: Any, names: Iterable[Any] | None, table: str | None, method: str | None, target: str | None
    ) -> int:
        """Gives the number of rows stored."""
        if isinstance(names, str):
            raise UserCodeError("column_names must be a list of names, not one text.")
        column_names: Sequence[Any] | None = None if names is None else list(names)
        with self._lock:
            writer = self._destination(table, method, target).writer
            self.flush()
            if library_of(rows) == "pandas":
                rows = move_index_to_columns(rows, column_names, writer.accepts_column)
        cut = batches_of_table if library_of(rows) else batches_of_rows
        stored = 0
        try:
            # The lock is free while rows are read, since their source may use job_input from another thread.
            for batch in cut(rows, column_names, writer.database):
                with self._lock:
                    self._write(writer, batch, stored, "The rows before it are stored, and no later ones.")
                stored += batch.size
                del batch
        except BadRow as error:
            raise IngestionError(f"Cannot store row {stored + 1:,} in '{table}': {error}.") from None
        return stored

    def list_columns(self, table: str, method: str | None, target: str | None) -> dict[str, Column]:
        """Return the columns of the table that rows would be sent to. Empty if it does not exist."""
        with self._lock:
            self.flush()
            return self._destination(table, method, target).writer.list_columns()

    def flush(self) -> None:
        """Tries every table before it raises the first failure."""
        if not self._pending:
            return
        failures = []
        while self._pending:
            destination = self._pending.pop(0)
            records, destination.waiting = destination.waiting, []
            sent = destination.objects_sent
            outcome = f"Of the objects sent there, those before it are stored, and none from it to row {sent:,}."
            before = destination.writer.stored
            try:
                self._write(destination.writer, batch_of_records(records), sent - len(records), outcome)
            except JobError as error:
                failures.append(error)
            except BaseException:
                # An interrupt. The rest waits for the next chance.
                destination.waiting = records[destination.writer.stored - before :]
                self._pending += [destination] if destination.waiting else []
                raise
        self._waiting_bytes = 0
        if failures:
            failure = failures[0] if len(failures) == 1 else IngestionError(*map(str, failures))
            self._late_failure = self._late_failure or failure
            raise failure

    def settle(self) -> None:
        """Stores what waits, and raises any failure to store such rows since the last call."""
        self._routes.clear()
        try:
            self.flush()
        finally:
            failure, self._late_failure = self._late_failure, None
        if failure:
            raise failure

    def _destination(self, table: str | None, method: str | None, target: str | None) -> _Destination:
        if not isinstance(table, str) or not table.strip():
            raise UserCodeError("Give destination_table, the name of the table that takes the rows.")
        route = (table, method, target)
        if route not in self._routes:
            settings = self._settings
            for key in _PLUGIN_SETTINGS:
                if plugins := settings.get(key):
                    raise VdkConfigurationError(f"{key} asks for '{plugins}', but VDK's plugins are not loaded.")
            database = self._databases.get(
                method or settings.get("ingest_method_default"),
                # The default target belongs to the default method, and not to a database that has a name.
                target or (None if self._databases.is_named(method or "") else settings.get("ingest_target_default")),
            )
            may_create = settings.flag(f"{type(database).__name__.lower()}_ingest_auto_create_table_enabled", True)
            self._stores_at_once = not self._may_wait or settings.flag(
                "ingester_wait_to_finish_after_every_send", False
            )
            new = _Destination(TableWriter(database, table, may_create))
            self._routes[route] = self._destinations.setdefault((database, table), new)
        return self._routes[route]

    def _write(self, writer: TableWriter, batch: Batch, earlier_rows: int, outcome: str) -> None:
        journal, digests = self._context.retry_journal, list[str]()
        if journal:
            sent_count = batch.size
            batch, digests = journal.remove_committed_rows(writer.database, writer.name, batch)
            writer.stored += sent_count - batch.size
            earlier_rows += sent_count - batch.size
        before = writer.stored
        try:
            if batch.size:
                writer.write(batch)
        except Exception as error:
            row = earlier_rows + writer.stored - before + 1
            refused = isinstance(error, Refusal)
            column = f", column '{error.column}'," if isinstance(error, Refusal) and error.column else ""
            place = f"row {row:,}{column}" if refused else f"the batch that starts at row {row:,}"
            message = f"Cannot store {place} in '{writer.name}': {str(error).strip().rstrip('.')}. {outcome}"
            raise IngestionError(message) from (error.__cause__ if refused else error)
        finally:
            if journal:
                journal.record_rows(writer.database, writer.name, digests[: writer.stored - before])
