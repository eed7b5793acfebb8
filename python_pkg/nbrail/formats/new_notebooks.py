"""Writes the notebooks that nbrail gives users to work on."""

import json
from typing import Any

LOAD_EXTENSION = "# For running cells by hand. A job has job_input already.\n%load_ext nbrail"

_KERNEL = {"display_name": "Python 3", "language": "python", "name": "python3"}


def code_cell(source: str, *tags: str) -> dict[str, Any]:
    metadata = {"tags": list(tags)} if tags else {}
    return {"cell_type": "code", "execution_count": None, "metadata": metadata, "outputs": [], "source": source}


def markdown_cell(source: str) -> dict[str, Any]:
    return {"cell_type": "markdown", "metadata": {}, "source": source}


def notebook_text(cells: list[dict[str, Any]]) -> str:
    cells = [cell | {"id": f"cell-{number}"} for number, cell in enumerate(cells)]
    notebook = {"cells": cells, "metadata": {"kernelspec": _KERNEL}, "nbformat": 4, "nbformat_minor": 5}
    return json.dumps(notebook, indent=1, sort_keys=True, ensure_ascii=False) + "\n"
