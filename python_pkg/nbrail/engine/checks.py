"""Finds what is wrong with a pipeline's expressions and parameters, without running anything."""

import os
from collections.abc import Iterator
from pathlib import Path

from nbrail.errors import BadInput, did_you_mean
from nbrail.formats.notebook import NotebookReader
from nbrail.formats.parameters.conversion import convert_value
from nbrail.model.parameter_values import to_text
from nbrail.model.pipeline import Parameter, Pipeline, Problem, Step

from .expressions import ExpressionError, Reference, is_one_expression, references

_FIELDS = ("for_each", "condition", "params", "args", "env", "inputs", "outputs")
_RESERVED = ("params", "steps", "secrets")
# A step that mentions one of these may return names that it does not declare.
_OPEN_ENDED = ("glue", "mlpipeline-metrics", "NBRAIL_RETURNS")


def pipelines_in(pipeline: Pipeline) -> Iterator[Pipeline]:
    """It and those that it includes, each once."""
    found = {pipeline.file: pipeline}
    pending = [pipeline]
    for current in pending:
        yield current
        for step in current.steps:
            if step.pipeline and step.pipeline.file not in found:
                pending.append(found.setdefault(step.pipeline.file, step.pipeline))


def file_of(pipeline: Pipeline, step: Step) -> Path:
    return Path(os.path.normpath(os.path.join(pipeline.folder, step.file)))


def problem_at(pipeline: Pipeline, step: Step, field: str, message: str) -> Problem:
    line = step.lines.get(field) or step.lines.get("")
    return Problem(message=f"Step '{step.name}': {message}", file=pipeline.file, line=line, step=step.name)


def value_problems(pipeline: Pipeline, notebooks: NotebookReader) -> list[Problem]:
    return [problem for each in pipelines_in(pipeline) for problem in _Checker(each, notebooks).problems()]


def _check_constant(step: Step, parameter: Parameter) -> Iterator[tuple[str, str]]:
    """Check the type of the step's value for `parameter`. That of an expression is checked when the step starts."""
    if parameter.name in step.params and "{{" not in to_text(value := step.params[parameter.name]):
        try:
            convert_value(value, parameter)
        except BadInput as error:
            yield "params", str(error)


class _Checker:
    def __init__(self, pipeline: Pipeline, notebooks: NotebookReader) -> None:
        self._pipeline = pipeline
        self._notebooks = notebooks
        self._steps = {step.name: step for step in pipeline.steps}
        self._troubled = {problem.step for problem in pipeline.problems if problem.file == pipeline.file}
        self._params = [parameter.name for parameter in pipeline.parameters]

    def problems(self) -> Iterator[Problem]:
        for step in self._pipeline.steps:
            for field, message in () if step.disabled else dict.fromkeys(self._check(step)):
                yield problem_at(self._pipeline, step, field, message)

    def _check(self, step: Step) -> Iterator[tuple[str, str]]:
        used: set[str] = set()
        for field in () if self._pipeline.from_elyra else _FIELDS:
            try:
                for found in references(getattr(step, field)):
                    used.add(found.root)
                    yield from ((field, message) for message in self._check_reference(step, field, found))
                if field == "condition" and isinstance(step.condition, str) and not is_one_expression(step.condition):
                    yield field, '`if` must be one expression and no other text, as in "{{ params.full and true }}".'
            except ExpressionError as error:
                yield field, str(error)
        yield from (("for_each", f"'{name}' cannot name an item.") for name in step.for_each if name in _RESERVED)
        if step.args and step.kind == "notebook":
            yield "args", "A notebook takes `params`, not `args`."
        # A data job's outputs are checked after its last step. A pipeline has no last step.
        if step.pipeline and not step.pipeline.is_job and "outputs" in step.lines:
            yield (
                "outputs",
                f"Declare outputs {'in the catalog' if step.pipeline.kedro else 'on the steps'} of {step.file}.",
            )
        if step.pipeline and "returns" in step.lines:
            yield "returns", f"The values of its steps are read as steps.{step.name}.STEP.NAME, without `returns` here."
        try:
            declared = self._get_declared_parameters(step)
        except BadInput as error:
            yield "file", str(error)
            return
        accepted = None if declared is None else [parameter.name for parameter in declared]
        for field, names in (("params", step.params.keys()), ("for_each", step.for_each.keys() - used)):
            for name in names if accepted is not None else ():
                if accepted is not None and name not in accepted:
                    yield field, f"{step.file} has no parameter '{name}'.{did_you_mean(name, accepted)}"
        for parameter in declared or ():
            yield from _check_constant(step, parameter)

    def _get_declared_parameters(self, step: Step) -> list[Parameter] | None:
        """Return the parameters of the step's file, or None if it takes any."""
        if step.pipeline:
            takes_any = step.pipeline.is_job or step.pipeline.kedro
            return None if takes_any else step.pipeline.parameters
        file = file_of(self._pipeline, step)
        if step.kind != "notebook" or self._is_troubled(step):
            return None
        return self._notebooks.read(file).parameters or None

    def _check_reference(self, step: Step, field: str, found: Reference) -> Iterator[str]:
        name = next(iter(found.path), None)
        variables = [] if field == "for_each" else list(step.for_each)
        if found.root not in (*_RESERVED, *variables):
            offers = [*_RESERVED, *variables]
            prefixed = f" Did you mean 'params.{found.root}'?" if found.root in self._params else ""
            yield f"'{found.root}' is not defined.{prefixed or did_you_mean(found.root, offers)}"
        elif found.root == "secrets" and field != "env":
            yield "Secrets can be used in `env` only, since all else is stored with the run."
        elif found.root == "params" and name and name not in self._params:
            yield f"The pipeline has no parameter '{name}'.{did_you_mean(name, self._params)}"
        elif found.root == "steps" and name:
            if name not in self._steps:
                dashed = next((each for each in self._steps if each.startswith(f"{name}-")), None)
                offer = f" Write it as steps['{dashed}']." if dashed else did_you_mean(name, list(self._steps))
                yield f"There is no step '{name}'.{offer}"
            elif not self._follows(step, name):
                yield f"It uses the values of '{name}', which may not have run by then. Add '{name}' to its `needs`."
            elif found.path[1:]:
                yield from self._check_returned(self._steps[name], found.path[1])

    def _check_returned(self, source: Step, name: str) -> Iterator[str]:
        known = [each.name for each in source.pipeline.steps] if source.pipeline else source.returns
        if name in known:
            return
        file = file_of(self._pipeline, source)
        if self._is_troubled(source):
            return
        text = file.read_bytes() if not source.pipeline and file.is_file() else b""
        is_open_ended = any(word.encode() in text for word in _OPEN_ENDED)
        if is_open_ended and (name.encode() in text or not did_you_mean(name, known)):
            return
        offer = did_you_mean(name, known) or (
            "" if source.pipeline else f" Add it to the `returns` of '{source.name}'."
        )
        yield f"'{source.name}' does not return '{name}'.{offer}"

    def _is_troubled(self, step: Step) -> bool:
        """Its file may be missing, or out of bounds. A disabled step is not told off for that."""
        return step.disabled or step.name in self._troubled

    def _follows(self, step: Step, ancestor: str) -> bool:
        seen, pending = set(step.needs), list(step.needs)
        for name in pending:
            if name == ancestor:
                return True
            new = [need for need in self._steps[name].needs if need not in seen] if name in self._steps else []
            seen.update(new)
            pending += new
        return False
