"""The five ways to load a table from a view. Each changes the target entirely or not at all."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from .databases.base import Database
from .errors import UserCodeError
from .scd2 import plan_scd2
from .template_load import Load, Statements

if TYPE_CHECKING:
    from .retries import RetryJournal

_ALIASES = {
    "load/dimension/scd1": "scd1",
    "load/dimension/scd1_upsert": "scd1_upsert",
    "load/dimension/scd2": "scd2",
    "load/versioned": "scd2",
    "load/fact/insert": "insert",
    "load/fact/snapshot": "periodic_snapshot",
}


class TemplateResult(NamedTuple):
    """A template that fails raises, so the questions that VDK jobs ask have one answer."""

    template_name: str
    source_rows: int

    def is_success(self) -> bool:
        return True

    def is_failed(self) -> bool:
        return False

    def get_exception(self) -> None:
        return None


def execute_template(
    database: Database,
    template_name: str,
    arguments: Mapping[str, Any],
    flush: Callable[[], None],
    journal: RetryJournal | None,
) -> TemplateResult:
    """`flush` stores rows that the user's check has sent, so that they are no part of the load's transaction."""
    name = _ALIASES.get(template_name, template_name)
    if name not in _TEMPLATES:
        raise UserCodeError(f"There is no template '{template_name}'. There are: {', '.join(_TEMPLATES)}.")
    if database.random_key is None:
        raise UserCodeError("Templates run on SQLite, DuckDB, PostgreSQL and Trino.")
    database.set_cursors_aside()
    with contextlib.ExitStack() as scratch_tables:
        load = Load(database, name, arguments, scratch_tables)
        if name not in ("scd1", "scd2"):
            load.align_timestamps(load.pairs())
        statements = _TEMPLATES[name](load)
        if check := arguments.get("check"):
            # Not temporary, so that the check may look at it over a connection of its own.
            preview = load.scratch(f"SELECT * FROM {load.target}", temporary=False)
            load.run(statements(database.quote(*preview)))
            passed = check(".".join(part if part.isidentifier() else database.quote(part) for part in preview))
            flush()
            if not passed:
                raise UserCodeError(f"The check of {name} failed, so {load.target} is left as it was.")
        source_row_count = load.number(f"SELECT COUNT(*) FROM {load.source}")
        # Of the templates, only `insert` is not idempotent.
        journal = journal if name == "insert" else None
        append_sql = f"INSERT INTO {load.target} SELECT * FROM {arguments['source_view']}"
        if journal:
            journal.is_committed_statement(database, append_sql, source_row_count, can_skip=False)
        load.run_atomically(statements(load.target))
        if journal:
            journal.record_statement(database, append_sql, source_row_count, source_row_count)
        return TemplateResult(name, source_row_count)


def _insert(load: Load) -> Statements:
    return lambda target: [load.append(target)]


def _scd1(load: Load) -> Statements:
    return lambda target: [f"DELETE FROM {target}", load.append(target)]


def _periodic_snapshot(load: Load) -> Statements:
    moment, source_moment = load.pair("last_arrival_ts")
    earliest = f"(SELECT MIN({source_moment}) FROM {load.source})"
    return lambda target: [f"DELETE FROM {target} WHERE {moment} >= {earliest}", load.append(target)]


def _scd1_upsert(load: Load) -> Statements:
    key, source_key = load.pair("id_column")
    load.require_unique(source_key)
    quote = load.database.quote
    if not load.database.has_transactions:
        keys = f"(SELECT {source_key} FROM {load.source})"
        return lambda target: [f"DELETE FROM {target} WHERE {key} IN {keys}", load.append(target)]
    # An update, so that rows which refer to these stay valid.
    changes = [f"{quote(name)} = fresh.{quote(source)}" for name, source in load.pairs().items() if quote(name) != key]

    def statements(target: str) -> list[str]:
        update = f"UPDATE {target} AS kept SET {', '.join(changes)} FROM {load.source} AS fresh"
        same = f"kept.{key} = fresh.{source_key}"
        insert = f"{load.append(target)} AS fresh WHERE NOT EXISTS (SELECT 1 FROM {target} AS kept WHERE {same})"
        return [f"{update} WHERE {same}", insert] if changes else [insert]

    return statements


_TEMPLATES = {
    "scd1": _scd1,
    "scd1_upsert": _scd1_upsert,
    "scd2": plan_scd2,
    "insert": _insert,
    "periodic_snapshot": _periodic_snapshot,
}
