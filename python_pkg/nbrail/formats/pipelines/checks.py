"""What can be wrong in a document, whatever its format and whatever is on disk."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from nbrail.model.document import DocumentStep, PipelineDocument, Settings

from .graph import cycles
from .keys import DEFAULT_KEYS, EXPECTED, KUBERNETES_KEYS, STEP_KEYS, Key
from .rail_reader import PIPELINE
from .source import Problems
from .units import seconds, size_in_bytes

# The engine names the steps of an included pipeline outer/inner, and the items of a fan-out step[item].
RESERVED_IN_NAMES = re.compile(r"[/\[\]\x00-\x1f\x7f]")
MAX_NAME_LENGTH = 200
ENV_NAME = r"[^\s=\x00]+"
_MAX_CYCLE_SHOWN = 20

# A field, and what is wrong with it.
Finding = tuple[str, str]


def check_document(document: PipelineDocument, lines: dict[str, dict[str, int]], problems: Problems) -> None:
    own_lines = lines.get(PIPELINE, {})
    parameters = Counter(parameter.name for parameter in document.parameters)
    for name, uses in parameters.items():
        if uses > 1 or not name:
            message = f"The parameter '{name}' is given twice." if name else "A parameter has no name."
            problems.add(message, own_lines.get("params"))
    for field, message in _settings(document.defaults, DEFAULT_KEYS, problems):
        problems.add(f"'defaults': {message}", own_lines.get(field))

    names = {step.id: step.name for step in document.steps}
    for step in document.steps:
        for findings in (_step(step, names, parameters, problems), _settings(step, STEP_KEYS, problems)):
            for field, message in findings:
                problems.add(f"Step '{step.name}': {message}", line_of(lines, step.id, field), step.name)
    for cycle in cycles({step.id: step.needs for step in document.steps}):
        path = [names[each] for each in (cycle[0], *reversed(cycle))]
        if len(path) > _MAX_CYCLE_SHOWN:
            path[_MAX_CYCLE_SHOWN // 2 : -_MAX_CYCLE_SHOWN // 2] = ["…"]
        message = f"The steps form a cycle: {' → '.join(path)}. Remove one of these links."
        problems.add(message, line_of(lines, cycle[0], "needs"), path[0])


def line_of(lines: dict[str, dict[str, int]], step_id: str, field: str) -> int | None:
    own = lines.get(step_id, {})
    return own.get(field) or own.get("")


def _step(step: DocumentStep, names: dict[str, str], parameters: Counter[str], problems: Problems) -> Iterator[Finding]:
    if not step.name.strip() or len(step.name) > MAX_NAME_LENGTH:
        yield "", f"a name must have 1 to {MAX_NAME_LENGTH} characters."
    elif reserved := RESERVED_IN_NAMES.search(step.name):
        yield "", f"a name cannot hold {reserved[0]!r}. Put such text in 'label'."
    for needed in step.needs:
        if needed not in names:
            others = problems.nearest(needed, lambda: (name for name in names.values() if name != step.name))
            yield "needs", f"it needs '{needed}', but there is no such step.{others}"
    for name in step.env_params:
        if name not in parameters:
            yield "env_params", f"the pipeline has no parameter '{name}'.{problems.nearest(name, parameters.keys)}"
    for name, values in step.for_each.items():
        if not isinstance(values, list) and not (isinstance(values, str) and "{{" in values):
            yield "for_each", f"'{name}' in 'for_each' must be a list, or an expression that gives one."


def _settings(settings: Settings, keys: dict[str, Key], problems: Problems) -> Iterator[Finding]:
    values = vars(settings)
    for key in keys.values():
        if (value := values[key.field]) is None:
            continue
        if key.positive or key.minimum is not None:
            if cause := _out_of_range(key, value):
                yield key.field, f"'{key.name}' must be {cause}, not {value!r}."
        elif value and key.shape in ("texts", "words", "env"):
            if any("\0" in each for each in (value.values() if key.shape == "env" else value)):
                yield key.field, f"'{key.name}' holds a null character."
            if key.shape == "texts" and key.name != "needs" and "" in value:
                yield key.field, f"'{key.name}' has an empty entry."
    for name in settings.env or ():
        if not re.fullmatch(ENV_NAME, name):
            yield "env", f"{name!r} cannot name an environment variable, which has no spaces and no '='."
    for name in settings.kubernetes or ():
        if name not in KUBERNETES_KEYS:
            yield "kubernetes", f"'kubernetes' has no key '{name}'.{problems.nearest(name, lambda: KUBERNETES_KEYS)}"


def _out_of_range(key: Key, value: Any) -> str | None:
    amount = seconds(value) if key.shape == "duration" else size_in_bytes(value) if key.shape == "size" else value
    if amount is None or (isinstance(amount, float) and not math.isfinite(amount)):
        return EXPECTED[key.shape]
    if key.positive and amount <= 0:
        return "more than 0"
    return f"at least {key.minimum}" if key.minimum is not None and amount < key.minimum else None
