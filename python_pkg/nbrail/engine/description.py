"""What a target holds, for `describe` and the Run dialog."""

import contextlib
from pathlib import Path

from nbrail.errors import BadInput
from nbrail.formats.notebook import NotebookReader
from nbrail.formats.parameters.field_text import add_default_texts
from nbrail.formats.targets import read_target
from nbrail.model.parameter_values import to_json_value
from nbrail.model.pipeline import Pipeline, Step
from nbrail.model.reports import Description, StepDescription
from nbrail.model.request import Caller, RunRequest

from .checks import file_of
from .kedro_projects import KedroProjects
from .launches import Launcher, is_lone
from .plan import Plan, Refusal, code_of, confine, with_absolute_paths


def describe(request: RunRequest, caller: Caller, home: Path) -> Description:
    """It answers for a target that could not run, and says why not."""
    notebooks = NotebookReader()
    pipeline = read_target(
        code_of(with_absolute_paths(request, caller), home), notebooks, lambda path: confine(path, caller)
    )
    launcher = Launcher(request, caller, pipeline, notebooks)
    if pipeline.kedro:
        KedroProjects(request, caller, launcher).add_steps(pipeline)
    description = Description(
        name=pipeline.name,
        params={parameter.name: to_json_value(parameter.default) for parameter in pipeline.parameters},
        parameters=add_default_texts(pipeline.parameters),
        comments=pipeline.comments,
        steps=[_describe_step(pipeline, step, launcher, notebooks) for step in pipeline.steps],
        notices=[],
        is_pipeline=not is_lone(pipeline),
        is_job=pipeline.is_job,
        is_kedro=pipeline.kedro is not None,
    )
    try:
        description.notices = Plan("", request, caller, home, notebooks).notices
    except Refusal as refusal:
        description.problems = refusal.problems
    except BadInput as problem:
        description.notices = str(problem).splitlines()
    return description


def _describe_step(pipeline: Pipeline, step: Step, launcher: Launcher, notebooks: NotebookReader) -> StepDescription:
    found = StepDescription(name=step.name, file=step.file, needs=step.needs, kind=step.kind, label=step.label)
    if step.kind == "notebook" and not any(problem.step == step.name for problem in pipeline.problems):
        with contextlib.suppress(BadInput):
            notebook = notebooks.read(file_of(pipeline, step))
            found.code_cells = sum(cell.has_code and cell.counts for cell in notebook.cells)
            found.selected_cells = notebook.total_cells
            found.kernel = launcher.launch(pipeline, step, step.kernel)[0].kernel_name
    return found
