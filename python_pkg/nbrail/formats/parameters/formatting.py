"""Formats parameter values as source code, for each language."""

import functools
import inspect
import json
import keyword
import math
import re
import shlex
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from pathlib import PurePath
from typing import Any
from zoneinfo import ZoneInfo

from nbrail.errors import BadInput
from nbrail.model.parameter_values import RawText, list_items, to_json_value, to_text
from nbrail.runtime import parameter_conversion

from .value_types import ANY, SEQUENCE_KINDS, ValueType, get_kind

_CONVERT_FUNCTION = parameter_conversion._convert_parameter
_MAX_EXACT_DOUBLE = 2**53
_MAX_R_INTEGER = 2**31 - 1


class Formatter:
    """Formats the assignments of one cell. The defaults are for languages that have only JSON's types."""

    words = ("true", "false", "null")
    nan, infinity = "NaN", "Inf"
    list_format, separator = "[{}]", ", "
    map_format, pair_format = "{{{}}}", "{}: {}"
    assignment_format, comment_prefix = "{} = {}", "#"
    name_pattern = r"[^\W\d]\w*"

    def __init__(self) -> None:
        # Statements that the assignments depend on, as an ordered set.
        self.preamble: dict[str, None] = {}
        self.parameter_name = ""

    def is_valid_name(self, name: str) -> bool:
        return bool(re.fullmatch(self.name_pattern, name))

    def format_assignment(self, name: str, value: Any, value_type: ValueType) -> str:
        self.parameter_name = name
        return self.assignment_format.format(name, self.format_value(value, value_type))

    def format_value(self, value: Any, value_type: ValueType = ANY) -> str:
        if isinstance(value, dict):
            return self.format_map(value, value_type)
        if get_kind(value) in SEQUENCE_KINDS:
            return self.list_format.format(self.format_items(value, value_type))
        value = to_json_value(value)
        if value is None or isinstance(value, bool):
            return self.words[(True, False, None).index(value)]
        if isinstance(value, float) and not math.isfinite(value):
            return "-" * (value < 0) + (self.infinity if math.isinf(value) else self.nan)
        return self.format_string(value) if isinstance(value, str) else repr(value)

    def format_items(self, items: Any, value_type: ValueType) -> str:
        indexed_items = enumerate(list_items(items))
        return self.separator.join(self.format_value(item, value_type.get_item_type(i)) for i, item in indexed_items)

    def format_map(self, mapping: dict[Any, Any], value_type: ValueType) -> str:
        return self.map_format.format(self.format_pairs(mapping, value_type))

    def format_pairs(self, mapping: dict[Any, Any], value_type: ValueType) -> str:
        return ", ".join(
            self.pair_format.format(
                self.format_value(key, value_type.key_type or ANY),
                self.format_value(item, value_type.get_item_type(key)),
            )
            for key, item in mapping.items()
        )

    def format_string(self, text: str) -> str:
        return json.dumps(text, ensure_ascii=False)


class PythonFormatter(Formatter):
    words = ("True", "False", "None")
    nan, infinity = 'float("nan")', 'float("inf")'

    def is_valid_name(self, name: str) -> bool:
        return super().is_valid_name(name) and not keyword.iskeyword(name)

    def format_value(self, value: Any, value_type: ValueType = ANY) -> str:
        if value_type.kind == "union":
            # A built-in member may be what the value was converted to. Otherwise the kernel converts it.
            kinds = (get_kind(value), "runtime")
            value_type = next((member for kind in kinds for member in value_type.members if member.kind == kind), ANY)
        source = self._format_literal(value, value_type)
        if not value_type.class_source or value is None or isinstance(value, RawText):
            return source
        self.preamble[_get_convert_function_source()] = None
        name, text = self.format_string(self.parameter_name), self.format_string(to_text(value))
        return f"{_CONVERT_FUNCTION.__name__}({name}, {value_type.class_source}, {source}, {text})"

    def _format_literal(self, value: Any, value_type: ValueType) -> str:
        match value:
            case tuple():
                return f"({self.format_items(value, value_type)}{',' * (len(value) == 1)})"
            case set() if value:
                return f"{{{self.format_items(value, value_type)}}}"
            case set() | frozenset():
                return f"{type(value).__name__}([{self.format_items(value, value_type)}])"
            case PurePath():
                return f"{self._import('pathlib')}.Path({self.format_string(str(value))})"
            case Decimal():
                return f"{self._import('decimal')}.Decimal({self.format_string(str(value))})"
            case datetime(tzinfo=ZoneInfo(key=str(zone_name))):
                zone = f"{self._import('zoneinfo')}.ZoneInfo({self.format_string(zone_name)})"
                return f'{self._import("datetime")}.datetime.fromisoformat("{value.isoformat()}").astimezone({zone})'
            case date() | time():
                return f'{self._import("datetime")}.{type(value).__name__}.fromisoformat("{value.isoformat()}")'
            case timedelta():
                return self._import("datetime") + repr(value).removeprefix("datetime")
        return super().format_value(value, value_type)

    def _import(self, module: str) -> str:
        """Return an alias of `module`. Its own name may be the notebook's, as after `from datetime import datetime`."""
        self.preamble[f"import {module} as _{module}"] = None
        return f"_{module}"

    def format_string(self, text: str) -> str:
        # IPython splits a cell at characters such as U+2028, even inside a string.
        return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in super().format_string(text))


@functools.cache
def _get_convert_function_source() -> str:
    return re.sub(r"(:| ->) (Any|str)\b", "", inspect.getsource(_CONVERT_FUNCTION))


class RFormatter(Formatter):
    words = ("TRUE", "FALSE", "NULL")
    list_format, pair_format = "list({})", "{} = {}"
    name_pattern = r"(?:[^\W\d_]|\.)[\w.]*"

    def format_value(self, value: Any, value_type: ValueType = ANY) -> str:
        kind = get_kind(value)
        if kind in SEQUENCE_KINDS and self._is_vector(list_items(value), value_type):
            item_type = value_type.item_type or value_type
            items = ["NA" if item is None else self.format_value(item, item_type) for item in list_items(value)]
            source = f"c({', '.join(items)})" if items else "vector()"
            return f"factor({source})" if value_type.class_source == "factor" else source
        if kind == "integer" and abs(value) > _MAX_EXACT_DOUBLE:
            raise BadInput(f"Parameter '{self.parameter_name}': R would round {value}. Pass it as text.")
        if kind == "integer" and value_type.kind == "integer" and abs(value) <= _MAX_R_INTEGER:
            return f"{value!r}L"
        if kind == "date":
            return f'as.Date("{value}")'
        if kind == "datetime":
            return f".POSIXct({value.timestamp()})" if value.tzinfo else f'as.POSIXct("{value}")'
        return (
            repr(float(value)) if kind == "decimal" and value.is_finite() else super().format_value(value, value_type)
        )

    def format_map(self, mapping: dict[Any, Any], value_type: ValueType) -> str:
        is_vector = value_type.kind == "vector" and mapping and self._is_vector(list(mapping.values()), value_type)
        pairs = self.format_pairs({to_text(key): item for key, item in mapping.items()}, value_type)
        return f"c({pairs})" if is_vector and None not in mapping.values() else f"list({pairs})"

    def _is_vector(self, items: list[Any], value_type: ValueType) -> bool:
        """Whether `c()` keeps the type of every item, and the default is not a `list()`."""
        kinds = {get_kind(item).replace("integer", "number") for item in items if item is not None}
        return value_type.kind != "list" and len(kinds) <= 1 and kinds.isdisjoint((*SEQUENCE_KINDS, "map"))

    def format_string(self, text: str) -> str:
        # Escaped, so that it means the same in every locale.
        return "".join(char if char.isascii() else f"\\U{{{ord(char):x}}}" for char in super().format_string(text))


class JuliaFormatter(Formatter):
    words = ("true", "false", "nothing")
    map_format, pair_format = "Dict({})", "{} => {}"

    def format_string(self, text: str) -> str:
        return super().format_string(text).replace("$", "\\$")


class ScalaFormatter(Formatter):
    words = ("true", "false", "None")
    nan, infinity = "Double.NaN", "Double.PositiveInfinity"
    list_format, map_format, pair_format = "Seq({})", "Map({})", "{} -> {}"
    assignment_format, comment_prefix = "val {} = {}", "//"


class BashFormatter(Formatter):
    list_format, separator, assignment_format = "({})", " ", "{}={}"

    def format_value(self, value: Any, value_type: ValueType = ANY) -> str:
        if isinstance(value, dict):
            raise BadInput(f"Parameter '{self.parameter_name}' is a map, which Bash cannot take. Pass it as text.")
        return super().format_value(value) if get_kind(value) in SEQUENCE_KINDS else shlex.quote(to_text(value))


FORMATTERS: dict[str, type[Formatter]] = {
    "python": PythonFormatter,
    "r": RFormatter,
    "julia": JuliaFormatter,
    "scala": ScalaFormatter,
    "bash": BashFormatter,
}
