"""Chooses a project's interpreter, and the libraries that its template can hold ready."""

import ast
import dataclasses
import functools
import os
import re
from pathlib import Path

from packaging.requirements import Requirement

from nbrail.errors import BadInput
from nbrail.formats.kedro import read_settings
from nbrail.kernels.packages import unmet_requirements
from nbrail.kernels.preloading import leading_imports
from nbrail.kernels.specs import Launch, choose_kernel, installed_kernels, plan_launch
from nbrail.model.request import Caller, KernelSpec
from nbrail.runtime import boot
from nbrail.runtime import kedro as runtime
from nbrail.runtime.file_state import get_file_version
from nbrail.runtime.frozen import working_path
from nbrail.runtime.kedro.project import NO_TELEMETRY

from .. import in_kernel

_MAIN = os.path.join(os.path.dirname(runtime.__file__), "__main__.py")
# Not kedro.framework.project, nor what imports it: that reads the logging configuration of the folder that it is in.
_KEDROS_OWN = ("kedro.io", "kedro.config", "kedro.pipeline", "kedro.framework.hooks", "dynaconf", "click")
_KEDROS_LIBRARIES = ("kedro.logging", "requests", "fsspec.implementations.local")
# The datasets that rest on fork-safe libraries, and what some of them import only once they are used.
_DATASET = re.compile(
    r"(?m)^[^#\n]*type: *[\"']?(?:kedro_datasets\.)?((?:pandas|plotly|matplotlib|pickle|json|yaml|text)\.\w+)"
)
_NEEDED_BY = {
    "pandas.ParquetDataset": ["pyarrow.parquet", "pyarrow.dataset"],
    "pandas.ExcelDataset": ["openpyxl"],
    "plotly.PlotlyDataset": ["plotly.express"],
    "matplotlib.MatplotlibDataset": ["matplotlib.backends.backend_agg"],
}
_AFFECTS_IMPORTS = re.compile(
    r"environ\[[^\]]*\]\s*=[^=]|environ\.(update|setdefault|pop)|putenv|dotenv|sys\.(path|modules)|warnings\.\w*filter"
    r"|__lazy_modules__"
)


def project_kernel_name(package: str) -> str:
    return f"nbrail_{package}".lower()


def project_launch(folder: str, caller: Caller, kernel: str | None = None) -> Launch:
    """`argv[0]` is the interpreter: that of `kernel`, else of the project's kernel, else of its .venv, else python3's.

    `folder` may be a frozen copy. Raises BadInput.
    """
    settings, root, kernels = read_settings(folder), working_path(folder), installed_kernels(caller)
    own = (project_kernel_name(settings.package), f"kedro_{settings.package}".lower())
    named = next((name for name in own if name in kernels), None)
    python = next(filter(os.path.exists, (f"{root}/{each}/bin/python" for each in (".venv", "venv"))), None)
    if python and not kernel and not named:
        spec = KernelSpec(name="", language="python", argv=[python, "-m", "ipykernel_launcher"])
    else:
        spec = choose_kernel(kernels, kernel, named or "python3", "python")[0]
    if not (launch := plan_launch(spec, caller, root)).is_python:
        raise BadInput(f"The kernel '{spec.name}' names no Python interpreter, which a Kedro project needs.")
    return dataclasses.replace(
        launch,
        spec=spec if spec.name else None,
        argv=[launch.argv[0], _MAIN],
        env=launch.env | NO_TELEMETRY,
        is_python_script=True,
        module_folder=str(settings.source),
    )


def project_kernel(folder: str, launch: Launch, home: Path) -> KernelSpec:
    """It needs no nbrail in the project's environment. Blocks, and raises BadInput."""
    settings = read_settings(folder)
    if unmet_requirements([Requirement("ipykernel")], launch):
        raise BadInput(f"A notebook needs ipykernel in the project's environment, and {launch.argv[0]} has none.")
    start = in_kernel.runtime_call("jobs.entry", "start_project_kernel", str(home), folder)
    arguments = ["-m", "ipykernel_launcher", "-f", "{connection_file}", f"--IPKernelApp.exec_lines={start}"]
    return KernelSpec(
        name=project_kernel_name(settings.package),
        display_name=f"Kedro ({settings.name})",
        language="python",
        argv=[launch.argv[0], *arguments],
        env=(launch.spec.env if launch.spec else {}) | NO_TELEMETRY,
        metadata={"debugger": True},
    )


def libraries_of(launch: Launch) -> list[str]:
    """Kedro, and those fork-safe libraries that the project imports, unless its code could affect their import."""
    source = Path(launch.module_folder or launch.cwd)
    packages = sorted(registry.parent for registry in source.glob("*/pipeline_registry.py"))
    scanned = [
        _scan(path, get_file_version(str(path))) for package in packages for path in sorted(package.rglob("*.py"))
    ]
    if None in scanned:
        return [*_KEDROS_OWN]
    catalogs = "".join(path.read_text(errors="replace") for path in Path(launch.cwd).glob("conf/**/catalog*.y*ml"))
    modules = {module for found in scanned for module in found or ()}
    kinds = sorted(set(_DATASET.findall(catalogs)))
    # A template holds the modules before the first that fails, so the likeliest to fail come late.
    datasets = [
        *(f"kedro_datasets.{kind}" for kind in kinds),
        *(each for kind in kinds for each in _NEEDED_BY.get(kind, ())),
    ]
    return [*_KEDROS_OWN, *_KEDROS_LIBRARIES, *sorted(modules), *datasets, f"{boot.PACKAGE}.kedro.warming"]


@functools.lru_cache(maxsize=4096)
def _scan(path: Path, _version: int) -> list[str] | None:
    try:
        text = path.read_text("utf-8-sig", "replace")
        imports = [each for each in ast.parse(text).body if isinstance(each, ast.Import | ast.ImportFrom)]
    except (OSError, SyntaxError, ValueError):
        return []
    if _AFFECTS_IMPORTS.search(text):
        return None
    return [module for statement in imports for module in leading_imports([ast.unparse(statement)])]
