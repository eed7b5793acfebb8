"""What every database offers, in standard SQL over DB-API. Each kind overrides where it differs."""

from __future__ import annotations

import contextlib
import importlib
import re
import weakref
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from ..errors import JobError, PlatformServiceError, UserCodeError, VdkConfigurationError
from ..sql_text import Syntax, split_name
from ..statements import get_transaction_command
from ..values import fitting
from ..values.column_types import MOST_DIGITS, Column, ColumnType, type_for
from ..values.plain import Values, as_json, plain

if TYPE_CHECKING:
    from .managed import ManagedCursor

Table = tuple[str, ...]  # Its name, after those of its catalog and schema if they are given.

STANDARD_TYPES = {
    "boolean": "BOOLEAN",
    "integer": "BIGINT",
    "float": "DOUBLE PRECISION",
    "date": "DATE",
    "time": "TIME",
    "timestamp": "TIMESTAMP",
    "timestamptz": "TIMESTAMP WITH TIME ZONE",
}


class Result(NamedTuple):
    columns: list[str] | None  # None for a statement that gives no rows.
    rows: list[Any]
    changed: int = -1


class Database(ABC):
    title: ClassVar[str]
    setting_keys: ClassVar[tuple[str, ...]]
    type_names: ClassVar[Mapping[str, str]]  # By kind. Those left out are stored as text.
    syntax = Syntax()
    batch_rows = 20_000
    batch_bytes = 16_000_000
    reads_arrow = False
    has_transactions = True
    can_retype = True
    cursors_share_result = False
    has_cursor_writes = False  # Uncommitted, outside BEGIN. Only a driver without autocommit has any.
    random_key: str | None = None  # SQL for a new surrogate key. Templates need one.

    def __init__(self, settings: Mapping[str, str]) -> None:
        self.settings = settings
        self.unread_cursors: weakref.WeakSet[ManagedCursor] = weakref.WeakSet()
        self._connection: Any = None

    @abstractmethod
    def _connect(self) -> Any:
        """A connection that commits each statement, unless a transaction is begun."""

    @abstractmethod
    def columns(self, table: Table) -> dict[str, Column]:
        """Empty if there is no such table."""

    @abstractmethod
    def insert(self, table: Table, types: Mapping[str, ColumnType], columns: Sequence[Any]) -> None:
        """Stores all of the fitted values or none, by the fastest way there is."""

    @property
    def connection(self) -> Any:
        if self._connection is None or self._is_lost():
            try:
                self._connection = self._connect()
            except JobError:
                raise
            except Exception as error:
                reason = _without_passwords(str(error), self.settings)
            else:
                return self._connection
            # Outside the handler, so that the driver's own message is not kept as the context.
            raise PlatformServiceError(f"Cannot connect to {self.title}: {reason}")
        return self._connection

    def _is_lost(self) -> bool:
        return False

    def close(self) -> None:
        connection, self._connection = self._connection, None
        self.unread_cursors.clear()
        if connection is not None:
            connection.close()

    def cursor(self, *arguments: Any, **options: Any) -> Any:
        return self.connection.cursor(*arguments, **options)

    def streaming_options(self) -> dict[str, Any]:
        """Options for a cursor that does not hold its whole result in memory."""
        return {}

    def set_cursors_aside(self) -> None:
        """Lets open cursors keep their remaining rows, out of reach of what the connection does next."""
        for cursor in list(self.unread_cursors):
            cursor.set_aside()

    def execute(self, sql: str, *values: Any) -> Result:
        """Runs one statement, whose marks for values are the driver's own."""
        with contextlib.closing(self.cursor()) as cursor:
            cursor.execute(*((sql, values) if values else (sql,)))
            return self._result(cursor)

    def execute_bound(self, texts: Sequence[str], values: Sequence[Any]) -> Result:
        """Runs one statement, with a value between each two texts."""
        sql, bound = self.for_driver(texts, values)
        return self.execute(sql, *bound)

    def for_driver(self, texts: Sequence[str], values: Sequence[Any]) -> tuple[str, Any]:
        return self._join_with_marks(texts), [self._bindable(plain(value)) for value in values]

    def _join_with_marks(self, texts: Sequence[str]) -> str:
        return "?".join(texts)

    def _bindable(self, value: Any) -> Any:
        return as_json(value) if isinstance(value, dict) else value

    def _result(self, cursor: Any) -> Result:
        if not cursor.description:
            return Result(None, [], cursor.rowcount)
        return Result([column[0] for column in cursor.description], cursor.fetchall())

    def in_transaction(self) -> bool:
        return False

    def has_open_transaction(self) -> bool:
        """Like `in_transaction`, but never opens a connection."""
        return self._connection is not None and not self._is_lost() and self.in_transaction()

    def is_transaction_aborted(self) -> bool:
        """Whether a failed statement has left the open transaction in a state where COMMIT rolls back."""
        return False

    def check_statement(self, sql: str) -> None:
        """Reject a user's BEGIN or COMMIT that the database would accept and then ignore."""
        command = get_transaction_command(sql)
        if command == "begin" and not self.has_transactions:
            raise UserCodeError(
                f"{self.title} commits each statement, so BEGIN is unsupported. Use a template instead."
            )
        if command == "commit":
            self._reject_aborted_transaction()

    def _reject_aborted_transaction(self) -> None:
        if self.is_transaction_aborted():
            self.rollback()
            raise UserCodeError(
                f"{self.title} cannot commit, because a statement in the transaction failed. All its changes were "
                "rolled back. After catching a SQL error, execute ROLLBACK and repeat the transaction."
            )

    def commit(self) -> None:
        self._reject_aborted_transaction()
        self._end_transaction("commit")

    def rollback(self) -> None:
        self._end_transaction("rollback")

    def _end_transaction(self, method: str) -> None:
        # Some drivers raise if no transaction is open.
        if self.in_transaction():
            getattr(self.connection, method)()

    def record_cursor_statement(self, sql: str) -> None:  # noqa: B027
        """Hook for a driver that cannot report its transaction state: a managed cursor has executed `sql`."""

    def commit_cursor_writes(self) -> None:  # noqa: B027
        """Hook for a driver without autocommit: commit what managed cursors wrote outside BEGIN."""

    @contextlib.contextmanager
    def transaction(self) -> Iterator[None]:
        """All or nothing. Inside the user's own transaction, it leaves the commit to them."""
        if not self.has_transactions or self.in_transaction():
            yield
            return
        self.execute("BEGIN")
        try:
            yield
            self.execute("COMMIT")
        except BaseException:
            if self.in_transaction():
                self.execute("ROLLBACK")
            raise

    def blames_a_row(self, error: Exception) -> bool:
        """Whether a failed insert is worth trying again in parts, to find the row."""
        names = {base.__name__ for base in type(error).__mro__}
        return bool(names & {"DataError", "IntegrityError", "UnicodeEncodeError"})

    def table(self, name: str) -> Table:
        parts = tuple(part for part, _ in split_name(name))
        if not parts:
            raise UserCodeError(f"'{name}' is not the name of a table.")
        return parts

    def quote(self, *parts: str) -> str:
        return ".".join('"' + part.replace('"', '""') + '"' for part in parts)

    def listed(self, names: Sequence[str] | Mapping[str, object]) -> str:
        return ", ".join(map(self.quote, names))

    def cast(self, expression: str, column: ColumnType) -> str:
        return f"CAST({expression} AS {column.declared})"

    def declare(self, column: ColumnType) -> str:
        if column.kind == "decimal" and "decimal" not in self.type_names and (column.size or 0) <= MOST_DIGITS:
            return f"DECIMAL({MOST_DIGITS},{column.scale})"
        return self.type_names.get(column.kind, self.type_names["text"])

    def choose_type(self, values: Values) -> ColumnType:
        """Return the type of a new column for `values`."""
        return type_for(values)

    def fit(self, values: Values, column: ColumnType, table: Table, name: str) -> list[Any]:
        """Convert `values` for the column `name` of `table`, whose type is `column`."""
        return fitting.fit(values, column)

    def index_temporary_table(self, table: Table, column: str) -> None:  # noqa: B027
        """Hook for a database without hash joins. `column` is quoted."""

    def align_timestamps(self, source: Table, source_column: str, target: Table, target_column: str) -> None:  # noqa: B027
        """Hook for a database that stores timestamps as text: rewrite those of `source` in the format of `target`."""

    def create(self, table: Table, types: Mapping[str, ColumnType]) -> None:
        self.execute(f"CREATE TABLE IF NOT EXISTS {self.quote(*table)} ({self._definitions(types)})")

    def add_column(self, table: Table, name: str, column: ColumnType) -> None:
        self.execute(f"ALTER TABLE {self.quote(*table)} ADD COLUMN {self._definitions({name: column})}")

    def _definitions(self, types: Mapping[str, ColumnType]) -> str:
        return ", ".join(f"{self.quote(name)} {self.declare(column)}" for name, column in types.items())

    def retype(self, table: Table, name: str, current: ColumnType, wanted: ColumnType, *, if_empty: bool) -> bool:
        """Changes a column's type, unless that would change a value in it. Says whether it did."""
        declared = self.declare(wanted)
        if not self.can_retype or declared == self.type_names["text"]:
            return False
        where, column = self.quote(*table), self.quote(name)
        converted = self._converted(column, declared)
        lost = f"{self._converted(converted, current.declared)} IS DISTINCT FROM {column}"
        if self.execute(f"SELECT 1 FROM {where} WHERE {f'{column} IS NOT NULL' if if_empty else lost} LIMIT 1").rows:
            return False
        self.execute(f"ALTER TABLE {where} ALTER COLUMN {column} TYPE {declared} USING {converted}")
        return True

    def _converted(self, expression: str, declared: str) -> str:
        return f"CAST({expression} AS {declared})"


def import_driver(module: str, package: str, title: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise VdkConfigurationError(
            f"{title} needs a driver in the environment that runs the job: pip install '{package}' ({error})"
        ) from None


def _without_passwords(message: str, settings: Mapping[str, str]) -> str:
    passwords = [value for key, value in settings.items() if key.endswith("password")]
    for value in settings.values():
        for found in re.findall(r"(?i)://[^:/]*:(.*)@|(?:password|pwd)\s*=\s*('[^']*'|[^\s&]+)", value):
            # A driver that misreads a password with such signs in it quotes a part as the host or the port.
            passwords += ["".join(found), *re.split(r"[@:/?#' ]", "".join(found))]
    for password in sorted(filter(None, passwords), key=len, reverse=True):
        message = message.replace(password, "***")
    return message.strip()
