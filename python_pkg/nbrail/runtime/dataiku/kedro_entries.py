"""Catalog entries: what each holds, and the same entry with its file somewhere else."""

from __future__ import annotations

import pickle
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

from ..kedro.datasets import without_credentials

Entry = dict[str, Any]

# What a folder holds for an entry without a file of its own.
PICKLE = "value.pickle"


def environments_of(loader: Any) -> list[str]:
    """The folders of the configuration that it reads."""
    return list(dict.fromkeys([getattr(loader, "base_env", ""), loader.env or getattr(loader, "default_run_env", "")]))


def declare_credentials(loader: Any) -> None:
    """Kedro refuses a catalog that names credentials it lacks, even where no node uses them."""
    from kedro.config import MissingConfigException

    try:
        known = loader["credentials"]
    except MissingConfigException:
        known = {}
    named: Entry = {name: {} for name in credentials_in(loader["catalog"]) if isinstance(name, str)}
    loader["credentials"] = {**named, **known}


def credentials_in(value: Any) -> Iterator[Any]:
    """What stands under each `credentials` key: a name, or the credentials themselves."""
    pairs = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, item in pairs:
        if key == "credentials" and item:
            yield item
        else:
            yield from credentials_in(item)


def entries_of(loader: Any, names: list[str]) -> dict[str, Entry]:
    """With factories resolved and without credentials. A name that the catalog lacks is a memory dataset."""
    from kedro.io import CatalogConfigResolver

    catalog = without_credentials(loader["catalog"])
    resolver = CatalogConfigResolver(catalog, default_runtime_patterns={"{default}": {"type": "MemoryDataset"}})
    return {name: _uncached(resolver.resolve_pattern(name)) for name in names}


def is_memory(entry: Entry) -> bool:
    return str(entry["type"]).endswith("MemoryDataset")


def is_spark(entry: Entry) -> bool:
    return _library(entry) == "spark"


def is_table(entry: Entry) -> bool:
    """Whether it loads as a pandas or Spark frame, or as a dict of them."""
    in_chunks = any((entry.get("load_args") or {}).get(key) for key in ("chunksize", "iterator"))
    return _library(entry) in ("pandas", "spark") and not in_chunks


def location(entry: Entry) -> str | None:
    """The file or folder, for an entry that has one."""
    return entry.get(_path_key(entry))


def file_name(entry: Entry) -> str:
    return PurePosixPath(location(entry) or "").name or "data"


def moved(entry: Entry, folder: Path) -> Entry:
    """The entry with all of its load and save settings, but with its file in `folder`."""
    local = {**entry, _path_key(entry): str(folder / file_name(entry))}
    if "://" in (location(entry) or "") and "fs_args" in entry:
        local["fs_args"] = {key: value for key, value in entry["fs_args"].items() if key.startswith("open_args")}
    return local


def in_memory(entry: Entry) -> Entry:
    kept: Entry = {key: entry[key] for key in ("validator", "metadata") if key in entry}
    return {"type": "MemoryDataset", "copy_mode": "assign", **kept}


def write_pickle(name: str, value: Any, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with (folder / PICKLE).open("wb") as file:
            pickle.dump(value, file)
    except Exception as error:
        raise TypeError(
            f"'{name}' must pass to the next recipe, but cannot be pickled: {error}. "
            f"Give it a file in the catalog or, if it is a Spark frame, export it with --table {name}."
        ) from error


def _uncached(entry: Entry) -> Entry:
    if not str(entry["type"]).endswith("CachedDataset"):
        return entry
    return {**entry["dataset"], **({"versioned": True} if entry.get("versioned") else {})}


def _library(entry: Entry) -> str:
    return str(entry["type"]).removeprefix("kedro_datasets.").partition(".")[0]


def _path_key(entry: Entry) -> str:
    return "filepath" if "filepath" in entry else "path"
