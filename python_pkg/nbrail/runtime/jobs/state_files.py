"""Private JSON files in `NBRAIL_HOME/jobs`."""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
from collections.abc import Iterator, Mapping
from typing import Any

from .errors import VdkConfigurationError


def read_json_object(path: str) -> dict[str, Any]:
    """Return an empty dict if the file does not exist."""
    try:
        with open(path, "rb") as file:
            values = json.loads(file.read())
    except FileNotFoundError:
        return {}
    except ValueError:
        values = None
    if not isinstance(values, dict):
        raise VdkConfigurationError(f"{path} is damaged: it must hold a JSON object. Correct it, or remove it.")
    return values


def write_json_objects(objects_by_path: Mapping[str, Mapping[str, Any]]) -> None:
    """Replace the files only after all are written, so that a full disk changes none. The caller holds the lock."""
    for path, values in objects_by_path.items():
        descriptor = os.open(f"{path}.new", os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
        with open(descriptor, "w", encoding="utf-8") as file:
            file.write(json.dumps(values, indent=1))
            file.flush()
            os.fsync(descriptor)
    for path in objects_by_path:
        os.replace(f"{path}.new", path)


@contextlib.contextmanager
def lock_directory(path: str) -> Iterator[None]:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
