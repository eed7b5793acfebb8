"""Brings over the definitions of a Jupyter Scheduler database."""

import asyncio
import contextlib
import json
import sqlite3
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from nbrail.errors import BadInput, NotFound
from nbrail.model.request import Caller
from nbrail.model.staged import DefinitionFields
from nbrail.store.schedules import Entry

from .definitions import Definitions

_JSON_COLUMNS = ("runtime_environment_parameters", "output_formats", "tags", "parameters")


async def import_definitions(
    definitions: Definitions, database: Path, staging: Path, caller: Caller
) -> tuple[list[Entry], list[str]]:
    """Those that came over, paused, and why the others did not. The database has no paths, so all stand in `cwd`."""
    known = {entry.schedule.definition for entry in await definitions.all(None)}
    imported, problems = [], []
    for row in await asyncio.to_thread(_read_rows, database):
        try:
            if row["job_definition_id"] in known:
                raise BadInput("It has been imported already.")
            decoded = {name: json.loads(row[name] or "null") for name in _JSON_COLUMNS}
            fields = DefinitionFields.model_validate(row | decoded | {"active": False})
            name, definition_id = fields.input_filename or "", row["job_definition_id"]
            created_at = datetime.fromtimestamp(row["create_time"] / 1000, UTC)
            source = staging / definition_id / name
            imported.append(await definitions.put(definition_id, fields, name, caller, None, source, created_at))
        except ValidationError as error:
            problems.append(f"{row['name']}: {error.errors()[0]['loc'][0]}: {error.errors()[0]['msg']}.")
        except (BadInput, ValueError) as error:
            problems.append(f"{row['name']}: {error}")
    return imported, problems


def _read_rows(database: Path) -> list[dict[str, Any]]:
    if not database.is_file():
        raise NotFound(f"There is no file {database}.")
    try:
        with contextlib.closing(sqlite3.connect(f"{database.as_uri()}?mode=ro", uri=True)) as connection:
            connection.row_factory = sqlite3.Row
            return [dict(row) for row in connection.execute("SELECT * FROM job_definitions ORDER BY create_time")]
    except sqlite3.Error as error:
        raise BadInput(f"{database} is not a database of Jupyter Scheduler: {error}.") from None
