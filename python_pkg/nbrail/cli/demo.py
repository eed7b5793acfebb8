"""`nbrail demo`."""

import importlib.util
import os
import shutil
import sys
from argparse import Namespace
from pathlib import Path

import nbrail
from nbrail.errors import BadInput
from nbrail.service.client import Client

from .output import print_out
from .run import report, run_to_end

_PROJECT = Path(nbrail.__file__).with_name("demo")
_FIRST_TARGET = "wine.ipynb"
_OTHER_TARGETS = ["models/compare.rail.yaml", "cellar"]


def demo(arguments: Namespace) -> int:
    if missing := [name for name in ("matplotlib", "pandas", "sklearn") if not importlib.util.find_spec(name)]:
        raise BadInput(f"The demo needs {', '.join(missing)}. Install nbrail with its 'demo' extra.")
    folder = Path(arguments.folder).absolute()
    try:
        _copy_missing_files(folder)
    except OSError as error:
        raise BadInput(f"Cannot copy the demo to {error.filename}: {error.strerror}.") from None
    print_out(f"The demo is in {folder}")
    code = 0
    with Client() as client:
        for target in (_FIRST_TARGET, *_OTHER_TARGETS):
            run = run_to_end(client, "start_run", {"request": {"target": str(folder / target)}})
            if code := report(run, as_json=False):
                break
    if code or arguments.no_lab:
        return code
    os.chdir(folder)
    as_root = ["--allow-root"] if os.geteuid() == 0 else []
    os.execv(
        sys.executable,
        [sys.executable, "-m", "jupyterlab", f"--LabApp.default_url=/lab/tree/{_FIRST_TARGET}", *as_root],
    )


def _copy_missing_files(folder: Path) -> None:
    """What is there already may hold the user's edits."""
    for source in _PROJECT.rglob("*"):
        copy = folder / source.relative_to(_PROJECT)
        if source.is_file() and "__pycache__" not in source.parts and not copy.exists():
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, copy)
