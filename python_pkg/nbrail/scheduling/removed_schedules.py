"""Keeps the record of a removed schedule that set variables, since a rerun without them could use another database."""

import json
from pathlib import Path

from nbrail.files import write_atomically
from nbrail.store.schedules import Record


def save_removed_schedule(record: Record, home: Path) -> None:
    path = _get_path(record.schedule.id, home)
    path.parent.mkdir(0o700, exist_ok=True)
    write_atomically(path, json.dumps(record.model_dump(), default=str).encode())


def read_removed_schedule(schedule_id: str, home: Path) -> Record | None:
    path = _get_path(schedule_id, home)
    return Record.model_validate(json.loads(path.read_bytes())) if path.exists() else None


def _get_path(schedule_id: str, home: Path) -> Path:
    return home / "schedules" / f"{schedule_id}.removed.json"
