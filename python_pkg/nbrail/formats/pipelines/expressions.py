"""Edits to the text of expressions. Evaluating them is the engine's business."""

import re
from collections.abc import Callable
from typing import Any

from nbrail.model.document import Settings

# The fields whose text may hold expressions.
FIELDS = ("params", "args", "env", "inputs", "outputs", "for_each", "condition")

_STRING = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_EXPRESSION = re.compile(rf"""\{{\{{(?:{_STRING}|.)*?(?:\}}\}}|\Z)""", re.DOTALL)
_STEP = re.compile(rf"(?<![\w.])steps\s*(?:\.\s*(?P<bare>\w+)|\[\s*(?P<quoted>{_STRING})\s*\])|{_STRING}")
_ESCAPED_BRACES = re.compile(r"""\{\{ *(['"])\{\{\1 *\}\}""")


def change_texts(settings: Settings, change: Callable[[str], str]) -> None:
    """In place, wherever an expression may stand."""
    for field in FIELDS:
        if value := getattr(settings, field, None):
            setattr(settings, field, _changed(value, change))


def _changed(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, list):
        return [_changed(item, change) for item in value]
    if isinstance(value, dict):
        return {key: _changed(item, change) for key, item in value.items()}
    return change(value) if isinstance(value, str) else value


def with_steps_renamed(text: str, names: dict[str, str]) -> str:
    def rename(found: re.Match[str]) -> str:
        quoted = found["quoted"]
        old = re.sub(r"\\(.)", r"\1", quoted[1:-1]) if quoted else found["bare"]
        if (new := names.get(old)) is None:
            return found[0]
        if new.isidentifier() and not quoted:
            return f"steps.{new}"
        quote = quoted[0] if quoted else "'"
        return "steps[{0}{1}{0}]".format(quote, new.replace("\\", "\\\\").replace(quote, f"\\{quote}"))

    return _EXPRESSION.sub(lambda expression: _STEP.sub(rename, expression[0]), text)


def escaped(text: str) -> str:
    """So that it stays what it is."""
    return text.replace("{{", "{{ '{{' }}")


def unescaped(text: str) -> str:
    return _ESCAPED_BRACES.sub("{{", text)


def holds_expression(value: Any) -> bool:
    if isinstance(value, list | dict):
        return any(map(holds_expression, value.values() if isinstance(value, dict) else value))
    return isinstance(value, str) and "{{" in _ESCAPED_BRACES.sub("", value)
