"""Decides whether a directory without config.ini is a data job.

A data job executes every .py file and skips untagged notebooks. In any other directory, that would run unrelated
scripts, and report success for notebooks that did not run.
"""

import ast
import re
from pathlib import Path

from nbrail.errors import BadInput

from .pipelines.source import kind_of
from .python_code import plain_python

_RUN_FUNCTION = re.compile(r"^(?:async\s+)?def\s+run\s*\([^)]*\bjob_input\b", re.MULTILINE)
_PROJECT_FILES = ("pyproject.toml", "setup.cfg")
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Import, ast.ImportFrom)


def check_unmarked_job(directory: Path, file_names: list[str], executed_names: list[str]) -> None:
    """Raise BadInput unless `directory` is unambiguously a data job. A run of it would execute `executed_names`."""
    if reason := _find_ambiguity(directory, file_names, executed_names):
        raise BadInput(
            f"{directory} is not marked as a data job, and {reason}. Run a single file, or list the files in a "
            "pipeline. To run its .sql, .py and tagged .ipynb files in name order, add a config.ini to it, "
            "which may be empty."
        )


def _find_ambiguity(directory: Path, file_names: list[str], executed_names: list[str]) -> str | None:
    sources = {name: _read_source(directory / name) for name in executed_names if kind_of(name) != "sql"}
    modules = [name for name in sources if kind_of(name) == "python"]
    entry_points = [name for name in modules if _RUN_FUNCTION.search(sources[name])]
    steps = [name for name in executed_names if name not in modules or name in entry_points or _is_numbered(name)]

    imported_names = _find_imported_modules(steps, sources)
    for name in modules:
        if name not in steps and name not in imported_names and not _has_only_definitions(sources[name]):
            return f"{name} is a script without a function run(job_input)"
    if not steps:
        return "it has no .sql file, no function run(job_input) and no notebook with a cell tagged 'job'"

    if entry_points:
        return None
    are_steps_numbered = all(map(_is_numbered, steps))
    for name in file_names:
        if name in _PROJECT_FILES and not are_steps_numbered:
            return f"{name} makes it the root of a project"
        is_skipped = name not in executed_names and kind_of(name) and (directory / name).is_file()
        if is_skipped and (_is_numbered(name) or not are_steps_numbered):
            return f"a data job would skip {name}"
    return None


def _is_numbered(name: str) -> bool:
    return name[0].isdigit()


def _read_source(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig", "replace")
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}.") from None


def _find_imported_modules(steps: list[str], sources: dict[str, str]) -> list[str]:
    """Return `steps` and the .py files that they import, directly or indirectly."""
    names = list(steps)
    for importer in names:
        statements = re.findall(r"\b(?:from +[\w.]+ +import|import +[\w., ]+)", sources.get(importer, ""))
        words = set(re.findall(r"\w+", " ".join(statements)))
        names += [name for name in sources if name not in names and name.removesuffix(".py") in words]
    return names


def _has_only_definitions(source: str) -> bool:
    """Whether the module's top level calls nothing, so that executing it has no effect."""
    try:
        statements = [node for node in plain_python(source)[1].body if not isinstance(node, _DEFINITIONS)]
    except SyntaxError:
        return False
    return not any(isinstance(node, ast.Call) for statement in statements for node in ast.walk(statement))
