"""Builds the fingerprint of a step from its trace, and compares a stored fingerprint with the present."""

import functools
import os
import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from nbrail.kernels.packages import digest_site_directory
from nbrail.model.result import FileState, Fingerprint, Footprint
from nbrail.model.trace import CellTrace, Trace
from nbrail.runtime import file_state
from nbrail.runtime.file_state import get_file_version
from nbrail.steps.context import Job, StepFailed
from nbrail.steps.kedro.node import NodeJob
from nbrail.steps.notebook import NotebookJob
from nbrail.tracing.system_paths import is_software_path, is_system_path

from ..declared import Declared, files_of
from . import facts
from .file_hashes import MAX_HASHED_FILES, compute_content_digest, get_file_state
from .libraries import get_newest_code_time, get_site_directory
from .step_source import StepSource
from .trace_rules import apply_code_rules

_MAX_CELL_FILES = 200


@dataclass(frozen=True)
class Exemptions:
    """Differences that do not count as a change."""

    fact_kinds: tuple[str, ...] = ()
    # Files that a later step in the same process changed.
    paths: Collection[str] = ()
    # For a resume: when the failed run ended, in seconds since the epoch.
    resumed_run_end: float | None = None


class DependencyTracker:
    """Inspects one step's files before and after it runs. Every method blocks."""

    def __init__(self, job: Job, declared: Declared, key: bytes, context_facts: dict[str, str]) -> None:
        """`key` makes digests unguessable. `context_facts` describe the upstream results and the backend."""
        self._job = job
        self._declared = declared
        self._key = key
        self._directory = job.launch.cwd
        self._real_directory = os.path.realpath(job.launch.cwd)
        self._env = job.launch.env | job.launch.run_env
        self._started_ns = time.time_ns()
        self._outputs_before = {path: get_file_version(path) for path in self._expand(declared.outputs)}
        input_paths = [path for path in self._expand(declared.inputs or []) if path not in self._outputs_before]
        self._inputs = {path: get_file_version(path) for path in input_paths}
        values = facts.collect_facts(job, declared, self._real_directory)
        self._facts = {name: facts.compute_digest(value, key) for name, value in values.items()} | context_facts
        # Whether `find_change` updated file versions in the fingerprint, which is then worth storing again.
        self.has_refreshed = False

    def check_inputs(self) -> None:
        for pattern in self._find_missing(self._declared.inputs or []):
            raise StepFailed("MissingInput", f"The declared input {pattern} is not in {self._directory}.")

    def check_outputs(self) -> list[str]:
        """Return the declared outputs that the step left unchanged. Raises StepFailed if one is missing."""
        if missing := ", ".join(self._find_missing(self._declared.outputs)):
            raise StepFailed("MissingOutput", f"The step did not write {missing} in {self._directory}.")
        return [self._shorten(path) for path, old in self._outputs_before.items() if get_file_version(path) == old]

    def build_footprint(self, trace: Trace, *, has_failed: bool) -> Footprint:
        """Return the user's files that the step used, for lineage."""
        outputs = self._expand(self._declared.outputs)
        written = {
            *trace.written,
            *(path for path in outputs if get_file_version(path) != self._outputs_before.get(path)),
        }
        read = {*trace.read, *self._inputs}.difference(trace.updated)
        if has_failed:  # Native readers test for a file, and fail without opening it.
            read.update(path for path, state in trace.tested.items() if state == file_state.MISSING)
        shared = {*trace.updated, *(path for path, is_appended in trace.written.items() if is_appended)}
        foreign_programs = (path for path in trace.programs if not path.startswith(f"{self._real_directory}/"))
        excluded = {str(self._job.file), *trace.unattributed, *foreign_programs}
        resolve_directory = functools.cache(os.path.realpath)

        def resolve(paths: set[str]) -> list[str]:
            parts = (os.path.split(path) for path in paths - excluded if self._is_user_data(path))
            joined = (os.path.join(resolve_directory(directory), name) for directory, name in parts)
            real_paths = {os.path.realpath(path) if os.path.islink(path) else path for path in joined}
            return sorted(filter(self._is_user_data, real_paths))

        footprint = Footprint(read=resolve(read), written=resolve(written), shared=resolve(shared))
        for cell_id, cell in trace.cells.items():
            cell_read, cell_written = (resolve(set(paths[:_MAX_CELL_FILES])) for paths in (cell.read, cell.written))
            if cell_read or cell_written:
                footprint.cells[cell_id] = CellTrace(read=cell_read, written=cell_written)
        return footprint

    def build_fingerprint(
        self, trace: Trace, *, hashes_all_files: bool = False, passed_cell_count: int | None = None
    ) -> Fingerprint:
        """Return what the step's result depends on, or with `passed_cell_count`, the state of its held kernel."""
        is_held = passed_cell_count is not None
        fingerprint = Fingerprint(
            started_ns=self._started_ns, code_cell_count=passed_cell_count, programs=trace.programs
        )
        inputs = {}
        for path, version in trace.read.items():
            if is_system_path(path, self._real_directory):
                fingerprint.system_files[path] = file_state.get_installed_version(path)
            elif version is not None and path != str(self._job.file):  # The step's code is among the facts.
                inputs[path] = version
        source = self._get_source(fingerprint, inputs)
        trace = apply_code_rules(trace, inputs, source, self._declared)
        written = trace.written
        if not is_held:
            inputs |= self._inputs
            written = written | dict.fromkeys(self._expand(self._declared.outputs), False)

        def get_state(path: str) -> FileState:
            if hashes_all_files or len(inputs) + len(written) <= MAX_HASHED_FILES:
                return get_file_state(path, hashes_large_files=hashes_all_files)
            return FileState(version=get_file_version(path), digest=None)

        fingerprint.read = {path: get_state(path) for path in inputs}
        fingerprint.written = {path: get_state(path) for path, is_appended in written.items() if not is_appended}
        fingerprint.appended = [path for path, is_appended in written.items() if is_appended and os.path.exists(path)]
        fingerprint.tested = {path: state for path, state in trace.tested.items() if not self._is_job_state(path)}
        for name in _COPIED_FIELDS:
            setattr(fingerprint, name, getattr(trace, name))
        observed_facts = self._observe_facts(fingerprint, source)
        fingerprint.facts = self._facts | observed_facts
        fingerprint.used_variables = [key.partition(":")[2] for key in observed_facts if key.startswith("variable:")]
        self._add_reuse_limits(fingerprint, trace)
        for path, version in inputs.items():
            if fingerprint.read[path].version != version:
                fingerprint.obstacle = f"{self._shorten(path)} changed while the step ran."
                if path not in written:  # The result stems from the old content, so a resume must not trust it.
                    fingerprint.read[path] = FileState(version=version, digest=None)
        if is_held:  # The kernel's own writes are no reason to restart it.
            for directory in {os.path.dirname(path) for path in (*written, *trace.directories)} & {*trace.listed}:
                fingerprint.listed[directory] = file_state.get_listing_digest(directory)
        return fingerprint

    def find_change(self, fingerprint: Fingerprint, exemptions: Exemptions) -> str | None:
        """Return a sentence that names the first dependency which has changed since `fingerprint` was built."""
        if fingerprint.started_ns is None:
            return "The last result was recorded by an earlier release of nbrail."
        if (was_deployed := facts.SNAPSHOT in fingerprint.facts) != (facts.SNAPSHOT in self._facts):
            return f"The step last ran from {'a deployed version' if was_deployed else 'the working files'}."
        source = self._get_source(fingerprint, fingerprint.read)
        declared_facts = {key: value for key, value in fingerprint.facts.items() if key in self._facts}
        current_facts = self._facts | self._observe_facts(fingerprint, source)
        # An edited script changes which variables count, so files are compared before those.
        return (
            facts.find_changed_fact(declared_facts, self._facts, exemptions.fact_kinds)
            or next(self._list_file_changes(fingerprint, source, exemptions), None)
            or facts.find_changed_fact(fingerprint.facts, current_facts, exemptions.fact_kinds)
            or self._find_system_change(fingerprint, ignores_software=facts.PACKAGES in exemptions.fact_kinds)
        )

    def has_changed_parameters(self, fingerprint: Fingerprint) -> bool:
        keys = (key for key in self._facts | fingerprint.facts if key.startswith("parameter:"))
        return any(self._facts.get(key) != fingerprint.facts.get(key) for key in keys)

    def _list_file_changes(self, fingerprint: Fingerprint, source: StepSource, exemptions: Exemptions) -> Iterator[str]:
        for role, states in (("input", fingerprint.read), ("output", fingerprint.written)):
            for path, state in states.items():
                is_changed = not self._is_unchanged(path, state, source if role == "input" else None)
                if is_changed and not self._is_exempt(path, fingerprint, exemptions):
                    yield f"The {role} {self._shorten(path)} {'changed' if os.path.exists(path) else 'was deleted'}."
        if facts.DECLARATIONS not in exemptions.fact_kinds:
            yield from (f"The input {self._shorten(path)} is new." for path in self._inputs.keys() - fingerprint.read)
            yield from (f"The output {name} was deleted." for name in self._find_missing(self._declared.outputs))
        for path in (*fingerprint.appended, *fingerprint.directories):
            if not os.path.exists(path):
                yield f"The output {self._shorten(path)} was deleted."
        for digests, get_digest in (
            (fingerprint.listed, file_state.get_listing_digest),
            (fingerprint.listed_modules, file_state.get_module_listing_digest),
        ):
            for directory, digest in digests.items():
                if get_digest(directory) != digest and not self._is_exempt(directory, fingerprint, exemptions):
                    yield f"The directory {self._shorten(directory)} changed."
        for path, tested_state in fingerprint.tested.items():
            current_state = file_state.get_path_state(path)
            if current_state != tested_state and not self._is_exempt(path, fingerprint, exemptions):
                old_attributes, new_attributes = (
                    text.partition(file_state.TIME_SEPARATOR)[0] for text in (tested_state, current_state)
                )
                if old_attributes != new_attributes or source.uses_file_times:
                    yield f"{self._shorten(path)} changed."

    def _is_unchanged(self, path: str, state: FileState, reader: StepSource | None) -> bool:
        version = get_file_version(path)
        if version == state.version:
            return True
        if not state.digest or (reader and reader.uses_file_times):
            return False
        if compute_content_digest(path, version) != state.digest:
            return False
        state.version, self.has_refreshed = version, True
        return True

    def _is_exempt(self, path: str, fingerprint: Fingerprint, exemptions: Exemptions) -> bool:
        if path in exemptions.paths:
            return True
        if exemptions.resumed_run_end is None:
            return False
        # Committing the fix is no reason to repeat a step that noted the commit, as experiment trackers do.
        if self._is_job_state(path) or "/.git/" in path:
            return True
        # Later steps of the failed run changed this database too. Repeating the step would store its rows twice.
        is_database = path in fingerprint.updated and os.path.exists(path)
        return is_database and os.path.getmtime(path) <= exemptions.resumed_run_end

    def _find_system_change(self, fingerprint: Fingerprint, *, ignores_software: bool) -> str | None:
        for path, version in fingerprint.system_files.items():
            if file_state.get_installed_version(path) != version and not (ignores_software and is_software_path(path)):
                return f"The installed file {path} changed."
        for path in () if ignores_software else fingerprint.libraries:
            if get_newest_code_time(path, self._env["NBRAIL_RUN_ID"]) > (fingerprint.started_ns or 0):
                return f"The installed package {os.path.basename(path)} changed."
        return None

    def _observe_facts(self, fingerprint: Fingerprint, source: StepSource) -> dict[str, str]:
        """Return the facts that only a trace reveals."""
        launch = self._job.launch
        names = source.select_variables(self._env, fingerprint.variables, is_python=launch.is_python)
        observed = {f"variable:{name}": facts.compute_digest(self._env[name], self._key) for name in names}
        directories = {self._directory, launch.module_folder or self._directory, *fingerprint.module_directories}
        for directory in directories if fingerprint.imported else ():
            module_names = _list_importable_names(directory, get_file_version(directory))
            observed |= {f"module:{name}": "" for name in module_names.intersection(fingerprint.imported)}
        for directory in set(map(get_site_directory, fingerprint.libraries)):
            observed[f"{facts.PACKAGES}:{directory}"] = str(digest_site_directory(directory))
        return observed

    def _add_reuse_limits(self, fingerprint: Fingerprint, trace: Trace) -> None:
        declares_inputs = self._declared.inputs is not None
        # A Kedro node's outputs are its datasets.
        declares_outputs = self._declared.has_outputs or isinstance(self._job, NodeJob)
        if trace.network and isinstance(self._job, NodeJob) and not self._declared.inputs:
            fingerprint.obstacle = f"The node {trace.network}, so its inputs may have changed."
        elif trace.network and not declares_inputs:
            fingerprint.obstacle = f"The step {trace.network}, so it is reused only if it declares its `inputs`."
        if trace.unobserved and not (declares_inputs and declares_outputs):
            fingerprint.unobserved = trace.unobserved
            fingerprint.obstacle = (
                f"The step {trace.unobserved}, so it is reused only if it declares its `inputs` and `outputs`."
            )
        fingerprint.obstacle = trace.uncacheable_reason or fingerprint.obstacle

    def _get_source(self, fingerprint: Fingerprint, read_paths: Collection[str]) -> StepSource:
        """Values count as code, since one may be the name of a variable."""
        job, code = self._job, self._job.code[: fingerprint.code_cell_count]
        values = repr([list(job.params.values()), job.launch.argv[2:]])
        node_source = [job.source] if isinstance(job, NodeJob) else []
        return StepSource([*code, *node_source, values], read_paths, fingerprint.system_files, fingerprint.programs)

    def _is_user_data(self, path: str) -> bool:
        return not is_system_path(path, self._real_directory) and not self._is_job_state(path)

    def _is_job_state(self, path: str) -> bool:
        return isinstance(self._job, NotebookJob) and f"{path}/".startswith(f"{self._job.data_job.state_home}/jobs/")

    def _expand(self, patterns: list[str]) -> list[str]:
        return [path for pattern in patterns for path in files_of(pattern, self._directory) or ()]

    def _find_missing(self, patterns: list[str]) -> list[str]:
        return [pattern for pattern in patterns if files_of(pattern, self._directory) is None]

    def _shorten(self, path: str) -> str:
        if path in (self._directory, self._real_directory):
            return f"{os.path.basename(path)}/"
        return path.removeprefix(f"{self._directory}/").removeprefix(f"{self._real_directory}/")


_COPIED_FIELDS = (
    *("updated", "directories", "listed", "listed_modules", "libraries", "imported"),
    *("module_directories", "variables"),
)


@functools.lru_cache(maxsize=64)
def _list_importable_names(directory: str, _version: int) -> frozenset[str]:
    return frozenset(file_state.list_importable_names(directory))
