"""Checks the parameters of a request against those that its target declares, and converts their values."""

from typing import Any

from nbrail.errors import BadInput, did_you_mean
from nbrail.model.pipeline import Parameter

from .conversion import convert_value, parse_text
from .parsing import split_list, unquote


def resolve_values(
    declared: list[Parameter] | None, values: dict[str, Any], texts: dict[str, str], target_name: str
) -> dict[str, Any]:
    """Return `values` and the parsed `texts` with their declared types. If `declared` is None, any name is valid."""
    parameters = {parameter.name: parameter for parameter in declared or ()}
    resolved_values, errors = {}, []
    for name in {**values, **texts}:
        if declared is not None and name not in parameters:
            hint = did_you_mean(name, list(parameters)) or f" It has: {', '.join(parameters) or 'none'}."
            errors.append(f"{target_name} has no parameter '{name}'.{hint}")
            continue
        parameter = parameters.get(name) or Parameter(name=name)
        try:
            is_text = name in texts
            resolved_values[name] = (
                parse_text(texts[name], parameter) if is_text else convert_value(values[name], parameter)
            )
        except BadInput as error:
            errors.append(str(error))
    if errors:
        raise BadInput("\n".join(errors))
    return resolved_values


def convert_values(declared: list[Parameter], values: dict[str, Any]) -> dict[str, Any]:
    """Return `values` with their declared types. Those that are not declared are unchanged. Raises BadInput."""
    parameters = {parameter.name: parameter for parameter in declared}
    return {
        name: convert_value(values[name], parameters[name]) if name in parameters else values[name] for name in values
    }


def resolve_sweep(
    declared: list[Parameter] | None, lists: dict[str, list[Any] | str], target_name: str
) -> dict[str, list[Any]]:
    """Return the values of each swept parameter. A string in `lists` is a list as typed, such as `1, 2`."""
    sweep = {}
    for name, items in lists.items():
        if isinstance(items, str):
            # A quoted item is text, unless the parameter has a type that is written as text, such as a date.
            parts = [(unquote(part), part) for part in split_list(items)]
            inputs = [({}, {name: text}) if text == part else ({name: text}, {}) for text, part in parts]
        else:
            inputs = [({name: item}, {}) for item in items]
        sweep[name] = [resolve_values(declared, values, texts, target_name)[name] for values, texts in inputs]
        if not sweep[name]:
            raise BadInput(f"The list of values for '{name}' is empty.")
    return sweep
