"""Turns a data job's .sql and .py steps into cells, in a new folder beside the original."""

import ast
import contextlib
import importlib.util
import itertools
import shutil
import sqlite3
from pathlib import Path

from nbrail.errors import BadInput, Conflict
from nbrail.model.pipeline import Step
from nbrail.runtime.jobs.state import JobState

from .data_job import read_job
from .new_notebooks import LOAD_EXTENSION, code_cell, markdown_cell, notebook_text
from .notebook import NotebookReader
from .pipelines.source import Confine, read_text, refusal
from .yaml_text import BOM


def convert_job(source: Path, destination: Path, confine: Confine, home: str) -> Path:
    """Gives the first new notebook. Notebooks that were steps stay as they are, since each has its own variables."""
    job = read_job(source, NotebookReader(), confine)
    if job.problems:
        raise refusal(job.problems)
    if destination.exists():
        raise Conflict(f"{destination} exists already.")
    if destination.resolve().is_relative_to(source.resolve()):
        raise BadInput("The new job cannot be inside the old one.")
    # A file that stays a file ends a notebook too, since its top-level code has its place in the order.
    groups = itertools.groupby(job.steps, lambda step: _becomes_a_cell(source, step))
    if not (runs := [list(steps) for are_cells, steps in groups if are_cells]):
        raise BadInput(f"{source.name} has no .sql or .py step to convert.")

    notebooks = {f"{steps[0].file}.ipynb": _notebook(source, steps) for steps in runs}
    converted = {step.file for steps in runs for step in steps}
    if imported := _imported_by_others(source, converted):
        raise BadInput(f"{imported} is a step, but is also imported. Move what is shared into a file without `run`.")
    source_state = JobState(home, source)
    try:
        shutil.copytree(
            source, destination, symlinks=True, ignore=lambda folder, _: converted if Path(folder) == source else ()
        )
        for name, text in notebooks.items():
            (destination / name).write_text(text, encoding="utf-8")
        _copy_state(source_state, JobState(home, destination, is_new_job=True))
    except (OSError, sqlite3.Error) as error:
        shutil.rmtree(destination, ignore_errors=True)
        raise BadInput(f"Cannot write {destination}: {getattr(error, 'strerror', None) or error}.") from None
    return destination / next(iter(notebooks))


def _copy_state(source: JobState, destination: JobState) -> None:
    """Copy the properties, secrets and default databases."""
    for path in Path(source.folder).glob("*"):
        destination.make_folder()
        copy_path = Path(destination.folder, path.name)
        if path.suffix == ".sqlite":
            # Unlike a file copy, a backup is consistent while a live notebook writes to the database.
            with (
                contextlib.closing(sqlite3.connect(path)) as database,
                contextlib.closing(sqlite3.connect(copy_path)) as copy,
            ):
                database.execute("SELECT 1 FROM sqlite_master")  # Times out on a lock, which `backup` would not.
                database.backup(copy)
        elif path.is_file() and not path.suffix.startswith(".sqlite-"):
            shutil.copy(path, copy_path)


def _becomes_a_cell(folder: Path, step: Step) -> bool:
    return step.kind == "sql" or (step.kind == "python" and _defines_run(folder / step.file))


def _notebook(folder: Path, steps: list[Step]) -> str:
    cells = [code_cell(LOAD_EXTENSION)]
    for step in steps:
        source = (_python_cell if step.kind == "python" else _sql_cell)(folder / step.file)
        cells += [markdown_cell(f"### {step.file}"), code_cell(source, "job")]
    return notebook_text(cells)


def _sql_cell(path: Path) -> str:
    return "%%railsql\n" + read_text(path).removeprefix(BOM).replace("\r\n", "\n").rstrip()


def _python_cell(path: Path) -> str:
    lines = importlib.util.decode_source(path.read_bytes()).rstrip().split("\n")
    # A step is loaded as a module, and may tell so by these names.
    names = {"__name__": repr(path.stem), "__file__": f"str(job_input.get_job_directory() / {path.name!r})"}
    preamble = [f"{name} = {value}" for name, value in names.items() if any(name in line for line in lines)]
    futures = (node for node in _parsed(path).body if getattr(node, "module", None) == "__future__")
    top = max((node.end_lineno or 0 for node in futures), default=0)
    return "\n".join([*lines[:top], *preamble, *lines[top:], "", "", "run(job_input=job_input);"])


def _parsed(path: Path) -> ast.Module:
    try:
        return ast.parse(path.read_bytes())
    except (SyntaxError, ValueError) as error:
        raise BadInput(f"{path.name} is not valid Python: {error}.") from None


def _defines_run(path: Path) -> bool:
    """A file without it is a helper, and stays a file."""
    names = (
        getattr(node, "asname", None) or getattr(node, "name", None)
        for top in _parsed(path).body
        for node in (top, *getattr(top, "names", ()))
    )
    return "run" in names


def _imported_by_others(folder: Path, converted: set[str]) -> str | None:
    for path in folder.glob("*.py"):
        for node in ast.walk(_parsed(path)):
            modules = (
                [alias.name for alias in node.names]
                if isinstance(node, ast.Import)
                else [getattr(node, "module", None)]
            )
            if found := converted.intersection(f"{module}.py" for module in modules):
                return found.pop()
    return None
