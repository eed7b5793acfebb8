"""Reads a parameters cell in a language other than Python, by the shape that they all share: `name = value`."""

import json
import re
from collections.abc import Iterator

from nbrail.model.pipeline import Parameter

from .parsing import split_list
from .statements import Statement
from .value_types import ANY, Kind, TypedParameter, ValueType, infer_value_type

_STRING = r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'"""
_TOKEN = re.compile(rf"(?P<string>{_STRING})|(?P<comment>(?:#|//)[^\n]*)|.", re.DOTALL)
_ASSIGNMENT = re.compile(r"(?:(?:val|var|const|export)\s+)?([\w.]+)\s*(?::[^=]+)?(?:<<?-|=(?!=))\s*(.*)", re.DOTALL)
_ASSIGNED = re.compile(r"([\w.]+)(?:\$[\w.]+|\[[^=\n]*\])*\s*<<?-")
_CONTINUES = re.compile(r"(?:<-|[-+*,=&|%~]|\|>|\belse)\s*$")
_WORDS = {"TRUE": "true", "FALSE": "false", "NULL": "null", "nothing": "null", "None": "null"}
# The kind of the vector's items, and of the result.
_R_VECTOR_FUNCTIONS: dict[str, Kind] = {
    **dict.fromkeys(("seq", "rep"), "any"),
    **dict.fromkeys(("character", "factor"), "string"),
    **dict.fromkeys(("integer", "seq_len"), "integer"),
    "numeric": "number",
    "logical": "boolean",
}
_R_SCALAR_FUNCTIONS: dict[str, Kind] = {
    **dict.fromkeys(("as.Date", "Sys.Date"), "date"),
    **dict.fromkeys(("as.POSIXct", "Sys.time"), "datetime"),
    **dict.fromkeys(("paste", "paste0", "sprintf", "format", "file.path", "Sys.getenv"), "string"),
}


def parse_parameters(source: str, language: str) -> list[Parameter]:
    parameters: dict[str, Parameter] = {}
    for code, comment in _split_statements(source):
        if assignment := _ASSIGNMENT.fullmatch(code):
            name, default_source = assignment.groups()
            value_type = _infer_type(default_source, language)
            parameter = TypedParameter(name=name, help=comment, type=value_type.parameter_type, value_type=value_type)
            try:
                parameter.default = _parse_literal(default_source)
                parameter.nullable = parameter.default is None
            except ValueError:
                parameter.expression = default_source
            parameters[name] = parameter
    return list(parameters.values())


def _infer_type(source: str, language: str) -> ValueType:
    try:
        value_type = infer_value_type(_parse_literal(source))
    except ValueError:
        return _infer_r_type(source) if language == "r" else ValueType("list") if source.startswith("[") else ANY
    if language == "bash" and value_type.kind in ("integer", "number"):
        return ANY  # Bash has only text, so a number is passed as it was typed.
    # In R, `1` is a double.
    is_double = language == "r" and value_type.kind == "integer" and not source.endswith("L")
    return ValueType("number") if is_double else value_type


def _infer_r_type(source: str) -> ValueType:
    if re.fullmatch(r"-?\w+\s*:\s*-?\w+", source):
        return ValueType("vector", item_type=ValueType("integer"))
    function, _, arguments = source.partition("(")
    if function == "c":
        first_item = re.sub(r"^[\w.]+\s*=\s*", "", next(iter(split_list(arguments.removesuffix(")"))), ""))
        return ValueType("vector", item_type=_infer_type(first_item, "r"))
    if function in _R_VECTOR_FUNCTIONS:
        return ValueType("vector", item_type=ValueType(_R_VECTOR_FUNCTIONS[function]), class_source=function)
    if function == "list":
        return ValueType("map" if re.match(r"\s*[^,()=]+=", arguments) else "list")
    if function == "as.Date" and arguments.startswith("c("):
        return ValueType("vector", item_type=ValueType("date"))
    return ValueType(_R_SCALAR_FUNCTIONS.get(function, "any"))


def parse_statements(source: str) -> list[Statement]:
    statements = []
    for code, _ in _split_statements(source):
        assignment = _ASSIGNMENT.fullmatch(code)
        # Quoted text counts only where it can name a variable: "$name", "{name}".
        read = re.sub(
            _STRING, lambda text: " ".join(re.findall(r"[${(]([\w.]+)", text[0])), assignment[2] if assignment else code
        )
        assigns = {assignment[1]} if assignment else set(_ASSIGNED.findall(code))
        statements.append(Statement(code, {*re.findall(r"[\w.]+", read), *re.findall(r"\w+", read)}, assigns, set()))
    return statements


def _split_statements(source: str) -> Iterator[tuple[str, str]]:
    """Yield each statement, and the comment that ends it."""
    code, comment, depth = "", "", 0
    for token in _TOKEN.finditer(source + "\n"):
        text = token[0]
        if token["comment"]:
            comment = text.lstrip("#/ ").strip()
        elif text in ("\n", ";") and depth <= 0 and not _CONTINUES.search(code):
            if code.strip():
                yield code.strip(), comment
            code, comment = "", ""
        else:
            depth += (text in ("(", "[", "{")) - (text in (")", "]", "}"))
            code += text


def _parse_literal(value: str) -> object:
    if re.fullmatch(r"'[^'\\]*'", value):
        return value[1:-1]
    return json.loads(_WORDS.get(value) or re.sub(r"(?<=\d)L$", "", value))
