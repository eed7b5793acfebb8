"""The scd2 template. It rebuilds the history of each id in the source, so load order does not affect the result.

A history is derived from events in time order: stored versions, the ends of closed versions, source rows, and earlier
source rows that changed nothing. Those last are kept in the table `<target>_scd2_unchanged`: a late row can turn
one into a change: after free (January) and free (March), paid (February) makes March a version of its own.
"""

from __future__ import annotations

from .errors import UserCodeError
from .sql_text import find_name, text_literal
from .template_load import Load, Statements

_UNCHANGED_TABLE_SUFFIX = "_scd2_unchanged"
_MAX_IDENTIFIER_LENGTH = 63  # In PostgreSQL, which truncates longer ones.
# The values of the column nbrail_event.
_STORED_VERSION, _NEW_ROW, _VERSION_END = 0, 1, 2


def plan_scd2(load: Load) -> Statements:
    return _Scd2Load(load).plan_statements()


class _Scd2Load:
    def __init__(self, load: Load) -> None:
        self._load, self._database = load, load.database
        quote = load.database.quote
        key_names = [load.column(load.argument(f"{key}_column")) for key in ("sk", "active_from", "active_to", "id")]
        value_names = [load.column(name) for name in load.argument("value_columns")]
        tracked_names = [load.column(name) for name in load.argument("tracked_columns")]
        if not tracked_names or not set(tracked_names) <= set(value_names):
            raise UserCodeError("tracked_columns must name one or more of value_columns.")
        if other_names := [name for name in load.target_columns if name not in (*key_names, *value_names)]:
            raise UserCodeError(f"Add '{other_names[0]}' to value_columns, or scd2 would lose that column's values.")

        self._surrogate, self._start, self._end, self._id = map(quote, key_names)
        self._surrogate_type, self._start_type, self._end_type, _ = (
            load.target_columns[name].type for name in key_names
        )
        self._values, self._tracked = list(map(quote, value_names)), list(map(quote, tracked_names))
        self._max_end = load.database.cast(text_literal(str(load.argument("active_to_max_value"))), self._end_type)
        self._window = f"OVER (PARTITION BY {self._id} ORDER BY {self._start})"

        # The columns of an event: its time, the id and the values.
        self._event_names = [key_names[1], key_names[3], *value_names]
        self._event_columns = load.database.listed(self._event_names)
        source_names = [
            load.column(name, of_source=True) for name in (load.argument("updated_at_column"), *self._event_names[1:])
        ]
        load.align_timestamps(dict(zip(self._event_names, source_names)))
        self._source_time, self._source_id, *self._source_values = map(quote, source_names)
        load.require_unique(self._source_id, self._source_time)
        self._is_in_source = f"{self._id} IN (SELECT {self._source_id} FROM {load.source})"

        *schema, name = load.target_table
        stem = name[: _MAX_IDENTIFIER_LENGTH - len(_UNCHANGED_TABLE_SUFFIX)]
        self._unchanged_table = (*schema, stem + _UNCHANGED_TABLE_SUFFIX)
        self._unchanged = quote(*self._unchanged_table)

    def plan_statements(self) -> Statements:
        load, quote = self._load, self._database.quote
        has_unchanged_table = self._update_unchanged_table()
        events = quote(*load.scratch(self._build_events_query(has_unchanged_table)))
        versions = quote(*load.scratch(self._build_versions_query(events)))
        unchanged_rows = f"FROM {events} WHERE nbrail_is_unchanged = 1"
        if not has_unchanged_table and load.number(f"SELECT COUNT(*) {unchanged_rows}"):
            load.run([f"CREATE TABLE {self._unchanged} AS SELECT {self._event_columns} FROM {load.target} WHERE 1 = 0"])
            has_unchanged_table = True
        columns = f"{self._surrogate}, {self._end}, {self._event_columns}"

        def list_statements(target: str) -> list[str]:
            statements = [
                f"DELETE FROM {target} WHERE {self._is_in_source}",
                f"INSERT INTO {target} ({columns}) SELECT {columns} FROM {versions}",
            ]
            # `target` is a copy while `check` previews the load.
            if has_unchanged_table and target == load.target:
                statements += [
                    f"DELETE FROM {self._unchanged} WHERE {self._is_in_source}",
                    f"INSERT INTO {self._unchanged} ({self._event_columns}) "
                    f"SELECT {self._event_columns} {unchanged_rows}",
                ]
            return statements

        return list_statements

    def _update_unchanged_table(self) -> bool:
        """Give the table of unchanged rows any column that the target has gained. Return whether it exists."""
        columns = self._database.columns(self._unchanged_table)
        for name in self._event_names if columns else ():
            if not find_name(name, columns):
                definition = f"{self._database.quote(name)} {self._load.target_columns[name].type.declared}"
                self._load.run([f"ALTER TABLE {self._unchanged} ADD COLUMN {definition}"])
        return bool(columns)

    def _build_events_query(self, has_unchanged_table: bool) -> str:
        load, cast = self._load, self._database.cast
        surrogate, start, end, id_column, window = self._surrogate, self._start, self._end, self._id, self._window
        source_start = cast(f"fresh.{self._source_time}", self._start_type)
        values, source_values = ", ".join(self._values), ", ".join(f"fresh.{name}" for name in self._source_values)

        history_table = load.scratch(f"SELECT * FROM {load.target} WHERE {self._is_in_source}")
        history = self._database.quote(*history_table)
        self._database.index_temporary_table(history_table, id_column)
        self._database.index_temporary_table(load.source_table, self._source_id)

        def match_source(time: str) -> str:
            return f"fresh.{self._source_id} = stored.{id_column} AND {source_start} = {time}"

        def select_stored(table: str, key: str, event: int, time: str, condition: str = "1 = 1") -> str:
            """A source row replaces a stored event at the same time."""
            return f"""
                SELECT {key} AS {surrogate}, {event} AS nbrail_event, {time} AS {start}, {id_column}, {values}
                FROM {table} AS stored WHERE {self._is_in_source} AND {condition}
                AND NOT EXISTS (SELECT 1 FROM {load.source} AS fresh WHERE {match_source(time)})"""

        stored_start, stored_end = f"stored.{start}", cast(f"stored.{end}", self._start_type)
        same_id = f"SELECT 1 FROM {history} AS other WHERE other.{id_column} = stored.{id_column}"
        # Not followed at once by another version, nor overlapped by one.
        is_closed = f"""stored.{end} < {self._max_end} AND NOT EXISTS ({same_id} AND other.{start} <= {stored_end}
            AND (other.{start} > {stored_start} OR stored.{end} <= {cast(stored_start, self._end_type)}))"""
        selects = [
            select_stored(history, surrogate, _STORED_VERSION, stored_start),
            select_stored(history, surrogate, _VERSION_END, stored_end, is_closed),
            f"""SELECT stored.{surrogate}, CASE WHEN {stored_start} IS NULL THEN {_NEW_ROW} ELSE {_STORED_VERSION} END,
                       {source_start}, fresh.{self._source_id}, {source_values}
                FROM {load.source} AS fresh LEFT JOIN {history} AS stored ON {match_source(stored_start)}""",
        ]
        if has_unchanged_table:
            # If the user has since deleted or edited the version that a row repeated, the row is obsolete.
            equal_values = " AND ".join(_build_equality(f"other.{name}", f"stored.{name}") for name in self._tracked)
            repeats_version = f"""EXISTS ({same_id} AND other.{start} < {stored_start} AND {equal_values}
                AND (other.{end} IS NULL OR other.{end} > {cast(stored_start, self._end_type)}))"""
            selects.append(select_stored(self._unchanged, "NULL", _NEW_ROW, stored_start, repeats_version))

        equals_previous = " AND ".join(_build_equality(name, f"LAG({name}) {window}") for name in self._tracked)
        previous_event = f"LAG(nbrail_event) {window}"
        # Two stored versions in a row stay two, even if their tracked columns are equal.
        is_unchanged = f"""nbrail_event <> {_VERSION_END} AND {previous_event} <> {_VERSION_END}
            AND {_NEW_ROW} IN (nbrail_event, {previous_event}) AND {equals_previous}"""
        return f"""
            SELECT events.*, CASE WHEN {is_unchanged} THEN 1 ELSE 0 END AS nbrail_is_unchanged
            FROM ({" UNION ALL ".join(selects)}) AS events"""

    def _build_versions_query(self, events: str) -> str:
        surrogate, start, cast = self._surrogate, self._start, self._database.cast
        new_key = str(self._database.random_key)
        if "INT" in self._surrogate_type.declared.upper():
            max_key = self._load.number(f"SELECT MAX({surrogate}) FROM {self._load.target}")
            new_key = f"{max_key} + ROW_NUMBER() OVER (PARTITION BY {surrogate} IS NULL ORDER BY {self._id}, {start})"
        return f"""
            SELECT COALESCE({surrogate}, {cast(new_key, self._surrogate_type)}) AS {surrogate},
                   COALESCE(nbrail_next_start, {self._max_end}) AS {self._end}, {self._event_columns}
            FROM (
                SELECT events.*, LEAD({start}) {self._window} AS nbrail_next_start
                FROM {events} AS events WHERE nbrail_is_unchanged = 0
            ) AS changes WHERE nbrail_event <> {_VERSION_END}"""


def _build_equality(left: str, right: str) -> str:
    return f"({left} = {right} OR ({left} IS NULL AND {right} IS NULL))"
