"""Reduces a step's events to its inputs and outputs."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from nbrail.model.trace import CellTrace, Trace
from nbrail.runtime.file_state import LINK, MISSING, get_file_version, get_listing_digest, get_path_state
from nbrail.runtime.tracing import access_log
from nbrail.runtime.tracing.python_tracer import ALL_VARIABLES

from .event_buffer import Event, EventBuffer

_APPEND_KINDS = frozenset({access_log.APPEND, access_log.APPEND_OR_READ})
_CHANGE_KINDS = frozenset({access_log.WRITE, access_log.UPDATE, access_log.DELETE, *_APPEND_KINDS})
_PATH_KINDS = frozenset(
    {access_log.READ, access_log.PROBE, access_log.LIST, access_log.LIST_MODULES, access_log.MAKE_DIRECTORY}
).union(_CHANGE_KINDS)
# A lock file is opened for writing, but carries no data from one step to another.
_MAX_LOCK_BYTES = 64
_LOCK_FILE = re.compile(r"\.(lock|lck|pid)$")
# The dynamic loader and the C library try hundreds of these at the start of each program.
_LOADER_LOOKUP = re.compile(r"/glibc-hwcaps|/usr/(lib|share)/locale/|/(usr/)?lib.*(\.so[.\d]*|/(tls|x86_64|haswell))$")


@dataclass
class _Change:
    version_before: int
    first_kind: str
    kinds: set[str] = field(default_factory=set)


def summarize(
    buffer: EventBuffer, ignored_directories: Iterable[str], *, is_python: bool, events: list[Event] | None = None
) -> Trace:
    """Return the trace of `events`, by default all in `buffer`. It inspects the files, so call it as the step ends."""
    prefixes = tuple(f"{directory}/" for directory in ignored_directories)
    builder = _TraceBuilder(prefixes)
    for event in buffer.events if events is None else events:
        if event[0] not in access_log.IGNORED_SEGMENTS:
            builder.add_event(*event)
    trace = builder.build()
    trace.imported = sorted(buffer.imported_names.union(trace.imported))
    trace.module_directories = sorted(path for path in buffer.module_directories if not f"{path}/".startswith(prefixes))
    trace.has_syscalls = buffer.has_syscall_events
    if is_python and not buffer.has_python_report:
        trace.variables.append(ALL_VARIABLES)
    if not buffer.has_syscall_events and not buffer.has_python_report:
        trace.unobserved = "ran without file tracing"
    return trace


class _TraceBuilder:
    def __init__(self, ignored_prefixes: tuple[str, ...]) -> None:
        self._ignored_prefixes = ignored_prefixes
        self._trace = Trace()
        self._changes: dict[str, _Change] = {}
        # Whether the directory was missing when the step asked to create it.
        self._directories: dict[str, bool] = {}
        self._subjects: defaultdict[str, dict[str, None]] = defaultdict(dict)
        self._paths_by_cell: defaultdict[str, dict[str, None]] = defaultdict(dict)
        self._written_by_cell: defaultdict[str, set[str]] = defaultdict(set)

    def add_event(self, segment: str, kind: str, subject: str, state: int | str) -> None:
        if kind not in _PATH_KINDS:
            self._subjects[kind][subject] = None
            return
        if f"{subject}/".startswith(self._ignored_prefixes):
            return
        if state in (0, MISSING) and kind not in _CHANGE_KINDS and _LOADER_LOOKUP.match(subject):
            return
        trace = self._trace
        if isinstance(state, str):
            states = {access_log.PROBE: trace.tested, access_log.LIST: trace.listed}.get(kind, trace.listed_modules)
            states.setdefault(subject, state)
        elif kind == access_log.MAKE_DIRECTORY:
            self._directories[subject] = self._directories.get(subject, False) or not state
        elif kind == access_log.READ:
            trace.read.setdefault(subject, self._get_input_version(subject, state))
        else:
            if kind == access_log.UPDATE and state and subject not in self._changes:
                trace.read.setdefault(subject, state)
            self._changes.setdefault(subject, _Change(state, kind)).kinds.add(kind)
            self._written_by_cell[segment].add(subject)
        self._paths_by_cell[segment][subject] = None

    def _get_input_version(self, path: str, version: int) -> int | None:
        """Return None if the step itself had produced all of the content that it reads."""
        change = self._changes.get(path)
        if change is None:
            return version
        if change.kinds <= _APPEND_KINDS:
            return change.version_before
        return None

    def build(self) -> Trace:
        trace, subjects = self._trace, self._subjects
        for path, change in self._changes.items():
            self._add_change(path, change)
        self._add_directories()
        # Programs test their outputs before they write, and a file's content implies what a test finds.
        trace.tested = {
            path: state
            for path, state in trace.tested.items()
            if path not in trace.written and (path not in trace.read or state.startswith(LINK))
        }
        trace.read |= dict.fromkeys(subjects[access_log.REMOTE_READ], 0)
        trace.written |= dict.fromkeys(subjects[access_log.REMOTE_WRITE], False)
        trace.cells = self._build_cells()
        trace.programs, trace.libraries = list(subjects[access_log.EXECUTE]), list(subjects[access_log.LIBRARY])
        trace.variables, trace.unattributed = list(subjects[access_log.VARIABLE]), [*subjects[access_log.UNATTRIBUTED]]
        trace.imported = list(subjects[access_log.IMPORT])
        trace.network = next(iter(subjects[access_log.NETWORK]), None)
        trace.unobserved = next(iter(subjects[access_log.UNOBSERVED]), None)
        trace.privileged_program = next(iter(subjects[access_log.PRIVILEGED]), None)
        return trace

    def _add_change(self, path: str, change: _Change) -> None:
        trace, version = self._trace, get_file_version(path)
        size = os.path.getsize(path) if version else 0
        is_only_updated = change.kinds == {access_log.UPDATE}
        if is_only_updated and size and version == change.version_before and not _LOCK_FILE.search(path):
            return
        trace.tested.pop(path, None)
        if _LOCK_FILE.search(path) and size < _MAX_LOCK_BYTES:
            trace.read.pop(path, None)
        elif is_only_updated and version and not size:  # A lock by another name, or an empty database.
            trace.read.pop(path, None)
            trace.tested[path] = get_path_state(path)
        elif not version and not change.version_before:
            self._add_absent_file(path, change)
        elif os.path.isdir(path) and not os.path.islink(path):
            self._directories[path] = True
            if access_log.WRITE in change.kinds:
                self._add_moved_directory(path)
        else:
            trace.written[path] = change.kinds <= _APPEND_KINDS
            if change.first_kind == access_log.UPDATE:
                trace.updated.append(path)
            elif change.first_kind == access_log.APPEND_OR_READ:
                trace.readable_appended[path] = change.version_before

    def _add_absent_file(self, path: str, change: _Change) -> None:
        """`path` is missing before and after the step."""
        if change.kinds == {access_log.DELETE}:
            self._trace.tested[path] = MISSING
        elif change.first_kind == access_log.WRITE and self._trace.read.get(path, 0) is None and "/sem." not in path:
            self._trace.written[path] = False  # Another step that uses this scratch file would conflict.
        else:
            self._trace.read.pop(path, None)

    def _add_moved_directory(self, directory: str) -> None:
        for parent, _, names in os.walk(directory):
            self._trace.listed[parent] = get_listing_digest(parent)
            self._trace.written.update((os.path.join(parent, name), False) for name in names)

    def _add_directories(self) -> None:
        trace, temporary_prefixes = self._trace, []
        for directory, was_created in self._directories.items():
            trace.tested.pop(directory, None)
            if os.path.isdir(directory):
                trace.directories.append(directory)
                if was_created and directory in trace.listed:  # All of its entries are the step's own.
                    trace.listed[directory] = get_listing_digest(directory)
            elif was_created:
                temporary_prefixes.append(f"{directory}/")
        if prefixes := tuple(temporary_prefixes):
            for states in (trace.read, trace.written, trace.tested, trace.listed, trace.listed_modules):
                for path in [path for path in states if f"{path}/".startswith(prefixes)]:
                    del states[path]

    def _build_cells(self) -> dict[str, CellTrace]:
        trace = self._trace
        return {
            segment: CellTrace(
                read=[path for path in paths if path in trace.read and path not in self._written_by_cell[segment]],
                written=[path for path in paths if path in trace.written and path in self._written_by_cell[segment]],
                listed=[path for path in paths if path in trace.listed],
                tested=[path for path in paths if path in trace.tested],
            )
            for segment, paths in self._paths_by_cell.items()
            if segment != access_log.BASE_SEGMENT
        }
