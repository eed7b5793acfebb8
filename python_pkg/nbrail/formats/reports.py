"""An executed notebook in the forms that people pass on: .ipynb and .html."""

from pathlib import Path, PurePath

from pydantic_core import from_json, to_json

from nbrail.errors import BadInput

from .apart import apart_if_large


def report_format(name: str) -> str:
    suffix = PurePath(name).suffix.lower()
    if suffix not in (".ipynb", ".html"):
        raise BadInput(f"The output's name must end in .ipynb or .html, but it is {name}.")
    return suffix[1:]


def render(executed: bytes, name: str, hide_code: bool, source_directory: Path, root: str | None = None) -> bytes:
    """Return the notebook in the format of `name`. HTML embeds media from `source_directory`, within `root`."""
    if report_format(name) == "html":
        return _html(executed, PurePath(name).stem, hide_code, source_directory, root)
    return _with_code_hidden(executed) if hide_code else executed


@apart_if_large
def _with_code_hidden(executed: bytes) -> bytes:
    notebook = from_json(executed)
    for cell in notebook["cells"]:
        if cell["cell_type"] == "code":
            cell["metadata"].setdefault("jupyter", {})["source_hidden"] = True
    return to_json(notebook, indent=1)


@apart_if_large
def _html(executed: bytes, title: str, hide_code: bool, source_directory: Path, root: str | None) -> bytes:
    from nbrail.html_report.page import render_page  # Slow to import, and not sent to workers.

    return render_page(from_json(executed), title, hide_code, source_directory, root).encode()
