"""Any other database, by its SQLAlchemy URL.

Not every dialect has an autocommit mode, so the driver stays in DB-API's transactional mode. This class commits after
each statement, unless the user has executed BEGIN.
"""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar

from ..errors import UserCodeError, VdkConfigurationError
from ..sql_text import Syntax
from ..statements import get_transaction_command, strip_leading_comments
from ..values.column_types import MOST_DIGITS, Column, ColumnType, parse_type
from ..values.plain import plain
from .base import Database, Result, Table, import_driver

_MYSQL = Syntax(backslash_escapes=True)
_SYNTAXES = {
    **dict.fromkeys(("mysql", "mariadb", "bigquery", "clickhouse", "databricks", "hive", "impala"), _MYSQL),
    **dict.fromkeys(("postgresql", "cockroachdb", "duckdb"), Syntax(nested_comments=True, dollar_quotes=True)),
    **dict.fromkeys(("snowflake", "redshift"), Syntax(dollar_quotes=True, backslash_escapes=True)),
    "mssql": Syntax(bracket_names=True, nested_comments=True),
}
_DIALECTS_THAT_COMMIT_ON_DDL = ("mysql", "mariadb", "oracle", "snowflake")
_DIALECTS_THAT_ABORT_ON_ERROR = ("postgresql", "cockroachdb", "redshift", "duckdb")
_BEGIN_WITHOUT_OPTIONS = re.compile(r"(?:begin|start)(?:\s+(?:tran|transaction|work))?", re.IGNORECASE)
_CHAINED_TRANSACTION = re.compile(r"\band\s+chain\b", re.IGNORECASE)


class Alchemy(Database):
    title = "The database of sqlalchemy_url"
    setting_keys = ("sqlalchemy_url",)
    type_names: ClassVar[Mapping[str, str]] = {
        "boolean": "Boolean",
        "integer": "BigInteger",
        "float": "Double",
        "text": "Text",
        "bytes": "LargeBinary",
        "date": "Date",
        "time": "Time",
        "timestamp": "DateTime",
    }
    batch_rows = 5_000
    can_retype = False

    def __init__(self, settings: Mapping[str, str]) -> None:
        super().__init__(settings)
        self._alchemy = import_driver("sqlalchemy", "sqlalchemy>=2", self.title)
        self._dialect_name = settings["sqlalchemy_url"].partition(":")[0].partition("+")[0]
        self.syntax = _SYNTAXES.get(self._dialect_name, Syntax())
        self._alchemy_connection: Any = None
        self._has_explicit_transaction = False
        # Writes through the managed connection stay uncommitted, so that its `rollback()` can undo them.
        self.has_cursor_writes = False

    def _connect(self) -> Any:
        url = None
        with contextlib.suppress(self._alchemy.exc.ArgumentError, ValueError):
            url = self._alchemy.make_url(self.settings["sqlalchemy_url"])
        if url is None:
            raise VdkConfigurationError("sqlalchemy_url must be like dialect+driver://USER:PASSWORD@HOST/NAME.")
        engine = self._alchemy.create_engine(url, poolclass=self._alchemy.NullPool, hide_parameters=True)
        self._alchemy_connection = engine.connect()
        self._has_explicit_transaction = self.has_cursor_writes = False
        return self._alchemy_connection.connection

    def _is_lost(self) -> bool:
        return bool(self._alchemy_connection.invalidated)

    def close(self) -> None:
        if self._connection is not None:
            self._alchemy_connection.close()
        self._connection = None
        self._has_explicit_transaction = self.has_cursor_writes = False

    def _get_connection(self) -> Any:
        self.connection  # noqa: B018  The property connects on first use.
        return self._alchemy_connection

    @contextlib.contextmanager
    def _autocommit(self) -> Iterator[Any]:
        """Yield the SQLAlchemy connection. Outside an explicit transaction, commit or roll back afterwards."""
        connection = self._get_connection()
        if self._has_explicit_transaction:
            yield connection
            return
        self.commit_cursor_writes()
        with connection.begin():
            yield connection

    def in_transaction(self) -> bool:
        return self._has_explicit_transaction

    def is_transaction_aborted(self) -> bool:
        has_writes = self._has_explicit_transaction or self.has_cursor_writes
        if not has_writes or self._dialect_name not in _DIALECTS_THAT_ABORT_ON_ERROR:
            return False
        try:
            self._get_connection().exec_driver_sql("SELECT 1")
        except self._alchemy.exc.DBAPIError:
            return True
        return False

    def _end_transaction(self, method: str) -> None:
        connection = self._get_connection()
        self._has_explicit_transaction = self.has_cursor_writes = False
        # SQLAlchemy skips the call unless it has seen the transaction begin, which it does not for a DB-API cursor.
        getattr(connection.get_transaction() or connection.begin(), method)()

    def commit_cursor_writes(self) -> None:
        if self.has_cursor_writes and not self._has_explicit_transaction:
            self.commit()

    def record_cursor_statement(self, sql: str) -> None:
        command = get_transaction_command(sql)
        if command == "begin":
            self._has_explicit_transaction = True
        elif command:
            self._end_transaction(command)
            self._has_explicit_transaction = bool(_CHAINED_TRANSACTION.search(sql))
        elif not re.match(r"(?i)(?:select|show|describe|explain)\b", strip_leading_comments(sql)):
            self.has_cursor_writes = True

    def transaction(self) -> Any:
        """The driver's implicit transaction already spans an `executemany` call."""
        return contextlib.nullcontext()

    def blames_a_row(self, error: Exception) -> bool:
        # Savepoints are not portable, so a failed insert cannot be undone inside the user's transaction.
        return super().blames_a_row(error) and not self.in_transaction()

    def execute(self, sql: str, *values: Any) -> Result:
        return self.execute_bound([sql], values)

    def _build_statement(self, texts: Sequence[str], values: Sequence[Any]) -> Any:
        parameters = {f"p{index}": self._bindable(plain(value)) for index, value in enumerate(values)}
        placeholders = [*(f" :{name} " for name in parameters), ""]
        sql = "".join(text.replace(":", "\\:") + placeholder for text, placeholder in zip(texts, placeholders))
        return self._alchemy.text(sql).bindparams(**parameters)

    def for_driver(self, texts: Sequence[str], values: Sequence[Any]) -> tuple[str, Any]:
        if not values:
            return texts[0], ()
        compiled = self._build_statement(texts, values).compile(self._get_connection())
        order = compiled.positiontup
        return str(compiled), [compiled.params[name] for name in order] if order else compiled.params

    def execute_bound(self, texts: Sequence[str], values: Sequence[Any]) -> Result:
        if command := get_transaction_command(texts[0]):
            self._execute_transaction_command(command, strip_leading_comments(texts[0]))
            return Result(None, [])
        with self._autocommit() as connection:
            result = connection.execute(self._build_statement(texts, values))
            if not result.returns_rows:
                return Result(None, [], result.rowcount)
            return Result(list(result.keys()), list(map(tuple, result)))

    def _execute_transaction_command(self, command: str, sql: str) -> None:
        connection = self._get_connection()
        if command == "begin":
            if self._has_explicit_transaction:
                raise UserCodeError("BEGIN was executed inside an open transaction. COMMIT or ROLLBACK that one first.")
            self.commit_cursor_writes()
            # The driver begins a transaction by itself, except that sqlite3 does not before DDL.
            if self._dialect_name == "sqlite" or not _BEGIN_WITHOUT_OPTIONS.fullmatch(sql):
                connection.exec_driver_sql(sql)
        self.record_cursor_statement(sql)

    def quote(self, *parts: str) -> str:
        return ".".join(map(self._get_connection().dialect.identifier_preparer.quote, parts))

    def columns(self, table: Table) -> dict[str, Column]:
        schema = ".".join(table[:-1]) or None
        with self._autocommit() as connection:
            inspector = self._alchemy.inspect(connection)
            columns = inspector.get_columns(table[-1], schema) if inspector.has_table(table[-1], schema) else []
        return {
            column["name"]: Column(self._parse_type(column["type"]), column.get("default") is not None)
            for column in columns
        }

    def _parse_type(self, reflected_type: Any) -> ColumnType:
        is_unknown = isinstance(reflected_type, self._alchemy.types.NullType)
        return parse_type("unknown" if is_unknown else reflected_type.compile(self._alchemy_connection.dialect))

    def declare(self, column: ColumnType) -> str:
        dialect = self._alchemy_connection.dialect
        if column.kind == "timestamp" and dialect.name in ("mysql", "mariadb"):
            return "DATETIME(6)"
        if column.kind == "decimal" and (column.size or 0) <= MOST_DIGITS:
            return str(self._alchemy.Numeric(MOST_DIGITS, column.scale).compile(dialect))
        return str(getattr(self._alchemy, self.type_names.get(column.kind, "Text"))().compile(dialect))

    def create(self, table: Table, types: Mapping[str, ColumnType]) -> None:
        self._reject_implicit_commit("CREATE TABLE")
        self.execute(f"CREATE TABLE {self.quote(*table)} ({self._definitions(types)})")

    def add_column(self, table: Table, name: str, column: ColumnType) -> None:
        self._reject_implicit_commit("ALTER TABLE")
        super().add_column(table, name, column)

    def _reject_implicit_commit(self, ddl: str) -> None:
        if self._has_explicit_transaction and self._dialect_name in _DIALECTS_THAT_COMMIT_ON_DDL:
            raise UserCodeError(
                f"{ddl} would commit the open transaction on {self._dialect_name}. "
                "Create the table with all its columns before BEGIN."
            )

    def insert(self, table: Table, types: Mapping[str, ColumnType], columns: Sequence[Any]) -> None:
        schema = ".".join(table[:-1]) or None
        target = self._alchemy.table(table[-1], *map(self._alchemy.column, types), schema=schema)
        with self._autocommit() as connection:
            connection.execute(target.insert(), [dict(zip(types, row)) for row in zip(*columns)])
