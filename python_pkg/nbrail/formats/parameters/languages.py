"""Reads a parameters cell, and generates the code that overrides it, in the notebook's language."""

from dataclasses import dataclass
from typing import Any

from nbrail.errors import BadInput
from nbrail.model.pipeline import Parameter

from . import python, scanner
from .formatting import FORMATTERS
from .statements import find_deferrable_statements, find_statements_to_repeat
from .value_types import ANY, get_value_type


@dataclass(frozen=True)
class Override:
    # The source of the injected cell.
    source: str
    # The parameters cell without the statements that only the injected cell executes. None if there are none.
    defaults_source: str | None


def parse_parameters(source: str, language: str) -> list[Parameter]:
    return python.parse_parameters(source) if language == "python" else scanner.parse_parameters(source, language)


def build_override(values: dict[str, Any], defaults_source: str, language: str) -> Override:
    """Return code that assigns `values`, and then derives each default in `defaults_source` that depends on them."""
    if language not in FORMATTERS:
        raise BadInput(f"Parameters can be passed to {', '.join(FORMATTERS)} notebooks, but not to {language} ones.")
    formatter = FORMATTERS[language]()
    types = {parameter.name: get_value_type(parameter) for parameter in parse_parameters(defaults_source, language)}
    assignments = {}
    for name, value in values.items():
        if not formatter.is_valid_name(name):
            raise BadInput(f"{name!r} cannot be the name of a parameter: it is not a {language} variable name.")
        assignments[name] = formatter.format_assignment(name, value, types.get(name, ANY))

    comment_prefix = formatter.comment_prefix
    lines = [f"{comment_prefix} Parameters", *formatter.preamble, *assignments.values()]
    statements = (python if language == "python" else scanner).parse_statements(defaults_source)
    if repeated := find_statements_to_repeat(statements, set(values)):
        lines += ["", f"{comment_prefix} Derived from them"]
    for statement in repeated:
        lines.append(statement.code)
        lines.extend(line for name, line in assignments.items() if name in statement.assigns)

    deferred = find_deferrable_statements(statements, repeated)
    remaining_code = [statement.code for statement in statements if statement not in deferred]
    return Override("\n".join(lines) + "\n", "\n".join([*remaining_code, comment_prefix]) if deferred else None)
