"""What a file takes: its parameters, and the environment variables that its code reads. Told from text alone."""

import contextlib
import os
import re
from pathlib import Path

from nbrail.errors import BadInput
from nbrail.formats.notebook import NotebookReader
from nbrail.formats.parameters.field_text import add_default_texts
from nbrail.model.document import FileFacts
from nbrail.model.pipeline import Pipeline, Step

from .source import Confine, read_text

_NAME = r"([A-Za-z_][A-Za-z0-9_]*)"
_QUOTED = rf"""\s*(?:\w+\s*=\s*)?["']{_NAME}["']"""
_READS = {
    "python": re.compile(
        rf"\b(?:getenv|environ\.(?:get|setdefault|pop))\({_QUOTED}"
        rf"|\benviron\[{_QUOTED}\s*\](?!\s*=[^=])"
        rf"""|["']{_NAME}["']\s+(?:not\s+)?in\s+(?:os\.)?environ\b"""
        rf"|%env[ \t]+{_NAME}[ \t]*$",
        re.MULTILINE,
    ),
    "r": re.compile(rf"\bSys\.getenv\({_QUOTED}"),
    "shell": re.compile(rf"(?<!\\)\$\{{?{_NAME}"),
}
_READS["bash"] = _READS["shell"]
_COMMENT_LINE = re.compile(r"^[ \t]*#.*", re.MULTILINE)
# `ROWS=${ROWS:-10}` sets a variable, but reads it first.
_SET_IN_SHELL = re.compile(rf"(?<![\w$-]){_NAME}=(?!\"?\$\{{?\1\b)|\b(?:for|read(?: -\w+)*) {_NAME}")


def facts_of(pipeline: Pipeline, notebooks: NotebookReader, confine: Confine) -> FileFacts:
    """A step whose file cannot be read adds nothing."""
    names: dict[str, None] = {}
    seen: set[str] = set()
    pipelines = [pipeline]
    for each in pipelines:
        for step in each.steps:
            if (file := os.path.join(each.folder, step.file)) in seen:
                continue
            seen.add(file)
            if step.pipeline:
                pipelines.append(step.pipeline)
            elif step.kind == "notebook" or step.kind in _READS:
                with contextlib.suppress(BadInput):
                    confine(file)
                    names |= dict.fromkeys(_env_names(*_code_of(step, Path(file), notebooks)))
    return FileFacts(parameters=add_default_texts(pipeline.parameters), env_names=list(names))


def _code_of(step: Step, path: Path, notebooks: NotebookReader) -> tuple[str, str]:
    """The code that runs, and its language."""
    if step.kind != "notebook":
        return read_text(path).replace("\r\n", "\n"), step.kind
    notebook = notebooks.read(path)
    return "\n".join(cell.source for cell in notebook.cells if notebook.runs(cell)), notebook.language


def _env_names(code: str, language: str) -> list[str]:
    if not (pattern := _READS.get(language)):
        return []
    code = _COMMENT_LINE.sub("", code)
    own = {"".join(groups) for groups in _SET_IN_SHELL.findall(code)} if pattern is _READS["shell"] else set()
    return [name for found in pattern.finditer(code) if (name := "".join(found.groups(""))) not in own]
