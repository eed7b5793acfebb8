"""What the magics do. Each function has its magic's name, in lower case."""

from __future__ import annotations

import json
import os
import re
import shlex
from typing import TYPE_CHECKING, Any

from ..map_keys import decode_map_keys
from .errors import UserCodeError
from .results import as_table, summary

if TYPE_CHECKING:
    from .job_input import JobInput
    from .notebook import Notebook

_SQL_OPTION = re.compile(r"(?P<variable>[^\W\d]\w*)\s*<<|(?<!\S)(?:-d|--database)[\s=]+(?P<database>\S+)")
_WRITE_STATEMENT = re.compile(
    r"\s*(?:insert\s+into|delete\s+from|update\s+\S+\s+set"
    r"|(?:create|drop|alter|truncate)\s+(?:\w+\s+){0,2}(?:table|view))\b",
    re.IGNORECASE,
)
_ARGUMENTS_OPTION = re.compile(r"""(?<!\S)(?:-a|--arguments)[\s=]+(['"]?)""")
_RELOAD_OPTIONS = {"-p": "--path", "-n": "--name", "-t": "--template", "-l": "--log-level-vdk"}


def railsql(notebook: Notebook, line: str, cell: str) -> Any:
    if unknown := _SQL_OPTION.sub("", line).strip():
        raise UserCodeError(f"%%railsql takes `VARIABLE <<` and `--database NAME`, not `{unknown}`. SQL goes below.")
    return vdksql(notebook, line, cell)


def vdksql(notebook: Notebook, line: str, cell: str) -> Any:
    """As in VDK, other words on the first line are ignored, unless they begin a statement that would be lost."""
    if _WRITE_STATEMENT.match(line):
        raise UserCodeError(
            f"%%vdksql does not execute its first line, `{line.strip()}`. Move that SQL to the next line."
        )
    options = {key: text for match in _SQL_OPTION.finditer(line) for key, text in match.groupdict().items() if text}
    job, variables = notebook.context.job, notebook.shell.user_ns
    database = job.fill(options["database"]) if "database" in options else None
    # The blank line stands for the magic's own, so that errors count lines as the editor does.
    for _, result in job.script(f"\n{cell}", "SQL cell", database, variables):
        last = result
    if "variable" in options:
        variables[options["variable"]] = as_table(last)
    elif last.columns is not None:
        return as_table(last)
    else:
        print(f"{summary(last).capitalize()}.")
    return None


def vdkingest(notebook: Notebook, line: str, cell: str) -> None:
    from .ingestion.flows import run_flows

    run_flows(notebook.context.job, cell)


class VdkControl:
    """The variable `VDK` of VDK's setup cell."""

    def __init__(self, notebook: Notebook) -> None:
        self._notebook = notebook

    def get_initialized_job_input(self) -> JobInput:
        return self._notebook.job_input

    def finalize(self) -> None:
        """Stores all that was sent, and closes connections. They open again on use."""
        if job := self._notebook.context.job_if_used:
            job.close()


def reload_vdk(notebook: Notebook, line: str) -> None:
    """In a run, the job's folder and arguments are the run's, whatever the line says."""
    if notebook.live:
        arguments, line = _take_arguments(line)
        options = _reload_options(line)
        folder = os.path.abspath(os.path.expanduser(options.get("--path", ".")))
        if not os.path.isdir(folder):
            raise UserCodeError(f"--path names {folder}, which is not a folder.")
        context = notebook.context
        context.restart()
        context.folder, context.arguments = folder, arguments
        context.name = options.get("--name") or os.path.basename(folder)
    notebook.shell.push({"VDK": VdkControl(notebook)})


def _take_arguments(line: str) -> tuple[dict[str, Any], str]:
    """The JSON may be bare or quoted. Gives the rest of the line too."""
    match = _ARGUMENTS_OPTION.search(line)
    if not match:
        return {}, line
    try:
        arguments, end = json.JSONDecoder().raw_decode(line, match.end())
    except ValueError:
        arguments = None
    if not isinstance(arguments, dict):
        raise UserCodeError('--arguments takes a JSON object, such as {"day": "2030-01-31"}.')
    return decode_map_keys(arguments), line[: match.start()] + line[end:].removeprefix(match[1])


def _reload_options(line: str) -> dict[str, str]:
    words = [part for word in shlex.split(line) for part in (word.split("=", 1) if word[:1] == "-" else [word])]
    options = {_RELOAD_OPTIONS.get(name, name): value for name, value in zip(words[::2], words[1::2])}
    if len(words) % 2 or not set(options) <= set(_RELOAD_OPTIONS.values()):
        raise UserCodeError("%reload_VDK takes --path DIR, --name NAME and --arguments JSON.")
    return options
