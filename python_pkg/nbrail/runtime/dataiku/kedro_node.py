"""Runs one Kedro node in a recipe. It is an ordinary Kedro run, with hooks, on the data in DSS."""

from __future__ import annotations

import inspect
import pickle
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from kedro.framework.hooks import hook_impl

from ..kedro.project import Project
from . import kedro_entries as entries
from .paths import files_in
from .storage import Dataset, Folder, workplace


def run_node(
    node: str,
    *,
    pipeline: str,
    env: str | None,
    conf_source: str | None,
    params: dict[str, Any],
    inputs: Mapping[str, Dataset | Folder],
    outputs: Mapping[str, Dataset | Folder],
    placeholder: Dataset | None = None,
) -> None:
    """`inputs` and `outputs` say where DSS keeps each of the catalog's names."""
    with workplace() as scratch:
        project = Project(str(scratch / "source"), env, params, conf_source)
        loading = project.settings.CONFIG_LOADER_ARGS
        for name in filter(None, (env, loading.get("base_env"), loading.get("default_run_env"))):
            Path(project.conf_source, name).mkdir(parents=True, exist_ok=True)  # conf/local is never here.
        exchange = _Exchange(inputs, outputs, scratch / "data")
        project.settings.set("HOOKS", (*project.settings.HOOKS, exchange))
        with project.new_session() as session:
            takes_several = "pipeline_names" in inspect.signature(session.run).parameters
            chosen = {"pipeline_names": [pipeline]} if takes_several else {"pipeline_name": pipeline}
            project.run(session, node_names=[node], **chosen)
        exchange.publish()
    if placeholder:
        placeholder.mark_done()


class _Exchange:
    """Points the node's catalog entries at local copies. Its hooks come after the project's own."""

    def __init__(
        self, inputs: Mapping[str, Dataset | Folder], outputs: Mapping[str, Dataset | Folder], scratch: Path
    ) -> None:
        self._inputs, self._outputs = inputs, outputs
        self._folders = {name: scratch / str(number) for number, name in enumerate([*inputs, *outputs])}
        self._entries: dict[str, entries.Entry] = {}
        self._catalog: Any = None

    @hook_impl(trylast=True)
    def after_context_created(self, context: Any) -> None:
        loader = context.config_loader
        entries.declare_credentials(loader)
        self._entries = entries.entries_of(loader, list(self._folders))
        local = {
            name: entries.moved(entry, self._folders[name]) if self._is_file(name) else entries.in_memory(entry)
            for name, entry in self._entries.items()
        }
        loader["catalog"] = {**loader["catalog"], **local}

    @hook_impl(trylast=True)
    def after_catalog_created(self, catalog: Any) -> None:
        self._catalog = catalog
        for name, place in self._inputs.items():
            entry, folder = self._entries[name], self._folders[name]
            if isinstance(place, Dataset):
                catalog[name].save(place.read(None if entries.is_memory(entry) else entries.is_spark(entry)))
                continue
            paths = place.filled_paths()
            place.download(folder, _newest(paths) if entry.get("versioned") else paths)
            if not self._is_file(name):
                with (folder / entries.PICKLE).open("rb") as file:
                    catalog[name].save(pickle.load(file))

    def publish(self) -> None:
        for name, place in self._outputs.items():
            dataset, folder = self._catalog[name], self._folders[name]
            if isinstance(place, Dataset):
                # Loaded again from its file, so that the next node sees what save_args and load_args make of it.
                place.write(dataset.load(), name)
                continue
            if not self._is_file(name):
                entries.write_pickle(name, dataset.load(), folder)
            place.upload(folder, files_in(folder), keep_others=bool(self._entries[name].get("versioned")))

    def _is_file(self, name: str) -> bool:
        entry = self._entries[name]
        if isinstance(self._inputs.get(name) or self._outputs[name], Folder):
            return bool(entries.location(entry))
        return name in self._outputs and bool(entries.location(entry)) and not entries.is_spark(entry)


def _newest(paths: list[str]) -> list[str]:
    """Kedro keeps a version as NAME/TIME/NAME."""
    return [path for path in paths if path.split("/")[:2] == paths[-1].split("/")[:2]]
