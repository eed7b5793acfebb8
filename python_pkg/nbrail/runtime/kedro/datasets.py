"""What a catalog entry says of its data: where it lives, and which files hold it."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

from ..tracing.access_log import AccessLog
from ..tracing.python_tracer import record_directory_files

PATH_KEYS = ("filepath", "path", "filename")


def is_parameter(name: str) -> bool:
    return name == "parameters" or name.startswith("params:")


def base_name(name: str) -> str:
    """`items@dask` and `items@pandas` are one dataset."""
    return name if is_parameter(name) else name.partition("@")[0]


def is_in_memory(catalog: Any, name: str) -> bool:
    from kedro.io import MemoryDataset, SharedMemoryDataset

    return isinstance(catalog.get(name, fallback_to_runtime_pattern=True), (MemoryDataset, SharedMemoryDataset))


def location_of(entry: dict[str, Any]) -> str | None:
    """Its path or URL. A dataset that wraps another has that one's."""
    found = next((entry[key] for key in PATH_KEYS if isinstance(entry.get(key), str)), None)
    inner = entry.get("dataset")
    return found or (location_of(inner) if isinstance(inner, dict) else None)


def local_path(entry: dict[str, Any], root: str) -> str | None:
    location = (location_of(entry) or "").removeprefix("file://")
    return os.path.normpath(os.path.join(root, location)) if location and not urlsplit(location).scheme else None


def note_use(catalog: Any, name: str, log: AccessLog, *, saved: bool) -> str | None:
    """Record a dataset's files, which audit hooks may miss. Return its path, or None if it is not a local file."""
    entry = catalog.config_resolver.resolve_pattern(name)
    path = local_path(entry, os.getcwd())
    if not path or not os.path.exists(path):
        return None
    current = path
    if entry.get("versioned") and os.path.isdir(path):
        dataset = catalog.get(name)
        current = os.path.join(path, dataset.resolve_save_version() if saved else dataset.resolve_load_version())
    if not saved and current != path:
        log.record_listing(path)
    if os.path.isdir(current):
        record_directory_files(log, current, is_written=saved)
    else:
        log.record_open(current, os.O_WRONLY if saved else os.O_RDONLY)
    return path


def without_credentials(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: without_credentials(item) for key, item in value.items() if key != "credentials"}
    return value


def secrets_in(credentials: Any) -> Iterator[str]:
    """All that must be masked."""
    if isinstance(credentials, (dict, list)):
        for item in credentials.values() if isinstance(credentials, dict) else credentials:
            yield from secrets_in(item)
    elif isinstance(credentials, int) and credentials > 65535:  # More than a port.
        yield str(credentials)
    elif isinstance(credentials, str):
        yield credentials
        login = credentials.partition("://")[2].rpartition("@")[0]
        yield login.partition(":")[2]


def parameter_value(parameters: dict[str, Any], name: str) -> Any:
    """Raises KeyError."""

    def flat(prefix: str, values: dict[Any, Any]) -> Iterator[tuple[str, Any]]:
        for key, value in values.items():
            yield f"{prefix}{key}", value
            if isinstance(value, dict) and name.startswith(f"{prefix}{key}."):
                yield from flat(f"{prefix}{key}.", value)

    return parameters if name == "parameters" else dict(flat("params:", parameters))[name]


def plain(value: Any) -> Any:
    """As JSON can hold it, and the same in every process."""
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [plain(item) for item in value]
    if isinstance(value, (set, frozenset)):
        return sorted(map(repr, value))
    if value is None or type(value) in (str, int, float, bool):
        return value
    text = repr(value)
    return type(value).__qualname__ if " at 0x" in text else text
