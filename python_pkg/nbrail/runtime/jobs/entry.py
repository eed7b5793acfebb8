"""Where nbrail enters a data job. Every notebook run comes through here, so all that can wait is loaded on use."""

from __future__ import annotations

import builtins
import os
import sys

from ..frozen import adopt, adopt_in
from ..map_keys import decode_map_keys
from . import vdk_modules
from .context import Context
from .errors import SkipRemainingStepsException
from .job_input import JobInput
from .notebook import Notebook

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

__all__ = [
    "SkipRemainingStepsException",
    "begin_attempt",
    "begin_notebook",
    "close",
    "end_step",
    "load_extension",
    "run_python_step",
    "run_sql_step",
    "start_project_kernel",
]

_current: tuple[Context, JobInput] | None = None
_notebook: Notebook | None = None
# The Kedro project that this kernel was registered for.
_project: str | None = None


def begin_notebook(shell: Any, folder: str, arguments: dict[str, Any], state_home: str, run_id: str) -> None:
    """Gives a notebook of a run `job_input` and the magics. The notebooks of one job get the same object."""
    context, job_input = _enter(folder, arguments, state_home, run_id)
    adopt_in(shell)
    # A notebook finds the modules of its working directory already.
    if context.folder not in sys.path and os.path.realpath(context.folder) != os.getcwd():
        sys.path.insert(0, context.folder)
    notebook = _attach(shell, context, job_input, live=False)
    if _project:
        notebook.load(_project)
    elif path := os.environ.get("NBRAIL_CATALOG"):
        from ..kedro.catalogs import offer

        offer(shell, path)


def begin_attempt(retry_journal_path: str) -> None:
    """Call after `begin_notebook` for a step with `retries`. All its attempts get the same `retry_journal_path`."""
    from .retries import RetryJournal

    assert _current
    _current[0].retry_journal = RetryJournal(retry_journal_path)


def load_extension(shell: Any, state_home: str) -> None:
    """`%load_ext nbrail`. In a live notebook, the job is the kernel's working directory."""
    notebook = _notebook
    if notebook is None or notebook.shell is not shell:
        notebook = _attach(shell, *_enter(os.getcwd(), {}, state_home, f"live-{os.urandom(6).hex()}"), live=True)
    notebook.load(_project)


def start_project_kernel(state_home: str, project: str) -> None:
    """In a run, the project waits for `begin_notebook`, which knows whether its code is a frozen copy."""
    global _project
    _project = project
    if "NBRAIL_RUN_ID" not in os.environ:
        load_extension(vars(builtins)["get_ipython"](), state_home)


def run_sql_step(path: str, folder: str, arguments: dict[str, Any], state_home: str, run_id: str) -> None:
    from .steps import run_sql

    run_sql(path, _enter(folder, arguments, state_home, run_id)[0])


def run_python_step(path: str, folder: str, arguments: dict[str, Any], state_home: str, run_id: str) -> None:
    from .steps import run_python

    run_python(path, *_enter(folder, arguments, state_home, run_id))


def end_step() -> None:
    """When it returns, all that was sent is stored."""
    if _current and (job := _current[0].job_if_used):
        job.end_step()
    if _current and (journal := _current[0].retry_journal):
        _current[0].retry_journal = None
        journal.delete()


def close() -> None:
    """Stores what waits, and closes connections. They open again on use."""
    if _current and (job := _current[0].job_if_used):
        job.close()


def _enter(folder: str, arguments: dict[str, Any], state_home: str, run_id: str) -> tuple[Context, JobInput]:
    global _current
    context = Context(adopt(folder), decode_map_keys(arguments), state_home, run_id)
    if _current is None or _identity(_current[0]) != _identity(context):
        close()
        _current = context, JobInput(context)
    vdk_modules.install(lambda shell: load_extension(shell, state_home))
    return _current


def _identity(context: Context) -> tuple[str, str, str]:
    return context.folder, context.state_home, context.run_id


def _attach(shell: Any, context: Context, job_input: JobInput, live: bool) -> Notebook:
    global _notebook
    if _notebook is not None:
        _notebook.detach()
    _notebook = Notebook(shell, context, job_input, live)
    return _notebook
