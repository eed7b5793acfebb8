"""Keeps a retried step from appending the rows that its failed attempts committed.

A step with `retries` writes a digest of each committed row and INSERT statement to a journal file. The next attempt
skips those that it repeats, provided the rows are verifiably still in the table. If it cannot tell, it fails.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from .databases.base import Database, Table
from .errors import UserCodeError
from .ingestion.batches import Batch, batch_of_records
from .statements import find_table_write, get_transaction_command, strip_leading_comments

_Entry = dict[str, Any]
_TableKey = tuple[str, Table]  # The digest of the database's settings, and the table's name.

_CONFLICT_CLAUSE = re.compile(r"\bon\s+(?:conflict|duplicate\s+key)\b", re.IGNORECASE)
_READS_OR_RETURNS_ROWS = re.compile(r"\b(?:select|from|returning)\b", re.IGNORECASE)


class _CommittedRows:
    """What failed attempts appended to one table."""

    def __init__(self) -> None:
        self.row_digests: Counter[str] = Counter()
        self.statement_digests: Counter[str] = Counter()
        self.appended_count = 0
        # The table's row count after the last failed attempt. None if that attempt was killed before counting.
        self.table_row_count: int | None = None
        self.is_verified = False
        self.was_queried = False


class RetryJournal:
    """The journal of one attempt. Its file is shared by all attempts of the step."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._uncommitted_entries: dict[Database, list[_Entry]] = {}
        entries = self._read_entries()
        self._committed = _replay_entries(entries)
        self._has_checkpoint = any("checkpoint" in entry for entry in entries)

    def remove_committed_rows(self, database: Database, table_name: str, batch: Batch) -> tuple[Batch, list[str]]:
        """Return `batch` without the rows that a failed attempt committed, and the digests of the remaining rows."""
        columns = [column if isinstance(column, list) else column.to_pylist() for column in batch.columns]
        ordered_names, ordered_columns = zip(*sorted(zip(batch.names, columns), key=lambda pair: pair[0]))
        digests = [
            _compute_digest([pair for pair in zip(ordered_names, row) if pair[1] is not None])
            for row in zip(*ordered_columns)
        ]
        table = database.table(table_name)
        committed = self._get_verified_rows(database, table)
        if not committed or not committed.row_digests:
            return batch, digests
        indexes = [index for index, digest in enumerate(digests) if not _take_one(committed.row_digests, digest)]
        if indexes and committed.row_digests and not self._tracks_progress(committed):
            raise _build_duplicate_error(table, "this attempt sends different rows")
        if len(indexes) < len(digests):
            print(f"Skipped {len(digests) - len(indexes):,} rows that a failed attempt stored in '{table_name}'.")
        if indexes and batch.uneven_records:
            remaining = batch_of_records([batch.uneven_records[index] for index in indexes])
        else:
            remaining = Batch(batch.names, [[column[index] for index in indexes] for column in columns])
        return remaining, [digests[index] for index in indexes]

    def record_rows(self, database: Database, table_name: str, digests: Sequence[str]) -> None:
        if digests:
            self._record(database, database.table(table_name), {"rows": digests, "count": len(digests)})

    def is_committed_statement(self, database: Database, sql: str, values: object, *, can_skip: bool) -> bool:
        """Whether `sql` is an INSERT that a failed attempt committed. Raises if it is one but cannot be skipped."""
        table = _find_append_target(database, sql) if self._committed else None
        committed = self._get_verified_rows(database, table) if table else None
        digest = _compute_digest([sql, values])
        if not table or not committed or digest not in committed.statement_digests:
            return False
        if can_skip and not _READS_OR_RETURNS_ROWS.search(re.sub(r"'[^']*'", "", strip_leading_comments(sql))):
            return _take_one(committed.statement_digests, digest)
        if self._tracks_progress(committed):
            return False
        raise _build_duplicate_error(table, "this attempt repeats the INSERT")

    def record_statement(self, database: Database, sql: str, values: object, changed_count: int) -> None:
        """`changed_count` is -1 if the driver does not report it."""
        if command := get_transaction_command(sql):
            entries = self._uncommitted_entries.pop(database, [])
            if command == "commit":
                self._append_entries(entries)
            return
        statement = strip_leading_comments(sql).lower()
        if statement.startswith("rollback"):  # To a savepoint, which may have undone any of them.
            self._uncommitted_entries.pop(database, None)
        write = find_table_write(sql)
        is_query = not write and statement.startswith(("select", "with", "from"))
        for (_, table), committed in self._committed.items():
            committed.was_queried |= is_query and _reads_table(table, sql)
            committed.is_verified &= is_query or bool(write and write.verb == "insert")
        if not write or (changed_count == 0 and write.verb in ("insert", "delete", "update")):
            return
        if write.verb != "insert":
            entry = self._record(database, database.table(write.table_name), {"reset": True})
            _apply_entry(self._committed, entry)
        elif target := _find_append_target(database, sql):
            self._record(database, target, {"statement": _compute_digest([sql, values]), "count": changed_count})

    def record_checkpoint(self) -> None:
        """The step has set its properties, so the next attempt may continue from there with other rows."""
        self._append_entries([{"checkpoint": True}])

    def record_row_counts(self, databases: Iterable[Database]) -> None:
        """Call after a failure and its rollback, so that the next attempt can detect that rows were deleted."""
        self._uncommitted_entries.clear()
        databases_by_digest = {_compute_database_digest(database): database for database in databases}
        for database_digest, table in _replay_entries(self._read_entries()):
            # Without a count, the next attempt reports that it cannot verify the rows.
            with contextlib.suppress(Exception):
                database = databases_by_digest[database_digest]
                self._record(database, table, {"table_row_count": _count_rows(database, table)})

    def delete(self) -> None:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(self._path)

    def _tracks_progress(self, committed: _CommittedRows) -> bool:
        return self._has_checkpoint or committed.was_queried

    def _get_verified_rows(self, database: Database, table: Table) -> _CommittedRows | None:
        """Return what failed attempts appended to `table`, or None if rows were deleted from it since."""
        committed = self._committed.get((_compute_database_digest(database), table))
        if not committed or committed.is_verified:
            return committed
        if _count_rows(database, table) < max(committed.table_row_count or 0, committed.appended_count):
            _apply_entry(self._committed, self._record(database, table, {"reset": True}))
            return None
        if committed.table_row_count is None and not self._tracks_progress(committed):
            raise _build_duplicate_error(table, "it ended before they could be counted")
        committed.is_verified = True
        return committed

    def _record(self, database: Database, table: Table, fields: _Entry) -> _Entry:
        entry = {"database": _compute_database_digest(database), "table": table, **fields}
        if database.in_transaction() or database.has_cursor_writes:
            self._uncommitted_entries.setdefault(database, []).append(entry)
        else:
            self._append_entries([entry])
        return entry

    def _append_entries(self, entries: list[_Entry]) -> None:
        os.makedirs(os.path.dirname(self._path), 0o700, exist_ok=True)
        with open(self._path, "ab", buffering=0) as file:
            file.write("".join(f"\n{json.dumps(entry)}" for entry in entries).encode())

    def _read_entries(self) -> list[_Entry]:
        entries = []
        with contextlib.suppress(FileNotFoundError), open(self._path, "rb") as file:
            for line in file:
                with contextlib.suppress(ValueError):  # A killed attempt may leave a truncated line.
                    entries.append(json.loads(line))
        return entries


def _replay_entries(entries: list[_Entry]) -> dict[_TableKey, _CommittedRows]:
    committed_by_table: dict[_TableKey, _CommittedRows] = {}
    for entry in entries:
        if "table" in entry:
            _apply_entry(committed_by_table, entry)
    return committed_by_table


def _apply_entry(committed_by_table: dict[_TableKey, _CommittedRows], entry: _Entry) -> None:
    database_digest, table = entry["database"], tuple(entry["table"])
    if "reset" in entry:
        # `t` and `schema.t` may name the same table.
        for key in list(committed_by_table):
            if key[0] == database_digest and all(a.lower() == b.lower() for a, b in zip(key[1][::-1], table[::-1])):
                del committed_by_table[key]
        return
    committed = committed_by_table.setdefault((database_digest, table), _CommittedRows())
    committed.row_digests.update(entry.get("rows", ()))
    committed.statement_digests.update([entry["statement"]] if "statement" in entry else [])
    committed.appended_count += max(0, entry.get("count", 0))
    committed.table_row_count = entry.get("table_row_count")


def _find_append_target(database: Database, sql: str) -> Table | None:
    """Return the table of an INSERT that is not idempotent: it has no conflict clause and does not read its target."""
    write = find_table_write(sql)
    if not write or write.verb != "insert" or _CONFLICT_CLAUSE.search(sql):
        return None
    table = database.table(write.table_name)
    return None if _reads_table(table, sql) else table


def _reads_table(table: Table, sql: str) -> bool:
    return bool(re.search(rf"(?i)\b(?:from|join)\s+(?:\S+\.)?[\"`\[]?{re.escape(table[-1])}(?!\w)", sql))


def _count_rows(database: Database, table: Table) -> int:
    if not database.columns(table):
        return 0
    return int(database.execute(f"SELECT COUNT(*) FROM {database.quote(*table)}").rows[0][0])


def _take_one(digests: Counter[str], digest: str) -> bool:
    remaining_count = digests.pop(digest, 0)
    if remaining_count > 1:
        digests[digest] = remaining_count - 1
    return remaining_count > 0


def _compute_digest(value: object) -> str:
    return hashlib.blake2b(repr(value).encode(errors="surrogatepass"), digest_size=10).hexdigest()


def _compute_database_digest(database: Database) -> str:
    return _compute_digest([database.title, database.settings])


def _build_duplicate_error(table: Table, reason: str) -> UserCodeError:
    return UserCodeError(
        f"A failed attempt of this step committed rows to '{'.'.join(table)}', and {reason}, so the retry could store "
        "them twice. Put the step's writes between BEGIN and COMMIT, or start the step by deleting its rows."
    )
