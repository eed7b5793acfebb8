"""Puts a pipeline's files, and the runner itself, where another engine's workers can fetch them."""

import functools
import io
import itertools
import os
import re
import zipfile
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import nbrail
from nbrail.engine.expressions import ExpressionError
from nbrail.engine.plan import Plan
from nbrail.errors import BadInput
from nbrail.model.base import ParameterValue, Value
from nbrail.model.parameter_values import to_json_value
from nbrail.model.request import RunRequest

from .directory_links import build_directory_entries
from .order import SparePipeline, for_the_runner, moved
from .sources import Sources
from .storage import Entry, Portable, Storage, entry_of
from .tasks import Task, path_of, tasks_of

# What the runner imports, besides the standard library.
LIBRARIES = ("fsspec", "ipykernel", "jinja2", "nbclient", "packaging", "psutil", "pydantic>=2.12", "pyyaml")
# These need Python 3.15, and workers do not import them.
_EXCLUDED_FROM_RUNNER = frozenset(
    {"cli", "demo", "exports", "html_report", "labextension", "remote", "scheduling", "server", "service"}
    | {"__main__.py", "library.py"}
)
_NAMES_KEPT = 5000
_UPLOADS_AT_ONCE = 8


class Kit(Value):
    """What one task needs of the project."""

    files: list[Entry] = []
    # Each item gets those that it declares.
    inputs: list[Entry] = []
    secrets: dict[str, list[str]] = {}
    # The folder whose properties and default database it may use, and the properties to start from.
    state_folder: str | None = None
    state: list[Entry] = []


class Bundle(Portable):
    pipeline: SparePipeline
    request: RunRequest
    params: dict[str, ParameterValue]
    # The parameters that a run may set, with their defaults as JSON.
    offered: dict[str, Any]
    sweep: dict[str, list[ParameterValue]]
    kits: dict[str, Kit] = {}
    # The names of data files that stayed behind, to tell a step that misses one why.
    left_out: list[str] = []


class Packer:
    """It blocks, and raises BadInput."""

    def __init__(self, plan: Plan, home: Path) -> None:
        self.sources = Sources(plan, home)
        self.tasks = tasks_of(plan.pipeline, bool(plan.sweep))
        declared = {each.name: each.default for each in plan.pipeline.parameters if each.expression is None}
        self.bundle = Bundle(
            pipeline=moved(plan.pipeline),
            request=for_the_runner(plan.request),
            params=plan.graph.root.params,
            offered={
                name: to_json_value(value) for name, value in (declared | plan.params).items() if name not in plan.sweep
            },
            sweep=plan.sweep,
        )
        for name, value in (self.bundle.params | plan.sweep | plan.request.arguments).items():
            if plan.masker.contains_secret(to_json_value(value)):
                raise BadInput(
                    f"The parameter {name!r} contains a secret, and parameters are written to the export and the "
                    "storage. Set it with `nbrail secrets set`, and read it in the step."
                )
        # The files to read, by their paths in the project.
        self.files: dict[str, str] = {}
        # Those or their copies without outputs, by the digests of their content.
        self._sources_by_digest: dict[str, str] = {}
        self._plan = plan
        self.bundle.kits = {task.id: self._kit(task) for task in self.tasks}
        folders = {self._folder(task) for task in self.tasks}
        near = (path for folder in sorted(folders) for path in self.sources.data_near(folder))
        self.bundle.left_out = sorted(set(itertools.islice(near, _NAMES_KEPT)))

    @property
    def entries(self) -> dict[str, Entry]:
        """One for each content, by its digest."""
        kits = self.bundle.kits.values()
        return {each.digest: each for kit in kits for each in kit.files + kit.inputs + kit.state if each.has_content}

    def store(self, storage: Storage) -> None:
        with ThreadPoolExecutor(_UPLOADS_AT_ONCE) as pool:
            entries = self.entries
            list(pool.map(storage.send, entries.values(), map(self._sources_by_digest.__getitem__, entries)))
        storage.keep(self.bundle.encode())

    def _folder(self, task: Task) -> str:
        return self._plan.request.cwd or self.sources.folder_of(*task.lineage[-1])

    def _kit(self, task: Task) -> Kit:
        kit, sources, code = Kit(), self.sources, dict[str, str]()
        for lineage in task.members:
            code |= sources.code(lineage) | sources.named_files(lineage, self._folder(task))
            kit.secrets |= sources.secrets(lineage)
            if sources.uses_state(*lineage[-1]):
                kit.state_folder = sources.folder_of(*lineage[-1])
                state = sources.state(*lineage[-1])
                kit.state = self._entries({path: state[path] for path in state if path.endswith("/properties.json")})
        if task.members:
            inputs = self._inputs(task)
            directories = sources.folders(*task.lineage[-1], self._folder(task))
            kit.files = build_directory_entries(directories, code | inputs, sources.root) + self._entries(code, inputs)
            kit.inputs = self._entries(inputs, inputs)
        return kit

    def _inputs(self, task: Task) -> dict[str, str]:
        """Also the files that a run with other parameters could ask for, where part of their name is fixed."""
        found: dict[str, str] = {}
        for pipeline, step in task.lineage:
            patterns = step.inputs or []
            if not pipeline.from_elyra:
                patterns = [re.sub(r"\{\{.*?\}\}", "*", pattern) for pattern in patterns]
                patterns = [
                    wide for wide, own in zip(patterns, step.inputs or [], strict=True) if _is_narrow(wide, own)
                ]
            found |= self.sources.inputs(patterns, self._plan.request.cwd or self.sources.folder_of(pipeline, step))
        for leaf in self._plan.graph.root.leaves():
            if path_of(leaf)[: len(task.path)] == task.path:
                try:
                    found |= self.sources.inputs(self._plan.jobs.declared(leaf).inputs or [], self._folder(task))
                except ExpressionError:
                    continue  # They depend on what earlier steps return.
        return found

    def _entries(self, files: dict[str, str], data_paths: Collection[str] = ()) -> list[Entry]:
        self.files |= files
        files = self.sources.strip_notebooks(files, data_paths)
        entries = [entry_of(path, source) for path, source in sorted(files.items())]
        self._sources_by_digest |= {entry.digest: files[entry.path] for entry in entries}
        return entries


def _is_narrow(widened: str, original: str) -> bool:
    return widened == original or bool(widened.strip("*/."))


@functools.cache
def runner_archive() -> bytes:
    """nbrail's own Python. The same code gives the same bytes, so it is uploaded once."""
    package, content = Path(nbrail.__file__).parent, io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for file in sorted(package.rglob("*.py")):
            if (name := file.relative_to(package)).parts[0] not in _EXCLUDED_FROM_RUNNER:
                member = zipfile.ZipInfo(os.path.join("nbrail", name))
                archive.writestr(member, file.read_bytes(), zipfile.ZIP_DEFLATED)
    return content.getvalue()


def boot_code() -> str:
    """A program for `python -c` that fetches the runner and starts it."""
    return Path(__file__).with_name("boot.py").read_text().partition('"""\n\n')[2]
