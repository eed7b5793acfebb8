"""Parses the syntax of typed text. `conversion` applies the parameter's type to the result."""

import ast
import re
import warnings
from typing import Any

from nbrail.errors import BadInput
from nbrail.formats.yaml_text import read_parameter_yaml
from nbrail.model.parameter_values import parse_number

_WORDS = {
    **dict.fromkeys(("True", "true", "TRUE"), True),
    **dict.fromkeys(("False", "false", "FALSE"), False),
    **dict.fromkeys(("None", "null", "NULL")),
}
# A leading zero or plus sign marks a code rather than a number.
_NUMBER = re.compile(r"-?((0|[1-9][0-9]*)(\.[0-9]+)?|\.[0-9]+)([eE][-+]?[0-9]+)?")
_MAX_NUMBER_LENGTH = 1000
_QUOTED = re.compile(r""""(?:\\.|[^"\\])*"|'(?:''|[^'])*'""", re.DOTALL)
# A quote opens text only at the start of a value, so the one in O'Brien does not.
_LIST_TOKEN = re.compile(rf"(?<![^,:\[{{(])\s*(?:{_QUOTED.pattern})|.", re.DOTALL)
_R_COLLECTION = re.compile(r"(?:c|list)\((.*)\)", re.DOTALL)


def parse_untyped(text: str) -> Any:
    """Parse text for a parameter of unknown type. Anything but a Python or JSON literal stays text."""
    if text in _WORDS:
        return _WORDS[text]
    if _NUMBER.fullmatch(text) and len(text) <= _MAX_NUMBER_LENGTH:
        return parse_number(text)
    if text[:1] in ("[", "{", "(") and isinstance(_parse_python(text), list | dict | tuple | set):
        return parse_collection(text)
    # Quotes are syntax only where they are needed, since text such as an SQL literal has its own.
    content = unquote(text)
    return content if content != text and not isinstance(parse_untyped(content), str) else text


def unquote(text: str) -> str:
    """Return the content of a quoted string, and any other text unchanged."""
    try:
        return str(read_parameter_yaml(text, "the value")) if _QUOTED.fullmatch(text) else text
    except BadInput:
        return text[1:-1]


def parse_collection(text: str) -> Any:
    """Parse a list or a map in YAML, JSON, Python or R syntax. Raises ValueError."""
    text = text.strip()
    if match := _R_COLLECTION.fullmatch(text):
        text = f"[{match[1]}]"
    # YAML comes first where both apply, since a backslash in single quotes is then a character.
    if (value := _parse_python(text)) is not None and _has_tuple_or_set(value):
        return value
    if re.search(r"(^|[\[{,:]\s*)\([^)]*,", _QUOTED.sub('""', text)):
        raise ValueError("YAML would split a tuple at its commas")
    try:
        return read_parameter_yaml(text, "the value", words={"None": None})
    except BadInput:
        if value is None:
            raise ValueError("the text is neither YAML nor a Python literal") from None
        return value


def split_list(text: str) -> list[str]:
    """Split `a, b` or `[a, b]` at the commas outside quotes and brackets. Each part stays as typed, so 007 does."""
    tokens = _LIST_TOKEN.findall(text.strip())
    parts, depth = [""], 0
    for token in tokens[1:-1] if _is_in_brackets(tokens) else tokens:
        depth = max(0, depth + (token in "[{(") - (token in "]})"))
        if token == "," and not depth:
            parts.append("")
        else:
            parts[-1] += token
    return [part.strip() for part in parts if part.strip()]


def _is_in_brackets(tokens: list[str]) -> bool:
    depth = 0
    for index, token in enumerate(tokens):
        depth += (token == "[") - (token == "]")
        if not depth:
            return 0 < index == len(tokens) - 1
    return False


def _parse_python(text: str) -> Any:
    """Return the Python or JSON literal `text`, or None if it is not one."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return _evaluate_literal(ast.parse(text, mode="eval").body, text.encode().splitlines())
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        return None


def _evaluate_literal(node: ast.expr | None, lines: list[bytes]) -> Any:
    match node:
        case ast.List() | ast.Tuple() | ast.Set():
            build = {ast.List: list, ast.Tuple: tuple, ast.Set: set}[type(node)]
            return build(_evaluate_literal(item, lines) for item in node.elts)
        case ast.Dict():
            pairs = zip(node.keys, node.values, strict=True)
            return {_evaluate_literal(key, lines): _evaluate_literal(item, lines) for key, item in pairs}
        case ast.Name(id=name) if name in _WORDS:
            return _WORDS[name]
        case ast.Constant(value=str() | bool() | None):
            return node.value
        case ast.Constant(value=int() | float()) | ast.UnaryOp(operand=ast.Constant(value=int() | float())):
            source = lines[node.lineno - 1][node.col_offset : node.end_col_offset].decode()
            return parse_number(source) if _NUMBER.fullmatch(source) else ast.literal_eval(node)
    raise ValueError


def _has_tuple_or_set(value: Any) -> bool:
    if isinstance(value, dict):
        return any(map(_has_tuple_or_set, [*value, *value.values()]))
    return any(map(_has_tuple_or_set, value)) if isinstance(value, list) else isinstance(value, tuple | set)
