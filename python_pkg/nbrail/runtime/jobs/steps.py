"""A job's .sql and .py files."""

from __future__ import annotations

import inspect
import logging
import os
import re
import sys
import types
from typing import TYPE_CHECKING

from ..frozen import working_path
from .errors import UserCodeError, VdkConfigurationError
from .results import summary

if TYPE_CHECKING:
    from .context import Context
    from .job_input import JobInput


def run_sql(path: str, context: Context) -> None:
    name = os.path.basename(path)
    try:
        with open(path, encoding="utf-8-sig") as file:
            sql = file.read()
    except UnicodeDecodeError:
        raise UserCodeError(f"{name} is not UTF-8 text.") from None
    # Not the statement's text, in which substituted values would reach the log.
    for line, result in context.job.script(sql, name):
        print(f"Statement at line {line}: {summary(result)}", flush=True)


def run_python(path: str, context: Context, job_input: JobInput) -> None:
    """Loads the file as a module of its own, apart from any import of it, and calls its `run`."""
    name = os.path.basename(path)
    _show_logging(context)
    module = types.ModuleType("step_" + re.sub(r"\W", "_", os.path.splitext(name)[0]))
    module.__file__ = working_path(os.path.abspath(path))
    with open(path, "rb") as file:
        code = compile(file.read(), os.path.abspath(path), "exec", dont_inherit=True)
    # Dataclasses and pickle look for a class's module there.
    sys.modules[module.__name__] = module
    sys.path.insert(0, context.folder)
    try:
        exec(code, vars(module))
        run = getattr(module, "run", None)
        if not inspect.isfunction(run):
            print(f"{name} has no function run(job_input), so only its top-level code ran.")
        elif inspect.iscoroutinefunction(run) or inspect.isgeneratorfunction(run) or not _takes_job_input(run):
            raise UserCodeError(f"In {name}, run must be a plain function of one parameter: def run(job_input).")
        else:
            run(job_input=job_input)
    finally:
        if context.folder in sys.path:
            sys.path.remove(context.folder)


def _takes_job_input(run: types.FunctionType) -> bool:
    try:
        inspect.signature(run, follow_wrapped=False).bind(job_input=None)
    except TypeError:
        return False
    return True


def _show_logging(context: Context) -> None:
    """VDK jobs report through `logging`, and count on its being set up."""
    level = (context.job.settings.get("log_level_vdk") or "INFO").upper()
    if not isinstance(logging.getLevelName(level), int):
        raise VdkConfigurationError("The setting log_level_vdk must be DEBUG, INFO, WARNING, ERROR or CRITICAL.")
    logging.basicConfig(level=level, stream=sys.stdout, format="%(levelname)s %(name)s: %(message)s")
