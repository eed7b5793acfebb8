"""Stores batches in one table: creates it, widens what it created, and finds the row that is refused."""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from typing import Any

from ..databases.base import Database, Table
from ..sql_text import find_name
from ..values.column_types import Column, ColumnType, wider_type
from ..values.fitting import Misfit
from ..values.plain import Values, plain_values
from .batches import Batch, batch_of_records
from .frames import arrow_column_type, arrow_fits


class Refusal(Exception):
    """Why the row after those that were stored was not."""

    def __init__(self, reason: str, column: str | None = None) -> None:
        super().__init__(reason)
        self.column = column


class TableWriter:
    def __init__(self, database: Database, name: str, may_create: bool) -> None:
        self.database = database
        self.name = name
        self.stored = 0
        self._may_create = may_create
        self._table: Table = ()
        self._columns: dict[str, Column] = {}
        # Only columns that this run made are ever altered.
        self._made: dict[str, Column] = {}
        self._made_without_values: set[str] = set()

    def write(self, batch: Batch) -> None:
        """If it raises, the rows before the one at fault are stored and counted, and no others."""
        self.database.set_cursors_aside()
        # Read each time, since the job's own SQL may have changed the table.
        self._table = self.database.table(self.name)
        self._columns = self.database.columns(self._table)
        if self._columns != self._made:
            self._made, self._made_without_values = {}, set()
        for part in self._by_defaults(batch):
            self._write(part)

    def list_columns(self) -> dict[str, Column]:
        """Return the table's current columns. Empty if it does not exist."""
        return self.database.columns(self.database.table(self.name))

    def accepts_column(self, name: str) -> bool:
        """Whether the table has the column `name`, or would gain it."""
        columns = self.list_columns()
        return not columns or columns == self._made or find_name(name, columns) is not None

    def _by_defaults(self, batch: Batch) -> list[Batch]:
        """A row without some key gets the column's default, so it cannot share a statement with rows that have it."""
        defaulted = [name for name, column in self._columns.items() if column.has_default]
        keys = [name for name in batch.names if find_name(name, defaulted)]
        if not batch.uneven_records or not keys:
            return [batch]
        runs = itertools.groupby(batch.uneven_records, lambda record: [key in record for key in keys])
        return [batch_of_records(list(records)) for _, records in runs]

    def _write(self, batch: Batch) -> None:
        data = {name: plain_values(each) if isinstance(each, list) else each for name, each in _by_name(batch).items()}
        if not self._columns:
            self._create(data)
        fitted: dict[str, Any] = {}
        refusals: list[tuple[int, Refusal]] = []
        for given, values in data.items():
            name = find_name(given, self._columns) or self._add(given, values)
            if name is None:
                records = batch.uneven_records or ()
                index = next((at for at, record in enumerate(records) if given in record), 0)
                refusals.append((index, Refusal(f"the table has only {', '.join(self._columns)}", given)))
            elif name in fitted:
                raise Refusal("it is given twice, in different letter case", given)
            else:
                try:
                    fitted[name] = self._fit(name, values)
                except Misfit as misfit:
                    refusals.append((misfit.index, self._explain(name, _as_values(values).items[misfit.index])))
        if not refusals:
            self._insert(fitted)
            return
        index, refusal = min(refusals, key=lambda each: each[0])
        if index and batch.uneven_records:
            self._write(batch_of_records(batch.uneven_records[:index]))
        elif index:
            self._write(Batch(batch.names, [column[:index] for column in batch.columns]))
        raise refusal

    def _create(self, data: Mapping[str, Any]) -> None:
        if not self._may_create:
            raise Refusal("there is no such table, and the job's settings forbid creating one")
        types = {name: self._choose_type(values) for name, values in data.items()}
        self.database.create(self._table, types)
        self._note_change(types)

    def _add(self, name: str, values: Any) -> str | None:
        if not self._made:
            return None
        wanted = self._choose_type(values)
        self.database.add_column(self._table, name, wanted)
        self._note_change({name: wanted})
        return find_name(name, self._columns)

    def _choose_type(self, values: Any) -> ColumnType:
        return self.database.choose_type(values) if isinstance(values, Values) else arrow_column_type(values)

    def _note_change(self, types: Mapping[str, ColumnType]) -> None:
        self._made = self._columns = self.database.columns(self._table)
        self._made_without_values.update(name for name, column in types.items() if column.kind == "empty")

    def _fit(self, name: str, values: Any) -> Any:
        if name in self._made_without_values and (wanted := self._choose_type(values)).kind != "empty":
            self._made_without_values.remove(name)
            self._retype(name, wanted, if_empty=True)
        current = self._columns[name].type
        if not isinstance(values, Values) and arrow_fits(values, current):
            return values
        values = _as_values(values)
        try:
            return self.database.fit(values, current, self._table, name)
        except Misfit:
            wider = wider_type(current, values) if self._made else None
            if wider is None or not self._retype(name, wider, if_empty=False):
                raise
        return self.database.fit(values, self._columns[name].type, self._table, name)

    def _retype(self, name: str, wanted: ColumnType, if_empty: bool) -> bool:
        changed = self.database.retype(self._table, name, self._columns[name].type, wanted, if_empty=if_empty)
        if changed:
            self._note_change({})
        return changed

    def _explain(self, name: str, value: object) -> Refusal:
        # The value is not quoted, since it may be private.
        declared = self._columns[name].type.declared
        column = f"a column of type {declared}" if declared else "a column"
        return Refusal(
            f"{column} cannot hold this {type(value).__name__} exactly. Convert the value, or change the column's type",
            name,
        )

    def _insert(self, fitted: Mapping[str, Any]) -> None:
        size = len(next(iter(fitted.values())))
        types = {name: self._columns[name].type for name in fitted}
        try:
            self.database.insert(self._table, types, list(fitted.values()))
        except Exception as error:
            if not self.database.blames_a_row(error):
                raise
            if size == 1:
                raise Refusal(str(error).strip(), _column_with_bad_text(fitted)) from error
        else:
            self.stored += size
            return
        for half in (slice(0, size // 2), slice(size // 2, size)):
            self._insert({name: column[half] for name, column in fitted.items()})


def _by_name(batch: Batch) -> dict[str, Any]:
    columns = dict(zip(batch.names, batch.columns))
    if len(columns) < len(batch.names):
        raise Refusal("it is given twice", next(name for name in columns if batch.names.count(name) > 1))
    return columns


def _as_values(values: Any) -> Values:
    return values if isinstance(values, Values) else plain_values(values.to_pylist())


def _column_with_bad_text(row: Mapping[str, Any]) -> str | None:
    """Drivers refuse a NUL or a lone surrogate without naming the column. For other faults the database names it."""
    for name, (value,) in row.items():
        if isinstance(value, str) and any(letter == "\0" or "\ud800" <= letter <= "\udfff" for letter in value):
            return name
    return None
