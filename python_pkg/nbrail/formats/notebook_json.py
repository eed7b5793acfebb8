"""From the bytes of an .ipynb file to a document in nbformat 4, which is yet to be checked."""

import json
from typing import Any

from pydantic_core import from_json

from .apart import apart_if_large

RUN_METADATA_KEYS = ("execution", "papermill", "nbrail", "widgets")


def parse_notebook(content: bytes) -> Any:
    """Raises ValueError."""
    return _as_version_4(from_json(content.decode("utf-8-sig")))


@apart_if_large
def without_outputs(content: bytes) -> Any:
    """Raises ValueError."""
    document = parse_notebook(content)
    cells = document.get("cells")
    for cell in cells if isinstance(cells, list) else ():
        if isinstance(cell, dict):
            cell.pop("outputs", None)
    return document


@apart_if_large
def strip_outputs(content: bytes) -> bytes:
    """Return the notebook file without the results of any run. One that has none, or is invalid, is unchanged."""
    try:
        document = parse_notebook(content)
    except ValueError:
        return content
    cells = document.get("cells")
    has_results = False
    for owner in [document, *(cells if isinstance(cells, list) else ())]:
        if not isinstance(owner, dict):
            continue
        if owner.get("outputs"):
            owner["outputs"], owner["execution_count"], has_results = [], None, True
        if isinstance(metadata := owner.get("metadata"), dict):
            for key in metadata.keys() & RUN_METADATA_KEYS:
                del metadata[key]
                has_results = True
    return f"{json.dumps(document, indent=1, ensure_ascii=False)}\n".encode() if has_results else content


def _as_version_4(document: Any) -> Any:
    if not isinstance(document, dict):
        raise ValueError("it is not a JSON object")
    version = document.get("nbformat", 4)
    if version == 4:
        return document
    if version not in (2, 3):
        raise ValueError(f"nbformat {version!r} is not supported")
    import nbformat

    try:
        old = nbformat.versions[version].to_notebook_json(document)
        language = next((cell.get("language") for sheet in old.worksheets for cell in sheet.cells), None)
        upgraded = nbformat.convert(old, 4)
    except (AttributeError, KeyError, TypeError, nbformat.ValidationError) as error:
        raise ValueError(f"it does not follow nbformat {version} ({error})") from None
    upgraded.metadata.setdefault("language_info", {"name": language})
    for cell in upgraded.cells:
        cell.pop("id", None)  # Invented by the upgrade, so no editor knows them.
    return upgraded
