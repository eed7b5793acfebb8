"""A template imports this last. It does ahead of time what libraries would put off until the first run."""

import contextlib
import importlib
import inspect
import sys

from . import channel, inspection, opening, preview, running

__all__ = ["channel", "inspection", "opening", "preview", "running"]

_FOR_A_SESSION = ("tomllib", "logging.config", "getpass", "attrs", "multiprocessing.managers")
# Later versions of Kedro check parameters, with pydantic where that is installed.
for _module in (*_FOR_A_SESSION, "kedro.validation", "pydantic.main"):
    with contextlib.suppress(ImportError):
        importlib.import_module(_module)

# The first chart imports a module for each kind of trace, and what it takes to read a frame.
if (_express := sys.modules.get("plotly.express")) and (_pandas := sys.modules.get("pandas")):
    _express.scatter(_pandas.DataFrame({"x": [0]}), x="x").update_layout(template="plotly").to_json()

# Saving the first picture loads the common formats.
if _image := sys.modules.get("PIL.Image"):
    _image.preinit()

# Reading a project's settings inspects the stack, which the first time resolves the path of every loaded module.
inspect.getmodule(None, "<unknown>")
