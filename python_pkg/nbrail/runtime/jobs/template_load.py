"""The source, target and scratch tables of one `execute_template` call."""

from __future__ import annotations

import contextlib
import uuid
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from .databases.base import Database, Table
from .errors import PlatformServiceError, UserCodeError
from .sql_text import find_name

_DEFAULTS = {
    "updated_at_column": "updated_at",
    "sk_column": "sk",
    "active_from_column": "active_from",
    "active_to_column": "active_to",
    "active_to_max_value": "9999-12-31",
}


class Load:
    """The tables and columns of one call, quoted."""

    def __init__(self, database: Database, name: str, arguments: Mapping[str, Any], scratch: contextlib.ExitStack):
        self.database = database
        self._name = name
        self._arguments = {**_DEFAULTS, **{key: value for key, value in arguments.items() if value is not None}}
        self._scratch_tables = scratch
        view = self._table("source_schema", "source_view")
        self.target_table = self._table("target_schema", "target_table")
        self.source_columns, self.target_columns = database.columns(view), database.columns(self.target_table)
        for table, columns in ((view, self.source_columns), (self.target_table, self.target_columns)):
            if not columns:
                raise UserCodeError(f"The template {name} needs {database.quote(*table)}, which does not exist.")
        self.target = database.quote(*self.target_table)
        # A copy: the view may read the target, or give other rows each time.
        self.source_table = self.scratch(f"SELECT * FROM {database.quote(*view)}")
        self.source = database.quote(*self.source_table)

    def align_timestamps(self, source_columns: Mapping[str, str]) -> None:
        """Make the source's timestamps comparable to the target's. `source_columns` is keyed by target column."""
        for target_column, source_column in source_columns.items():
            self.database.align_timestamps(self.source_table, source_column, self.target_table, target_column)

    def argument(self, key: str) -> Any:
        if key not in self._arguments:
            raise UserCodeError(f"The template {self._name} needs the argument {key}.")
        return self._arguments[key]

    def _table(self, schema_key: str, table_key: str) -> Table:
        schema, table = self._arguments.get(schema_key), self.argument(table_key)
        return self.database.table(f"{schema}.{table}" if schema else table)

    def column(self, name: str, of_source: bool = False) -> str:
        found = find_name(name, self.source_columns if of_source else self.target_columns)
        if found is None:
            raise UserCodeError(f"The {'source' if of_source else 'target'} of {self._name} has no column '{name}'.")
        return found

    def pairs(self) -> dict[str, str]:
        """The source's column for each of the target's: by name, or by position if the names differ."""
        found = [find_name(name, self.target_columns) for name in self.source_columns]
        if None not in found:
            return dict(zip(filter(None, found), self.source_columns))
        misplaced = any(name not in (None, own) for name, own in zip(found, self.target_columns))
        if misplaced or len(found) != len(self.target_columns):
            raise UserCodeError(
                f"The source's columns ({', '.join(self.source_columns)}) do not match "
                f"the target's ({', '.join(self.target_columns)})."
            )
        return dict(zip(self.target_columns, self.source_columns))

    def pair(self, key: str) -> tuple[str, str]:
        """The column that an argument names, quoted, in the target and in the source."""
        name = self.column(self.argument(key))
        source = self.pairs().get(name) or self.column(name, of_source=True)
        return self.database.quote(name), self.database.quote(source)

    def append(self, target: str) -> str:
        pairs, listed = self.pairs(), self.database.listed
        return f"INSERT INTO {target} ({listed(pairs)}) SELECT {listed(list(pairs.values()))} FROM {self.source}"

    def require_unique(self, *columns: str) -> None:
        listed, missing = ", ".join(columns), " OR ".join(f"{column} IS NULL" for column in columns)
        faults = f"SELECT {listed} FROM {self.source} GROUP BY {listed} HAVING COUNT(*) > 1 OR {missing}"
        if self.number(f"SELECT COUNT(*) FROM ({faults}) faults"):
            raise UserCodeError(f"In the source of {self._name}, {listed} must be unique and never NULL.")

    def number(self, query: str) -> int:
        return int(self.database.execute(query).rows[0][0] or 0)

    def scratch(self, query: str, temporary: bool = True) -> Table:
        """A table with the query's rows, until the template ends."""
        table = self._copy(query, temporary and self.database.has_transactions)
        self._scratch_tables.push(lambda error_type, *_: self._drop(table, after_failure=error_type is not None))
        return table

    def _copy(self, query: str, temporary: bool) -> Table:
        staging = self._arguments.get("staging_schema")
        schema = () if temporary else self.database.table(staging) if staging else self.target_table[:-1]
        table = (*schema, f"nbrail_staging_{uuid.uuid4().hex[:12]}")
        self.database.execute(f"CREATE {'TEMP ' * temporary}TABLE {self.database.quote(*table)} AS {query}")
        return table

    def _drop(self, table: Table, after_failure: bool) -> None:
        # The first failure says more than one that follows from it.
        with contextlib.suppress(Exception) if after_failure else contextlib.nullcontext():
            self.database.execute(f"DROP TABLE {self.database.quote(*table)}")

    def run(self, statements: list[str]) -> None:
        for statement in statements:
            self.database.execute(statement)

    def run_atomically(self, statements: list[str]) -> None:
        with self.database.transaction() if self.database.has_transactions or len(statements) == 1 else self._backup():
            self.run(statements)

    @contextlib.contextmanager
    def _backup(self) -> Iterator[None]:
        """In place of a transaction: puts the old rows back after a failure."""
        table = self._copy(f"SELECT * FROM {self.target}", temporary=False)
        backup = self.database.quote(*table)
        try:
            yield
        except BaseException:
            try:
                # Each load begins with a DELETE. If that removed nothing, the table is as it was.
                if len({self.number(f"SELECT COUNT(*) FROM {each}") for each in (self.target, backup)}) > 1:
                    self.run([f"DELETE FROM {self.target}", f"INSERT INTO {self.target} SELECT * FROM {backup}"])
            except Exception as error:
                raise PlatformServiceError(f"Cannot restore {self.target}. Its old rows are in {backup}.") from error
            self._drop(table, after_failure=True)
            raise
        self._drop(table, after_failure=False)


# Each gives a function from a table, the target or a copy of it, to the statements that load it.
Statements = Callable[[str], list[str]]
