"""Trino. It has no bulk path for clients, and most of its connectors have no transactions."""

from __future__ import annotations

import getpass
from collections.abc import Mapping, Sequence
from datetime import datetime, timezone
from typing import Any, ClassVar

from ..config import as_flag
from ..errors import VdkConfigurationError
from ..sql_text import text_literal
from ..values.column_types import Column, ColumnType, parse_type
from ..values.plain import as_text
from .base import STANDARD_TYPES, Database, Result, Table, import_driver

_KEYS = ("host", "port", "user", "password", "catalog", "schema", "use_ssl", "ssl_verify", "timeout_seconds")


class Trino(Database):
    title = "Trino"
    setting_keys = tuple(f"trino_{key}" for key in _KEYS)
    type_names: ClassVar[Mapping[str, str]] = {
        **STANDARD_TYPES,
        "text": "VARCHAR",
        "bytes": "VARBINARY",
        # They would keep only milliseconds otherwise.
        "time": "TIME(6)",
        "timestamp": "TIMESTAMP(6)",
        "timestamptz": "TIMESTAMP(6) WITH TIME ZONE",
    }
    # A batch is the text of one query, which may be a million characters long.
    batch_rows = 2_000
    batch_bytes = 300_000
    has_transactions = False
    can_retype = False
    random_key = "uuid()"

    def _connect(self) -> Any:
        driver = import_driver("trino", "trino", self.title)
        get = self.settings.get
        if not get("trino_host"):
            raise VdkConfigurationError("Set trino_host in config.ini, or VDK_TRINO_HOST.")
        user = get("trino_user") or getpass.getuser()
        secure = as_flag("trino_use_ssl", get("trino_use_ssl"), True)
        return driver.dbapi.connect(
            host=get("trino_host"),
            port=int(get("trino_port", 443 if secure else 8080)),
            user=user,
            auth=driver.auth.BasicAuthentication(user, get("trino_password")) if get("trino_password") else None,
            catalog=get("trino_catalog"),
            schema=get("trino_schema", "default") if get("trino_catalog") else None,
            http_scheme="https" if secure else "http",
            verify=as_flag("trino_ssl_verify", get("trino_ssl_verify"), True),
            request_timeout=float(get("trino_timeout_seconds", 30)),
        )

    def set_cursors_aside(self) -> None:
        """Each query has a result of its own."""

    def _result(self, cursor: Any) -> Result:
        rows = cursor.fetchall()  # A statement has not finished until they are read.
        if cursor.update_type or not cursor.description:
            return Result(None, [], cursor.rowcount)
        return Result([column[0] for column in cursor.description], rows)

    def blames_a_row(self, error: Exception) -> bool:
        names = ("CONSTRAINT_VIOLATION", "INVALID_CAST_ARGUMENT", "INVALID_LITERAL", "QUERY_TEXT_TOO_LARGE")
        return getattr(error, "error_name", "") in names or isinstance(error, UnicodeEncodeError)

    def columns(self, table: Table) -> dict[str, Column]:
        try:
            described = self.execute(f"DESCRIBE {self.quote(*table)}").rows
        except Exception as error:
            if getattr(error, "error_name", "") == "TABLE_NOT_FOUND":
                return {}
            raise
        return {name: Column(parse_type(declared)) for name, declared, *_ in described}

    def insert(self, table: Table, types: Mapping[str, ColumnType], columns: Sequence[Any]) -> None:
        literals = [[self._literal(item, kind) for item in column] for kind, column in zip(types.values(), columns)]
        rows = ", ".join(f"ROW({', '.join(row)})" for row in zip(*literals))
        self.execute(f"INSERT INTO {self.quote(*table)} ({self.listed(types)}) VALUES {rows}")

    def _literal(self, value: Any, column: ColumnType) -> str:
        if value is None:
            return "NULL"
        if isinstance(value, bytes):
            return f"X'{value.hex()}'"
        if isinstance(value, list):
            return f"ARRAY[{', '.join(self._literal(item, column.element()) for item in value)}]"
        if column.kind in ("boolean", "integer"):
            return as_text(value)
        if isinstance(value, datetime):
            value = (value.astimezone(timezone.utc) if value.tzinfo else value).isoformat(" ")
        elif column.kind.startswith("timestamp"):
            value = value.replace("T", " ", 1) if value[10:11] == "T" else value
        text = text_literal(as_text(value).replace("inf", "Infinity") if column.kind == "float" else as_text(value))
        return text if column.kind == "text" else f"JSON {text}" if column.kind == "json" else self.cast(text, column)
