"""Stands in for the modules of VDK that jobs import. It answers only where no real one is found."""

from __future__ import annotations

import sys
from importlib.machinery import ModuleSpec

from . import errors
from .job_input import JobInput

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from types import ModuleType
    from typing import Any

_INTERFACES = ("IJobInput", "IJobArguments", "IManagedConnection", "IIngester", "IProperties", "ISecrets", "ITemplate")
_ERRORS = ("UserCodeError", "PlatformServiceError", "VdkConfigurationError", "SkipRemainingStepsException")


class NbrailVdkFinder:
    """nbrail_vdk.pth gives its own finder this name too, by which they know each other."""

    def __init__(self, load_extension: Callable[[Any], None]) -> None:
        self._contents: dict[str, dict[str, object]] = {
            "vdk.api.job_input": dict.fromkeys(_INTERFACES, JobInput),
            "vdk.internal.core.errors": {
                "BaseVdkError": errors.JobError,
                **{name: getattr(errors, name) for name in _ERRORS},
            },
            "vdk.plugin.ipython": {"load_ipython_extension": load_extension},
        }

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if not any(f"{known}.".startswith(f"{name}.") for known in self._contents):
            return None
        # A finder that was added later, as for an editable install, may know the real one.
        if any(finder.find_spec(name, path) for finder in _other_finders() if hasattr(finder, "find_spec")):
            return None
        return ModuleSpec(name, self, is_package=name not in self._contents)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        vars(module).update(self._contents.get(module.__name__, {}))


def install(load_extension: Callable[[Any], None]) -> None:
    sys.meta_path[:] = [*_other_finders(), NbrailVdkFinder(load_extension)]


def _other_finders() -> list[Any]:
    return [finder for finder in sys.meta_path if type(finder).__name__ != NbrailVdkFinder.__name__]
