"""Compares two runs."""

import contextlib
import difflib
import json
import math
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from nbrail.errors import BadInput
from nbrail.formats.notebook import NotebookReader, read_notebook
from nbrail.formats.targets import read_pipeline_text
from nbrail.model.comparison import CellComparison, Comparison, Difference, HistoryPoint, StepComparison
from nbrail.model.parameter_values import to_json_value
from nbrail.model.pipeline import Parameter
from nbrail.model.run import Run, StepRun
from nbrail.store.journal import read_notebook_so_far

from .cell_matching import Cell, match_cells

PACKAGES_FILE = "packages.json"
_MAX_CHARTS = 50


def compare(first: Run, second: Run, runs_folder: Path, sources: dict[str, str]) -> Comparison:
    """`sources` are the files of pipelines as they ran, by run. It blocks."""
    before, after = (
        {step.name: step for step in sorted(run.steps, key=lambda step: step.order)} for run in (first, second)
    )
    if not first.is_pipeline and not second.is_pipeline:  # Two lone notebooks, whatever their names.
        before = dict.fromkeys(after, first.steps[0])
    return Comparison(
        first=first.summary(),
        second=second.summary(),
        params=_differences(_params_of(first, second, sources), _params_of(second, first, sources)),
        packages=_differences(*(_packages(run, runs_folder) for run in (first, second))),
        steps=[_compare_steps(name, before.get(name), after.get(name)) for name in after | before],
    )


def history_point(run: Run) -> HistoryPoint:
    numbers = {
        f"{step.name}.{name}" if run.is_pipeline else name: value
        for step in run.steps
        for name, value in step.returns.items()
        if isinstance(value, int | float)
        and not isinstance(value, bool)
        and abs(value) < 1e300
        and math.isfinite(value)
    }
    shown = dict(list(numbers.items())[:_MAX_CHARTS])
    return HistoryPoint(id=run.id, status=run.status, created_at=run.created_at, seconds=run.seconds, numbers=shown)


def _differences(first: dict[str, Any], second: dict[str, Any]) -> list[Difference]:
    texts = [{name: json.dumps(value, ensure_ascii=False) for name, value in side.items()} for side in (first, second)]
    found = (Difference(name=name, first=texts[0].get(name), second=texts[1].get(name)) for name in first | second)
    return [each for each in found if each.first != each.second]


def _params_of(run: Run, other: Run, sources: dict[str, str]) -> dict[str, Any]:
    """With its own defaults of that time for those that only the `other` was given."""
    lacking = other.params.keys() - run.params.keys()
    declared: list[Parameter] = []
    with contextlib.suppress(BadInput):
        if lacking and run.id in sources:
            pipeline = read_pipeline_text(Path(run.target), sources[run.id], NotebookReader())[1]
            declared = pipeline.parameters if pipeline else []
        elif lacking and run.steps and run.steps[0].file == run.target and run.steps[0].notebook:
            declared = read_notebook(Path(run.steps[0].notebook)).parameters
    return {
        each.name: to_json_value(each.default) for each in declared if each.name in lacking and not each.expression
    } | run.params


def _packages(run: Run, runs_folder: Path) -> dict[str, str]:
    """A reused step ran with those of the run that it came from."""
    versions: dict[str, str] = {}
    for run_id in dict.fromkeys([*(step.cached_from for step in run.steps if step.cached_from), run.id]):
        with contextlib.suppress(FileNotFoundError):
            versions |= json.loads((runs_folder / run_id / PACKAGES_FILE).read_text())
    return dict(sorted(versions.items()))


def _compare_steps(name: str, first: StepRun | None, second: StepRun | None) -> StepComparison:
    comparison = StepComparison(
        name=name,
        first_status=first and first.status,
        second_status=second and second.status,
        first_seconds=first and first.seconds,
        second_seconds=second and second.seconds,
    )
    if first and second:
        comparison.params = _differences(first.params, second.params)
        comparison.returns = _differences(first.returns, second.returns)
        if first.in_kernel and second.in_kernel:
            comparison.cells = _compare_cells(first, second)
        elif all(sources := [_script_source(step) for step in (first, second)]):
            comparison.code_diff = _unified(*sources)
    return comparison


def _script_source(step: StepRun) -> str:
    source = next(Path(step.log).parent.glob("source.*"), None) if step.log else None
    return source.read_text("utf-8-sig", "replace") if source else ""


def _compare_cells(first: StepRun, second: StepRun) -> list[CellComparison]:
    if not all(step.notebook and Path(step.notebook).exists() for step in (first, second)):
        return []
    before, after = (from_json(read_notebook_so_far(Path(step.notebook or "")))["cells"] for step in (first, second))
    times = [{time.id: time.seconds for time in step.cell_times} for step in (first, second)]
    cells = []
    for one, other in match_cells(before, after):
        old: Cell = {} if one is None else before[one]
        new: Cell = {} if other is None else after[other]
        if (new or old)["cell_type"] != "code":
            continue
        cell = CellComparison(
            first=None if one is None else one + 1,
            second=None if other is None else other + 1,
            first_line=(new or old)["source"].lstrip().partition("\n")[0][:120],
            first_seconds=times[0].get(old.get("id", "")),
            second_seconds=times[1].get(new.get("id", "")),
            code_diff=_unified(old.get("source", ""), new.get("source", "")),
        )
        if _content(old) != _content(new):
            cell.first_outputs, cell.second_outputs = old.get("outputs", []), new.get("outputs", [])
        cells.append(cell)
    return cells


def _content(cell: Cell) -> list[Cell]:
    return [
        {key: value for key, value in output.items() if key != "execution_count"} for output in cell.get("outputs", ())
    ]


def _unified(before: str, after: str) -> list[str]:
    return list(difflib.unified_diff(before.splitlines(), after.splitlines(), lineterm=""))[2:]
