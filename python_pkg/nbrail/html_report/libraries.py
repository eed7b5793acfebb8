"""Selects the JavaScript libraries that a page needs. `scripts/build-report-libraries.mjs` collects them."""

import re
from pathlib import Path

from nbrail.errors import NbrailError

_DIRECTORY = Path(__file__).parent
# Each script, and what in the page's body needs it. RequireJS comes after the libraries that must define globals.
_SCRIPTS = {
    "vendor/plotly.js": r"data-library=\\?\"plotly|\bPlotly\.newPlot\(",
    "vendor/vega.js": r"data-library=\\?\"vega|\bvegaEmbed\b",
    "charts.js": r"<nbrail-chart|\\u003[cC]nbrail-chart|&lt;nbrail-chart",
    "vendor/mermaid.js": r'<pre class="mermaid">',
    "diagrams.js": r'<pre class="mermaid">',
    "vendor/require.js": r"\brequire(js)?[.(]|application/vnd\.jupyter\.widget-view",
    "modules.js": r"\brequire(js)?[.(]",
    "vendor/widgets.js": r"application/vnd\.jupyter\.widget-view",
}
_MATH_SCRIPTS = ("math.js", "vendor/mathjax.js")
_MATH = re.compile(r"\$[^$<]+\$|\\\(|\\\[|\\begin\{")
# MathJax skips these elements, but a widget's state is JSON in a script element.
_VERBATIM_ELEMENT = re.compile(
    r"<(pre|code|style|script(?! type=\"application/vnd))\b.*?</(pre|code|style|script)>", re.DOTALL
)


def build_script_tags(body: str) -> str:
    """Return inline script elements for the libraries that `body` uses."""
    names = [name for name, pattern in _SCRIPTS.items() if re.search(pattern, body)]
    if _MATH.search(_VERBATIM_ELEMENT.sub("", body)):
        names[:0] = _MATH_SCRIPTS
    try:
        return "".join(f"<script>{(_DIRECTORY / name).read_text('utf-8')}</script>\n" for name in names)
    except FileNotFoundError as error:
        raise NbrailError(f"The HTML report needs {error.filename}, which is missing. Reinstall nbrail.") from None
