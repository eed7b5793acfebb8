"""Warnings about a notebook that can be given before it runs."""

import ast
import builtins
from pathlib import Path

from nbrail.errors import BadInput
from nbrail.formats.notebook import Cell, Notebook
from nbrail.formats.python_code import global_names, plain_python
from nbrail.formats.requirements import read_requirements
from nbrail.kernels.packages import unmet_requirements
from nbrail.kernels.specs import Launch

_ALWAYS_DEFINED = {*dir(builtins), "display", "get_ipython", "job_input"}


def names_left_behind(notebook: Notebook, cells: list[Cell]) -> list[str]:
    """A warning for each name that a selected cell uses and only unselected cells define."""
    code_cells = [cell for cell in cells if cell.has_code]
    if notebook.language != "python" or all(map(notebook.runs, code_cells)):
        return []
    defined = set(_ALWAYS_DEFINED)
    first_use: dict[str, Cell] = {}
    left_out: dict[str, Cell] = {}
    for cell in code_cells:
        reads, defines = _names_in(cell.source)
        if notebook.runs(cell):
            first_use = dict.fromkeys(sorted(reads), cell) | first_use
            # In `df = df.dropna()`, the cell needs the name before it defines it.
            defined |= defines - _needed_first(cell.source, reads & defines & left_out.keys())
        else:
            left_out = dict.fromkeys(defines, cell) | left_out
    missing = [(cell.position or 0, name) for name, cell in first_use.items() if name in left_out.keys() - defined]
    return [
        f"Cell {position} uses '{name}', which only cell {left_out[name].position} defines, and that cell will not run."
        for position, name in sorted(missing)
    ]


def _names_in(source: str) -> tuple[set[str], set[str]]:
    if source.startswith(("%%time", "%%capture", "%%prun")):
        source = source.partition("\n")[2]
    try:
        return global_names(plain_python(source)[0])
    except SyntaxError:
        return set(), set()


def _needed_first(source: str, names: set[str]) -> set[str]:
    """Those of `names` that the first statement to mention them reads, if that is a simple statement."""
    needed, undecided = set(), set(names)
    for statement in plain_python(source)[1].body if names else ():
        reads, defines = global_names(ast.unparse(statement))
        if not hasattr(statement, "body"):
            needed |= undecided & reads
        undecided -= reads | defines
    return needed


def packages_lacking(file: Path, launch: Launch) -> list[str]:
    path = file.with_name("requirements.txt")
    if not launch.spec or not path.is_file():
        return []
    try:
        unmet = unmet_requirements(read_requirements(path), launch)
    except BadInput as error:
        return [f"The requirements were not checked: {error}"]
    return [f"The kernel '{launch.spec.name}' lacks these from requirements.txt: {', '.join(unmet)}."] if unmet else []
