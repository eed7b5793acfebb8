"""Adds the cells that set a run's parameters to a notebook."""

from dataclasses import replace
from typing import Any

from nbrail.formats.notebook import INJECTED_TAG, Cell, Notebook

from .languages import build_override


def inject_parameters(
    notebook: Notebook, values: dict[str, Any], language: str, sources: dict[str, str]
) -> tuple[list[Cell], list[str]]:
    """Return the cells of `notebook` with `values` assigned, and warnings. `sources` are values as source code."""
    name, defaults_cells = notebook.path.name, notebook.parameters_cells
    previous_cells = [cell for cell in notebook.cells if INJECTED_TAG in cell.tags and cell not in defaults_cells]
    if not values and not sources:
        if not previous_cells:
            return notebook.cells, []
        # Without defaults, the values of the previous run are the only definitions of the parameters.
        is_ignored = bool(notebook.parameters)
        warning = f"Cell {previous_cells[0].position} of {name} sets the parameters of an earlier run."
        if not is_ignored:
            return notebook.cells, [warning]
        cells = [cell for cell in notebook.cells if cell not in previous_cells]
        return cells, [f"{warning} This run ignores that cell and uses the defaults."]

    cells = [cell for cell in notebook.cells if cell not in previous_cells]
    if not defaults_cells:
        index = notebook.cells.index(previous_cells[0]) if previous_cells else 0
        _insert_cell(cells, index, build_override(values, "", language).source if values else "", sources)
        return cells, [] if previous_cells else [f"{name} has no cell tagged 'parameters', so they are set at its top."]

    # Each parameters cell is followed by the values of the names that it declares. The first also gets all others.
    undeclared_names = {*values, *sources} - {parameter.name for parameter in notebook.parameters}
    for cell in defaults_cells:
        names = {parameter.name for parameter in notebook.declared_in(cell)}
        names |= undeclared_names if cell is defaults_cells[0] else set()
        cell_values = {name: value for name, value in values.items() if name in names}
        cell_sources = {name: source for name, source in sources.items() if name in names}
        index, code = cells.index(cell), ""
        if cell_values:
            override = build_override(cell_values, cell.source if notebook.runs(cell) else "", language)
            cells[index], code = replace(cell, executed_source=override.defaults_source), override.source
        if cell_values or cell_sources:
            _insert_cell(cells, index + 1, code, cell_sources)
    return cells, []


def _insert_cell(cells: list[Cell], index: int, code: str, sources: dict[str, str]) -> None:
    code += "".join(f"{name} = {source}\n" for name, source in sources.items())
    cell_id = INJECTED_TAG
    while any(cell.id == cell_id for cell in cells):
        cell_id += "x"
    cells.insert(index, Cell(None, cell_id, "code", code, frozenset({INJECTED_TAG}), {"tags": [INJECTED_TAG]}))
