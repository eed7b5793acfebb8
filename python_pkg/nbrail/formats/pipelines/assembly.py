"""Turns a document into the pipeline that runs: defaults merged, units converted, files found, includes read."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nbrail.errors import BadInput
from nbrail.formats.data_job import read_job
from nbrail.formats.kedro import is_project, read_project
from nbrail.formats.notebook import NotebookReader
from nbrail.model.document import DocumentStep, Reading, Settings
from nbrail.model.pipeline import Pipeline, Problem, Step, StepKind

from .checks import check_document, line_of
from .documents import read_document
from .elyra_fields import effective_env, effective_kubernetes
from .source import MAX_NESTING, MAX_STEPS, Confine, Problems, Source, kind_of, located, neighbours, read_text, stem_of
from .units import seconds, size_in_bytes

_AS_THEY_ARE = ("params", "args", "for_each", "condition", "env_params", "concurrency", "always")
_CONVERSIONS = {"retry_delay": seconds, "timeout": seconds, "cell_timeout": seconds, "memory": size_in_bytes}
_SETTINGS = tuple(Settings.model_fields)
_RUNNABLE = "a notebook, a .py, .R, .sh or .sql file, a data job's folder, a Kedro project or a pipeline"


@dataclass
class _Assembled:
    pipeline: Pipeline | None
    problems: list[Problem]
    # With the pipelines that it includes.
    steps: int = 0
    depth: int = 1


def assemble(source: Source, reading: Reading, notebooks: NotebookReader) -> tuple[Pipeline | None, list[Problem]]:
    """The pipeline, unless the text was too broken, and all problems."""
    assembled = _Assembler(source.confine, notebooks).assemble(source, reading)
    return assembled.pipeline, assembled.problems


class _Assembler:
    def __init__(self, confine: Confine, notebooks: NotebookReader) -> None:
        self._notebooks = notebooks
        self._confine = confine
        # Each file is read once, however often it is included.
        self._included: dict[Path, _Assembled] = {}
        self._under_way: list[Path] = []
        self._steps_read = 0

    def assemble(self, source: Source, reading: Reading) -> _Assembled:
        if not (document := reading.document):
            return _Assembled(None, reading.problems)
        problems = Problems(source.path)
        problems.found += reading.problems
        check_document(document, reading.lines, problems)

        self._under_way.append(located(str(source.path)))
        self._steps_read += len(document.steps)
        folder, names = str(source.path.parent), {step.id: step.name for step in document.steps}
        defaults = _given(document.defaults)
        steps: list[Step] = []
        result = _Assembled(None, [], len(document.steps))
        inherited: dict[int, list[Problem]] = {}
        for written in document.steps:
            fields = _merged(written, defaults, source.is_elyra)
            kind, cause = self._find(written, folder, problems)
            if kind in ("pipeline", "job", "kedro") and not cause:
                try:
                    path = os.path.join(folder, written.run)
                    inner = self._include(path, result) if kind == "pipeline" else self._include_folder(path, kind)
                except BadInput as error:
                    cause = str(error)
                else:
                    fields["pipeline"] = inner.pipeline
                    inherited |= {} if fields.get("disabled") else {id(inner): inner.problems}
            if cause and not fields.get("disabled"):
                problems.add(f"Step '{written.name}': {cause}", line_of(reading.lines, written.id, "run"), written.name)
            lines = {"file" if key == "run" else key: line for key, line in reading.lines.get(written.id, {}).items()}
            needs = [names[each] for each in dict.fromkeys(written.needs) if each in names]
            steps.append(Step(name=written.name, file=written.run, kind=kind, needs=needs, lines=lines, **fields))
        self._under_way.pop()

        result.problems = sorted(problems.found, key=lambda problem: problem.line or 0)
        result.problems += {id(each): each for found in inherited.values() for each in found}.values()
        result.pipeline = Pipeline(
            name=document.name or stem_of(source.path.name),
            file=str(source.path),
            folder=folder,
            parameters=document.parameters,
            comments=[comment.text for comment in document.comments],
            steps=steps,
            parallel=document.parallel,
            from_elyra=source.is_elyra,
            problems=result.problems,
        )
        return result

    def _find(self, step: DocumentStep, folder: str, problems: Problems) -> tuple[StepKind, str | None]:
        """The step's kind, and why it cannot run. What nbrail cannot run at all counts as a component."""
        if step.component is not None:
            return "component", f"it is a Kubeflow or Airflow component ({step.component}), which cannot run here."
        if not step.run or "\0" in step.run:
            return "component", f"it names no file to run. Give it {_RUNNABLE}."
        path, kind = os.path.join(folder, step.run), kind_of(step.run)
        try:
            self._confine(path)
        except BadInput as error:
            return kind or "component", str(error)
        if kind and os.path.isfile(path):
            return kind, None
        if os.path.isdir(path):
            return "kedro" if is_project(path) else "job", None
        if os.path.exists(path):
            return "component", f"{step.run} cannot be run. A step is {_RUNNABLE}."
        nearest = problems.nearest(os.path.basename(path), lambda: self._neighbours(path))
        return kind or "component", f"{step.run} does not exist.{nearest}"

    def _neighbours(self, path: str) -> list[str]:
        try:
            self._confine(os.path.dirname(path))
        except BadInput:
            return []
        return neighbours(path)

    def _include_folder(self, folder: str, kind: StepKind) -> _Assembled:
        if (path := located(os.path.normpath(folder))) not in self._included:
            inner = read_project(path) if kind == "kedro" else read_job(path, self._notebooks, self._confine)
            self._included[path] = _Assembled(inner, inner.problems)
        return self._included[path]

    def _include(self, file: str, outer: _Assembled) -> _Assembled:
        path = located(file)
        if path in self._under_way:
            chain = [each.name for each in (*self._under_way[self._under_way.index(path) :], path)]
            raise BadInput(f"a pipeline cannot include itself: {' → '.join(chain)}.")
        if path not in self._included:
            _check_limits(len(self._under_way) + 1, self._steps_read)
            source = Source(path, self._confine)
            self._included[path] = self.assemble(source, read_document(source, read_text(path)))
        inner = self._included[path]
        _check_limits(inner.depth + 1, outer.steps + inner.steps)
        if inner.pipeline and not inner.pipeline.steps:
            raise BadInput(f"{path.name} has no steps.")
        outer.steps += inner.steps
        outer.depth = max(outer.depth, inner.depth + 1)
        return inner


def _check_limits(depth: int, steps: int) -> None:
    if depth > MAX_NESTING:
        raise BadInput(f"pipelines include each other more than {MAX_NESTING} levels deep.")
    if steps > MAX_STEPS:
        raise BadInput(f"with the pipelines that are included, there are more than {MAX_STEPS:,} steps.")


def _given(settings: Settings) -> dict[str, Any]:
    values = vars(settings)
    return {name: values[name] for name in _SETTINGS if values[name] is not None}


def _merged(step: DocumentStep, defaults: dict[str, Any], from_elyra: bool) -> dict[str, Any]:
    """The fields of its `Step`, other than those that name files and steps."""
    own = _given(step)
    fields = defaults | own | {name: getattr(step, name) for name in _AS_THEY_ARE}
    fields["env"] = effective_env(defaults, own) if from_elyra else defaults.get("env", {}) | own.get("env", {})
    if from_elyra and "kubernetes" in fields:
        fields["kubernetes"] = effective_kubernetes(defaults.get("kubernetes", {}), own.get("kubernetes", {}))
    if fields.pop("include_subfolders", False) and "inputs" in fields:
        fields["inputs"] = [_in_subfolders(pattern) for pattern in fields["inputs"]]
    for name, convert in _CONVERSIONS.items():
        if name in fields and (amount := convert(fields.pop(name))) is not None:
            fields[name] = amount
    return fields


def _in_subfolders(pattern: str) -> str:
    folder, name = os.path.split(pattern)
    is_glob = any(mark in name for mark in "*?[") and "**" not in pattern and "{{" not in pattern
    return os.path.join(folder, "**", name) if is_glob else pattern
