"""Finds the files that code opens by their paths, with `%run` or `source`, and makes shell scripts take frozen ones."""

import os
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from nbrail.engine.deployed_code import ENVIRONMENT_FILE
from nbrail.runtime.credentials import is_credential_file
from nbrail.runtime.frozen import SHELL_SUFFIX

_ENDINGS = {"python": (".py", ".ipy", ".ipynb"), "r": (".r",), "shell": (".sh", ".bash")}

_QUOTED = r""""[^"\n]*"|'[^'\n]*'"""
_RUN = re.compile(rf"^[ \t]*%run(?P<options>(?:[ \t]+-\w+)*)[ \t]+(?P<name>{_QUOTED}|\S+)", re.MULTILINE)
_R_SOURCE = re.compile(
    rf"""{_QUOTED}|#.*|(?<![\w.:])source\(\s*(?:file\s*=\s*)?(?P<name>(?:{_QUOTED})(?=\s*[,)])|[^\n,)]+)"""
)
# Started as programs, or from a shell inside a notebook.
_STARTED = re.compile(
    r"""^[ \t]*!?[ \t]*(?:(?:python[\d.]*|bash|sh|Rscript|source|\.)[ \t]+(?:-\w[ \t]+)*["']?|(?=\./))
    ([^\s"')]+\.(?:py|sh|R))\b""",
    re.MULTILINE | re.VERBOSE,
)

_SUBSTITUTION = r"\$\((?:[^()\n]|\([^()\n]*\))*\)|`[^`\n]*`"
_SHELL_QUOTED = rf"""\\.|\$'(?:\\.|[^'\\])*'|'[^']*'|"(?:{_SUBSTITUTION}|\\.|[^"\\])*+\""""
# The first three are text, in which nothing is a command.
_SHELL_SOURCE = re.compile(
    rf"""(?<!<)<<-?[ \t]*["'\\]?(?P<end>[A-Za-z_][\w-]*)["']?.*?\n\t*(?P=end)$
    | (?<![^\s;])\#[^\n]* | {_SHELL_QUOTED}
    | (?P<command>(?:(?<!\\\n)^|[;&|{{(]|\)(?=[ \t]*source)|\b(?:if|then|else|do)[ \t])[ \t]*(?:source|\.)[ \t]+)
      (?P<name>(?:{_SUBSTITUTION}|{_SHELL_QUOTED}|[^\s;&|<>()])++)""",
    re.MULTILINE | re.DOTALL | re.VERBOSE,
)
# As in `$here/` or `$(dirname $0)/`.
_LEADING_FOLDER = re.compile(rf'^"?(?:{_SUBSTITUTION}|\$\{{[^}}]*\}}|\$\w+)"?/')
_FIND_COPY = (
    'nbrail_find() ( case $1 in /*) f=$1;; *) f=$(pwd -P)/$1;; esac; d=$(cd -P "${f%/*}/" 2>/dev/null && pwd) || :; '
    f"f=$nbrail_copy${{d:-${{f%/*}}}}/${{f##*/}}{SHELL_SUFFIX}; "
    'if [ -f "$f" ]; then printf %s "$f"; else printf %s "$1"; fi ); '
)


@dataclass(frozen=True)
class Include:
    # As it is written.
    name: str
    # None if it cannot be frozen.
    file: Path | None = None


def includes_in(source: str, language: str, own_folder: Path, cwd: Path) -> Iterator[Include]:
    """`language` is python, r or shell. In any other, nothing can be frozen."""
    found = {"python": _RUN, "r": _R_SOURCE, "shell": _SHELL_SOURCE}.get(language)
    matches = [match for match in found.finditer(source) if match["name"]] if found else []
    for written in (match["name"] for match in matches):
        name = _LEADING_FOLDER.sub("", written) if language == "shell" else written
        name = re.sub("[\"']", "", name)
        if language == "python" and name in modules_run_in(source):
            continue
        spellings = (name, f"{name}.py") if language == "python" else (name,)
        # Either may be meant, since code changes its directory. Which one is opened is settled as it runs.
        files = {_file(folder, each, language) for folder in (cwd, own_folder) for each in spellings} - {None}
        yield from (Include(written.strip("\"'"), file) for file in files or [None])
    for started in _STARTED.finditer(source):
        if not any(started.start(1) in range(*match.span("name")) for match in matches):
            yield Include(started[1])


def find_started_scripts(source: str, cwd: Path) -> list[str]:
    """Return the real paths of the scripts that `source` starts, except those it also mentions and may write."""
    names = [match[1] for match in _STARTED.finditer(source)]
    paths = (cwd / name for name in dict.fromkeys(names) if source.count(os.path.basename(name)) == names.count(name))
    return [os.path.realpath(path) for path in paths if os.path.isfile(path)]


def modules_run_in(source: str) -> list[str]:
    """By `%run -m`."""
    return [match["name"] for match in _RUN.finditer(source) if "-m" in match["options"].split()]


def _file(folder: Path, name: str, language: str) -> Path | None:
    if os.path.isabs(name) or not name.lower().endswith(_ENDINGS[language]) or "\0" in name:
        return None
    path = folder / name
    if not os.path.isfile(path) or ENVIRONMENT_FILE.search(path.name) or is_credential_file(path, folder):
        return None
    return path.parent.resolve() / path.name


def runnable_shell(content: bytes, working_path: str, number: int) -> bytes:
    """The script as it runs from a copy, which `$nbrail_copy` names. Its lines keep their numbers.

    A function in place of `source` would change the scope of what is sourced, so only its argument is touched.
    """

    def redirected(match: re.Match[str]) -> str:
        is_script = (match["name"] or "").rstrip("\"'").lower().endswith(_ENDINGS["shell"])
        return f'{match["command"]}"$(nbrail_find {match["name"]})"' if is_script else match[0]

    text = _SHELL_SOURCE.sub(redirected, os.fsdecode(content))
    own = f"nbrail_source_{number}"  # BASH_SOURCE cannot be set.
    return os.fsencode(f"{_FIND_COPY}{own}={shlex.quote(working_path)}; {text.replace('BASH_SOURCE', own)}")
