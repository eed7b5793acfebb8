"""On PYTHONPATH of a deployed step's child processes, so that its workers import the deployed code too."""

import importlib.machinery
import importlib.util
import os
import runpy
import sys

_DIRECTORY = os.path.dirname(os.path.abspath(__file__))


def _activate_snapshot() -> None:
    package = runpy.run_path(os.path.join(os.path.dirname(_DIRECTORY), "boot.py"))["PACKAGE"]
    importlib.import_module(f"{package}.frozen").activate_in_child_process()


def _run_shadowed_module() -> None:
    """Run the environment's own sitecustomize, which this file hides."""
    search_path = [entry for entry in sys.path if os.path.abspath(entry) != _DIRECTORY]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", search_path)
    if spec and spec.loader:
        module = sys.modules["sitecustomize"] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)


if __name__ == "sitecustomize":
    if sys.version_info[:2] >= (3, 9):  # noqa: UP036 (a step may start any interpreter)
        _activate_snapshot()
    _run_shadowed_module()
