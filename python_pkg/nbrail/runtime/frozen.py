"""Code that runs from a frozen copy, as if it stood in the project.

A copy mirrors absolute paths: /work/etl.py is frozen as <home>/frozen/<id>.nbrail-frozen/work/etl.py.
"""

from __future__ import annotations

import os
import sys
from importlib.machinery import PathFinder, SourceFileLoader

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

SUFFIX = ".nbrail-frozen"
# Beside each shell script of a copy stands the form in which it runs.
SHELL_SUFFIX = ".nbrail.sh"
# At the top of a copy whose R code calls `source`.
R_PROFILE = "nbrail-profile.R"
# At the top of a copy: the digests of the working code files at the time of the deployment.
MANIFEST_NAME = "working-code.manifest"
# The active snapshot, for child processes.
SNAPSHOT_VARIABLE = "NBRAIL_SNAPSHOT"

_adopted = ""


def copy_folder(home: str | os.PathLike[str], copy_id: str) -> str:
    return os.path.join(home, "frozen", copy_id + SUFFIX)


def working_path(path: str | os.PathLike[str]) -> str:
    """Where a frozen file stands in the project. Any other path is given back."""
    _, found, rest = f"{os.fspath(path)}/".rpartition(f"{SUFFIX}/")
    return f"/{rest[:-1]}" if found else os.fspath(path)


def shell_arguments(path: str) -> list[str]:
    """Those that have a shell run this script. A frozen one takes itself for the working file, to find its data."""
    import shlex

    if not (copy := _copy_holding(path)):
        return [path]
    script = shlex.quote(path + SHELL_SUFFIX)
    return ["-c", f'nbrail_copy={shlex.quote(copy)}; eval "$(cat {script} || echo exit 1)"', working_path(path)]


def r_variables(path: str, env: dict[str, str]) -> dict[str, str]:
    """Those that have R's `source` prefer the copy, if `path` is frozen."""
    if not (copy := _copy_holding(path)) or not os.path.exists(profile := f"{copy}/{R_PROFILE}"):
        return {}
    return {"R_PROFILE_USER": profile, "NBRAIL_R_PROFILE": env.get("R_PROFILE_USER", "")}


def _copy_holding(path: str) -> str:
    return path.removesuffix(working_path(path))


def adopt(path: str) -> str:
    """If `path` is frozen, imports prefer its copy from now on. Gives the path that the user's code should see."""
    copy, found, _ = f"{path}/".rpartition(f"{SUFFIX}/")
    # A staged job works inside its copy, and knows of no project.
    if not found or f"{os.getcwd()}/".startswith(copy + found):
        return path
    if _adopted != copy + SUFFIX:
        _activate_snapshot(copy + SUFFIX)
        _pass_snapshot_to_child_processes()
    return working_path(path)


def activate_in_child_process() -> None:
    """Prefer the snapshot of the step that started this interpreter, as a worker of a process pool must."""
    import runpy

    program = getattr(sys, "argv", ["-c"])[0]
    # `python train.py` runs the working file, which must get the working modules.
    if os.path.isfile(program) and not os.path.abspath(program).startswith(os.path.join(sys.prefix, "")):
        os.environ.pop(SNAPSHOT_VARIABLE, None)
    if not (snapshot_directory := os.environ.get(SNAPSHOT_VARIABLE)):
        return
    _activate_snapshot(snapshot_directory)
    run_working_path = runpy.run_path

    def run_path(path_name: str, init_globals: Any = None, run_name: str | None = None) -> dict[str, Any]:
        """multiprocessing imports the parent's main script by its path."""
        snapshot_path = code_path(os.path.abspath(path_name))
        if run_name != "__mp_main__" or not os.path.isfile(snapshot_path):
            return run_working_path(path_name, init_globals, run_name)
        module = sys.modules[run_name] = type(sys)(run_name)
        _Loader(run_name, snapshot_path).exec_module(module)
        return vars(module)

    runpy.run_path = run_path


def _activate_snapshot(snapshot_directory: str) -> None:
    global _adopted
    if not _adopted:
        sys.meta_path.insert(sys.meta_path.index(PathFinder), _Finder())
    _adopted = snapshot_directory


def _pass_snapshot_to_child_processes() -> None:
    """A worker that is spawned, not forked, inherits the environment but no import hook."""
    site_directory = os.path.join(os.path.dirname(os.path.abspath(__file__)), "worker_site")
    search_path = [
        entry for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry not in ("", site_directory)
    ]
    os.environ.update({SNAPSHOT_VARIABLE: _adopted, "PYTHONPATH": os.pathsep.join([site_directory, *search_path])})


def code_path(path: str) -> str:
    """Where this process reads the code or configuration that stands at `path` in the project."""
    return _adopted + path


def adopt_in(shell: Any) -> None:
    """Has IPython's `%run` prefer the adopted copy. The file's `__file__` and `sys.argv` stay the project's."""
    if not _adopted or "safe_execfile" in vars(shell):
        return
    run = shell.find_line_magic("run")
    find = sys.modules["IPython.utils.path"].get_py_filename

    def copy_of(path: str) -> str | None:
        folder, name = os.path.split(os.path.expanduser(path))
        copy = code_path(os.path.join(os.path.realpath(folder), name))
        return copy if os.path.isfile(copy) else None

    def find_either(name: str) -> str:
        return next((os.path.abspath(each) for each in (name, f"{name}.py") if copy_of(each)), None) or find(name)

    def preferring_copy(execute: Any) -> Any:
        def execute_copy(path: str, *arguments: Any, **options: Any) -> Any:
            from IPython.utils.syspathcontext import prepended_to_syspath

            with prepended_to_syspath(os.path.dirname(os.path.abspath(path))):
                return execute(copy_of(path) or path, *arguments, **options)

        return execute_copy

    shell.register_magic_function(lambda line: run(line, file_finder=find_either), "line", "run")
    for name in ("safe_execfile", "safe_execfile_ipy"):
        setattr(shell, name, preferring_copy(getattr(shell, name)))


class _Loader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        # Data is often looked for beside `__file__`. Tracebacks still quote the copy.
        module.__file__ = working_path(self.path)
        super().exec_module(module)

    def set_data(self, *_: object, **__: object) -> None:
        """A copy never changes, so it gets no bytecode."""


class _Finder:
    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        folders = [os.path.realpath(each) for each in (sys.path if path is None else path) if isinstance(each, str)]
        spec = PathFinder.find_spec(name, [each for folder in folders for each in (code_path(folder), folder)])
        if spec and spec.origin and spec.origin.startswith(_adopted) and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _Loader(name, spec.origin)
            if spec.submodule_search_locations is not None:
                spec.submodule_search_locations = [working_path(os.path.dirname(spec.origin))]
            return spec
        if spec and spec.loader is None and not PathFinder.find_spec(name, folders):
            return spec  # A folder of modules that is gone from the project.
        return None
