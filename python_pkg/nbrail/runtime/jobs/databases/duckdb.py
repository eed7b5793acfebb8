"""DuckDB. Its connection is its own cursor: `cursor()` would open another, without the TEMP tables."""

from __future__ import annotations

import importlib.util
import os
from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any, ClassVar

from ..sql_text import Syntax
from ..values.column_types import Column, ColumnType, parse_type
from ..values.plain import Values, as_text
from .base import STANDARD_TYPES, Database, Result, Table, import_driver

_BATCH_VIEW = "nbrail_batch"
_ROWS_WORTH_ARROW = 2_000  # Fewer would not repay its import.
_MOMENTS = ("date", "time", "timestamp", "timestamptz")
_EXISTS = """
SELECT 1 FROM information_schema.tables
WHERE lower(table_name) = $2 AND CASE
    WHEN $1 = '' THEN in_search_path(table_catalog, table_schema)
    ELSE $1 IN (lower(table_schema), lower(table_catalog), lower(table_catalog || '.' || table_schema)) END
"""


class DuckDb(Database):
    title = "DuckDB"
    setting_keys = ("duckdb_database",)
    type_names: ClassVar[Mapping[str, str]] = {
        **STANDARD_TYPES,
        "text": "VARCHAR",
        "bytes": "BLOB",
        "interval": "INTERVAL",
        "json": "JSON",
    }
    syntax = Syntax(nested_comments=True, dollar_quotes=True)
    # A whole row group goes straight to the file, and not through the log first.
    batch_rows = 122_880
    batch_bytes = 48_000_000
    cursors_share_result = True
    random_key = "uuid()"

    def __init__(self, settings: Mapping[str, str]) -> None:
        super().__init__(settings)
        self._driver = import_driver("duckdb", "duckdb", self.title)
        self.reads_arrow = importlib.util.find_spec("pyarrow") is not None

    def _connect(self) -> Any:
        path = self.settings["duckdb_database"]
        if os.path.isabs(path):
            os.makedirs(os.path.dirname(path), exist_ok=True)
        return self._driver.connect(path)

    def cursor(self, *arguments: Any, **options: Any) -> Any:
        return self.connection

    def execute(self, sql: str, *values: Any) -> Result:
        self.set_cursors_aside()
        result = self._result(self.connection.execute(sql, values))
        # Statements without rows answer with a column of their own.
        if result.columns in (["Count"], ["Success"]) and not self._is_query(sql):
            return Result(None, [], result.rows[0][0] if result.rows else -1)
        return result

    def _is_query(self, sql: str) -> bool:
        return bool(self.connection.extract_statements(sql)[-1].type == self._driver.StatementType.SELECT)

    def in_transaction(self) -> bool:
        try:
            first, second = (self.execute("SELECT txid_current()").rows for _ in range(2))
        except self._driver.TransactionException:
            return True  # One that has failed.
        return first == second

    def is_transaction_aborted(self) -> bool:
        try:
            self.execute("SELECT 1")
        except self._driver.TransactionException:
            return True
        return False

    def blames_a_row(self, error: Exception) -> bool:
        # There are no savepoints, so nothing can follow a failure inside a transaction.
        return super().blames_a_row(error) and not self.in_transaction()

    def columns(self, table: Table) -> dict[str, Column]:
        # Inside a transaction, to ask about a missing table would abort it.
        if self.in_transaction() and not self.execute(_EXISTS, ".".join(table[:-1]).lower(), table[-1].lower()).rows:
            return {}
        try:
            described = self.execute(f"DESCRIBE {self.quote(*table)}").rows
        except self._driver.CatalogException:
            return {}
        return {
            name: Column(parse_type(declared), default is not None) for name, declared, _, _, default, _ in described
        }

    def _converted(self, expression: str, declared: str) -> str:
        cast = f"TRY_CAST({expression} AS {declared})"
        if not declared.upper().startswith("DECIMAL"):
            return cast
        # A plain cast makes 0.49999999999999995805696 of 0.5.
        exact = f"TRY_CAST(CAST({expression} AS VARCHAR) AS {declared})"
        return f"CASE WHEN typeof({expression}) = 'DOUBLE' THEN {exact} ELSE {cast} END"

    def fit(self, values: Values, column: ColumnType, table: Table, name: str) -> list[Any]:
        fitted = super().fit(values, column, table, name)
        if _travels_as_it_is(column) or (fitted is values.items and column.kind in _MOMENTS):
            return fitted
        return [_exact_text(item) for item in fitted]

    def insert(self, table: Table, types: Mapping[str, ColumnType], columns: Sequence[Any]) -> None:
        start = f"INSERT INTO {self.quote(*table)} ({self.listed(types)}) SELECT "
        all_lists = all(isinstance(column, list) for column in columns)
        if not self.reads_arrow or (all_lists and len(columns[0]) < _ROWS_WORTH_ARROW):
            for column in columns:
                if isinstance(next((item for item in column if item is not None), None), str):
                    # The driver's own error for a lone surrogate does not say what is wrong.
                    "".join(filter(None, column)).encode()
            self.execute(start + ", ".join(f"unnest(?) AS {self.quote(name)}" for name in types), *columns)
            return
        arrow = importlib.import_module("pyarrow")
        arrays = [arrow.array(column) if isinstance(column, list) else column for column in columns]
        self.set_cursors_aside()
        self.connection.register(_BATCH_VIEW, arrow.table(arrays, names=list(types)))
        try:
            self.execute(f"{start}* FROM {_BATCH_VIEW}")
        except Exception:
            if not self.in_transaction():
                self.connection.unregister(_BATCH_VIEW)
            raise
        self.connection.unregister(_BATCH_VIEW)


def _travels_as_it_is(column: ColumnType) -> bool:
    """Otherwise it goes as text, which DuckDB reads exactly. Its guess at a list's type could round."""
    if column.kind == "integer":
        return column.bits < 64 or (column.bits == 64 and column.signed)
    if column.kind == "array":
        return _travels_as_it_is(column.element())
    return column.kind in ("boolean", "float", "text", "bytes", "json", "other")


def _exact_text(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_exact_text, value))
    if isinstance(value, timedelta):
        return f"{value.days} days {value.seconds} seconds {value.microseconds} microseconds"
    return None if value is None else as_text(value)
