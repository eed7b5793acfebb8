"""What stands behind `job_input` once it is used: settings, state, connections and ingestion."""

from __future__ import annotations

import atexit
import contextlib
import threading
from collections import ChainMap
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from . import sql_text
from .config import Settings, config_in_force
from .databases.base import Database, Result
from .databases.registry import Databases
from .errors import JobError, SqlError, UncommittedTransactionError, UserCodeError
from .ingestion.ingester import Ingester
from .state import JobState

if TYPE_CHECKING:
    from .context import Context
    from .databases.managed import ManagedConnection, ManagedCursor
    from .templates import TemplateResult


class Job:
    def __init__(self, context: Context, forked: bool) -> None:
        self.context = context
        self.state = JobState(context.state_home, context.folder)
        self.settings = Settings(config_in_force(context.folder), self.state.secrets)
        self.databases = Databases(self.settings, self.state)
        self._lock = threading.RLock()
        # A forked child may end without notice, so its rows cannot wait.
        self.ingester = Ingester(context, self.databases, self.settings, self._lock, may_wait=not forked)
        self._connections: dict[Database, ManagedConnection] = {}
        self._execution_id = self.settings.get("execution_id") or context.run_id
        self._op_id = self.settings.get("op_id") or self._execution_id
        atexit.register(self._close_at_exit)

    @contextlib.contextmanager
    def turn(self) -> Iterator[None]:
        """For using a database: after all rows sent so far, and one thread at a time."""
        with self._lock:
            self.ingester.flush()
            yield

    def execution_properties(self, database: Database | None = None) -> dict[str, str]:
        started = str(self.context.started)
        kind = type(database).__name__ if database else self.settings.get("db_default_type") or "sqlite"
        expressions = {"sqlite": "datetime({}, 'unixepoch')", "trino": "from_unixtime({})"}
        return {
            "pa__execution_id": self._execution_id,
            "pa__op_id": self._op_id,
            "pa__job_start_unixtime": started,
            "pa__job_start_ts_expr": expressions.get(kind.lower(), "to_timestamp({})").format(started),
        }

    def values(self, database: Database | None = None) -> dict[str, Any]:
        """What `{name}` and `:name` can mean. Never secrets, nor environment variables."""
        return {**self.state.properties(), **self.execution_properties(database), **self.context.arguments}

    def fill(self, text: str) -> str:
        """Substitutes in text that is not SQL."""
        return sql_text.substitute_in_name(text, self.values())

    def query(self, sql: str, database_name: str | None, parameters: Mapping[str, Any] | None) -> Result:
        """The last statement's result. Errors are the driver's own, as VDK jobs expect."""
        database = self.databases.get(database_name)
        for _, texts, bound in self._prepare(sql, database, parameters):
            result = self.execute_statement(database, texts, bound)
        return result

    def execute_statement(self, database: Database, texts: list[str], values: list[Any]) -> Result:
        with self.turn():
            database.check_statement(texts[0])
            journal, sql = self.context.retry_journal, "?".join(texts)
            if journal and journal.is_committed_statement(database, sql, values, can_skip=True):
                return Result(None, [])
            result = database.execute_bound(texts, values)
            if journal:
                journal.record_statement(database, sql, values, result.changed)
            return result

    def script(
        self, sql: str, title: str, database_name: str | None = None, variables: Mapping[str, Any] | None = None
    ) -> Iterator[tuple[int, Result]]:
        """Runs a SQL file or cell on each database that it names. Gives each statement's line and result."""
        names, sql = sql_text.take_database_lines(sql, self.values(), self.databases.knows)
        for database in [self.databases.get(name) for name in names] or [self.databases.get(database_name)]:
            try:
                statements = self._prepare(sql, database, variables)
            except UserCodeError as error:
                raise SqlError(f"{title}: {error}") from None
            had_transaction = database.has_open_transaction()
            for line, texts, bound in statements:
                try:
                    result = self.execute_statement(database, texts, bound)
                except Exception as error:
                    # The script's own COMMIT will not run, and its locks must not outlive a live notebook's cell.
                    if not had_transaction and database.has_open_transaction():
                        with contextlib.suppress(Exception):
                            database.rollback()
                    if isinstance(error, JobError):
                        raise
                    hint = "\nIt holds a non-breaking space, which is no space in SQL." * ("\xa0" in "".join(texts))
                    raise SqlError(f"{title}, statement at line {line}: {str(error).strip()}{hint}") from None
                yield line, result

    def stream(self, sql: str, database_name: str | None) -> ManagedCursor:
        """A cursor on one query's rows, which are not all in memory at once."""
        database = self.databases.get(database_name)
        (_, texts, bound), *others = self._prepare(sql, database, None)
        if others:
            raise UserCodeError("A source takes one query.")
        cursor = self.connection(database_name).cursor(**database.streaming_options())
        text, values = database.for_driver(texts, bound)
        return cursor.execute(text, values) if values else cursor.execute(text)

    def _prepare(
        self, sql: str, database: Database, parameters: Mapping[str, Any] | None
    ) -> list[tuple[int, list[str], list[Any]]]:
        """Each statement's line, and its text around its values. So a missing value stops it before anything runs."""
        if not isinstance(sql, str):
            raise UserCodeError(f"A query must be text, not a {type(sql).__name__}.")
        if parameters is not None and not isinstance(parameters, Mapping):
            raise UserCodeError("parameters must be a dict, with a value for each :name in the query.")
        values = self.values(database) if "{" in sql or ":" in sql else {}
        statements = sql_text.split(sql_text.substitute(sql, values, database.syntax), database.syntax)
        if not statements:
            raise UserCodeError("There is no SQL statement to run.")
        bindable = ChainMap(parameters or {}, values)  # type: ignore[arg-type]  # It is only read.
        return [(line, *sql_text.split_at_parameters(text, bindable, database.syntax)) for text, line in statements]

    def connection(self, database_name: str | None) -> ManagedConnection:
        from .databases.managed import ManagedConnection

        database = self.databases.get(database_name)
        with self.turn():
            return self._connections.setdefault(database, ManagedConnection(database, self))

    def run_template(self, name: str, arguments: Mapping[str, Any], database_name: str | None) -> TemplateResult:
        from .templates import execute_template

        with self.turn():
            database = self.databases.get(database_name)
            return execute_template(database, name, arguments, self.ingester.flush, self.context.retry_journal)

    def end_cell(self) -> None:
        with self._lock:
            self.databases.forget_names()
            self.ingester.settle()

    def end_step(self) -> None:
        with self._lock:
            self.end_cell()
            for database in self.databases.list_used():
                database.commit_cursor_writes()
                if database.has_open_transaction():
                    raise UncommittedTransactionError(database.title, "the step ended")

    def close(self) -> None:
        with self._lock:
            try:
                self.end_step()
            finally:
                self.databases.close()
                if journal := self.context.retry_journal:
                    journal.record_row_counts(self.databases.list_used())
                    self.databases.close()

    def _close_at_exit(self) -> None:
        if self.context.job_if_used is self:
            # A step with an open transaction has failed already, and a second error would hide the cause.
            with contextlib.suppress(UncommittedTransactionError):
                self.close()
