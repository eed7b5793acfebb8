"""The location of a step's files in its run's directory, and their sharing between runs."""

import os
import re
import shutil
from pathlib import Path

import sqlalchemy as sa

from nbrail.files import replacing
from nbrail.model.run import StepRun

from .tables import runs, steps


def get_step_directory(record: StepRun, run_directory: Path) -> Path:
    return run_directory / f"{record.id + 1}-{re.sub(r'[^A-Za-z0-9_.-]+', '_', record.name)[:60].strip('_')}"


def link_step_files(record: StepRun, run_directory: Path) -> None:
    """Link the notebook and log that `record` names into `run_directory`, and point `record` at the links."""
    directory = get_step_directory(record, run_directory)
    record.notebook = record.notebook and _link_file(Path(record.notebook), directory)
    record.log = record.log and _link_file(Path(record.log), directory)


def detach_reusing_steps(connection: sa.Connection, run_id: str, target: str) -> list[dict[str, object]]:
    """Give each step that reused run `run_id` its own files. Return the rows of `steps` that must be updated.

    Steps that nbrail 0.1 stored name the files of the run that they reused.
    """
    query = (
        sa.select(steps.c.run_id, steps.c.position, steps.c.record, runs.c.folder)
        .join(runs, runs.c.id == steps.c.run_id)
        .where(runs.c.target == target, steps.c.record.contains(f'"cached_from":"{run_id}"'))
    )
    rows: list[dict[str, object]] = []
    for row in connection.execute(query).all():
        record = StepRun.model_validate_json(row.record)
        previous_paths = record.notebook, record.log
        link_step_files(record, Path(row.folder))
        if (record.notebook, record.log) != previous_paths:
            rows.append({"run_id": row.run_id, "position": row.position, "record": record.model_dump_json()})
    return rows


def _link_file(source: Path, directory: Path) -> str | None:
    """Return the path of a hard link to `source` in `directory`, or None if neither file exists."""
    destination = directory / source.name
    if not destination.exists():
        directory.mkdir(parents=True, exist_ok=True)
        try:
            os.link(source, destination)
        except FileNotFoundError:
            return None
        except OSError:  # The file system has no hard links.
            with source.open("rb") as source_file, replacing(destination) as destination_file:
                shutil.copyfileobj(source_file, destination_file)
    return str(destination)
