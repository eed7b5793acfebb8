"""Small notebooks to run, and their outputs in a form that can be compared."""

import json
import re
from pathlib import Path

PYTHON = {"name": "python3", "display_name": "Python 3", "language": "python"}


def code(source, *tags):
    metadata = {"tags": list(tags)} if tags else {}
    return {"cell_type": "code", "source": source, "metadata": metadata, "outputs": [], "execution_count": None}


def markdown(source):
    return {"cell_type": "markdown", "source": source, "metadata": {}}


def parameters(source):
    return code(source, "parameters")


def notebook(*cells, kernel=PYTHON):
    cells = [code(cell) if isinstance(cell, str) else cell for cell in cells]
    cells = [{"id": f"c{position}", **cell} for position, cell in enumerate(cells, 1)]
    return {"nbformat": 4, "nbformat_minor": 5, "metadata": {"kernelspec": kernel} if kernel else {}, "cells": cells}


def write_notebook(path, *cells, kernel=PYTHON):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(notebook(*cells, kernel=kernel)))
    return path


def read_notebook(path):
    return json.loads(Path(path).read_text())


def printed(document, stream="stdout"):
    outputs = [output for cell in document["cells"] for output in cell.get("outputs", ())]
    return "".join("".join(output["text"]) for output in outputs if output.get("name") == stream)


def comparable(document):
    """Each code cell's count and outputs, and the widgets, less ids and addresses that differ in every run."""
    cells = [
        (cell["execution_count"], _joined(cell["outputs"])) for cell in document["cells"] if cell["cell_type"] == "code"
    ]
    widgets = document["metadata"].get("widgets", {}).get("application/vnd.jupyter.widget-state+json", {})
    text = json.dumps([cells, list(widgets.get("state", {}).values())], sort_keys=True, indent=1)
    return re.sub(r"[0-9a-f]{32}|0x[0-9a-f]{6,}|ipykernel_\d+", "ID", text).splitlines()


def _joined(outputs):
    """How a stream is cut into outputs depends on timing."""
    joined = []
    for output in outputs:
        if "text" in output and joined and joined[-1].get("name") == output["name"]:
            joined[-1]["text"] += output["text"]
        else:
            joined.append(dict(output))
    return joined
