"""Lists a project's nodes and datasets. It imports the project's code, but fires no hook and opens no data."""

from __future__ import annotations

import contextlib
import functools
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from .. import frozen
from ..tracing import python_tracer
from . import datasets
from .callables import source_of
from .fingerprints import Fingerprints, digest
from .project import DEFAULT_PIPELINE, Project, is_own, user_frames

_MEMORY_TYPE = re.compile(r"(kedro\.io\.(\w+\.)?)?(Shared)?MemoryDataset")
_RUNTIME_PARAMETER = re.compile(r"\$\{runtime_params:\s*([\w.-]+)")


def answering(function: Callable[..., dict[str, Any]]) -> Callable[..., dict[str, Any]]:
    """For a question about a project, which it opens. The answer has the `secrets` to mask, and may be an `error`."""

    @functools.wraps(function)
    def answer(folder: str, options: dict[str, Any], params: dict[str, Any], **arguments: Any) -> dict[str, Any]:
        secrets: list[str] = []
        try:
            project = Project(folder, options["env"], params, options["conf_source"])
            with contextlib.suppress(Exception):  # A run says what is wrong with them.
                secrets += datasets.secrets_in(project.config_loader()["credentials"])
            return {**function(project, options, **arguments), "secrets": secrets}
        except Exception as error:
            return {"error": explain(error, os.path.realpath(frozen.working_path(folder))), "secrets": secrets}

    return answer


def explain(error: BaseException, root: str) -> str:
    frames = user_frames(error, root)
    while isinstance(error, ImportError) and error.__cause__:  # Kedro's own only says that there was an error.
        error = error.__cause__
    if isinstance(error, ModuleNotFoundError) and error.name == "kedro":
        return "Kedro is not installed there. Install it, or choose the project's kernel with -k."
    if isinstance(error, SyntaxError) and error.filename:
        return f"{_short(error.filename, root)}, line {error.lineno}: SyntaxError: {error.msg}"
    place = f"{_short(frames[-1].filename, root)}, line {frames[-1].lineno}: " if frames else ""
    return f"{place}{type(error).__name__}: {error}"


def _short(file: str, root: str) -> str:
    return frozen.working_path(file).removeprefix(f"{root}/")


@answering
def inspect(project: Project, options: dict[str, Any]) -> dict[str, Any]:
    import kedro

    name = options["pipeline"] or DEFAULT_PIPELINE
    registered = _registered(project, name)
    pipeline = registered.get(name)
    nodes = pipeline.nodes if pipeline is not None else []
    prints = Fingerprints(project.root, str(project.metadata.source_dir))
    members = {each: set(found.nodes) for each, found in registered.items()}
    hooks = prints.of_module(f"{project.metadata.package_name}.settings")
    conf = Path(project.conf_source)
    answer = {
        "name": project.metadata.project_name,
        "version": kedro.__version__,
        "pipelines": sorted(registered),
        "environments": sorted(each.name for each in conf.glob("[!.]*") if each.is_dir()),
        "nodes": [_describe(node, members, project.root) for node in nodes],
        "code": {node.name: digest([prints.of_callable(node.func), _wiring(node), hooks]) for node in nodes},
    }
    names = list(dict.fromkeys(each for node in nodes for each in (*node.inputs, *node.outputs)))
    try:
        answer.update(_configured(project, names, prints))
    except Exception as error:  # It may need a hook, or a parameter that a run will give.
        answer["problem"] = explain(error, project.root)
        answer["datasets"] = [{"name": each} for each in names if not datasets.is_parameter(each)]
    texts = (path.read_text(errors="replace") for path in conf.rglob("*.y*ml") if "credentials" not in str(path))
    answer["runtime_parameters"] = sorted({each for text in texts for each in _RUNTIME_PARAMETER.findall(text)})
    if pipeline is not None and any(filters(options).values()):
        try:
            answer["chosen"] = [node.name for node in pipeline.filter(**filters(options, "node_namespaces")).nodes]
        except ValueError as error:
            answer["refusal"] = str(error)
    try:
        runner_class(options)
    except (ImportError, AttributeError, ValueError):
        answer["refusal"] = (
            f"There is no runner '{options['runner']}'. Kedro has SequentialRunner, ThreadRunner and ParallelRunner."
        )
    source = options["conf_source"] or project.settings.CONF_SOURCE
    return {**answer, "conf": str(source), "trace": python_tracer.build_report()}


def filters(options: dict[str, Any], namespaces_as: str = "namespaces") -> dict[str, Any]:
    found = {name: options[name] for name in ("tags", "from_inputs", "to_outputs")}
    return {**found, namespaces_as: options["namespaces"]}


def runner_class(options: dict[str, Any]) -> Any:
    from kedro.utils import load_obj

    return load_obj(options["runner"] or "SequentialRunner", "kedro.runner")


def _registered(project: Project, wanted: str) -> dict[str, Any]:
    try:
        return dict(project.pipelines)
    except Exception:
        if wanted == DEFAULT_PIPELINE or not hasattr(project.pipelines, "set_requested"):
            raise
        # `kedro run` imports only the pipeline that is asked for, so another one may be broken.
        project.pipelines.set_requested([wanted])
        return {wanted: project.pipelines[wanted]}


def _wiring(node: Any) -> Any:
    return [node._inputs, node._outputs, node.confirms]


def _describe(node: Any, members: dict[str, set[Any]], root: str) -> dict[str, Any]:
    source = source_of(node.func)
    is_in_project = source and is_own(source.file, root)
    return {
        "name": node.name,
        # One without a name of its own is called `function__1a2b3c4d`.
        "label": node._name or re.sub(r"__[0-9a-f]{8}$", "", node.name.removeprefix(f"{node.namespace}.")),
        "namespace": node.namespace,
        "tags": sorted(node.tags),
        "inputs": list(dict.fromkeys(node.inputs)),
        "outputs": node.outputs,
        "pipelines": sorted(name for name, nodes in members.items() if node in nodes),
        "file": _short(source.file, root) if source and is_in_project else None,
        "line": source.line if source and is_in_project else None,
        "source": source and source.text,
    }


def _configured(project: Project, names: list[str], prints: Fingerprints) -> dict[str, Any]:
    from kedro.config import MissingConfigException
    from kedro.io import CatalogConfigResolver

    loader = project.config_loader()
    try:
        parameters = loader["parameters"]
    except MissingConfigException:
        parameters = project.params
    resolver = CatalogConfigResolver(datasets.without_credentials(loader["catalog"]))
    entries = {name: resolver.resolve_pattern(name) for name in names if not datasets.is_parameter(name)}
    return {
        "parameters": datasets.plain(parameters),
        "datasets": [_describe_dataset(name, entry, project.root) for name, entry in entries.items()],
        "entries": {
            name: digest([datasets.plain(entry), [prints.of_module(module) for module in _modules_in(entry)]])
            for name, entry in entries.items()
        },
    }


def _describe_dataset(name: str, entry: dict[str, Any], root: str) -> dict[str, Any]:
    kind = str(getattr(entry.get("type"), "__name__", entry.get("type", "MemoryDataset")))
    layer = ((entry.get("metadata") or {}).get("kedro-viz") or {}).get("layer")
    location = datasets.location_of(entry)
    return {
        "name": name,
        "type": kind.removeprefix("kedro.io.").removeprefix("kedro_datasets."),
        "in_memory": bool(_MEMORY_TYPE.fullmatch(kind)),
        "layer": layer and str(layer),
        # A URL may hold a login or a token.
        "location": location and re.sub(r"(?<=://)[^/]*@|(?<=\S)\?.*", "", location),
        "path": datasets.local_path(entry, root),
        "versioned": bool(entry.get("versioned")),
    }


def _modules_in(value: Any) -> Iterator[str]:
    """Those of the classes that an entry names, which may be the project's own."""
    if isinstance(value, dict):
        for item in value.values():
            yield from _modules_in(item)
    elif isinstance(value, str) and re.fullmatch(r"\w+(\.\w+)+", value):
        yield value.rpartition(".")[0]
