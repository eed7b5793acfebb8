"""Tells the service how each node fares, in whichever thread or worker Kedro's runner has put it."""

from __future__ import annotations

import contextlib
import logging
import os
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from typing import Any

from ..file_state import get_listing_digest
from ..tracing import python_tracer
from ..tracing.access_log import AccessLog
from . import datasets
from .channel import send

_LONGEST_RETRY_DELAY = 3600

_here = threading.local()


class _Stream:
    """stdout or stderr. What a node prints goes to its own log."""

    def __init__(self, original: Any) -> None:
        self._original = original

    def write(self, text: str) -> int:
        if not isinstance(text, str):
            raise TypeError(f"write() argument must be str, not {type(text).__name__}")
        if text:
            send(getattr(_here, "node", None), "text", text)
        return len(text)

    def writelines(self, lines: list[str]) -> None:
        self.write("".join(lines))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._original, name)


def route_output() -> None:
    """Call it before Kedro sets up its logging, which keeps the streams that it finds."""
    sys.stdout, sys.stderr = _Stream(sys.stdout), _Stream(sys.stderr)


def failure_of(error: BaseException) -> dict[str, Any]:
    """From the user's first frame on. What leads there is the same for every node."""
    frames = error.__traceback__
    while frames and frames.tb_next and _is_plumbing(frames.tb_frame.f_globals.get("__name__", "")):
        frames = frames.tb_next
    lines = "".join(traceback.format_exception(type(error), error, frames)).splitlines()
    return {"name": type(error).__name__, "message": str(error), "traceback": lines}


def _is_plumbing(module: str) -> bool:
    return module.partition(".")[0] in ("kedro", "pluggy", "_nbrail_runtime", "__main__")


class Reporter:
    """Hooks cannot tell where a node ends: a generator saves many times, and a failed load fires none."""

    def __init__(self, parameters: dict[str, Any], retries: int, retry_delay: float) -> None:
        """`parameters` are the values that the service takes the nodes to get."""
        self._parameters = parameters
        self._retries = retries
        self._retry_delay = retry_delay
        self.failed_inputs: dict[str, Any] = {}
        self.failed_node: Any = None

    def watch_tasks(self) -> None:
        from kedro.runner.task import Task

        execute = Task.execute

        def watched(task: Any) -> Any:
            with self._reporting(task.node, task.catalog):
                for attempt in range(1, self._retries + 1):
                    try:
                        return execute(task)
                    except Exception as error:
                        send(task.node.name, "retry", failure_of(error))
                        time.sleep(min(self._retry_delay * 2 ** min(attempt - 1, 30), _LONGEST_RETRY_DELAY))
                return execute(task)

        Task.execute = watched  # type: ignore[method-assign, assignment]

    def hooks(self) -> object:
        from kedro.framework.hooks import hook_impl

        reporter = self

        class Phases:
            @hook_impl(tryfirst=True)
            def before_dataset_loaded(self, dataset_name: str, node: Any) -> None:
                if not datasets.is_parameter(dataset_name):
                    send(node.name, "phase", [time.time(), f"Loading {dataset_name}"])

            @hook_impl(tryfirst=True)
            def before_node_run(self, node: Any) -> None:
                send(node.name, "phase", [time.time(), "Running"])

            @hook_impl(tryfirst=True)
            def before_dataset_saved(self, dataset_name: str, node: Any) -> None:
                send(node.name, "phase", [time.time(), f"Saving {dataset_name}"])

            @hook_impl
            def on_node_error(self, node: Any, inputs: dict[str, Any]) -> None:
                reporter.failed_node, reporter.failed_inputs = node, inputs

        return Phases()

    @contextlib.contextmanager
    def _reporting(self, node: Any, catalog: Any) -> Iterator[None]:
        _here.node = node.name
        send(node.name, "started", time.time())
        try:
            with python_tracer.trace_thread(node.name) as log:
                paths, uncacheable_reasons = self._note(node.inputs, catalog, log, saved=False)
                yield
                more_paths, more_uncacheable_reasons = self._note(node.outputs, catalog, log, saved=True)
        except BaseException as error:
            send(node.name, "failed", [time.time(), failure_of(error)])
            raise
        else:
            details = {
                "report": python_tracer.build_report(log),
                "dataset_paths": paths + more_paths,
                # A later version, saved by another run, would be loaded in place of this one.
                "output_listings": {path: get_listing_digest(path) for path in more_paths if os.path.isdir(path)},
                "log_paths": _list_log_paths(),
                "uncacheable_reason": next(iter(uncacheable_reasons + more_uncacheable_reasons), None),
            }
            send(node.name, "ended", [time.time(), details])
        finally:
            _here.node = None

    def _note(self, names: list[str], catalog: Any, log: AccessLog, saved: bool) -> tuple[list[str], list[str]]:
        """The datasets' paths, and why the node could not be reused."""
        paths, uncacheable_reasons = [], []
        for name in names:
            if datasets.is_parameter(name):
                value = catalog[name].load()
                if type(value).__module__ == "builtins" and datasets.plain(value) != self._parameters.get(name):
                    uncacheable_reasons.append(
                        f"It is not reused, since its {name} is not what the configuration says."
                    )
                continue
            try:
                path = datasets.note_use(catalog, name, log, saved=saved)
            except Exception:  # As when there is no version to load. Kedro will say so.
                path = None
            if path:
                paths.append(path)
            elif not datasets.is_in_memory(catalog, name):
                uncacheable_reasons.append(
                    f"It is not reused, since {name} is not in local files, and may have changed."
                )
        return paths, uncacheable_reasons


def _list_log_paths() -> list[str]:
    loggers = [logging.root, *logging.root.manager.loggerDict.values()]
    handlers = (handler for logger in loggers for handler in getattr(logger, "handlers", ()))
    return [handler.baseFilename for handler in handlers if hasattr(handler, "baseFilename")]
