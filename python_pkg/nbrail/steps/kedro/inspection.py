"""What a project holds. Finding out runs its code, so the answer is kept for as long as its files are the same."""

import json
import os
import threading
import time
from collections import OrderedDict
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from nbrail.errors import BadInput, did_you_mean
from nbrail.formats.kedro import read_settings
from nbrail.kernels.packages import installation_digest
from nbrail.kernels.pool import NOISE
from nbrail.kernels.specs import Launch
from nbrail.model.kedro import KedroNode, KedroOptions, KedroProject
from nbrail.model.trace import Trace
from nbrail.runtime.file_state import get_file_version, get_listing_digest
from nbrail.runtime.frozen import working_path
from nbrail.runtime.kedro.datasets import base_name
from nbrail.steps.map_keys import encode_map_keys
from nbrail.tracing.system_paths import is_system_path

from ..masking.masker import Masker
from .process import ask

_KEPT = 32
_OF_NO_BEARING = {"load_versions", "is_async"}


class NotInspected(BadInput):
    """The answer is not at hand, and the caller may not run code."""


@dataclass(frozen=True)
class Inspection:
    project: KedroProject
    # The nodes that the tags, namespaces, inputs and outputs choose. None if the options have none of those.
    chosen: list[str] | None
    # Digests of each node's code, and of each dataset's entry.
    code: dict[str, str]
    entries: dict[str, str]
    # Of the datasets that are on this machine.
    paths: dict[str, str]
    # Those that the configuration mentions as ${runtime_params:...}.
    runtime_parameters: list[str]
    secrets: list[str] = field(repr=False)

    @cached_property
    def nodes(self) -> dict[str, KedroNode]:
        return {node.name: node for node in self.project.nodes}

    @cached_property
    def writers(self) -> dict[str, str]:
        """The node that writes each dataset, by the dataset's base name."""
        return {base_name(output): node.name for node in self.project.nodes for output in node.outputs}

    @cached_property
    def in_memory(self) -> set[str]:
        return {dataset.name for dataset in self.project.datasets if dataset.in_memory}

    def needs(self, node: str) -> list[str]:
        return list(dict.fromkeys(filter(None, map(self.writers.get, map(base_name, self.nodes[node].inputs)))))

    def memory_inputs(self, node: str) -> dict[str, str]:
        """Those that a node writes, with that node."""
        inputs = [name for name in self.nodes[node].inputs if name in self.in_memory]
        return {name: self.writers[base_name(name)] for name in inputs if base_name(name) in self.writers}


@dataclass
class _Kept:
    lock: threading.Lock = field(default_factory=threading.Lock)
    answer: Inspection | str | None = None
    asked_at: float = 0
    folders: list[str] = field(default_factory=list)
    files: dict[str, int] = field(default_factory=dict)
    listings: dict[str, str] = field(default_factory=dict)

    def is_current(self) -> bool:
        paths = {*self.files, *_files_in(self.folders)}
        return all(get_file_version(path) == self.files.get(path) for path in paths) and all(
            get_listing_digest(folder) == names for folder, names in self.listings.items()
        )


_kept: OrderedDict[str, _Kept] = OrderedDict()
_lock = threading.Lock()


def inspect_project(
    folder: str,
    launch: Launch,
    options: KedroOptions,
    params: dict[str, Any] | None = None,
    *,
    since: float = 0,
    may_run: bool = True,
    watching: bool = False,
) -> Inspection:
    """Blocks, and raises BadInput. An answer from before the time `since` is not taken.

    Someone who is `watching` asks again and again, and gets the same error until a file changes.
    """
    env = sorted((name, value) for name, value in launch.env.items() if not NOISE.match(name))
    asked = options.model_dump(exclude=_OF_NO_BEARING)
    key = json.dumps([folder, launch.argv[0], installation_digest(launch), env, asked, encode_map_keys(params or {})])
    with _lock:
        kept = _kept[key] = _kept.pop(key, _Kept())
        while len(_kept) > _KEPT:
            _kept.popitem(last=False)
    with kept.lock:
        is_usable = isinstance(kept.answer, Inspection) or (kept.answer and watching)
        if not (is_usable and (kept.asked_at >= since or not may_run) and kept.is_current()):
            if not may_run:
                raise NotInspected(f"The nodes of {os.path.basename(folder)} are listed once it is opened or run.")
            _renew(kept, folder, launch, options, params or {})
        if not isinstance(kept.answer, Inspection):
            raise BadInput(kept.answer)
        return kept.answer


def forget_inspections() -> None:
    with _lock:
        _kept.clear()


def ask_project(
    folder: str, launch: Launch, function: str, options: KedroOptions, params: dict[str, Any], **arguments: Any
) -> dict[str, Any]:
    """For a function that is `answering`. Its error is left for the caller to raise."""
    params = encode_map_keys(params)
    answer = ask(launch, f"kedro.{function}", folder=folder, options=options.model_dump(), params=params, **arguments)
    masker = Masker([], answer["secrets"])
    return {
        key: masker.mask(each) if key in ("error", "problem", "text", "rows") else each for key, each in answer.items()
    }


def _renew(kept: _Kept, folder: str, launch: Launch, options: KedroOptions, params: dict[str, Any]) -> None:
    kept.answer, kept.asked_at = None, time.time()
    root = working_path(folder)
    answer = ask_project(folder, launch, "inspection.inspect", options, params)
    trace, conf = answer.get("trace") or Trace(), answer.get("conf", "conf")
    kept.folders = [str(read_settings(folder).source), os.path.join(root, conf)]
    read_paths = (path for path in trace.read if not is_system_path(path, root))
    paths = {f"{root}/pyproject.toml", *_files_in(kept.folders), *read_paths}
    kept.files, kept.listings = {path: get_file_version(path) for path in paths}, trace.listed
    if "://" in conf or any(os.path.isfile(path) and os.path.getctime(path) >= kept.asked_at for path in paths):
        kept.files = {root: -1}  # It is out of sight, or changed while it was read.
    try:
        kept.answer = _checked(answer, options, launch, conf)
    except BadInput as error:
        kept.answer = str(error)


def _checked(answer: dict[str, Any], options: KedroOptions, launch: Launch, conf: str) -> Inspection:
    if "error" in answer:
        raise BadInput(f"{launch.cwd} could not be read with {launch.argv[0]}. {answer['error']}")
    paths = {each["name"]: path for each in answer["datasets"] if (path := each.pop("path", None))}
    project = KedroProject.model_validate({name: answer[name] for name in KedroProject.model_fields if name in answer})
    for what, name, known in (
        ("pipeline", options.pipeline, project.pipelines),
        ("environment", options.env if os.path.isdir(os.path.join(launch.cwd, conf)) else None, project.environments),
    ):
        if name and name not in known:
            offer = did_you_mean(name, known) or f" It has: {', '.join(known) or 'none'}."
            raise BadInput(f"{project.name} has no {what} '{name}'.{offer}")
    if refusal := answer.get("refusal"):
        raise BadInput(refusal)
    entries = answer.get("entries", {})
    return Inspection(
        project, answer.get("chosen"), answer["code"], entries, paths, answer["runtime_parameters"], answer["secrets"]
    )


def _files_in(folders: list[str]) -> list[str]:
    found = []
    for folder in folders:
        for parent, inner, names in os.walk(folder):
            # Code may lie at the project's top, beside its data.
            skipped = {"data", "venv", "notebooks"} if "pyproject.toml" in names else set()
            inner[:] = [name for name in inner if name[0] != "." and name not in {"__pycache__", *skipped}]
            found += [f"{parent}/{name}" for name in names if name.endswith((".py", ".yml", ".yaml", ".json"))]
    return found
