"""The circumstances of a scheduled run. Nothing here comes from the shell that started the service."""

import contextlib
import io
import json
import os
import pwd
import sys
from pathlib import Path

lazy from dotenv.parser import parse_stream
lazy from dotenv.variables import parse_variables

from nbrail.errors import BadInput
from nbrail.kernels.specs import installed_kernels
from nbrail.model.request import Caller, KernelSpec
from nbrail.model.schedule import Circumstances

_SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin"
_PROJECT_MARKS = (".git", "pyproject.toml")


def circumstances_of(caller: Caller, home: Path) -> Circumstances:
    # A kernel's variables may hold secrets, so each run reads them from its kernel.json.
    kernels = [spec.model_copy(update={"env": {}}) for spec in installed_kernels(caller).values()]
    limits = caller.limits.model_copy(update={"cpus": []})
    return Circumstances(home=str(home), python=sys.executable, limits=limits, root=caller.root, kernels=kernels)


def after_edit(made_by: Circumstances, editor: Circumstances) -> Circumstances:
    """An edit from another installation must not move a schedule to other packages, unless its own are gone."""
    if not os.path.exists(made_by.python):
        return editor
    installed = (spec for spec in made_by.kernels if os.path.isdir(spec.resource_dir))
    kernels = {spec.name: spec for spec in (*editor.kernels, *installed)}
    return made_by.model_copy(update={"root": editor.root or made_by.root, "kernels": list(kernels.values())})


def scheduled_caller(made_by: Circumstances, target: str, variables: dict[str, str], today: str) -> Caller:
    """It blocks, and raises BadInput."""
    env, folder = build_base_env(made_by), folder_of(target)
    # So that a step which starts a run of its own finds this service.
    env |= {name: os.environ[name] for name in ("NBRAIL_HOME", "NBRAIL_STORE_URL") if name in os.environ}
    env |= read_dotenv(folder, made_by.root, env) | variables
    caller = Caller(env=env, cwd=folder, limits=made_by.limits, today=today, root=made_by.root)
    kernels = installed_kernels(caller) | {spec.name.lower(): _with_variables(spec) for spec in made_by.kernels}
    caller.kernels = [_on_interpreter(spec, made_by.python) for spec in kernels.values()]
    return caller


def build_base_env(made_by: Circumstances) -> dict[str, str]:
    return {**_user_variables(), "LANG": "C.UTF-8", "PATH": f"{os.path.dirname(made_by.python)}:{_SYSTEM_PATH}"}


def _user_variables() -> dict[str, str]:
    try:
        user = pwd.getpwuid(os.getuid())
    except KeyError:  # A container may run under a number that has no account.
        return {name: os.environ[name] for name in ("HOME", "USER", "LOGNAME") if name in os.environ}
    return {"HOME": user.pw_dir, "USER": user.pw_name, "LOGNAME": user.pw_name}


def folder_of(target: str) -> str:
    return target if os.path.isdir(target) else os.path.dirname(target)


def read_dotenv(folder: str, root: str | None, base: dict[str, str]) -> dict[str, str]:
    if not (path := _find_dotenv(Path(folder), root)):
        return {}
    try:
        text = path.read_text("utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        raise BadInput(f"Cannot read {path}: {getattr(error, 'strerror', 'it is not saved as UTF-8')}.") from None
    values: dict[str, str] = {}
    for line in parse_stream(io.StringIO(text)):
        if line.error or "=" in (line.key or "") or "\0" in line.original.string:
            blank = line.original.string[: -len(line.original.string.lstrip())].count("\n")
            raise BadInput(f"{path}, line {line.original.line + blank}: expected NAME=value.")
        if line.key and line.value is not None:
            # The library's own reader would fill ${NAME} from this process.
            values[line.key] = "".join(atom.resolve(base | values) for atom in parse_variables(line.value))
    return values


def is_project_root(directory: Path) -> bool:
    return any(os.path.exists(directory / mark) for mark in _PROJECT_MARKS)


def _find_dotenv(folder: Path, root: str | None) -> Path | None:
    """The nearest, up to the project's top. Where no top can be told, only the folder's own counts."""
    folders = [folder, *folder.parents]
    tops = (depth for depth, each in enumerate(folders) if str(each) == root or is_project_root(each))
    return next((each / ".env" for each in folders[: next(tops, 0) + 1] if os.path.isfile(each / ".env")), None)


def _with_variables(spec: KernelSpec) -> KernelSpec:
    with contextlib.suppress(OSError, ValueError):
        saved = json.loads(Path(spec.resource_dir, "kernel.json").read_bytes())
        return KernelSpec.model_validate({**spec.model_dump(), "env": saved.get("env", {})})
    return spec


def _on_interpreter(spec: KernelSpec, python: str) -> KernelSpec:
    """A bare `python` is that of the installation which made the schedule, whichever one's service runs it."""
    is_bare = bool(spec.argv) and spec.argv[0].rstrip("0123456789.") == "python"
    return spec.model_copy(update={"argv": [python, *spec.argv[1:]]}) if is_bare else spec
