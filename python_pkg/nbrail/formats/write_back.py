"""Merges the outputs of a run into its source notebook, for `--in-place`."""

import fnmatch
import glob
from typing import Any

from pydantic_core import from_json

from .apart import apart_if_large
from .notebook import INJECTED_TAG
from .notebook_json import parse_notebook

_WIDGET_STATE = "application/vnd.jupyter.widget-state+json"


@apart_if_large
def merge_outputs(executed: bytes, source: bytes, source_indexes: dict[str, int], mask: str) -> bytes:
    """Return `source` with the outputs of the cells that ran. Its code, text and other outputs are unchanged.

    `source_indexes` maps cell ids in `executed` to indexes in `source`. Any other cell was added by nbrail, and is
    omitted if it contains `mask`, since a later run would take the mask for a parameter's value.
    """
    import nbformat

    notebook, executed_notebook = parse_notebook(source), from_json(executed)
    cells = []
    for executed_cell in executed_notebook["cells"]:
        index = source_indexes.get(executed_cell["id"])
        if index is not None and not _is_new_injected_cell(executed_cell, notebook["cells"][index], mask):
            cells.append(_merge_cell(notebook["cells"][index], executed_cell))
        elif mask not in executed_cell["source"]:
            cells.append(executed_cell)
    metadata = _merge_metadata(notebook.get("metadata", {}), executed_notebook["metadata"])
    notebook |= {"cells": cells, "metadata": metadata, "nbformat": 4, "nbformat_minor": 5}
    # With Jupyter's key order and line breaks, so that a diff shows only what changed.
    return f"{nbformat.v4.writes(nbformat.from_dict(notebook))}\n".encode()


def _is_new_injected_cell(executed_cell: dict[str, Any], source_cell: dict[str, Any], mask: str) -> bool:
    """A run's injected parameters reuse the id of the cell that an earlier write-back left in the source."""
    if INJECTED_TAG not in executed_cell["metadata"].get("tags", ()):
        return False
    pattern = glob.escape(executed_cell["source"]).replace(glob.escape(mask), "*")
    return not fnmatch.fnmatchcase("".join(source_cell.get("source", "")), pattern)


def _merge_cell(source_cell: dict[str, Any], executed_cell: dict[str, Any]) -> dict[str, Any]:
    cell = {"source": "", "metadata": {}, **source_cell, "id": executed_cell["id"]}
    if cell["cell_type"] != "code":
        return cell
    if timing := executed_cell["metadata"].get("execution"):
        cell["metadata"]["execution"] = timing
        return cell | {"outputs": executed_cell["outputs"], "execution_count": executed_cell["execution_count"]}
    return cell | {"outputs": cell.get("outputs") or [], "execution_count": cell.get("execution_count")}


def _merge_metadata(source: dict[str, Any], executed: dict[str, Any]) -> dict[str, Any]:
    metadata = source | {name: executed[name] for name in ("language_info", "nbrail", "papermill") if name in executed}
    metadata["kernelspec"] = source.get("kernelspec") or executed["kernelspec"]
    if widgets := executed.get("widgets", {}).get(_WIDGET_STATE):
        # The saved outputs of cells that did not run refer to the saved state.
        saved_state = (source.get("widgets") or {}).get(_WIDGET_STATE, {}).get("state", {})
        metadata["widgets"] = {_WIDGET_STATE: widgets | {"state": saved_state | widgets["state"]}}
    return metadata
