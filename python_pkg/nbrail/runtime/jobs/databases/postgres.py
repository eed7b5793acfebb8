"""PostgreSQL, on psycopg 3."""

from __future__ import annotations

import contextlib
import re
import uuid
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar

from ..errors import VdkConfigurationError
from ..sql_text import Syntax, split_name
from ..values.column_types import Column, ColumnType, parse_type
from .base import STANDARD_TYPES, Database, Table, import_driver

# A domain counts as the type that it is made from.
_COLUMNS = """
SELECT attname,
       CASE WHEN typtype = 'd' THEN format_type(typbasetype, typtypmod) ELSE format_type(atttypid, atttypmod) END,
       atthasdef OR attidentity <> ''
FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid
WHERE attrelid = to_regclass(%s) AND attnum > 0 AND NOT attisdropped
ORDER BY attnum
"""


class Postgres(Database):
    title = "PostgreSQL"
    setting_keys = tuple(f"postgres_{key}" for key in ("dsn", "dbname", "user", "password", "host", "port"))
    type_names: ClassVar[Mapping[str, str]] = {
        **STANDARD_TYPES,
        "decimal": "NUMERIC",
        "text": "TEXT",
        "bytes": "BYTEA",
        "interval": "INTERVAL",
        "json": "JSONB",
    }
    syntax = Syntax(nested_comments=True, dollar_quotes=True)
    random_key = "gen_random_uuid()"

    def _connect(self) -> Any:
        driver = import_driver("psycopg", "psycopg[binary]", self.title)
        options = {key.removeprefix("postgres_"): value for key, value in self.settings.items()}
        with contextlib.suppress(driver.ProgrammingError):
            # The driver quotes values itself, as psycopg2 did for VDK: the server takes none in CREATE VIEW or SET.
            return driver.connect(
                options.pop("dsn", ""), autocommit=True, cursor_factory=driver.ClientCursor, **options
            )
        raise VdkConfigurationError("postgres_dsn must be like postgresql://USER@HOST/NAME or host=HOST dbname=NAME.")

    def _is_lost(self) -> bool:
        return bool(self._connection.closed)

    def streaming_options(self) -> dict[str, Any]:
        return {"name": f"nbrail_{uuid.uuid4().hex}", "withhold": True}

    def set_cursors_aside(self) -> None:
        """A cursor's rows are those of the moment when its query ran, whatever follows."""

    def _join_with_marks(self, texts: Sequence[str]) -> str:
        return texts[0] if len(texts) == 1 else "%s".join(text.replace("%", "%%") for text in texts)

    def in_transaction(self) -> bool:
        return bool(self.connection.info.transaction_status.name != "IDLE")

    def is_transaction_aborted(self) -> bool:
        return bool(self.connection.info.transaction_status.name == "INERROR")

    @contextlib.contextmanager
    def transaction(self) -> Iterator[None]:
        with self.connection.transaction():
            yield

    def table(self, name: str) -> Table:
        """A plain name means what it would in a query, in lower case, unless a table has it exactly."""
        exact = super().table(name)
        folded = tuple(
            part.lower() if not quoted and re.fullmatch(r"\w+", part, re.ASCII) else part
            for part, quoted in split_name(name)
        )
        return exact if folded == exact or self.columns(exact) else folded

    def columns(self, table: Table) -> dict[str, Column]:
        described = self.execute(_COLUMNS, self.quote(*table)).rows
        return {name: Column(parse_type(declared), has_default) for name, declared, has_default in described}

    def _converted(self, expression: str, declared: str) -> str:
        # Through text, since a direct cast from a float keeps only 15 digits.
        # A large float prints with an exponent, which only NUMERIC reads.
        return f"CAST(CAST({expression} AS TEXT) AS {'NUMERIC' if declared == 'bigint' else declared})"

    def insert(self, table: Table, types: Mapping[str, ColumnType], columns: Sequence[Any]) -> None:
        statement = f"COPY {self.quote(*table)} ({self.listed(types)}) FROM STDIN"
        with self.transaction(), self.cursor() as cursor, cursor.copy(statement) as copy:
            write = copy.write_row
            for row in zip(*columns):
                write(row)
