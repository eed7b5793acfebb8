"""The start of a dataset, to show on the canvas."""

from __future__ import annotations

import json
import pprint
from typing import Any

from . import datasets
from .inspection import answering
from .project import Project

_ROWS, _COLUMNS, _CELL_CHARACTERS, _CHARACTERS = 20, 100, 200, 20_000


@answering
def preview(project: Project, options: dict[str, Any], name: str) -> dict[str, Any]:
    # The session is not closed, which would have its store saved.
    catalog = project.new_session().load_context().catalog
    if not datasets.is_parameter(name) and datasets.is_in_memory(catalog, name):
        return {"text": "It is kept in memory, and exists only during a run."}
    dataset = catalog[name]
    if not hasattr(dataset, "preview"):
        return _shown(catalog.load(name))
    # Kedro's datasets name the form of their preview, and read no more than it takes.
    form = str(dataset.preview.__annotations__.get("return"))
    found = dataset.preview(nrows=_ROWS) if "nrows" in dataset.preview.__code__.co_varnames else dataset.preview()
    if "ImagePreview" in form:
        return {"image": found}
    if isinstance(found, dict) and {"columns", "data"} <= found.keys():
        return _table(found["columns"], found["data"])
    return {"text": (found if isinstance(found, str) else json.dumps(found, indent=1, default=str))[:_CHARACTERS]}


def _shown(value: Any) -> dict[str, Any]:
    if hasattr(value, "itertuples"):
        return _table(value.columns, list(value.head(_ROWS).itertuples(index=False)))
    return {"text": (value if isinstance(value, str) else pprint.pformat(value, sort_dicts=False))[:_CHARACTERS]}


def _table(columns: Any, rows: Any) -> dict[str, Any]:
    def texts(values: Any) -> list[str]:
        return [str(value)[:_CELL_CHARACTERS] for value in list(values)[:_COLUMNS]]

    return {"columns": texts(columns), "rows": [texts(row) for row in rows[:_ROWS]]}
