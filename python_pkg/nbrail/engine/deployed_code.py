"""Fails a deployed step that uses a working code file whose content has changed since the deployment.

Scripts that a step starts, and modules whose names it computes, come from the project and not from the snapshot.
"""

import contextlib
import hashlib
import json
import os
import re
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from nbrail.errors import NbrailError
from nbrail.formats.notebook import read_notebook
from nbrail.model.base import Value
from nbrail.model.request import Origin
from nbrail.model.trace import Trace
from nbrail.runtime.credentials import is_credential_file
from nbrail.runtime.frozen import MANIFEST_NAME, copy_folder, working_path
from nbrail.steps.context import StepFailed

# Such files set the environment as `.env` does, and are not deployed either.
ENVIRONMENT_FILE = re.compile(r"^\.|(?<![a-z])env(?![a-z])", re.IGNORECASE)
_SCRIPT_SUFFIXES = (".py", ".ipy", ".sh", ".bash", ".r", ".jl", ".pl", ".rb", ".js")
# A query or a notebook that appears after the deployment is data, such as a dump or a report.
CODE_SUFFIXES = (*_SCRIPT_SUFFIXES, ".sql", ".ipynb")
_BYTECODE_PATH = re.compile(r"/__pycache__/([^/.]+)\.[^/]+\.pyc$")
_MAX_LISTED_PATHS = 5


class CodeManifest(Value):
    """The project's code files at the time of a deployment, by real path."""

    root: str
    created_ns: int
    digests: dict[str, str]
    # The scripts that a step starts by a literal name, by the step's file.
    started_scripts: dict[str, list[str]]


def compute_code_digest(path: str) -> str | None:
    """Return None if `path` is unreadable. Of a notebook, only the code counts."""
    with contextlib.suppress(OSError, NbrailError):
        if path.lower().endswith(".ipynb"):
            sources = [cell.source for cell in read_notebook(Path(path)).cells if cell.has_code]
            return hashlib.sha256(json.dumps(sources).encode()).hexdigest()
        with open(path, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    return None


def is_excluded_directory(path: str) -> bool:
    """Whether `path` is hidden or holds installed packages."""
    name = os.path.basename(path)
    if name.startswith(".") or name in ("node_modules", "site-packages", "renv", "__pycache__"):
        return True
    return any(os.path.exists(f"{path}/{marker}") for marker in ("pyvenv.cfg", "conda-meta"))


class DeployedCode:
    """One for each run of a snapshot. Its methods block."""

    def __init__(self, snapshot_directory: str, project_directory: str) -> None:
        self._snapshot_directory, self._project_directory = snapshot_directory, project_directory
        self._generated_paths: set[str] = set()

    @cached_property
    def _manifest(self) -> CodeManifest:
        try:
            return CodeManifest.model_validate(json.loads(Path(self._snapshot_directory, MANIFEST_NAME).read_bytes()))
        except FileNotFoundError:  # The first release wrote none.
            created_ns = os.stat(self._snapshot_directory).st_mtime_ns
            root = os.path.realpath(self._project_directory)
            return CodeManifest(root=root, created_ns=created_ns, digests={}, started_scripts={})

    def add_generated_files(self, real_paths: list[str]) -> None:
        """Code that the run itself writes is a product of the deployed code."""
        self._generated_paths.update(real_paths)

    def check_started_scripts(self, step_file: str) -> None:
        """Call it before the step starts. Raises StepFailed."""
        scripts = self._manifest.started_scripts.get(working_path(step_file), [])
        self._reject_changed_files(scripts, "was not started, because it runs")

    def check_trace(self, trace: Trace) -> str | None:
        """Raises StepFailed. Return a warning if `trace` is incomplete and working code files have changed."""
        paths = {_BYTECODE_PATH.sub(r"/\1.py", path) for path, version in trace.read.items() if version}
        paths = {path for path in paths if path.lower().endswith(CODE_SUFFIXES)}.union(trace.programs)
        self._reject_changed_files(paths, "has used")
        if trace.has_syscalls or not (trace.unobserved or trace.programs):
            return None
        candidates = (path for path in self._manifest.digests if self._is_modified(path))
        names = self._format_changed_files(p for p in candidates if not os.path.exists(self._snapshot_directory + p))
        return names and f"was not fully traced, and may have run code that changed after the deployment: {names}."

    def _reject_changed_files(self, paths: Iterable[str], predicate: str) -> None:
        if names := self._format_changed_files(paths):
            raise StepFailed(
                "UndeployedCode",
                f"The step {predicate} working files that have changed since the deployment: {names}. "
                "Deploy again, or restore those files.",
            )

    def _format_changed_files(self, paths: Iterable[str]) -> str:
        changed_paths = sorted(filter(self._has_changed, set(map(os.path.realpath, paths))))
        return ", ".join(os.path.relpath(path, self._project_directory) for path in changed_paths[:_MAX_LISTED_PATHS])

    def _has_changed(self, path: str) -> bool:
        manifest = self._manifest
        if path in self._generated_paths or working_path(path) != path or not os.path.isfile(path):
            return False
        if ENVIRONMENT_FILE.search(os.path.basename(path)) and not path.endswith(".py"):
            return False
        if digest := compute_code_digest(self._snapshot_directory + path) or manifest.digests.get(path):
            has_changed = compute_code_digest(path) != digest
        else:
            is_data = path.lower().endswith(CODE_SUFFIXES) and not path.lower().endswith(_SCRIPT_SUFFIXES)
            has_changed = not is_data and self._is_in_project(path) and self._is_modified(path)
        return has_changed and not is_credential_file(path, manifest.root)

    def _is_in_project(self, path: str) -> bool:
        prefix = os.path.join(self._manifest.root, "")
        directories = (directory for directory in map(str, Path(path).parents) if directory.startswith(prefix))
        return path.startswith(prefix) and not any(map(is_excluded_directory, directories))

    def _is_modified(self, path: str) -> bool:
        return os.path.exists(path) and os.stat(path).st_ctime_ns > self._manifest.created_ns


def open_deployed_code(origin: Origin | None, home: Path, pipeline_directory: str) -> DeployedCode | None:
    """Return None for a run of the working files, and for a staged job, which works inside its copy."""
    if not origin or not origin.frozen:
        return None
    snapshot_directory = copy_folder(home, origin.frozen)
    if origin.version is None and not os.path.exists(f"{snapshot_directory}/{MANIFEST_NAME}"):
        return None
    return DeployedCode(snapshot_directory, working_path(pipeline_directory))
