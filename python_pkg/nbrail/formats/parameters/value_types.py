"""The type that a parameter's value is converted to."""

import re
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from pathlib import PurePath
from typing import Any, Literal, cast, get_args

from nbrail.model.pipeline import Parameter, ParameterType

# A "vector" is R's. A "runtime" type is known only in the kernel, such as an enum or the result of a function.
Kind = ParameterType | Literal["tuple", "set", "frozenset", "vector", "null", "union", "choice", "runtime"]
SEQUENCE_KINDS = ("list", "tuple", "set", "frozenset", "vector")

# A subclass comes before its base class.
_KINDS_BY_CLASS: dict[type, Kind] = {
    bool: "boolean",
    int: "integer",
    float: "number",
    str: "string",
    list: "list",
    dict: "map",
    tuple: "tuple",
    set: "set",
    frozenset: "frozenset",
    datetime: "datetime",
    date: "date",
    time: "time",
    timedelta: "duration",
    Decimal: "decimal",
    PurePath: "path",
    type(None): "null",
}
_NUMERIC_TEXT = re.compile(r"[0-9.]*")


@dataclass(frozen=True)
class ValueType:
    kind: Kind = "any"
    # An annotation rejects values of other types. A type inferred from a default converts only those that it can.
    is_annotated: bool = False
    # The types of a sequence's items or a map's values, and of a map's keys.
    item_type: "ValueType | None" = None
    key_type: "ValueType | None" = None
    # The types of the items at particular indexes of a tuple, or keys of a map.
    field_types: "dict[Any, ValueType]" = field(default_factory=dict)
    # The alternatives of a union, and the values of a choice.
    members: "tuple[ValueType, ...]" = ()
    choices: tuple[Any, ...] = ()
    # For a runtime type: a Python expression that evaluates to the class.
    class_source: str = ""
    # For a string: whether the default is empty or consists of digits, as a postal code or a version does.
    is_numeric_text: bool = False

    def get_item_type(self, key: Any) -> "ValueType":
        return self.field_types.get(key) or self.item_type or ANY

    @property
    def parameter_type(self) -> ParameterType:
        """The coarser type that clients see."""
        if self.kind in ("union", "choice"):
            types = {member.parameter_type for member in self.members if member.kind != "null"}
            return types.pop() if len(types) == 1 else "any"
        if self.kind in SEQUENCE_KINDS:
            return "list"
        return cast("ParameterType", self.kind) if self.kind in get_args(ParameterType) else "any"


ANY = ValueType()


class TypedParameter(Parameter):
    """A parameter whose type `default` does not determine. `value_type` is not serialized: each process infers it."""

    value_type: Any = ANY


def get_value_type(parameter: Parameter) -> ValueType:
    if isinstance(parameter, TypedParameter):
        return cast("ValueType", parameter.value_type)
    return ValueType(parameter.type) if parameter.default is None else infer_value_type(parameter.default)


def get_kind(value: object) -> Kind:
    return next((kind for cls, kind in _KINDS_BY_CLASS.items() if isinstance(value, cls)), "any")


def get_parameter_type(value: object) -> ParameterType:
    return ValueType(get_kind(value)).parameter_type


def infer_value_type(default: Any) -> ValueType:
    kind = get_kind(default)
    if kind == "map":
        return build_map_type(
            [infer_value_type(key) for key in default], {k: infer_value_type(default[k]) for k in default}
        )
    if kind in SEQUENCE_KINDS:
        return build_sequence_type(kind, [infer_value_type(item) for item in default])
    if kind == "string":
        return ValueType(kind, is_numeric_text=bool(_NUMERIC_TEXT.fullmatch(default)))
    return ANY if kind == "null" else ValueType(kind)


def build_sequence_type(kind: Kind, item_types: list[ValueType]) -> ValueType:
    item_type = find_common_type(item_types)
    field_types = dict(enumerate(item_types)) if kind == "tuple" and not item_type else {}
    return ValueType(kind, item_type=item_type, field_types=field_types)


def build_map_type(key_types: list[ValueType], value_types: dict[Any, ValueType]) -> ValueType:
    """A map with text keys may be a record of unrelated settings, so its types do not apply to new keys."""
    key_type, item_type = find_common_type(key_types), find_common_type(list(value_types.values()))
    if key_type and key_type.kind == "string" and item_type and item_type.kind in ("string", "boolean", "number"):
        item_type = None
    return ValueType("map", key_type=key_type, item_type=item_type, field_types=value_types)


def find_common_type(types: list[ValueType]) -> ValueType | None:
    if len({value_type.kind for value_type in types}) != 1:
        return None
    return min(types, key=lambda value_type: value_type.is_numeric_text)
