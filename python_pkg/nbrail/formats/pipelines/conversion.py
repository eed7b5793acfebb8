"""Carries a pipeline from one format to the other, and says what does not come along."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from nbrail.errors import BadInput
from nbrail.formats.notebook import NotebookReader
from nbrail.model.document import DocumentStep, PipelineDocument, Settings
from nbrail.model.pipeline import Pipeline

from .assembly import assemble
from .documents import check_name, read_document, write_document
from .elyra_fields import OPS, app_data, as_map, effective_env, maps_in
from .elyra_flows import Flows, parse
from .elyra_reader import UNSUPPORTED
from .elyra_settings import elyra_fields, given_settings
from .elyra_unknown_keys import describe_unknown_keys
from .expressions import FIELDS, change_texts, escaped, holds_expression, unescaped
from .facts import facts_of
from .keys import NOT_SET, STEP_KEYS
from .source import Source, anywhere, kind_of, read_text, refusal

_KEY_OF = {key.field: name for name, key in STEP_KEYS.items()}
# Outside quotes, near enough: it only decides whether comments are mentioned.
_YAML_COMMENT = re.compile(r"""^(?:[^\n"'#]*[ \t])?#""", re.MULTILINE)


@dataclass
class Conversion:
    text: str
    # What the destination does not have.
    lost: list[str]
    # What it has, but that works differently there.
    notices: list[str]


def convert(source: Source, destination: Source) -> Conversion:
    """Reads the source. Writing the text is left to the caller."""
    check_name(source)
    check_name(destination)
    if source.is_elyra == destination.is_elyra:
        raise BadInput("One of the two files must end in .rail.yaml, and the other in .pipeline.")
    reading = read_document(source, read_text(source.path))
    # What could not be read would be dropped unseen. Missing files and the like are no obstacle.
    if reading.problems or not (document := reading.document):
        raise refusal(reading.problems)
    if source.is_elyra:
        pipeline, _ = assemble(source, reading, NotebookReader())
        assert pipeline
        variables = _set_elyras_variables(document, pipeline)
        lost = [*_lost_from_elyra(reading.text), *_to_native(document)]
        notices = [*_native_notices(document), variables]
    else:
        lost = list(_to_elyra(document))
        lost += ["The comments in the YAML text."] if _YAML_COMMENT.search(reading.text) else []
        notices = list(_elyra_notices(document))
        document.name = document.name or destination.path.stem
    old_folder, new_folder = (os.path.realpath(each.path.parent) for each in (source, destination))
    for step in document.steps:
        if step.run and old_folder != new_folder and not os.path.isabs(step.run):
            step.run = os.path.relpath(os.path.join(old_folder, step.run), new_folder)
    return Conversion(write_document(destination, "", document).text, lost, notices)


def _owners(document: PipelineDocument) -> list[tuple[str, Settings]]:
    return [("The defaults", document.defaults), *((f"Step '{step.name}'", step) for step in document.steps)]


def _lost_from_elyra(text: str) -> Iterator[str]:
    if not (envelope := parse(text)):
        return
    data = app_data((flows := Flows(envelope)).primary)
    yield from describe_unknown_keys(flows)
    if runtime := data.get("runtime_type") or data.get("runtime"):
        yield f"The runtime that the pipeline was made for, {runtime}."
    for entry in maps_in(as_map(data.get("properties")).get("pipeline_parameters")):
        if entry.get("required"):
            yield f"Parameter '{entry.get('name')}': that it is required."


def _to_native(document: PipelineDocument) -> Iterator[str]:
    """Changes the document, and yields what it takes out."""
    defaults = dict(vars(document.defaults))
    for owner, settings in _owners(document):
        # A native pipeline would set these, where Elyra does not.
        in_effect = effective_env(defaults, vars(settings))
        if dropped := [name for name, text in (settings.env or {}).items() if not text or name not in in_effect]:
            settings.env = {name: text for name, text in (settings.env or {}).items() if name not in dropped}
            yield f"{owner}: the variables {', '.join(dropped)}, which have no value or come from a secret."
        change_texts(settings, escaped)
        if isinstance(settings, DocumentStep) and settings.component is not None:
            yield f"{owner}: the component {settings.component}, and its arguments. Give the step a file to run."
            settings.component = None
    _shorten_ids(document)


def _shorten_ids(document: PipelineDocument) -> None:
    """Elyra's are UUIDs, which nobody wants to read."""
    names = {step.name for step in document.steps}
    free = (
        name for number in range(1, len(names) + len(document.groups) + 1) if (name := f"group{number}") not in names
    )
    ids = dict(zip((group.id for group in document.groups), free, strict=False))
    for number, comment in enumerate(document.comments, 1):
        comment.id, comment.attached_to = f"comment{number}", [ids.get(each, each) for each in comment.attached_to]
    for group in document.groups:
        group.id = ids[group.id]
    for part in document.parts():
        part.group = ids.get(part.group or "")


def _native_notices(document: PipelineDocument) -> Iterator[str]:
    if not document.parallel:
        yield "Steps still run one at a time. Remove 'parallel: false' once 'needs' names all that they depend on."
    if document.parameters:
        yield "Each script, and each notebook whose parameters cell defines them, now gets the pipeline's parameters."


def _set_elyras_variables(document: PipelineDocument, pipeline: Pipeline) -> str:
    """Those that a step reads, which a native pipeline would leave unset. Gives a notice."""
    values = {"ELYRA_RUNTIME_ENV": "local", "ELYRA_RUN_NAME": pipeline.name}
    read = facts_of(pipeline, NotebookReader(), anywhere).env_names
    if not (needed := {name: value for name, value in values.items() if name in read}):
        return f"Steps no longer get {' and '.join(values)}."
    document.defaults.env = (document.defaults.env or {}) | needed
    return f"Steps read {' and '.join(needed)}, so 'defaults' sets the same text for every run."


def _to_elyra(document: PipelineDocument) -> Iterator[str]:
    """Changes the document, and yields what it takes out."""
    for owner, settings in _owners(document):
        for field in dict.fromkeys((*UNSUPPORTED, *FIELDS)):
            if (value := getattr(settings, field, None)) in (None, {}, []):
                continue
            if field in UNSUPPORTED:
                setattr(settings, field, NOT_SET[field])
                yield f"{owner}: '{_KEY_OF[field]}'."
            elif holds_expression(value):
                kept, dropped = _without_expressions(field, value)
                setattr(settings, field, kept)
                yield f"{owner}: {dropped}, since a .pipeline file has no expressions."
        if empty := [name for name, text in (settings.env or {}).items() if not text]:
            yield f"{owner}: setting {', '.join(empty)} to empty text. In a .pipeline file that means not set."
        change_texts(settings, unescaped)
    if names := ", ".join(each.name for each in document.parameters):
        yield f"Passing {names} to the steps. In a .pipeline file a step gets only those in its 'env_params'."


def _without_expressions(field: str, value: Any) -> tuple[Any, str]:
    """What is left, and a phrase for what is not."""
    if isinstance(value, dict):
        names = [name for name, each in value.items() if holds_expression(each)]
        return {name: each for name, each in value.items() if name not in names}, f"{', '.join(names)} in '{field}'"
    if field == "outputs":
        dropped = ", ".join(each for each in value if holds_expression(each))
        return [each for each in value if not holds_expression(each)], f"{dropped} in 'outputs'"
    # Some of the arguments would mean something else, and some of the inputs would pass for all.
    return NOT_SET[field], f"all of '{field}'"


def _elyra_notices(document: PipelineDocument) -> Iterator[str]:
    ours = dict.fromkeys(name for name in ("parallel", "parameters") if getattr(document, name))
    for owner, settings in _owners(document):
        native = elyra_fields(settings)
        ours |= {field: None for field in given_settings(settings, document.defaults) if field not in native}
        if isinstance(settings, DocumentStep) and kind_of(settings.run) not in OPS:
            yield f"{owner}: nbrail can run {settings.run}, but Elyra cannot."
    if ours:
        yield f"nbrail honours these settings, but Elyra ignores them: {', '.join(ours)}."
    if not all(step.image or document.defaults.image for step in document.steps):
        yield "Elyra runs a step only if it has a runtime image."
