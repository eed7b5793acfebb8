"""A step as a notebook that sets itself up as the run did, for looking into a failure whose kernel is gone."""

import json
from pathlib import Path
from typing import Any

from pydantic_core import from_json, to_json

from nbrail.errors import BadInput, NotFound
from nbrail.formats.data_job import as_notebook
from nbrail.formats.notebook import INJECTED_TAG, JOB_TAGS, RESUMED_TAG, read_notebook
from nbrail.model.pipeline import StepKind
from nbrail.model.run import StepRun
from nbrail.runtime.frozen import working_path
from nbrail.store.journal import read_notebook_so_far

from .context import Job
from .masking.masker import MASK, Masker
from .notebook import NotebookJob


def setup_code(job: Job, masker: Masker) -> str:
    """What a live kernel must do to be where the step was at its start. Parameters have a cell of their own."""
    launch = job.launch
    variables = {name: launch.env[name] for name in sorted(launch.own_variables)}
    secret = [name for name, value in variables.items() if masker.mask(value) != value]
    shown = {name: value for name, value in variables.items() if name not in secret}
    lines = [f"# Set {name} yourself: it holds a secret." for name in secret]
    if isinstance(job, NotebookJob) and job.language == "r":
        return "\n".join(
            [*lines, *(f"Sys.setenv({json.dumps(name)} = {json.dumps(value)})" for name, value in shown.items())]
        )
    if not launch.is_python:
        return ""
    lines += [f"os.environ[{name!r}] = {value!r}" for name, value in shown.items()]
    if launch.cwd != (folder := working_path(job.file.parent)):
        lines += [f"os.chdir({launch.cwd!r})", f"sys.path.insert(0, {folder!r})"]
    if launch.is_python_script:
        lines += [f"sys.argv = {launch.argv[1:]!r}", "__file__ = sys.argv[0]"]
    if isinstance(job, NotebookJob) and (
        job.is_wrapped or any("job_input" in code or "sql" in code[:10] for code in job.code)
    ):
        options = (
            f"--path {json.dumps(working_path(job.data_job.folder))} --arguments {json.dumps(job.data_job.arguments)}"
        )
        lines += ["%load_ext nbrail", f"get_ipython().run_line_magic('reload_VDK', {options!r})"]
        lines += ["job_input = VDK.get_initialized_job_input()"]
    return str(masker.mask("\n".join(["import os, sys", *lines]))) if lines else ""


def reproduction(step: StepRun, run_id: str) -> bytes:
    """From the source as it ran, not as it is now."""
    if step.kind not in ("notebook", "python", "sql"):
        raise BadInput(f"{step.name} is not a notebook, a Python script or SQL, and so cannot be opened as a notebook.")
    if step.notebook and Path(step.notebook).exists():
        notebook = from_json(read_notebook_so_far(Path(step.notebook)))
        cells = [cell for cell in notebook["cells"] if RESUMED_TAG not in _tags(cell)]
        _restore_masked_code(cells, Path(step.notebook), step.kind)
        metadata = {"kernelspec": notebook["metadata"]["kernelspec"]}
        if step.kind == "python":
            cells.append(code_cell("call", 'if "run" in globals():\n    run(job_input=job_input)'))
    elif step.log and (source := next(Path(step.log).parent.glob("source.*"), None)):
        cells = [code_cell("script", source.read_text("utf-8-sig", "replace"))]
        metadata = {"kernelspec": {"name": step.kernel, "display_name": step.kernel, "language": "python"}}
    else:
        raise NotFound(f"{step.name} did not start in run {run_id}.")
    for cell in cells:
        cell["metadata"].pop("execution", None)
        if cell["cell_type"] == "code":
            cell.update(outputs=[], execution_count=None)
    text = f"A copy of `{Path(step.file).name}` as run {run_id} had it. Changes here do not reach the original."
    opening: list[dict[str, Any]] = [{"cell_type": "markdown", "id": "nbrail-about", "metadata": {}, "source": text}]
    if step.setup:
        opening.append(code_cell("setup", step.setup))
        if any(JOB_TAGS.intersection(_tags(cell)) for cell in cells):
            opening[-1]["metadata"]["tags"] = ["job"]
    return to_json({"nbformat": 4, "nbformat_minor": 5, "metadata": metadata, "cells": [*opening, *cells]}, indent=1)


def _restore_masked_code(cells: list[dict[str, Any]], executed_path: Path, step_kind: StepKind) -> None:
    """Replace the masks in the source of `cells` from the run's copy of the step's file."""
    masked_cells = [cell for cell in cells if MASK in cell["source"] and INJECTED_TAG not in _tags(cell)]
    if masked_cells and (path := next(executed_path.parent.glob("source.*"), None)):
        notebook = read_notebook(path) if step_kind == "notebook" else as_notebook(path, step_kind)
        sources = {cell.id: cell.source for cell in notebook.cells}
        for cell in masked_cells:
            cell["source"] = sources.get(cell["id"], cell["source"])


def _tags(cell: dict[str, Any]) -> list[str]:
    return list(cell["metadata"].get("tags", ()))


def code_cell(name: str, source: str) -> dict[str, Any]:
    blank: dict[str, Any] = {"cell_type": "code", "metadata": {}, "outputs": [], "execution_count": None}
    return {**blank, "id": f"nbrail-{name}", "source": source}
