"""Converts the parameter values of a pipeline document for a client, and back.

A client gets either JSON values or, like the canvas, the text of each value. In both forms, a value that the client
did not change is restored exactly, whatever a JSON round trip did to it.
"""

import contextlib
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nbrail.errors import BadInput
from nbrail.formats.notebook import NotebookReader
from nbrail.formats.parameters.field_text import format_pipeline_text, parse_pipeline_text
from nbrail.formats.parameters.value_types import get_kind, get_parameter_type
from nbrail.formats.targets import read_target
from nbrail.model.document import DocumentStep, PipelineDocument
from nbrail.model.parameter_values import FloatLiteral, IntegerLiteral, NumberLiteral, to_json_value
from nbrail.model.pipeline import Parameter

from .comparing import same
from .documents import read_document
from .source import Source

_STEP_FIELDS = ("params", "for_each")


def export_values(document: PipelineDocument, *, as_text: bool) -> PipelineDocument:
    """Return a copy of `document` with each parameter value as JSON, or as the text of a form field."""
    export: Callable[[Any], Any] = format_pipeline_text if as_text else to_json_value
    parameters = [
        parameter.model_copy(update={"default": None if parameter.default is None else export(parameter.default)})
        for parameter in document.parameters
    ]
    steps = [
        step.model_copy(
            update={field: {name: export(value) for name, value in vars(step)[field].items()} for field in _STEP_FIELDS}
        )
        for step in document.steps
    ]
    return document.model_copy(update={"parameters": parameters, "steps": steps})


@dataclass
class ValueImporter:
    """Inverts `export_values` for an edited document."""

    source: Source
    notebooks: NotebookReader
    as_text: bool

    def import_values(self, document: PipelineDocument, file_text: str) -> None:
        """Replace the values in `document`, which is an edit of the pipeline in `file_text`."""
        previous = read_document(self.source, file_text).document or PipelineDocument()
        previous_parameters = {parameter.name: parameter for parameter in previous.parameters}
        for parameter in document.parameters:
            self._import_default(parameter, previous_parameters.get(parameter.name))
        previous_steps = {step.id: step for step in previous.steps}
        for step in document.steps:
            for field in _STEP_FIELDS:
                self._import_step_values(step, field, previous_steps.get(step.id))

    def _import_default(self, parameter: Parameter, previous: Parameter | None) -> None:
        if parameter.default is None:
            return
        if previous and previous.default is not None and self._is_unchanged(previous.default, parameter.default):
            parameter.default = previous.default
        elif self.as_text:
            # Digits keep the type of the previous default: text for "1.10", and a float for 1.5.
            value = parse_pipeline_text(str(parameter.default), None)
            if previous and previous.type in ("string", "number") and get_kind(value) in ("integer", "number"):
                value = parse_pipeline_text(str(parameter.default), previous)
            parameter.default, parameter.type = _mark_numbers(value), get_parameter_type(value)

    def _import_step_values(self, step: DocumentStep, field: str, previous_step: DocumentStep | None) -> None:
        values, previous_values = getattr(step, field), getattr(previous_step, field, {})
        for name, value in values.items():
            if name in previous_values and self._is_unchanged(previous_values[name], value):
                values[name] = previous_values[name]
            elif self.as_text:
                # The values of a pasted step were formatted by `export_values`, so their text has its own type.
                parameter = self._find_parameter(step, name) if previous_step and field == "params" else None
                values[name] = _mark_numbers(parse_pipeline_text(str(value), parameter))

    def _is_unchanged(self, previous_value: Any, value: Any) -> bool:
        if self.as_text:
            return bool(format_pipeline_text(previous_value) == value)
        return same(to_json_value(previous_value), value)

    def _find_parameter(self, step: DocumentStep, name: str) -> Parameter | None:
        path = os.path.normpath(self.source.path.parent / step.run)
        with contextlib.suppress(BadInput, ValueError):  # The pipeline's checks report a file that cannot be read.
            self.source.confine(path)
            parameters = read_target(Path(path), self.notebooks, self.source.confine).parameters
            return next((parameter for parameter in parameters if parameter.name == name), None)
        return None


def _mark_numbers(value: Any) -> Any:
    """Make each number a NumberLiteral. The writers compare those exactly, so a change from 2 to 2.0 is written."""
    if isinstance(value, dict):
        return {key: _mark_numbers(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_mark_numbers(item) for item in value]
    if isinstance(value, bool | NumberLiteral) or not isinstance(value, int | float):
        return value
    return IntegerLiteral(repr(value)) if isinstance(value, int) else FloatLiteral(repr(value))
