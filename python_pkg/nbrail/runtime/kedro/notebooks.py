"""Joins a Kedro project to an IPython shell: `catalog`, `context`, `pipelines`, `session`, and the magics."""

from __future__ import annotations

import argparse
import functools
import json
import os
import re
import shlex
import sys
from collections.abc import Callable
from typing import Any, NoReturn

from . import catalogs
from .callables import replace_code
from .inspection import explain
from .opening import NodeNotFound, OpenedNode
from .project import Project, find_root, forget_modules

_DEFAULTS = {"env": None, "params": None, "conf_source": None}


def attach(shell: Any, folder: str) -> None:
    """`folder` is the notebook's. A project that cannot be loaded is no error, since `%reload_kedro` may mend that."""
    if isinstance(getattr(shell.user_ns.get("open_node"), "__self__", None), KedroNotebook):
        return
    notebook = KedroNotebook(shell, find_root(folder))
    if notebook.root:
        try:
            notebook.reload(notebook.root, _DEFAULTS)
        except Exception as error:
            print(f"The Kedro project was not loaded. {explain(error, notebook.root)}", file=sys.stderr)
    elif "catalog" not in shell.user_ns and (path := catalogs.find(folder)):
        catalogs.offer(shell, path)


class KedroNotebook:
    def __init__(self, shell: Any, root: str | None) -> None:
        self.root = root
        self._shell = shell
        self._settings: dict[str, Any] = dict(_DEFAULTS)
        self._project: Project | None = None
        self._opened: dict[str, OpenedNode] = {}
        self._catalog: Any = None
        shell.push({"open_node": self.open_node}, interactive=False)
        for magic in (self.reload_kedro, self.load_node, self.run_viz):
            shell.register_magic_function(_as_magic(magic), "line")
        shell.register_magic_function(_as_magic(self.node_source), "cell")

    def reload(self, root: str, settings: dict[str, Any]) -> Project:
        for each in {root, self.root or root}:
            forget_modules(each)
        self._project, self._catalog, self._opened = None, None, {}
        project = self._project = Project(root, **settings)
        _teach_listing(project)
        session = project.new_session()
        session.run = functools.partial(_run_anew, project)
        context = session.load_context()
        self._catalog = context.catalog
        variables = {"catalog": self._catalog, "context": context, "pipelines": project.pipelines, "session": session}
        self._shell.push(variables, interactive=False)
        self.root, self._settings = root, settings
        return project

    def reload_kedro(self, line: str) -> None:
        """Reads the project's code and configuration again, and defines catalog, context, pipelines and session.

            %reload_kedro [PATH] [--env NAME] [--params KEY=VALUE,KEY=VALUE] [--conf-source PATH]

        What is left out stays as it was last given. An empty value, as in --env "", goes back to the default.
        """
        parser = _Parser(add_help=False)
        parser.add_argument("path", nargs="?")
        parser.add_argument("-e", "--env")
        parser.add_argument("--params", type=_parameters)
        parser.add_argument("--conf-source")
        given = vars(parser.parse_args(shlex.split(line)))
        root = self._root_of(given.pop("path"))
        kept = self._settings if root == self.root else _DEFAULTS
        self.reload(root, {name: kept[name] if each is None else each or None for name, each in given.items()})

    def open_node(
        self,
        name: str,
        project: str | None = None,
        pipeline: str | None = None,
        load_versions: dict[str, str] | None = None,
        **settings: Any,
    ) -> OpenedNode:
        """A node, with `load_inputs()` and `func`. With a `project`, that is loaded with exactly these settings."""
        wanted = self._root_of(project), {**(_DEFAULTS if project else self._settings), **settings}
        is_loaded = self._catalog is not None and wanted == (self.root, self._settings)
        loaded = self._project if self._project and is_loaded else self.reload(*wanted)
        catalog = self._catalog
        if load_versions:
            catalog = loaded.new_session().load_context()._get_catalog(load_versions=load_versions)
        node = OpenedNode(loaded, name, pipeline, catalog)
        self._opened[node.name] = node
        return node

    def load_node(self, line: str) -> None:
        """Adds cells that load a node's inputs, hold its source to edit, and call it.

        %load_node NAME
        """
        if not line.strip():
            _refuse("%load_node takes the name of a node.")
        cells = self.open_node(line.strip().strip("'\"")).cells({})
        if not hasattr(self._shell, "kernel"):  # A terminal, which has no cells to add.
            print(*cells, sep="\n\n")
        for text in cells:
            self._tell_lab({"source": "set_next_input", "text": text, "replace": False, "nbrail": True})

    def node_source(self, line: str, cell: str) -> None:
        """Makes this the source of a node's function, until %reload_kedro. It runs in its own module.

        %%node_source NAME
        """
        node = self._opened.get(line.strip()) or self.open_node(line.strip())
        # With a line for the magic's own, so that tracebacks count lines as the editor does.
        text = f"\n{cell}"
        try:
            replace_code(node.func, text, self._shell.compile.cache(text, self._shell.execution_count))
        except ValueError as error:
            _refuse(str(error))

    def run_viz(self, line: str) -> None:
        """Opens the project's canvas in a tab of JupyterLab.

        %run_viz [--pipeline NAME] [--env NAME]
        """
        parser = _Parser(add_help=False)
        parser.add_argument("-p", "--pipeline")
        parser.add_argument("-e", "--env", default=self._settings["env"])
        given = vars(parser.parse_args(shlex.split(line)))
        # The kernel started in the notebook's folder, which is a place that the browser knows too.
        path = os.path.relpath(self._root_of(None), self._shell.starting_dir)
        self._tell_lab({"source": "nbrail_kedro_canvas", "path": path, **given})
        print("In JupyterLab, the canvas opens in a tab of its own.")

    def _tell_lab(self, payload: dict[str, Any]) -> None:
        self._shell.payload_manager.write_payload(payload, single=False)

    def _root_of(self, path: str | None) -> str:
        folder = os.path.realpath(os.path.expanduser(path)) if path else self.root or os.getcwd()
        root = find_root(folder) if os.path.isdir(folder) else None
        return root or _refuse(f"{folder} is not in a Kedro project. Name one, as in %reload_kedro path/to/project.")


def _refuse(message: str) -> NoReturn:
    from IPython.core.error import UsageError

    raise UsageError(message) from None


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        _refuse(f"{message}.")


def _as_magic(method: Callable[..., None]) -> Callable[..., None]:

    @functools.wraps(method)
    def magic(*text: str) -> None:
        try:
            method(*text)
        except NodeNotFound as error:
            _refuse(str(error))

    vars(magic)["_ipython_magic_no_var_expand"] = method.__name__ == "node_source"
    return magic


def _parameters(text: str) -> dict[str, Any]:
    """`a=1,b.c=[2,3]`, typed as `kedro run` types them, or a JSON object."""
    from omegaconf import OmegaConf

    if text.lstrip().startswith("{"):
        return dict(json.loads(text))
    pairs = [each.strip() for each in re.split(r",(?=\s*[\w.-]+\s*=)", text) if each.strip()]
    if wrong := [each for each in pairs if not re.match(r"[\w.-]+\s*=", each)]:
        _refuse(f"--params takes KEY=VALUE,KEY=VALUE, not {wrong[0]}.")
    values: Any = OmegaConf.to_container(
        OmegaConf.from_dotlist([re.sub(r"\s*=", "=", each, count=1) for each in pairs])
    )
    return dict(values)


def _run_anew(project: Project, *arguments: Any, **options: Any) -> Any:
    """Kedro allows a session one run, so each gets its own."""
    try:
        with project.new_session() as session:
            return project.run(session, *arguments, **options)
    finally:
        # After the run of one pipeline, Kedro would go on listing only that one.
        getattr(project.pipelines, "set_requested", lambda _: None)(None)


def _teach_listing(project: Project) -> None:
    from kedro.io import DataCatalog

    def list_datasets(catalog: Any, regex_search: str | None = None) -> list[str]:
        used = (name for pipeline in project.pipelines.values() for name in sorted(pipeline.datasets()))
        # Kedro leaves out those that come from a factory, until they are first used.
        return catalogs.matching([*catalog.keys(), *(name for name in used if name in catalog)], regex_search)

    list_datasets.__doc__ = catalogs.matching.__doc__
    DataCatalog.list = list_datasets  # type: ignore[attr-defined]
