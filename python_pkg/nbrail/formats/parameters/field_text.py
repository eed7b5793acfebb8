"""The text that a form field shows for a value, and its inverse. A browser handles only this text."""

import contextlib
import json
from typing import Any

from nbrail.errors import BadInput
from nbrail.formats.pipelines.yaml_spelling import spell_inline
from nbrail.formats.yaml_text import plain_value
from nbrail.model.parameter_values import to_json_value, to_text
from nbrail.model.pipeline import Parameter

from .conversion import parse_text
from .parsing import parse_collection, parse_untyped, unquote
from .value_types import SEQUENCE_KINDS, get_kind

_TEXT_TYPES = ("string", "path", "date", "datetime", "time", "duration")


def format_typed_text(value: Any) -> str:
    """Return the text that gives `value` after `-p` or in the Run dialog."""
    if get_kind(value) in (*SEQUENCE_KINDS, "map"):
        return spell_inline(value, item_quote='"')
    return "None" if value is None else to_text(value)


def add_default_texts(parameters: list[Parameter]) -> list[Parameter]:
    """Return copies of `parameters` for a client, with JSON defaults and the text of each default."""
    return [
        parameter.model_copy(
            update={
                "default": to_json_value(parameter.default),
                "default_text": "" if parameter.default is None else format_typed_text(parameter.default),
            }
        )
        for parameter in parameters
    ]


def format_pipeline_text(value: Any) -> str:
    """Return the text of a pipeline's value. A string is quoted if it would otherwise parse as another value."""
    if not isinstance(value, str):
        return spell_inline(value, item_quote='"')
    return value if value and _parse_untyped(value) == value else json.dumps(value, ensure_ascii=False)


def parse_pipeline_text(text: str, parameter: Parameter | None) -> Any:
    """Return the value to write into a pipeline file for `text`.

    Text that is not valid for `parameter` is kept as well as possible, and the pipeline's checks then report it.
    """
    if parameter and parameter.type in _TEXT_TYPES and not (parameter.nullable and text in ("None", "null")):
        return unquote(text)
    if parameter and parameter.type in ("boolean", "number"):
        with contextlib.suppress(BadInput):
            return parse_text(text, parameter)
    return _parse_untyped(text)


def _parse_untyped(text: str) -> Any:
    stripped_text = text.strip()
    if (content := unquote(stripped_text)) != stripped_text:
        return content
    if stripped_text.startswith("{{"):
        return text
    if stripped_text.startswith(("[", "{")):
        with contextlib.suppress(ValueError):
            return _replace_tuples(parse_collection(stripped_text))
    if stripped_text.lstrip("-") in (".nan", ".inf"):
        return plain_value(stripped_text)
    value = parse_untyped(stripped_text)
    return text if isinstance(value, str) else _replace_tuples(value)


def _replace_tuples(value: Any) -> Any:
    """YAML has only lists. A step converts one to the type of its own default."""
    if isinstance(value, dict):
        return {to_text(key) if isinstance(key, tuple) else key: _replace_tuples(item) for key, item in value.items()}
    return [_replace_tuples(item) for item in value] if get_kind(value) in SEQUENCE_KINDS else value
