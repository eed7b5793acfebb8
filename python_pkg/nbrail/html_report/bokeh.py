"""Embeds BokehJS, which must have the exact version of the Python package that made the plots."""

import re
from importlib.metadata import PackageNotFoundError, distribution

from .media import build_data_url

_BUNDLE_URL = re.compile(r"https://cdn\.bokeh\.org/bokeh/release/(bokeh(?:-[a-z]+)?)-([\w.]+)\.min\.js")


def embed_bokeh_bundles(html: str) -> str:
    """Replace the CDN URLs in `html` with the bundles of the installed Bokeh, if it has the same version."""
    return _BUNDLE_URL.sub(lambda url: _build_bundle_url(url[1], url[2]) or url[0], html)


def _build_bundle_url(name: str, version: str) -> str | None:
    try:
        package = distribution("bokeh")
        script = package.locate_file(f"bokeh/server/static/js/{name}.min.js").read_text(encoding="utf-8")
    except PackageNotFoundError, OSError:
        return None
    if name == "bokeh-mathjax":  # It contains another major version of MathJax, which must not find the page's.
        script = f"{{const pageMathJax = self.MathJax; delete self.MathJax;\n{script}\nself.MathJax = pageMathJax}}"
    return build_data_url("text/javascript;charset=utf-8", script.encode()) if package.version == version else None
