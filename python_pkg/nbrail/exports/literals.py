"""Writes values and calls as Python source, wrapped for reading."""

from typing import Any

_WIDTH = 90


class Code(str):
    """Stands in the source as it is."""


def call(function: str, arguments: list[Any], options: dict[str, Any], depth: int) -> str:
    parts = [literal(each, depth + 1) for each in arguments]
    parts += [f"{name}={literal(value, depth + 1)}" for name, value in options.items()]
    return _wrapped(f"{function}(", parts, ")", depth)


def literal(value: Any, depth: int) -> str:
    if isinstance(value, dict):
        return _wrapped("{", [f"{key!r}: {literal(item, depth + 1)}" for key, item in value.items()], "}", depth)
    if isinstance(value, list):
        return _wrapped("[", [literal(item, depth + 1) for item in value], "]", depth)
    return str(value) if isinstance(value, Code) else repr(value)


def _wrapped(opening: str, parts: list[str], closing: str, depth: int) -> str:
    line = f"{opening}{', '.join(parts)}{closing}"
    if len(line) + 4 * depth < _WIDTH and "\n" not in line:
        return line
    indent = "    " * depth
    return "".join([f"{opening}\n", *(f"{indent}    {part},\n" for part in parts), indent, closing])
