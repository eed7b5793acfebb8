"""A data job: a folder whose .sql, .py and tagged .ipynb files run in name order, in one process."""

import io
import os
from pathlib import Path

from nbrail.errors import BadInput
from nbrail.model.pipeline import Pipeline, Problem, Step, StepKind
from nbrail.runtime.jobs.config import read_config
from nbrail.runtime.jobs.errors import JobError

from .job_detection import check_unmarked_job
from .notebook import Cell, Notebook, NotebookReader
from .pipelines.source import Confine

_KINDS: dict[str, StepKind] = {".sql": "sql", ".py": "python", ".ipynb": "notebook"}


def read_job(folder: Path, notebooks: NotebookReader, confine: Confine) -> Pipeline:
    job = Pipeline(name=folder.name, file=str(folder), folder=str(folder), parallel=False, is_job=True)
    try:
        names = sorted(name for name in os.listdir(folder) if not name.startswith("."))
    except OSError as error:
        raise BadInput(f"Cannot read the folder {folder}: {error.strerror}.") from None
    for name in names:
        path = folder / name
        if not (kind := _KINDS.get(path.suffix.lower())) or (path.exists() and not path.is_file()):
            continue
        try:
            confine(str(path))
            if not path.exists():
                raise BadInput(f"{name} is a link to {os.readlink(path)}, which does not exist.")
            if kind != "notebook" or notebooks.read(path).is_tagged:
                needs = [step.name for step in job.steps[-1:]]
                job.steps.append(Step(name=name, file=name, kind=kind, needs=needs, process="job"))
        except BadInput as error:
            job.problems.append(Problem(message=str(error), file=str(folder)))
    if not job.steps and not job.problems:
        raise BadInput(
            f"{folder} is not a data job: it has no .sql or .py file, and no notebook with a cell tagged 'job'."
        )
    if not job.problems and not (folder / "config.ini").exists():
        check_unmarked_job(folder, names, [step.file for step in job.steps])
    try:
        read_config(folder)
    except JobError as error:
        job.problems.append(Problem(message=str(error), file=str(folder)))
    declared = (
        each for step in job.steps if step.kind == "notebook" for each in notebooks.read(folder / step.file).parameters
    )
    job.parameters = list({parameter.name: parameter for parameter in declared}.values())
    return job


def as_notebook(path: Path, kind: StepKind) -> Notebook:
    """A .sql or .py step as a notebook of one cell, which is how it is shown and recorded."""
    content = path.read_bytes()
    text = io.TextIOWrapper(io.BytesIO(content), "utf-8-sig", "replace").read()
    source = f"%%railsql\n{text}" if kind == "sql" else text.strip() or "pass"
    return Notebook(path, content, [Cell(1, "step", "code", source, frozenset(), {})], {}, None, "python")
