"""Imports libraries into a template, and notes everything that the result depends on."""

from __future__ import annotations

import glob
import os
import sys
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .fingerprint import fingerprint
from .host import Host
from .pages import note_pages
from .supervisor import import_runtime_module


class Unfit(Exception):
    """This module must be imported by the notebook itself."""

    def __init__(self, module: str, reason: str) -> None:
        self.module = module
        self.reason = reason


class Preloader:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._fingerprints: dict[str, int] = {}
        self._looked_up: set[str] = set()
        self._watch(host.configuration_paths())
        self._watch(sys.path)
        for folder in filter(None, sys.path):
            self._watch(glob.glob(os.path.join(glob.escape(folder), "*.pth")))
        if site := sys.modules.get("site"):
            self._watch([site.getusersitepackages()])

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        """As a finder that finds nothing, learns the names that a local file could have answered for."""
        if "." not in name:
            self._looked_up.add(name)

    def load(self, modules: list[str]) -> None:
        # The template's folder is not the step's, so it must not supply modules.
        local = sys.path.index("") if "" in sys.path else None
        if local is not None:
            del sys.path[local]
        sys.meta_path.insert(0, self)
        with tempfile.TemporaryFile() as output:
            os.dup2(output.fileno(), 1)
            os.dup2(output.fileno(), 2)
        python_tracer = import_runtime_module("tracing.python_tracer")
        with self._host.importing() as has_shown, python_tracer.record_preloading():
            for module in modules:
                self._import(module, has_shown)
        sys.meta_path.remove(self)
        if local is not None:
            sys.path.insert(local, "")

    def report(self) -> dict[str, Any]:
        self._watch([getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values())])
        if matplotlib := sys.modules.get("matplotlib"):
            self._looked_up.add("matplotlibrc")
            styles = os.path.join(matplotlib.get_configdir(), "stylelib")
            named = os.environ.get("MATPLOTLIBRC")
            self._watch([matplotlib.matplotlib_fname(), matplotlib.get_configdir(), named, styles])
            self._watch(glob.glob(os.path.join(glob.escape(styles), "*")))
        resident = int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
        return {
            "fingerprints": self._fingerprints,
            "looked_up": sorted(self._looked_up),
            "variables_read": sorted(import_runtime_module("tracing.python_tracer").variables_read),
            "has_startup_code": self._host.has_startup_code(),
            "memory": resident + note_pages(),
        }

    def _watch(self, paths: list[Any]) -> None:
        for path in paths:
            if path and isinstance(path, str) and path not in self._fingerprints:
                self._fingerprints[path] = fingerprint(path)

    def _import(self, module: str, has_shown: Callable[[], object]) -> None:
        # The last part may be a submodule or any other name, as in `from scipy import stats`.
        package, _, name = module.rpartition(".")
        try:
            # Deprecation warnings are shown only if they point at __main__, as they would from a cell.
            exec(f"__import__({package or name!r}, fromlist={[name] if package else []!r})", {"__name__": "__main__"})
        except BaseException as error:
            raise Unfit(module, f"importing {module} raises {type(error).__name__}") from error
        for stream in (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__):
            if stream:
                stream.flush()
        if has_shown() or os.fstat(1).st_size:
            raise Unfit(module, f"importing {module} prints or warns")
        if threading.active_count() > 1:
            raise Unfit(module, f"importing {module} starts a thread")
