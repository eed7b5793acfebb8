"""What a Python kernel does for nbrail before a step's first cell, and after its last."""

from __future__ import annotations

import builtins
import functools
import glob
import json
import os
import signal
import threading
from typing import Any

from .jobs import entry
from .tracing import python_tracer
from .tracing.access_log import BASE_SEGMENT
from .usage_errors import report_usage_error

_inputs_at_hold = 0


def begin(trace_path: str, traces_syscalls: bool, job: dict[str, Any], wrapped: str | None, reset: bool) -> None:
    """`wrapped` is a .sql or .py file, which the step's one cell will run by calling `run_step`."""
    shell = vars(builtins)["get_ipython"]()
    if reset:  # The notebooks of a job share a process, but not their variables.
        shell.reset(new_session=True)
    shell.events.register("post_run_cell", report_usage_error)
    is_first_step = not python_tracer.is_started()
    python_tracer.start(trace_path, traces_syscalls)
    if is_first_step:
        shell.events.register("pre_run_cell", _enter_cell)
        # The startup files ran before tracing began.
        startup_directory = os.path.abspath(shell.profile_dir.startup_dir)
        for path in glob.glob(os.path.join(glob.escape(startup_directory), "*.*py")):
            python_tracer.get_log().record_read(path)
    retry_journal_path = job.pop("retry_journal_path")
    entry.begin_notebook(shell, **job)
    if retry_journal_path:
        entry.begin_attempt(retry_journal_path)
    if wrapped:
        run = entry.run_sql_step if wrapped.lower().endswith(".sql") else entry.run_python_step
        shell.user_ns["run_step"] = functools.partial(run, wrapped, **job)


def _enter_cell(info: Any) -> None:
    """Code that is typed into a held kernel stays unrecorded."""
    if python_tracer.get_log().segment is not None:
        python_tracer.set_segment(getattr(info, "cell_id", None) or BASE_SEGMENT)


def end() -> None:
    python_tracer.set_segment(BASE_SEGMENT)
    # ipykernel ignores SIGINT between cells. With it, an exit that waits for a thread can go on to close open files.
    threading._register_atexit(signal.signal, signal.SIGINT, signal.default_int_handler)  # type: ignore[attr-defined]
    entry.end_step()


def pause(hold: bool) -> None:
    """The kernel stays. It writes what it would at its exit and, if it is held, lets go of its databases."""
    global _inputs_at_hold
    python_tracer.write_report()
    if hold:
        _inputs_at_hold = len(_inputs())
        python_tracer.set_segment(None)
        entry.close()


def resume(trace_path: str, changes: dict[str, list[str | None]], typed_path: str) -> None:
    """`changes` holds the old and new value of each variable that differs in the resumed run. None is unset."""
    with open(typed_path, "w", encoding="utf-8") as file:
        json.dump(_inputs()[_inputs_at_hold:], file)
    for name, (old_value, new_value) in changes.items():
        if os.environ.get(name) != old_value:  # The notebook has set it, and would do so again.
            continue
        if new_value is None:
            del os.environ[name]
        else:
            os.environ[name] = new_value
    python_tracer.start(trace_path, traces_syscalls=False)


def _inputs() -> list[str]:
    return list(vars(builtins)["get_ipython"]().history_manager.input_hist_raw)
