"""Opens a Kedro project, without leaving anything in it."""

from __future__ import annotations

import atexit
import functools
import importlib
import importlib.machinery as machinery
import inspect
import os
import re
import shutil
import sys
import tempfile
import traceback
from pathlib import Path
from types import CodeType
from typing import Any

from .. import frozen
from ..credentials import is_credential_file
from ..map_keys import decode_map_keys
from ..tracing import python_tracer
from ..tracing.access_log import SESSION_SEGMENT
from .plain_output import ignore_kedros_own_warnings, log_plainly, plain_tracebacks

DEFAULT_PIPELINE = "__default__"
# Names a folder that the service removes, for a process that it kills once it has answered.
SCRATCH = "NBRAIL_SCRATCH"
NO_TELEMETRY = {"KEDRO_DISABLE_TELEMETRY": "true"}


class Project:
    def __init__(
        self,
        folder: str,
        env: str | None = None,
        params: dict[str, Any] | None = None,
        conf_source: str | None = None,
    ) -> None:
        """`folder` may be a frozen copy. A dotted name in `params` stands for a nested key."""
        os.environ.update(NO_TELEMETRY)
        self.root = os.path.realpath(frozen.adopt(folder))
        self.env = env or os.environ.get("KEDRO_ENV")
        self.params = nested(decode_map_keys(params or {}))
        _import_from_source(self.root)
        ignore_kedros_own_warnings()
        log_plainly()
        with plain_tracebacks():
            from kedro.framework.project import pipelines, settings
            from kedro.framework.startup import bootstrap_project

            self.metadata = bootstrap_project(Path(self.root))
        self.pipelines: Any = pipelines
        self.settings: Any = settings
        self.conf_source = _configuration(self.root, conf_source or settings.CONF_SOURCE)

    def pipeline(self, name: str | None) -> Any:
        return self.pipelines[name or DEFAULT_PIPELINE]

    def config_loader(self) -> Any:
        """Unlike a session's, it comes without any hook having fired."""
        return self.settings.CONFIG_LOADER_CLASS(
            conf_source=self.conf_source, env=self.env, runtime_params=self.params, **self.settings.CONFIG_LOADER_ARGS
        )

    def new_session(self) -> Any:
        from kedro.framework.session import KedroSession

        create = getattr(self.settings, "SESSION_CLASS", KedroSession).create  # The first 1.x have no such setting.
        with python_tracer.trace_thread(SESSION_SEGMENT):
            return create(self.root, env=self.env, conf_source=self.conf_source, **self._params_for(create))

    def run(self, session: Any, *arguments: Any, **options: Any) -> Any:
        return type(session).run(session, *arguments, **{**self._params_for(type(session).run), **options})

    def _params_for(self, method: Any) -> dict[str, Any]:
        """One kind of session takes them when it is made, and the other for each run."""
        return {"runtime_params": self.params} if "runtime_params" in inspect.signature(method).parameters else {}


def forget_modules(root: str) -> None:
    """So that a project that is opened later in this process is read anew."""
    files = {name: getattr(module, "__dict__", {}).get("__file__") for name, module in list(sys.modules.items())}
    for name in [name for name, file in files.items() if name != "__main__" and is_own(str(file), root)]:
        if not name.startswith(("nbrail", "_nbrail")):
            del sys.modules[name]
    sys.path[:] = [
        each for each in sys.path if not is_own(f"{each}/", root) or not any(Path(each).glob("*/pipeline_registry.py"))
    ]
    importlib.invalidate_caches()


def nested(params: dict[str, Any]) -> dict[str, Any]:
    tree: dict[str, Any] = {}
    for name, value in sorted(params.items()):
        *parents, key = name.split(".")
        branch = tree
        for parent in parents:
            branch[parent] = dict(branch[parent]) if isinstance(branch.get(parent), dict) else {}
            branch = branch[parent]
        branch[key] = value
    return tree


def is_project(folder: str | Path) -> bool:
    """Kedro need not be installed."""
    try:
        return bool(
            re.search(rb"(?m)^(\xef\xbb\xbf)?[ \t]*\[ *tool\.kedro *\]", Path(folder, "pyproject.toml").read_bytes())
        )
    except OSError:
        return False


def find_root(folder: str) -> str | None:
    return next((str(each) for each in (Path(folder), *Path(folder).parents) if is_project(each)), None)


def user_frames(error: BaseException, root: str) -> list[traceback.FrameSummary]:
    """Those in the project's own code, of the error and of what caused it."""
    cause = error.__cause__
    frames = [*traceback.extract_tb(error.__traceback__), *(user_frames(cause, root) if cause else ())]
    return [frame for frame in frames if is_own(frame.filename, root)]


def is_own(file: str, root: str) -> bool:
    return frozen.working_path(file).startswith(f"{root}/") and "-packages/" not in file


class _SourceOnly(machinery.SourceFileLoader):
    """Bytecode would litter the project, and Python would trust it after an edit within the same second."""

    def get_code(self, fullname: str) -> CodeType:
        return compile(self.get_data(self.path), self.path, "exec", dont_inherit=True)


@functools.cache
def _import_from_source(root: str) -> None:
    def find_in(folder: str) -> machinery.FileFinder:
        if not is_own(f"{folder}/", root) or not os.path.isdir(folder):
            raise ImportError
        native = machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES
        return machinery.FileFinder(folder, native, (_SourceOnly, machinery.SOURCE_SUFFIXES))

    sys.path_hooks.insert(0, find_in)
    for folder in [each for each in sys.path_importer_cache if is_own(f"{each}/", root)]:
        del sys.path_importer_cache[folder]


def _configuration(root: str, source: str) -> str:
    """A deployed version has its own configuration, but the project's credentials and `local` environment."""
    working = source if "://" in source else os.path.join(root, source)
    copy = frozen.code_path(working)
    if copy == working or not os.path.isdir(copy):
        return working
    merged = Path(tempfile.mkdtemp(prefix="nbrail-conf-", dir=os.environ.get(SCRATCH)))
    atexit.register(shutil.rmtree, merged, ignore_errors=True)
    files = {path.relative_to(copy): path for path in Path(copy).rglob("*")}
    for path in Path(working).rglob("*"):
        parts = path.relative_to(working).parts
        if parts[0] == "local" or (path.is_file() and is_credential_file(path, root)):
            files[Path(*parts)] = path
    for name, path in files.items():
        (merged / (name if path.is_dir() else name.parent)).mkdir(parents=True, exist_ok=True)
        if not path.is_dir():
            (merged / name).symlink_to(path)
    return str(merged)
