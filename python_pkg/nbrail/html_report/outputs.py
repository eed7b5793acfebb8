"""Reduces each output to the representation that JupyterLab displays, in a form that nbconvert can render."""

import json
import re
from html import escape
from typing import Any

from bs4 import BeautifulSoup

from .media import MediaEmbedder

_WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"
_WIDGET_STATE = "application/vnd.jupyter.widget-state+json"
_PLOTLY = "application/vnd.plotly.v1+json"
_VEGA = re.compile(r"application/vnd\.(vega|vegalite)\.v\d+\+json")
# In the order of JupyterLab's renderer ranks.
_MIME_TYPE_PATTERNS = [
    *map(re.escape, (_WIDGET_VIEW, "application/json")),
    "(application|text)/javascript",
    *(re.escape(_PLOTLY), "text/html", _VEGA.pattern, "text/markdown", r"text/vnd\.mermaid", "text/latex"),
    *(r"image/svg\+xml", "image/png", "image/(bmp|jpeg|gif|webp)", "application/pdf", "text/plain"),
]
_ESCAPE_SEQUENCE_OR_CHARACTER = re.compile(r"(?:\x1b\[[0-9;]*[A-Za-z])*.", re.DOTALL)


def convert_outputs(notebook: dict[str, Any], embedder: MediaEmbedder) -> None:
    """Convert the outputs of the cells and Output widgets of `notebook`, in place."""
    models = notebook["metadata"].get("widgets", {}).get(_WIDGET_STATE, {}).get("state", {})
    output_widgets = [model["state"] for model in models.values() if model.get("model_name") == "OutputModel"]
    for output in (output for owner in (*notebook["cells"], *output_widgets) for output in owner.get("outputs", ())):
        if output["output_type"] == "stream":
            output["text"] = "\n".join(map(_apply_cursor_movements, output["text"].split("\n")))
        elif data := output.get("data"):
            if _WIDGET_VIEW in data and data[_WIDGET_VIEW].get("model_id") not in models:
                del data[_WIDGET_VIEW]
            mime_types = (key for pattern in _MIME_TYPE_PATTERNS for key in data if re.fullmatch(pattern, key))
            if mime_type := next(mime_types, None):
                output["data"] = _convert_data(mime_type, data[mime_type], output.get("metadata", {}), embedder)


def _convert_data(mime_type: str, value: Any, metadata: dict[str, Any], embedder: MediaEmbedder) -> dict[str, Any]:
    if vega := _VEGA.fullmatch(mime_type):
        options = {"mode": vega[1].replace("lite", "-lite"), **metadata.get(mime_type, {}).get("embed_options", {})}
        return _build_chart("vega", {"spec": value, "options": options})
    match mime_type:
        case "application/vnd.plotly.v1+json":
            return _build_chart("plotly", value)
        case "application/json":
            return {"text/plain": json.dumps(value, indent=2, ensure_ascii=False)}
        case "application/javascript" | "text/javascript":
            return {"application/javascript": value.replace("</script", r"<\/script")}
        case "application/pdf":
            source = escape(f"data:{mime_type};base64,{value}")
            return {"text/html": f'<embed type="{mime_type}" src="{source}" width="100%" height="600">'}
        case "image/bmp" | "image/gif" | "image/webp":
            size = metadata.get(mime_type, metadata)
            attributes = "".join(f' {key}="{escape(str(size[key]))}"' for key in ("width", "height") if key in size)
            return {"text/html": f'<img src="data:{mime_type};base64,{escape(value)}"{attributes}>'}
        case "text/html":
            # Parsing also balances the tags, so that one output cannot change the layout of the rest.
            fragment = BeautifulSoup(f"<div>{value}", "html.parser")
            embedder.embed(fragment, {})
            return {"text/html": str(fragment)}
    return {mime_type: value}


def _build_chart(library: str, figure: object) -> dict[str, str]:
    """Return an element that `charts.js` renders."""
    attributes = f'data-library="{library}" data-figure="{escape(json.dumps(figure))}"'
    return {"text/html": f"<nbrail-chart {attributes}></nbrail-chart>"}


def _apply_cursor_movements(line: str) -> str:
    """Return `line` as a terminal shows it after its carriage returns and backspaces."""
    if "\r" not in line and "\b" not in line:
        return line
    characters: list[str] = []
    column = 0
    for character in _ESCAPE_SEQUENCE_OR_CHARACTER.findall(line):
        if character.endswith("\r"):
            column = 0
        elif character.endswith("\b"):
            column = max(column - 1, 0)
            del characters[column : column + 1]
        else:
            characters[column : column + 1] = [character]
            column += 1
    return "".join(characters)
