"""Selects, from the events of a Kedro session's process, those on which one node depends."""

import contextlib
import re
from pathlib import Path
from typing import Any

from nbrail.model.trace import Trace
from nbrail.runtime.tracing import access_log
from nbrail.tracing.event_buffer import Event, EventBuffer
from nbrail.tracing.summary import summarize

_INPUT_KINDS = frozenset({access_log.READ, access_log.LIST, access_log.PROBE, access_log.UPDATE})
_PROCESS_WIDE_KINDS = frozenset({access_log.LIBRARY, access_log.UNOBSERVED})
# With one of these in the project's code, a node may use what an earlier node has read.
_SHARED_STATE = re.compile(r"@(\w+\.)?\w*cache|^\s+global ", re.MULTILINE)


class NodeTraces:
    def __init__(self, buffer: EventBuffer, source_directory: str) -> None:
        self.conf_directory = source_directory
        self._buffer = buffer
        self._source_directory = source_directory
        self._dataset_paths: list[str] = []
        # The process runs ahead of the service, so the buffer may already hold events of later nodes.
        self._earlier_segments = {access_log.BASE_SEGMENT}

    def build_trace(self, node_name: str, details: dict[str, Any], ignored_directories: list[str]) -> Trace:
        """`details` is the value of the node's "ended" message: see `runtime.kedro.reporting`."""
        self._buffer.add_python_report(details["report"])
        self._dataset_paths += details["dataset_paths"]
        own_events = [event for event in self._buffer.events if event[0] == node_name]
        events = [*self._select_shared_events(), *own_events]
        self._earlier_segments.add(node_name)
        trace = summarize(self._buffer, ignored_directories, is_python=True, events=events)
        trace.cells, trace.uncacheable_reason = {}, details["uncacheable_reason"]

        # A dataset tests the directories around its files, and versions that do not exist yet. That is no input.
        log_paths, paths = set(details["log_paths"]), details["dataset_paths"]
        trace.written = {path: flag for path, flag in trace.written.items() if path not in log_paths}
        trace.tested = {
            path: state
            for path, state in trace.tested.items()
            if path not in log_paths and not any(_is_below(path, other) or _is_below(other, path) for other in paths)
        }
        trace.listed = {
            directory: digest
            for directory, digest in trace.listed.items()
            if not any(_is_below(path, directory) for path in trace.written)
        } | details["output_listings"]
        return trace

    def _select_shared_events(self) -> list[Event]:
        """Return the reads of imports and hooks, and of earlier nodes that may have left the data in memory.

        Code and configuration are left out, since a node has exact digests of the parts that it uses.
        """
        buffer = self._buffer
        importing_nodes = {
            segment
            for segment, kind, path, _ in buffer.events
            if kind == access_log.READ and path in buffer.local_module_files
        }
        shares_state = any(map(_has_shared_state, buffer.local_module_files))
        excluded_prefixes = tuple(f"{path}/" for path in (*self._dataset_paths, self.conf_directory))

        def is_shared_input(segment: str, kind: str, path: str) -> bool:
            if segment != access_log.BASE_SEGMENT and not shares_state and segment not in importing_nodes:
                return False
            if kind != access_log.READ and _is_below(path, self._source_directory):
                return False
            is_code = path.endswith((".py", "/pyproject.toml"))
            return kind in _INPUT_KINDS and not is_code and not f"{path}/".startswith(excluded_prefixes)

        return [
            (access_log.BASE_SEGMENT, access_log.READ if kind == access_log.UPDATE else kind, subject, state)
            for segment, kind, subject, state in buffer.events
            if segment in self._earlier_segments
            and (kind in _PROCESS_WIDE_KINDS or is_shared_input(segment, kind, subject))
        ]


def _is_below(path: str, directory: str) -> bool:
    return f"{path}/".startswith(f"{directory}/")


def _has_shared_state(module_path: str) -> bool:
    with contextlib.suppress(OSError):
        return bool(_SHARED_STATE.search(Path(module_path).read_text(errors="replace")))
    return False
