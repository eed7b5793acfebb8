"""SQLite. A column's declared type is only an affinity, which may still turn the text 007 into the number 7."""

from __future__ import annotations

import contextlib
import os
import re
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any, ClassVar

from ..sql_text import Syntax
from ..values.column_types import Column, ColumnType
from ..values.fitting import convert_each
from ..values.plain import Values, as_text, plain
from .base import Database, Result, Table
from .sqlite_values import (
    DATE_PATTERN,
    DECIMAL_COLLATION,
    TIMESTAMP_PATTERN,
    ValueConverter,
    choose_decimal_declaration,
    compare_decimals,
    is_short_decimal,
    to_native_number,
)

_LOCK_TIMEOUT_SECONDS = 60
_MAX_VALUES_PER_STATEMENT = 999  # The limit of older versions.
_SAMPLED_ROW_COUNT = 100
_AFFINITIES = (("INT", "numeric"), ("CHAR|CLOB|TEXT", "text"), ("BLOB|^$|^ANY$", "any"), ("REAL|FLOA|DOUB", "float"))
_NATIVE_TYPES: dict[str, set[type]] = {
    "numeric": {bool, int, float, bytes},
    "float": {bool, float, bytes},
    "text": {str, bytes},
    "any": {bool, int, float, str, bytes},
}
_IDENTIFIER = r'"[^"]+"|\w+'
_COLUMN_BEFORE_PARAMETER = re.compile(
    rf"({_IDENTIFIER})\s*(?:[<>=!]+|(?:not\s+)?(?:between(?:\s+\S+\s+and)?|in\s*\((?:\s*\?\s*,)*))\s*$", re.IGNORECASE
)
_COLUMN_AFTER_PARAMETER = re.compile(rf"\s*[<>=!]+\s*(?:\w+\.)?({_IDENTIFIER})")
_ORDERING_BEFORE_PARAMETER = re.compile(r"(?:(?<!<)>=?|<=?|\bbetween(?:\s+\S+\s+and)?)\s*$", re.IGNORECASE)
_ORDERING_AFTER_PARAMETER = re.compile(r"\s*(?:<(?!>)|>)")


class Sqlite(Database):
    title = "SQLite"
    setting_keys = ("sqlite_file",)
    type_names: ClassVar[Mapping[str, str]] = {
        "boolean": "INTEGER",
        "integer": "INTEGER",
        "float": "REAL",
        "interval": "REAL",
        "text": "TEXT",
        "bytes": "BLOB",
        # Without a type, a column stores each value unchanged.
        "empty": "",
        "mixed": "",
    }
    syntax = Syntax(bracket_names=True)
    can_retype = False
    random_key = "lower(hex(randomblob(16)))"

    def _connect(self) -> sqlite3.Connection:
        path = self.settings["sqlite_file"]
        os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
        connection = sqlite3.connect(path, timeout=_LOCK_TIMEOUT_SECONDS, isolation_level=None, check_same_thread=False)
        connection.create_collation(DECIMAL_COLLATION, compare_decimals)
        return connection

    def execute(self, sql: str, *values: Any) -> Result:
        # The user may have given the connection a row factory.
        with contextlib.closing(self.cursor()) as cursor:
            cursor.row_factory = None
            return self._result(cursor.execute(sql, values))

    def for_driver(self, texts: Sequence[str], values: Sequence[Any]) -> tuple[str, Any]:
        values = list(map(plain, values))
        has_temporal_values = any(isinstance(value, (date, timedelta)) for value in values)
        samples = self._sample_temporal_columns(" ".join(texts)) if has_temporal_values else {}
        sql, bound_values = texts[0], []
        for index, (value, text_after) in enumerate(zip(values, texts[1:])):
            # Bounded, since the patterns are anchored at the end and a statement may be long.
            text_before = "?".join(texts[max(0, index - 50) : index + 1])[-300:]
            placeholder, bound_value = _bind_value(value, text_before, text_after, samples)
            sql += placeholder + text_after
            bound_values.append(bound_value)
        return sql, bound_values

    def _sample_temporal_columns(self, sql: str) -> dict[str, str]:
        """Return a value of each date, timestamp or duration column of the tables that `sql` names."""
        identifiers = dict.fromkeys(name.strip('"').lower() for name in re.findall(_IDENTIFIER, sql))
        catalog = "SELECT lower(name) FROM {} WHERE type IN ('table', 'view')"
        tables = self.execute(f"{catalog.format('sqlite_master')} UNION {catalog.format('sqlite_temp_master')}").rows
        samples: dict[str, str] = {}
        for table in filter({name for (name,) in tables}.__contains__, identifiers):
            # A broken view is for the user's own statement to report.
            with contextlib.suppress(sqlite3.OperationalError):
                result = self.execute(f"SELECT * FROM {self.quote(table)} LIMIT {_SAMPLED_ROW_COUNT}")
                for name, column_values in zip(result.columns or (), zip(*result.rows)):
                    sample = next((value for value in column_values if value is not None), None)
                    if isinstance(sample, str) and re.match(r"\d{4}-\d\d-\d\d|PT-?[\d.]+S$", sample):
                        samples.setdefault(name.lower(), sample)
        return samples

    def _sample_column(self, table: Table, name: str) -> object:
        column = self.quote(name)
        rows = self.execute(f"SELECT {column} FROM {self.quote(*table)} WHERE {column} IS NOT NULL LIMIT 1").rows
        return rows[0][0] if rows else None

    def index_temporary_table(self, table: Table, column: str) -> None:
        self.execute(f"CREATE INDEX temp.{self.quote(f'{table[-1]}_index')} ON {self.quote(table[-1])} ({column})")

    def align_timestamps(self, source: Table, source_column: str, target: Table, target_column: str) -> None:
        sample = self._sample_column(target, target_column)
        if match := TIMESTAMP_PATTERN.fullmatch(sample) if isinstance(sample, str) else None:
            column = self.quote(source_column)
            self.execute(
                f"UPDATE {self.quote(*source)} SET {column} = substr({column}, 1, 10) || ? || substr({column}, 12) "
                f"WHERE {column} GLOB '[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9][T ][0-9][0-9]:[0-9][0-9]*'",
                match["separator"],
            )

    def in_transaction(self) -> bool:
        return bool(self.connection.in_transaction)

    @contextlib.contextmanager
    def transaction(self) -> Iterator[None]:
        is_nested = self.in_transaction()
        # IMMEDIATE waits for another writer. A reader that turns into a writer would fail at once.
        self.execute("SAVEPOINT nbrail" if is_nested else "BEGIN IMMEDIATE")
        try:
            yield
            self.execute("RELEASE nbrail" if is_nested else "COMMIT")
        except BaseException:
            if self.in_transaction():
                for statement in ("ROLLBACK TO nbrail", "RELEASE nbrail") if is_nested else ("ROLLBACK",):
                    self.execute(statement)
            raise

    def columns(self, table: Table) -> dict[str, Column]:
        schema = f"{self.quote(*table[:-1])}." if table[:-1] else ""
        rows = self.execute(f"PRAGMA {schema}table_info({self.quote(table[-1])})").rows
        return {
            name: Column(ColumnType(_get_affinity(declared), declared), default is not None)
            for _, name, declared, _, default, _ in rows
        }

    def cast(self, expression: str, column: ColumnType) -> str:
        # A cast to TIMESTAMP would make 2024 of '2024-01-31'.
        return expression

    def choose_type(self, values: Values) -> ColumnType:
        column = super().choose_type(values)
        if column.kind == "decimal":
            return column._replace(declared=choose_decimal_declaration(values.present()))
        return column

    def declare(self, column: ColumnType) -> str:
        return column.declared or super().declare(column)

    def fit(self, values: Values, column: ColumnType, table: Table, name: str) -> list[Any]:
        if values.types <= _NATIVE_TYPES[column.kind]:
            if int not in values.types:
                return values.items
            if values.types == {int} and column.holds(min(present := values.present()), max(present)):
                return values.items
        if column.kind == "float" and values.types == {Decimal} and all(map(is_short_decimal, values.present())):
            return [None if value is None else float(value) for value in values.items]
        needs_sample = values.types & {datetime, timedelta} or (column.kind == "any" and Decimal in values.types)
        converter = ValueConverter(self._sample_column(table, name) if needs_sample else None)
        if {datetime, str} <= values.types:
            values = values._replace(items=list(map(converter.format_nanosecond_text, values.items)))
        return convert_each(values, column, converter.convert_value)

    def insert(self, table: Table, types: Mapping[str, ColumnType], columns: Sequence[Any]) -> None:
        width = len(columns)
        values: list[Any] = [None] * (width * len(columns[0]))
        for position, column in enumerate(columns):
            values[position::width] = column
        prefix = f"INSERT INTO {self.quote(*table)} ({self.listed(types)}) VALUES "
        row_placeholders = f"({', '.join('?' * width)})"
        # Many rows in one statement take half the time that executemany does.
        chunk_size = max(1, _MAX_VALUES_PER_STATEMENT // width) * width
        with self.transaction(), contextlib.closing(self.cursor()) as cursor:
            for offset in range(0, len(values), chunk_size):
                chunk = values[offset : offset + chunk_size]
                cursor.execute(prefix + ", ".join([row_placeholders] * (len(chunk) // width)), chunk)


def _get_affinity(declared: str) -> str:
    return next((kind for pattern, kind in _AFFINITIES if re.search(pattern, declared.upper())), "numeric")


def _bind_value(value: Any, text_before: str, text_after: str, samples: Mapping[str, str]) -> tuple[str, Any]:
    """Return the placeholder and the value to bind, in the format of the column that the SQL around it names."""
    if value is None:
        return "?", None
    if isinstance(value, Decimal):
        number = to_native_number(value)
        is_ordering = _ORDERING_BEFORE_PARAMETER.search(text_before) or _ORDERING_AFTER_PARAMETER.match(text_after)
        if number is None and not is_ordering:
            return "?", as_text(value)
        # The cast gives it numeric affinity, so that a TEXT column of decimals is compared numerically too.
        if isinstance(number, int):
            return "CAST(? AS INTEGER)", number
        return "CAST(? AS REAL)", float(value)
    sample = None
    if isinstance(value, (date, timedelta)):
        match = _COLUMN_BEFORE_PARAMETER.search(text_before) or _COLUMN_AFTER_PARAMETER.match(text_after)
        sample = samples.get(match[1].strip('"').lower()) if match else None
        if sample and type(value) is date and TIMESTAMP_PATTERN.fullmatch(sample):
            value = datetime.combine(value, time())
        elif sample and isinstance(value, datetime) and DATE_PATTERN.fullmatch(sample) and value.timetz() == time():
            value = value.date()
        elif not sample:
            pattern = re.compile("PT") if isinstance(value, timedelta) else TIMESTAMP_PATTERN
            sample = next(filter(pattern.match, samples.values()), None)
    return "?", ValueConverter(sample).convert_value(value, ColumnType("any"))
