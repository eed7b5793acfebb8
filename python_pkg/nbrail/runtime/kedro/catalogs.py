"""A catalog.yml beside a pipeline, outside any Kedro project."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .. import frozen
from ..tracing import access_log, python_tracer
from . import datasets
from .plain_output import ignore_kedros_own_warnings

FILE_NAME = "catalog.yml"
# In lineage, a dataset that has no file is called `catalog.yml#name`.
NO_FILE = f"{FILE_NAME}#"


def find(folder: str) -> str | None:
    """The one in `folder`, or beside the nearest pipeline above it."""
    for each in (Path(folder), *Path(folder).parents):
        is_home = each == Path(folder) or any(each.glob("*.rail.yaml")) or any(each.glob("*.pipeline"))
        if is_home and (each / FILE_NAME).is_file():
            return str(each / FILE_NAME)
    return None


def offer(shell: Any, path: str) -> None:
    shell.push({"catalog": LazyCatalog(os.path.abspath(path))}, interactive=False)


def matching(names: list[str], pattern: str | None) -> list[str]:
    """The names of the datasets, or of those in which a regular expression is found, in any letter case."""
    return [name for name in dict.fromkeys(names) if re.search(pattern or "", name, re.IGNORECASE)]


class LazyCatalog:
    """Kedro's DataCatalog, made on first use. A notebook that never uses it needs no Kedro."""

    def __init__(self, path: str) -> None:
        self._path = path

    def load(self, name: str, version: str | None = None) -> Any:
        data = self._catalog.load(name, version)
        self._note(name, saved=False)
        return data

    def save(self, name: str, data: Any) -> None:
        self._catalog.save(name, data)
        self._note(name, saved=True)

    def list(self, regex_search: str | None = None) -> list[str]:
        return matching(self._catalog.keys(), regex_search)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._catalog, name)

    def __getitem__(self, name: str) -> Any:
        return self._catalog[name]

    def __setitem__(self, name: str, value: Any) -> None:
        self._catalog[name] = value

    def __contains__(self, name: str) -> bool:
        return name in self._catalog

    def __iter__(self) -> Iterator[str]:
        yield from self._catalog

    def __repr__(self) -> str:
        return repr(self._catalog)

    def _note(self, name: str, saved: bool) -> None:
        log = python_tracer.get_log()
        if not python_tracer.is_started() or datasets.is_in_memory(self._catalog, name):
            return
        if not datasets.note_use(self._catalog, name, log, saved=saved):
            log.add(
                access_log.REMOTE_WRITE if saved else access_log.REMOTE_READ, f"{self._path}#{datasets.base_name(name)}"
            )
            log.add(access_log.NETWORK, f"uses {name}, which is not in local files")

    @functools.cached_property
    def _catalog(self) -> Any:
        try:
            from kedro.io import DataCatalog
        except ImportError:
            raise ImportError(f"{FILE_NAME} needs Kedro in this kernel: pip install kedro kedro-datasets") from None
        folder, copy = os.path.dirname(self._path), frozen.code_path(self._path)
        entries = _read(os.path.dirname(copy) if os.path.exists(copy) else folder, "catalog")
        return DataCatalog.from_config(_rooted(entries, folder), _read(folder, "credentials"))


def _read(folder: str, kind: str) -> dict[str, Any]:
    from kedro.config import OmegaConfigLoader

    if not os.path.exists(os.path.join(folder, f"{kind}.yml")):
        return {}
    ignore_kedros_own_warnings()
    patterns = {name: [f"{name}.yml"] for name in (kind, "globals")}
    return dict(OmegaConfigLoader(folder, config_patterns=patterns)[kind])


def _rooted(entry: Any, folder: str) -> Any:
    """A path starts at the catalog, wherever the notebook is."""
    if not isinstance(entry, dict):
        return entry
    path = {key: datasets.local_path({key: entry[key]}, folder) for key in datasets.PATH_KEYS if key in entry}
    return {key: path.get(key) or _rooted(value, folder) for key, value in entry.items()}
