"""Runs nodes as `kedro run` does: in one session, with the project's hooks and Kedro's own runner."""

from __future__ import annotations

import contextlib
import gc
import inspect
import os
import pickle
import sys
import threading
from multiprocessing.connection import Client, Listener
from typing import Any

from .. import frozen
from ..tracing import python_tracer
from . import datasets
from .channel import send
from .inspection import filters, runner_class
from .project import Project
from .reporting import Reporter, failure_of, route_output


class PipelineChanged(Exception):
    pass


class HandoverFailed(Exception):
    pass


def join(folder: str, reporting: dict[str, Any], **_: Any) -> None:
    """Makes a spawned worker report its nodes."""
    frozen.adopt(folder)
    python_tracer.start(os.devnull, traces_syscalls=False)
    route_output()
    Reporter(**reporting).watch_tasks()


def run(
    folder: str,
    options: dict[str, Any],
    params: dict[str, Any],
    nodes: list[str],
    by_name: bool,
    workers: int | None,
    reporting: dict[str, Any],
    handed_over: dict[str, list[str]],
    hand_over_at: str | None,
) -> None:
    """`nodes` are those that the service expects. Unless they are chosen `by_name`, the options choose them.

    A process that fails offers its in-memory datasets at the socket `hand_over_at`. `handed_over` names the datasets
    to fetch from such sockets.
    """
    seen: dict[str, Any] = {}
    reporter = None
    # Readers of XML, JSON and Excel make millions of objects, and Python would look for cycles after every 700.
    gc.set_threshold(20_000)
    try:
        route_output()
        project = Project(folder, options["env"], params, options["conf_source"])
        conf_directory = os.path.join(project.root, options["conf_source"] or project.settings.CONF_SOURCE)
        send(None, "conf_directory", os.path.normpath(conf_directory))
        reporter = Reporter(**reporting)
        reporter.watch_tasks()
        ours = reporter.hooks(), _run_hooks(nodes, handed_over, seen)
        project.settings.set("HOOKS", (*project.settings.HOOKS, *ours))
        choice = {"node_names": nodes} if by_name else filters(options)
        runner = _runner(options, workers)
        with project.new_session() as session:
            seen.update(session=session, pipelines=project.pipelines)
            choice.update(_pipeline_option(session, options["pipeline"]))
            project.run(session, runner=runner, load_versions=options["load_versions"], **choice)
    except Exception as error:
        send(None, "failed", failure_of(error))
        if not hand_over_at:
            raise SystemExit(1) from None
        # The variables of the kernel that this process is about to become.
        vars(sys.modules["__main__"]).update(seen)
        if reporter:
            vars(sys.modules["__main__"]).update(node=reporter.failed_node, inputs=reporter.failed_inputs)
        if "catalog" in seen:
            _offer_memory(seen["catalog"], hand_over_at)
        sys.excepthook = lambda *_: None
        raise


def _pipeline_option(session: Any, name: str | None) -> dict[str, Any]:
    if "pipeline_names" in inspect.signature(session.run).parameters:
        return {"pipeline_names": [name] if name else None}
    return {"pipeline_name": name}


def _runner(options: dict[str, Any], workers: int | None) -> Any:
    kind = runner_class(options)
    limit = {"max_workers": workers} if workers and "max_workers" in inspect.signature(kind).parameters else {}
    return kind(is_async=options["is_async"], **limit)


def _run_hooks(nodes: list[str], handed_over: dict[str, list[str]], seen: dict[str, Any]) -> object:
    from kedro.framework.hooks import hook_impl

    class RunHooks:
        @hook_impl
        def after_context_created(self, context: Any) -> None:
            seen["context"] = context

        @hook_impl(tryfirst=True)
        def after_catalog_created(self, catalog: Any, conf_creds: dict[str, Any]) -> None:
            send(None, "secrets", list(datasets.secrets_in(conf_creds)))  # A hook may have fetched more.
            seen["catalog"] = catalog

        @hook_impl(tryfirst=True)
        def before_pipeline_run(self, pipeline: Any, catalog: Any) -> None:
            if differing := sorted({node.name for node in pipeline.nodes}.symmetric_difference(nodes)):
                raise PipelineChanged(f"The pipeline has changed since it was read, in {differing[0]}. Run it again.")
            for address, names in handed_over.items():
                for name in names:
                    catalog[name] = _fetch(address, name)

    return RunHooks()


def _offer_memory(catalog: Any, address: str) -> None:
    """A resumed run reads the project's code anew, so it is a new process. It takes only data from this one."""
    listener = Listener(address, "AF_UNIX")

    def serve() -> None:
        while True:
            with contextlib.suppress(OSError, EOFError), listener.accept() as connection:
                name = connection.recv()
                try:
                    connection.send((pickle.dumps(catalog[name].load(), pickle.HIGHEST_PROTOCOL), None))
                except Exception as error:
                    connection.send((None, f"{type(error).__name__}: {error}"))

    threading.Thread(target=serve, daemon=True).start()
    # Asking for any other would import its library, and might connect to its database.
    made = [name for name in catalog._datasets if not datasets.is_parameter(name)]
    send(None, "offered", [name for name in made if datasets.is_in_memory(catalog, name) and catalog.exists(name)])


def _fetch(address: str, name: str) -> Any:
    from kedro.io import MemoryDataset

    try:
        with Client(address, "AF_UNIX") as connection:
            connection.send(name)
            content, problem = connection.recv()
        if not problem:
            return MemoryDataset(pickle.loads(content))
    except Exception as error:
        problem = f"{type(error).__name__}: {error}"
    raise HandoverFailed(
        f"{name} could not be taken from the process that failed ({problem}). Resume again to compute it anew."
    )
