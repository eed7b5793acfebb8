"""Run Jupyter notebooks as jobs and pipelines.

Every command imports this module, so all else is loaded on first use.
"""

from __future__ import annotations

__version__ = "0.1.0"
__all__ = ["BadInput", "NbrailError", "RunFailed", "run"]

from .errors import BadInput, NbrailError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec

    from .library import RunFailed, run


def __getattr__(name: str) -> object:
    if name in ("RunFailed", "run"):
        from . import library

        return getattr(library, name)
    raise AttributeError(f"module 'nbrail' has no attribute {name!r}")


def load_ipython_extension(shell: object) -> None:
    """`%load_ext nbrail` gives a live notebook `job_input`, the SQL magics, and the Kedro project that it is in."""
    from .process.location import home
    from .runtime.jobs.entry import load_extension

    load_extension(shell, home())


def _find_vdk_module(name: str, path: Sequence[str] | None) -> ModuleSpec | None:
    """nbrail_vdk.pth asks this for a module of VDK that is not installed."""
    from .runtime.jobs.vdk_modules import NbrailVdkFinder

    return NbrailVdkFinder(load_ipython_extension).find_spec(name, path)


def _jupyter_labextension_paths() -> list[dict[str, str]]:
    return [{"src": "labextension", "dest": "nbrail"}]


def _jupyter_server_extension_points() -> list[dict[str, object]]:
    from .server.extension import NbrailExtension

    return [{"module": "nbrail", "app": NbrailExtension}]
