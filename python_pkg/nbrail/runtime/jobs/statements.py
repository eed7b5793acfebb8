"""Classifies a SQL statement by its leading keywords."""

from __future__ import annotations

import re
from typing import NamedTuple

_LEADING_COMMENTS = re.compile(r"(?:\s+|--[^\n]*|#[^\n]*|/\*.*?\*/)*", re.DOTALL)
# `BEGIN` also opens a procedural block, and `ROLLBACK TO` leaves the transaction open. Neither matches.
_TRANSACTION_COMMAND = re.compile(
    r"""(?: (?P<begin> start\s+transaction | begin (?=\s*(?:$|;|--|/\*)
                | \s+(?:tran|transaction|work|deferred|immediate|exclusive|isolation|read|deferrable)\b))
          | (?P<commit> commit | end)
          | (?P<rollback> rollback (?!\s+(?:\w+\s+)?to\b) | abort)
        )\b""",
    re.IGNORECASE | re.VERBOSE,
)


def strip_leading_comments(sql: str) -> str:
    match = _LEADING_COMMENTS.match(sql)
    return sql[match.end() :] if match else sql


def get_transaction_command(sql: str) -> str | None:
    """Return "begin", "commit" or "rollback" if `sql` is one of those statements in any dialect, otherwise None."""
    match = _TRANSACTION_COMMAND.match(strip_leading_comments(sql))
    return match.lastgroup if match else None


class TableWrite(NamedTuple):
    verb: str  # In lower case: insert, delete, update, truncate, drop and so on.
    table_name: str  # As written, possibly with a schema and quotes.


_TABLE_WRITE = re.compile(
    r"""\b(?P<verb> insert(?=\s+into) | delete | update | truncate | drop | alter | merge | replace)
        (?:\s+(?:into|from|table|only|if\s+exists)\b)*
        \s+(?P<table_name> (?:"[^"]+"|`[^`]+`|\[[^\]]+\]|[\w$]+|\.)+)""",
    re.IGNORECASE | re.VERBOSE,
)


def find_table_write(sql: str) -> TableWrite | None:
    """Return the first table that `sql` modifies. `INSERT OR IGNORE` and `INSERT IGNORE` are not reported."""
    statement = strip_leading_comments(sql)
    match = (_TABLE_WRITE.search if re.match(r"(?i)with|create\s+or|insert", statement) else _TABLE_WRITE.match)(
        statement
    )
    return TableWrite(match["verb"].lower(), re.sub(r"[`\[\]]", '"', match["table_name"])) if match else None
