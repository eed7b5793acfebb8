"""`{{ … }}` in a pipeline: sandboxed Jinja whose values keep their types. A value is never evaluated in turn."""

import functools
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import date, time, timedelta
from decimal import Decimal
from pathlib import PurePath
from typing import Any

from jinja2 import StrictUndefined, TemplateError, Undefined, nodes
from jinja2.sandbox import ImmutableSandboxedEnvironment

from nbrail.errors import did_you_mean
from nbrail.model.parameter_values import NumberLiteral, RawText, to_json_value

_MAX_REPEATS = 1_000_000
_MAX_POWER_BITS = 10_000
_PADDING = ("batch", "center", "expandtabs", "indent", "ljust", "rjust", "slice", "tojson", "zfill")
_HUGE_WIDTH = re.compile(r"(%|\{[^{}]*:)[^A-Za-z{}%\s]*\d{7}")
_TOO_LARGE = "the result would be too large"


class ExpressionError(Exception):
    pass


class Named(dict[str, Any]):
    """Values that expressions reach by name, such as `params`. Unlike a plain dict it has no methods to clash with."""

    def __init__(self, what: str, values: Mapping[str, Any] | None = None, missing: Callable[[str], Any] | None = None):
        super().__init__(values or {})
        self._what = what
        self._missing = missing

    def __missing__(self, name: str) -> Any:
        if self._missing:
            return self._missing(name)
        raise ExpressionError(f"{self._what} has no '{name}'.{did_you_mean(str(name), list(self))}")


class _Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset({"*", "**", "%"})

    def getattr(self, obj: Any, attribute: str) -> Any:
        if isinstance(obj, Named) or (isinstance(obj, dict) and attribute in obj):
            return obj[attribute]
        return super().getattr(obj, attribute)

    def call_binop(self, context: Any, operator: str, left: Any, right: Any) -> Any:
        numbers = [side for side in (left, right) if isinstance(side, int)]
        sizes = [len(side) for side in (left, right) if isinstance(side, str | list | tuple)]
        huge_power = operator == "**" and len(numbers) == 2 and left.bit_length() * right > _MAX_POWER_BITS
        if huge_power or (sizes and numbers and sizes[0] * numbers[0] > _MAX_REPEATS):
            raise OverflowError(_TOO_LARGE)
        if operator == "%":
            _check_growth("format", [left])
        return super().call_binop(context, operator, left, right)

    def call(self, context: Any, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        _check_growth(getattr(function, "__name__", ""), [getattr(function, "__self__", None), *args, *kwargs.values()])
        return super().call(context, function, *args, **kwargs)

    def wrap_str_format(self, value: Any) -> Any:
        if getattr(value, "__name__", "").startswith("format"):
            _check_growth("format", [getattr(value, "__self__", None)])
        return super().wrap_str_format(value)


def _check_growth(name: str, values: list[Any]) -> None:
    """For the functions that can make much of little."""
    lengths = sorted(len(value) for value in values if isinstance(value, str | list))
    if (
        (name in _PADDING and any(isinstance(value, int) and value > _MAX_REPEATS for value in values))
        or (name in ("join", "replace") and math.prod(lengths[-2:]) > 100 * _MAX_REPEATS)
        or (name == "format" and isinstance(values[0], str) and _HUGE_WIDTH.search(values[0]))
    ):
        raise OverflowError(_TOO_LARGE)


def _bounded(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def checked(*args: Any, **kwargs: Any) -> Any:
        _check_growth(name, [*args, *kwargs.values()])
        return function(*args, **kwargs)

    return checked


# Only `{{ }}` is special. Shell text such as `${#name}` or `{%d}` stays text.
_SANDBOX = _Sandbox(
    undefined=StrictUndefined,
    optimized=False,
    keep_trailing_newline=True,
    block_start_string="\0{%",
    comment_start_string="\0{#",
    finalize=lambda value: _render_value(_plain(value)),
)
_SANDBOX.filters |= {name: _bounded(name, each) for name, each in _SANDBOX.filters.items()}


@dataclass(frozen=True)
class Reference:
    """`steps.load.rows` is ("steps", ["load", "rows"])."""

    root: str
    path: list[str]


def evaluate(value: Any, context: Mapping[str, Any]) -> Any:
    """`value` with the expressions in its text, at any depth, replaced by their results."""
    if isinstance(value, list):
        return [evaluate(item, context) for item in value]
    if isinstance(value, dict):
        return {key: evaluate(item, context) for key, item in value.items()}
    if not isinstance(value, str) or "{{" not in value:
        return value
    try:
        return _plain(_compiled(value)(context))
    except ExpressionError as error:
        error.args = (f"In {value.strip()}: {error}",)
        raise
    except (TemplateError, ArithmeticError, LookupError, TypeError, ValueError, RecursionError, MemoryError) as error:
        raise ExpressionError(f"In {value.strip()}: {str(error) or _TOO_LARGE}.") from None


def is_one_expression(text: str) -> bool:
    return _single_expression(text) is not None


def references(value: Any) -> list[Reference]:
    """All that the expressions in `value` read. Raises ExpressionError for one that cannot be parsed."""
    if isinstance(value, list | dict):
        return [found for item in (value.values() if isinstance(value, dict) else value) for found in references(item)]
    return _references_in(value) if isinstance(value, str) and "{{" in value else []


@functools.lru_cache(maxsize=4096)
def _parsed(text: str) -> nodes.Template:
    try:
        return _SANDBOX.parse(text)
    except (TemplateError, RecursionError) as error:
        raise ExpressionError(f"{text.strip()} is not a valid expression: {error}.") from None


def _single_expression(text: str) -> nodes.Expr | None:
    parts = [part for output in _parsed(text).body for part in getattr(output, "nodes", ())]
    found = [part for part in parts if not (isinstance(part, nodes.TemplateData) and part.data == "\n")]
    return found[0] if len(found) == 1 and not isinstance(found[0], nodes.TemplateData) else None


@functools.lru_cache(maxsize=4096)
def _compiled(text: str) -> Callable[[Mapping[str, Any]], Any]:
    expression = _single_expression(text)
    if expression is None:
        return _SANDBOX.from_string(text).render
    assignment = nodes.Template([nodes.Assign(nodes.Name("result", "store"), expression, lineno=1)], lineno=1)
    template = _SANDBOX.from_string(assignment)
    return lambda context: vars(template.make_module(dict(context)))["result"]


@functools.lru_cache(maxsize=4096)
def _references_in(text: str) -> list[Reference]:
    tree = _parsed(text)
    for used in tree.find_all(nodes.Filter):
        if used.name not in _SANDBOX.filters:
            raise ExpressionError(f"There is no filter '{used.name}'.{did_you_mean(used.name, list(_SANDBOX.filters))}")
    return [found for found in _chains(tree, []) if found.root not in _SANDBOX.globals]


def _chains(node: nodes.Node, path: list[str]) -> Iterator[Reference]:
    match node:
        case nodes.Name():
            yield Reference(node.name, path)
        case nodes.Getattr():
            yield from _chains(node.node, [node.attr, *path])
        case nodes.Getitem(arg=nodes.Const(value=str(key))):
            yield from _chains(node.node, [key, *path])
        case _:
            for child in node.iter_child_nodes():
                yield from _chains(child, [])


def _render_value(value: Any) -> Any:
    """Return what a value is replaced with inside text."""
    return value if isinstance(value, NumberLiteral) else to_json_value(value)


def _plain(value: Any) -> Any:
    if isinstance(value, Undefined):
        str(value)  # Raises, with the name that is undefined.
    if isinstance(value, RawText | PurePath | date | time | timedelta | Decimal | set | frozenset):
        return value
    if isinstance(value, str):
        return str(value)
    if value is None or isinstance(value, int) or (isinstance(value, float) and not math.isnan(value)):
        return value
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, Iterable):
        return [_plain(item) for item in value]
    raise ExpressionError(f"The result is {'not a number' if isinstance(value, float) else 'not a value'}.")
