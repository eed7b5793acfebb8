"""A Kedro project as a flow: a recipe for each node, and a dataset or folder for each name in the catalog."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

from nbrail.engine.plan import confine
from nbrail.errors import BadInput, did_you_mean
from nbrail.formats.kedro import read_settings
from nbrail.formats.parameters.resolution import resolve_values
from nbrail.formats.parameters.value_types import get_parameter_type
from nbrail.kernels.specs import Launch
from nbrail.model.base import Value
from nbrail.model.dataiku import DataikuExport
from nbrail.model.pipeline import Parameter
from nbrail.model.request import Caller
from nbrail.runtime.credentials import is_credential_file
from nbrail.runtime.dataiku.paths import files_in
from nbrail.runtime.kedro.datasets import base_name, parameter_value
from nbrail.runtime.kedro.project import DEFAULT_PIPELINE
from nbrail.steps.kedro.inspection import inspect_project
from nbrail.steps.kedro.launching import project_launch
from nbrail.steps.kedro.process import ask
from nbrail.steps.map_keys import encode_map_keys
from nbrail.steps.masking.masker import Masker

from .flow import Flow, Recipe, Store, legal_name, legal_names, recipe_code, runtime_files


class _Node(Value):
    name: str
    inputs: list[str]
    outputs: list[str]
    file: str | None


class _Dataset(Value):
    names: list[str]
    # "catalog": DSS has no object for it, and recipes load it as the catalog says.
    place: Literal["dataset", "folder", "catalog"]
    type: str
    is_raw: bool
    is_file: bool
    is_memory: bool
    is_versioned: bool
    spark_names: list[str]
    upload: Path | None = None
    layout: dict[str, Any] | None = None


class _Survey(Value):
    env: str | None
    configuration: list[str]
    withheld: list[str]
    nodes: list[_Node]
    pipelines: dict[str, list[str]]
    datasets: dict[str, _Dataset]


def read_kedro(folder: Path, request: DataikuExport, caller: Caller, scratch: Path) -> Flow:
    confine(folder, caller)
    launch = project_launch(str(folder), caller, request.kernel)
    params = _parameters(folder, launch, request)
    survey = _survey(folder, launch, request, params, scratch)
    _check(request, survey)

    name = request.prefix + legal_name(read_settings(folder).package)
    placeholders = {node.name: f"{node.name} done" for node in survey.nodes if not node.outputs}
    names = legal_names([*survey.datasets, *placeholders.values()], request.prefix)
    stores = {
        base: Store(each.place, names[base], _origin(base, names[base], each), each.is_raw, each.upload, each.layout)
        for base, each in survey.datasets.items()
        if each.place != "catalog"
    }
    stores |= {each: Store("dataset", names[each], "placeholder") for each in placeholders.values()}
    spark_names = _spark_names(survey)

    def recipe_of(node: _Node, recipe_name: str) -> Recipe:
        inputs, outputs = (
            {each: stores[base_name(each)] for each in side if base_name(each) in stores}
            for side in (node.inputs, node.outputs)
        )
        placeholder = {"placeholder": stores[placeholders[node.name]]} if not outputs else {}
        options = {"pipeline": request.kedro.pipeline or DEFAULT_PIPELINE, "env": survey.env}
        options |= {"conf_source": request.kedro.conf_source}
        arguments = {**options, "params": params, "inputs": inputs, "outputs": outputs, **placeholder}
        return Recipe(
            recipe_name,
            origin="" if recipe_name == node.name else node.name,
            type=request.recipe_type or ("pyspark" if spark_names & {*inputs, *outputs} else "python"),
            code=recipe_code(name, "kedro_node", "run_node", node.file, node.name, arguments),
            inputs=list({store.name: store for store in inputs.values()}.values()),
            outputs=list({store.name: store for store in (outputs or placeholder).values()}.values()),
        )

    recipe_names = legal_names([node.name for node in survey.nodes], request.prefix)
    recipes = {node.name: recipe_of(node, recipe_names[node.name]) for node in survey.nodes}
    return Flow(
        name=name,
        target=".",
        source=_source(folder, survey, caller),
        runtime=runtime_files("kedro_node"),
        stores=list(stores.values()),
        recipes=list(recipes.values()),
        zones=_zones(request, survey, recipes),
        notices=list(_notices(survey)),
    )


def _parameters(folder: Path, launch: Launch, request: DataikuExport) -> dict[str, Any]:
    """Text takes the type of the value that it replaces."""
    declared = {name: Parameter(name=name) for name in (*request.params, *request.text_params)}
    for name in request.text_params:
        present = inspect_project(str(folder), launch, request.kedro).project.parameters
        with contextlib.suppress(KeyError):
            declared[name].type = get_parameter_type(parameter_value(present, f"params:{name}"))
    return dict(
        encode_map_keys(resolve_values(list(declared.values()), request.params, request.text_params, folder.name))
    )


def _survey(folder: Path, launch: Launch, request: DataikuExport, params: dict[str, Any], scratch: Path) -> _Survey:
    question = request.model_dump(include={"folders", "tables", "upload"}) | {"scratch": str(scratch)}
    options = request.kedro.model_dump()
    answer = ask(launch, "dataiku.kedro_survey.survey", folder=str(folder), options=options, params=params, **question)
    masker = Masker([], answer.pop("secrets"))
    if "error" in answer:
        raise BadInput(f"{folder.name} cannot be exported. {masker.mask(answer['error'])}")
    return _Survey.model_validate(answer)


def _check(request: DataikuExport, survey: _Survey) -> None:
    options = request.kedro
    if options.tags or options.namespaces or options.from_inputs or options.to_outputs:
        raise BadInput("An export takes a whole pipeline. Register the slice as one, and choose it with --pipeline.")
    if not survey.nodes:
        raise BadInput(f"The pipeline {options.pipeline or DEFAULT_PIPELINE} has no nodes.")
    raw = [name for each in survey.datasets.values() if each.is_raw and each.is_versioned for name in each.names]
    for what, given, known in (
        ("dataset", [*request.folders, *request.tables], list(survey.datasets)),
        ("versioned raw input", list(options.load_versions), raw),
        ("pipeline", request.zones, list(survey.pipelines)),
    ):
        for name in given:
            if name not in known:
                raise BadInput(f"There is no {what} '{name}' to export.{did_you_mean(name, known)}")
    if both := set(request.folders) & set(request.tables):
        raise BadInput(f"{min(both)} cannot be both a folder and a table.")


def _spark_names(survey: _Survey) -> set[str]:
    """Spark's datasets, and the tables in memory that may be made of them."""
    names = {each for dataset in survey.datasets.values() for each in dataset.spark_names}
    in_memory = {name for name, each in survey.datasets.items() if each.is_memory and each.place == "dataset"}
    for node in survey.nodes:
        if names.intersection(node.inputs):
            names |= in_memory.intersection(node.outputs)
    return names


def _origin(base: str, name: str, dataset: _Dataset) -> str:
    return ", ".join(filter(None, [base * (base != name), dataset.type, "raw input" * dataset.is_raw]))


def _source(folder: Path, survey: _Survey, caller: Caller) -> dict[str, bytes]:
    settings = read_settings(folder)
    # Code may lie at the project's top, beside its data.
    code = settings.source / settings.package if settings.source.resolve() == folder else settings.source
    paths = ["pyproject.toml", *survey.configuration]
    for path in files_in(code):
        is_clutter = any(part.startswith((".", "__pycache__")) or ".egg-info" in part for part in path.split("/"))
        if not is_clutter and not is_credential_file(code / path, code):
            paths.append(os.path.relpath(code / path, folder))
    for path in paths:
        confine(folder / path, caller)
    return {path: (folder / path).read_bytes() for path in paths}


def _zones(request: DataikuExport, survey: _Survey, recipes: dict[str, Recipe]) -> dict[str, list[Recipe]]:
    """A node can be in one zone only. It goes to the first that was asked for, or else to its smallest pipeline."""
    registered = {name: nodes for name, nodes in survey.pipelines.items() if name != DEFAULT_PIPELINE}
    left, zones = dict(recipes), {}
    for name in request.zones or sorted(registered, key=lambda each: (len(registered[each]), each)):
        if taken := [left.pop(node) for node in survey.pipelines[name] if node in left]:
            zones[request.prefix + name] = taken
    return zones


def _notices(survey: _Survey) -> Iterator[str]:
    if survey.withheld:
        yield f"Recipes run without {', '.join(survey.withheld)}, since credentials and conf/local are never uploaded."
    for name, each in survey.datasets.items():
        if each.place == "catalog" and not each.is_memory:
            yield f"Recipes load {name} as the catalog says ({each.type}), but without your credentials."
        elif not (each.is_raw or each.is_file or each.is_memory):
            yield f"{name} is kept in DSS, and is not saved as the catalog says ({each.type})."
        elif each.is_versioned and not each.is_raw and each.place == "dataset":
            yield f"A dataset has only the latest version of {name}. To keep all, export it with --folder {name}."
