"""Assembles the page with nbconvert's JupyterLab template."""

from pathlib import Path
from typing import Any

import nbformat
from bs4 import BeautifulSoup
from jinja2 import pass_context
from jinja2.runtime import Context
from mistune import HTMLRenderer
from nbconvert import HTMLExporter
from nbconvert.filters.markdown_mistune import IPythonRenderer, MarkdownWithMath

from .bokeh import embed_bokeh_bundles
from .libraries import build_script_tags
from .media import MediaEmbedder
from .outputs import convert_outputs

_TEMPLATE = Path(__file__).with_name("page.html.j2")
_SCRIPTS_PLACEHOLDER = "<!--nbrail-scripts-->"


def render_page(notebook: dict[str, Any], title: str, hide_code: bool, directory: Path, root: str | None) -> str:
    """Return the page. Relative media paths start at `directory`, and are embedded only if they are inside `root`."""
    embedder = MediaEmbedder(directory, root)
    convert_outputs(notebook, embedder)
    exporter = _Exporter(  # type: ignore[no-untyped-call]
        raw_template=_TEMPLATE.read_text(),
        exclude_input=hide_code,
        exclude_input_prompt=hide_code,
        exclude_output_prompt=hide_code,
    )
    resources = {"metadata": {"name": title}, "media_embedder": embedder}
    page, _ = exporter.from_notebook_node(nbformat.from_dict(notebook), resources)
    head, _, body = page.partition(_SCRIPTS_PLACEHOLDER)
    return head + build_script_tags(body) + embed_bokeh_bundles(body)


class _Exporter(HTMLExporter):
    @pass_context
    def markdown2html(self, context: Context, source: str) -> str:
        fragment = BeautifulSoup(MarkdownWithMath(_MarkdownRenderer(escape=False)).render(source), "html.parser")
        cell = context.get("cell", {})
        # JupyterLab sanitizes Markdown cells, even in a trusted notebook.
        for element in fragment.select("script, style") if cell.get("cell_type") == "markdown" else ():
            element.decompose()
        context["resources"]["media_embedder"].embed(fragment, cell.get("attachments", {}))
        return str(fragment)


class _MarkdownRenderer(IPythonRenderer):
    def image(self, text: str, url: str, title: str | None = None) -> str:
        """Leave `url` to `MediaEmbedder`, since nbconvert raises for an attachment that it cannot find."""
        return HTMLRenderer.image(self, text, url, title)
