"""A node, opened in a notebook: its inputs, its source and its call."""

from __future__ import annotations

import contextlib
import difflib
import inspect
import json
import keyword
import re
from typing import Any

from . import datasets
from .callables import source_of
from .inspection import answering
from .project import Project

_TAKEN = ("catalog", "context", "pipelines", "session", "job_input", "node", "inputs", "result", "open_node")


class NodeNotFound(LookupError):
    pass


class OpenedNode:
    def __init__(self, project: Project, name: str, pipeline: str | None, catalog: Any = None) -> None:
        """`name` may lack its namespace, or be that of the node's function, if only one node answers to it."""
        self._pipeline, self._node = _find(project, name, pipeline)
        self._catalog = catalog
        self.name: str = self._node.name
        self.func: Any = self._node.func

    def __repr__(self) -> str:
        return f"<node {self._node}>"

    def load_inputs(self) -> dict[str, Any]:
        """By dataset. What is not stored is computed by the nodes before it, and nothing is saved."""
        computed: dict[str, Any] = {}
        for node in self._upstream():
            outputs = node.run({name: self._load(name, computed) for name in node.inputs})
            for name, value in outputs.items():
                computed[name] = self._memory_for(name)
                # Kedro saves each piece that a generator yields, and the last one stays.
                for piece in value if inspect.isgeneratorfunction(node.func) else [value]:
                    computed[name].save(piece)
        return {name: self._load(name, computed) for name in self._node.inputs}

    def _upstream(self) -> list[Any]:
        writers = {name: node for node in self._pipeline.nodes for name in node.outputs}
        wanted = [self._node]
        for node in wanted:
            missing = (name for name in node.inputs if name in writers and not self._is_stored(name))
            wanted += {writers[name] for name in missing}.difference(wanted)
        return [node for node in self._pipeline.nodes if node in wanted[1:]]

    def _is_stored(self, name: str) -> bool:
        return not datasets.is_in_memory(self._catalog, name) and bool(self._catalog.exists(name))

    def _memory_for(self, name: str) -> Any:
        from kedro.io import MemoryDataset

        return MemoryDataset(copy_mode=getattr(self._catalog.get(name), "_copy_mode", None))

    def _load(self, name: str, computed: dict[str, Any]) -> Any:
        return computed[name].load() if name in computed and not self._is_stored(name) else self._catalog.load(name)

    def cells(self, arguments: dict[str, Any]) -> list[str]:
        """`arguments` are for `open_node`."""
        written = ", ".join([_quoted(self.name), *(f"{key}={each!r}" for key, each in arguments.items() if each)])
        variables, call = self._variables_and_call()
        loading = [f"node = open_node({written})", "inputs = node.load_inputs()"]
        loading += [f"{variable} = inputs[{_quoted(name)}]" for name, variable in variables.items()]
        source = source_of(self.func)
        editing = [f"%%node_source {self.name}\n{source.text}"] if source else []
        return ["\n".join(loading), *editing, f"result = node.func({call})\nresult"]

    def _variables_and_call(self) -> tuple[dict[str, str], str]:
        given = self._node._inputs
        by_keyword: dict[str, str] = given if isinstance(given, dict) else {}
        in_order = [] if by_keyword else self._node.inputs
        wishes: list[str] = []
        with contextlib.suppress(TypeError, ValueError):
            parameters = inspect.signature(self.func).parameters.values()
            wishes = [each.name for each in parameters if each.kind < each.VAR_POSITIONAL]
        variables: dict[str, str] = {}
        for wish, name in (*zip([*wishes, *in_order[len(wishes) :]], in_order), *by_keyword.items()):
            variable = re.sub(r"\W|^(?=\d)", "_", wish.removeprefix("params:"), flags=re.ASCII)
            while variable in (*_TAKEN, *variables.values()) or keyword.iskeyword(variable):
                variable += "_"
            variables.setdefault(name, variable)
        named = [
            f"{key}={variables[name]}" if _is_name(key) else f"**{{{_quoted(key)}: {variables[name]}}}"
            for key, name in by_keyword.items()
        ]
        return variables, ", ".join([*(variables[name] for name in in_order), *named])


def _is_name(word: str) -> bool:
    return word.isidentifier() and not keyword.iskeyword(word)


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _find(project: Project, name: str, pipeline: str | None) -> tuple[Any, Any]:
    """The node, and the pipeline in which to look for what comes before it."""
    others = [] if pipeline else [project.pipelines[each] for each in sorted(project.pipelines)]
    candidates = [project.pipeline(pipeline)] if pipeline or "__default__" in project.pipelines else []
    homes = {node: each for each in reversed([*candidates, *others]) for node in each.nodes}
    for spelling in (lambda node: node.name, lambda node: node._name, lambda node: getattr(node.func, "__name__", "")):
        found = [node for node in homes if spelling(node) == name]  # type: ignore[no-untyped-call]
        found = [node for node in found if candidates and homes[node] is candidates[0]] or found
        if len(found) == 1:
            return homes[found[0]], found[0]
        if found:
            names = ", ".join(sorted({node.name for node in found}))
            raise NodeNotFound(f"Several nodes answer to '{name}': {names}. Give the full name, or the pipeline.")
    nearest = difflib.get_close_matches(name, [node.name for node in homes], n=1)
    raise NodeNotFound(f"There is no node '{name}'." + "".join(f" Did you mean '{each}'?" for each in nearest))


@answering
def cells_of(project: Project, options: dict[str, Any], name: str, params_as_given: dict[str, Any]) -> dict[str, Any]:
    try:
        node = OpenedNode(project, name, options["pipeline"])
    except NodeNotFound as error:
        return {"error": str(error)}
    chosen = {key: options[key] for key in ("pipeline", "env", "conf_source", "load_versions")}
    return {"name": node.name, "cells": node.cells({"project": project.root, **chosen, "params": params_as_given})}
