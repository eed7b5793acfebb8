"""Finds the caller's kernels, and chooses one for a notebook."""

import functools
import os
import re
import shutil
import sys
import threading
from collections.abc import Mapping
from dataclasses import dataclass, field
from string import Template

from jupyter_client.kernelspec import KernelSpecManager

from nbrail.errors import BadInput, did_you_mean
from nbrail.model.request import Caller, KernelSpec, Limits

_OWN_PYTHON = {"python", f"python{sys.version_info[0]}", f"python{sys.version_info[0]}.{sys.version_info[1]}"}
_PATH_VARIABLES = re.compile(r"JUPYTER_|IPYTHON|XDG_|CONDA_|PYTHONUSERBASE|PYTHONNOUSERSITE|HOME$")
_environment_lock = threading.Lock()


@dataclass(frozen=True)
class Launch:
    """All that starting one kernel or script takes."""

    # None for a script in a language other than Python.
    spec: KernelSpec | None
    argv: list[str]
    env: dict[str, str]
    cwd: str
    limits: Limits
    # Variables that belong to one run, which a template must not hold.
    run_env: dict[str, str] = field(default_factory=dict)
    # The names in `env` that the step itself sets.
    own_variables: frozenset[str] = frozenset()
    is_python_script: bool = False
    # A folder other than `cwd` that will be searched for modules.
    module_folder: str | None = None

    @functools.cached_property
    def module_position(self) -> int | None:
        """Where `-m` stands in `python [flags] -m ipykernel_launcher`. None for any other command."""
        if self.is_python_script or "-m" not in self.argv:
            return None
        position = self.argv.index("-m")
        is_ipykernel = self.argv[position + 1 : position + 2] in (["ipykernel_launcher"], ["ipykernel"])
        return position if is_ipykernel and re.fullmatch(r"python[\d.]*", os.path.basename(self.argv[0])) else None

    @property
    def kernel_name(self) -> str | None:
        return self.spec.name if self.spec else None

    @property
    def is_python(self) -> bool:
        """Whether `argv[0]` is a Python interpreter."""
        return self.is_python_script or self.module_position is not None


def installed_kernels(caller: Caller) -> dict[str, KernelSpec]:
    if caller.kernels is not None:
        return {spec.name.lower(): spec for spec in caller.kernels}
    variables = frozenset(item for item in caller.env.items() if _PATH_VARIABLES.match(item[0]))
    manager = KernelSpecManager(kernel_dirs=[os.path.join(caller.cwd, each) for each in _kernel_folders(variables)])
    return {
        name: KernelSpec.model_validate({**found["spec"], "name": name, "resource_dir": found["resource_dir"]})
        for name, found in manager.get_all_specs().items()
    }


@functools.lru_cache(maxsize=32)
def _kernel_folders(variables: frozenset[tuple[str, str]]) -> list[str]:
    """Jupyter reads its search path from the process's environment only, so the caller's stands in for a moment."""

    def adopt(wanted: Mapping[str, str]) -> None:
        for name in [name for name in os.environ if _PATH_VARIABLES.match(name) and name not in wanted]:
            del os.environ[name]
        os.environ.update(wanted)

    with _environment_lock:
        own = {name: value for name, value in os.environ.items() if _PATH_VARIABLES.match(name)}
        adopt(dict(variables))
        try:
            from jupyter_core.paths import jupyter_path

            return jupyter_path("kernels")
        finally:
            adopt(own)


def choose_kernel(
    kernels: dict[str, KernelSpec], asked: str | None, named: str | None, language: str
) -> tuple[KernelSpec, str | None]:
    """The kernel that the user `asked` for, else the one that the notebook `named`, else one of its language."""
    installed = ", ".join(sorted(kernels)) or "none"
    if asked:
        if asked.lower() not in kernels:
            offer = did_you_mean(asked, list(kernels))
            raise BadInput(f"There is no kernel '{asked}'.{offer} Installed kernels: {installed}.")
        return kernels[asked.lower()], None
    if named and named.lower() in kernels:
        return kernels[named.lower()], None
    same_language = [spec for spec in kernels.values() if spec.language.lower() == language]
    if not same_language:
        raise BadInput(f"No kernel for the language '{language}' is installed. Installed kernels: {installed}.")
    fallback = min(same_language, key=lambda spec: (spec.name != "python3", spec.name))
    cause = f"The kernel '{named}' is not installed" if named else "The notebook names no kernel"
    return fallback, f"{cause}, so it runs on '{fallback.name}'."


def plan_launch(spec: KernelSpec, caller: Caller, cwd: str) -> Launch:
    """The command and environment, as Jupyter would make them. `{connection_file}` is left to fill in."""
    if (provisioner := spec.metadata.get("kernel_provisioner", {}).get("provisioner_name")) not in (
        None,
        "local-provisioner",
    ):
        raise BadInput(f"The kernel '{spec.name}' starts through '{provisioner}', and nbrail runs local kernels only.")
    if not spec.argv:
        raise BadInput(f"The kernel '{spec.name}' has no command in its kernel.json.")
    env = caller.env | {name: Template(value).safe_substitute(caller.env) for name, value in spec.env.items()}
    argv = [each.replace("{prefix}", sys.prefix).replace("{resource_dir}", spec.resource_dir) for each in spec.argv]
    if argv[0] in _OWN_PYTHON:
        argv[0] = sys.executable
    elif program := shutil.which(argv[0] if "/" not in argv[0] else os.path.join(cwd, argv[0]), path=env.get("PATH")):
        argv[0] = program
    else:
        raise BadInput(f"The kernel '{spec.name}' cannot start: its program {argv[0]} is missing.")
    launch = Launch(spec, argv, env, cwd, caller.limits)
    if launch.module_position is not None:
        env.pop("PYTHONEXECUTABLE", None)
        # As in nbclient: a job's cells do not belong in the user's history, and runs would contend for its file.
        if not any(argument.startswith("--HistoryManager.hist_file") for argument in argv):
            argv.append("--HistoryManager.hist_file=:memory:")
    return launch
