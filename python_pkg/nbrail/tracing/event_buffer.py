"""Accumulates the trace events of one process tree, which may serve several steps or attempts."""

import json
from pathlib import Path
from typing import Any

from nbrail.runtime.tracing import access_log

# Segment, kind, subject and state: see `AccessLog`.
Event = tuple[str, str, str, Any]

_CHANGE_KINDS = (
    *(access_log.WRITE, access_log.APPEND, access_log.APPEND_OR_READ),
    *(access_log.DELETE, access_log.MAKE_DIRECTORY),
)
_LASTING_KINDS = (*_CHANGE_KINDS, access_log.LIBRARY)


class EventBuffer:
    def __init__(self) -> None:
        self.events: list[Event] = []
        self.has_syscall_events = False
        self.has_python_report = False
        self.imported_names: set[str] = set()
        self.module_directories: set[str] = set()
        self.local_module_files: set[str] = set()

    def add_syscall_events(self, content: bytes) -> None:
        """Add a supervisor's events. They precede the Python reports of the same period."""
        if (events := json.loads(content)) is not None:
            self.has_syscall_events = True
            self.events += map(tuple, events)

    def add_python_reports(self, path: Path) -> None:
        """Add the reports in the file `path`, and delete it. A killed process leaves none, or an incomplete one."""
        try:
            reports = [json.loads(line) for line in path.read_bytes().splitlines()]
            path.unlink()
        except (FileNotFoundError, ValueError):
            reports = []
        self.has_python_report = False
        for report in reports:
            self.add_python_report(report)

    def add_python_report(self, report: dict[str, Any]) -> None:
        self.has_python_report = True
        events = [tuple(event) for event in report["events"]]
        if self.has_syscall_events:  # A spawned worker uses audit hooks, although its parent's filter covers it.
            events = [event for event in events if event[1] != access_log.UNOBSERVED]
        self.events += events
        self.imported_names.update(report["imported_names"])
        self.module_directories.update(report["module_directories"])
        self.local_module_files.update(report["local_module_files"])

    def mark_unobserved(self, reason: str) -> None:
        self.events.append((access_log.BASE_SEGMENT, access_log.UNOBSERVED, reason, 0))

    def find_privileged_program(self) -> str | None:
        return next((event[2] for event in self.events if event[1] == access_log.PRIVILEGED), None)

    def merge_segments(self) -> None:
        """Move all events to the base segment, before another notebook reuses cell ids in the same kernel."""
        events = (event for event in self.events if event[0] not in access_log.IGNORED_SEGMENTS)
        self.events = [(access_log.BASE_SEGMENT, *event[1:]) for event in events]

    def discard_inputs(self, segment: str) -> None:
        """Forget what the failed cell `segment` read, since it will run again. The modules that it imported stay."""
        self.events = [
            event
            for event in self.events
            if event[0] != segment or event[1] in _LASTING_KINDS or event[2] in self.local_module_files
        ]
