"""Combines the outputs of a reused result with the notebook's current cells."""

from typing import Any

from pydantic_core import from_json, to_json

from .apart import apart_if_large

# Notebook metadata that describes the execution rather than the source.
_EXECUTION_METADATA = ("kernelspec", "language_info", "nbrail", "papermill", "widgets")


@apart_if_large
def apply_current_cells(executed: bytes, current: dict[str, Any], selected_indexes: list[int]) -> bytes | None:
    """Return the notebook `current` with the outputs of `executed`, or None if that equals `executed`.

    `selected_indexes` are the cells of `current` that run. Their code is the same in both notebooks, in the same order.
    """
    previous = from_json(executed)
    previous_cells = [cell for cell in previous["cells"] if "execution" in cell["metadata"]]
    cells = list(current["cells"])
    # Fewer cells were executed if the notebook called `sys.exit(0)`.
    for index, previous_cell in zip(selected_indexes, previous_cells, strict=False):
        metadata = cells[index]["metadata"] | {"execution": previous_cell["metadata"]["execution"]}
        results = {key: previous_cell[key] for key in ("outputs", "execution_count")}
        cells[index] = cells[index] | results | {"metadata": metadata}
    execution_metadata = {key: value for key, value in previous["metadata"].items() if key in _EXECUTION_METADATA}
    notebook = previous | {"cells": cells, "metadata": current["metadata"] | execution_metadata}
    return None if notebook == previous else to_json(notebook, indent=1, inf_nan_mode="strings")
