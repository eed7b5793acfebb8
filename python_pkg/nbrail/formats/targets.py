"""Reads any target into a pipeline."""

import os
from pathlib import Path

from nbrail.errors import BadInput, NotFound, did_you_mean
from nbrail.model.document import PipelineDocument, Reading
from nbrail.model.pipeline import Pipeline, Problem, Step

from .data_job import read_job
from .kedro import is_project, read_project
from .notebook import NotebookReader
from .pipelines.assembly import assemble
from .pipelines.documents import read_document, write_document
from .pipelines.source import Confine, Source, anywhere, kind_of, neighbours, read_text, refusal


def read_target(path: Path, notebooks: NotebookReader, confine: Confine = anywhere) -> Pipeline:
    """Raises only if the file cannot be read or parsed. `confine` is asked about each file that a pipeline names."""
    check_exists(path)
    if path.is_dir():
        return read_project(path) if is_project(path) else read_job(path, notebooks, confine)
    kind = kind_of(path.name)
    if kind == "pipeline":
        reading, pipeline = read_pipeline_text(path, read_text(path), notebooks, confine)
        if not pipeline:
            raise refusal(reading.problems)
        if not pipeline.steps:
            pipeline.problems.append(Problem(message="The pipeline has no steps.", file=str(path)))
        return pipeline
    if kind is None:
        endings = ".ipynb, .py, .R, .sh, .sql, .rail.yaml or .pipeline"
        raise BadInput(f"{path} is not a notebook, a script or a pipeline: its name must end in {endings}.")
    return Pipeline(
        name=path.stem,
        file=str(path),
        folder=str(path.parent),
        parameters=notebooks.read(path).parameters if kind == "notebook" else [],
        steps=[Step(name=path.stem, file=path.name, kind=kind)],
    )


def read_pipeline_text(
    path: Path, text: str, notebooks: NotebookReader, confine: Confine = anywhere
) -> tuple[Reading, Pipeline | None]:
    """As if `text` were saved at `path`. The reading has all of the pipeline's problems."""
    source = Source(path, confine)
    return _assembled(source, read_document(source, text), notebooks)


def write_pipeline_text(
    path: Path, text: str, document: PipelineDocument, notebooks: NotebookReader, confine: Confine = anywhere
) -> tuple[Reading, Pipeline | None]:
    """Changes `text` to hold `document`, and reads the result. No file is touched."""
    source = Source(path, confine)
    return _assembled(source, write_document(source, text, document), notebooks)


def _assembled(source: Source, reading: Reading, notebooks: NotebookReader) -> tuple[Reading, Pipeline | None]:
    pipeline, reading.problems = assemble(source, reading, notebooks)
    return reading, pipeline


def check_exists(path: str | Path) -> None:
    if not os.path.exists(path):
        raise NotFound(f"{path} does not exist.{did_you_mean(os.path.basename(path), neighbours(path))}")
