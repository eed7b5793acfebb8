"""Infers from a step's code what no tracer can see: which variables native code reads, and whether file times matter.

Each rule errs towards a dependency, so a wrong guess reruns a step and never reuses a stale result.
"""

import contextlib
import functools
import os
import re
from collections.abc import Iterable, Mapping

from nbrail.runtime.tracing.python_tracer import ALL_VARIABLES

_SCRIPT_SUFFIXES = (".py", ".sh", ".bash", ".r", ".sql", ".awk", ".ipy", ".rprofile", ".renviron")
_MAX_SCRIPT_BYTES = 1 << 20

# They differ between terminals and runs. They count only for a step that asks for one by name.
_SESSION_VARIABLE = re.compile(
    r"(_|_P9K\w*|(OLD)?PWD|SHLVL|(COLOR)?TERM\w*|COLUMNS|LINES|LS_COLORS|STY|WINDOW\w*|(WAYLAND_)?DISPLAY|GPG_TTY"
    r"|(SSH|TMUX|XDG_SESSION|DBUS|VSCODE|ITERM|KITTY|KONSOLE|GNOME|WT|WSL_INTEROP|JPY|HYPERFINE|PYDEVD|__CF)\w*"
    r"|LC_TERMINAL\w*|PYTEST_CURRENT_TEST|PYTHON(UNBUFFERED|DONTWRITEBYTECODE)|INVOCATION_ID|JOURNAL_STREAM"
    r"|NBRAIL_(RUN_ID|STEP|RETURNS|CATALOG|TRACE_FD)|ELYRA_RUN_NAME)$"
)
# They differ in every run, and a step that uses them gives the same result.
_UNTRACKED_VARIABLES = frozenset({"_", "NBRAIL_RETURNS", "NBRAIL_TRACE_FD"})
# The interpreter, the C library and common native libraries read these without Python.
_NATIVE_VARIABLE = re.compile(
    r"(LANG|LANGUAGE|TZ|MPLBACKEND)$|LC_|LD_|PYTHON|PG[A-Z]"
    r"|(ARROW|CPL|CUDA|DUCKDB|GDAL|HDF5|JAVA|MKL|NPY|OGR|OMP|OPENBLAS|POLARS|PROJ|SQLITE|TF|XLA)_"
)
_PROGRAM_VARIABLE = re.compile(
    r"(PATH|HOME|USER|ENV|BASH_ENV|CDPATH|POSIXLY_CORRECT|TIME_STYLE|QUOTING_STYLE|\w*BLOCK_?SIZE|GZIP|TAR_OPTIONS)$"
    r"|_?R_|AWK"
)
# Programs that read no variables but those above, and those that their scripts or arguments name.
_SIMPLE_PROGRAMS = {
    *("R", "Rscript", "awk", "basename", "bash", "cat", "chmod", "cmp", "comm", "cp", "cut", "dash", "date"),
    *("diff", "dirname", "echo", "env", "expr", "false", "fc-list", "find", "gawk", "grep", "gunzip", "gzip"),
    *("head", "id", "join", "ldconfig", "ln", "ls", "lscpu", "mawk", "md5sum", "mkdir", "mktemp", "mv"),
    *("nproc", "paste", "printenv", "printf", "readlink", "realpath", "rm", "rmdir", "sed", "seq", "sh"),
    *("sha1sum", "sha256sum", "sleep", "sort", "split", "stat", "sysctl", "tac", "tail", "tar", "tee", "test"),
    *("touch", "tr", "true", "uname", "uniq", "wc", "which", "xargs", "zcat"),
}
# R's own packages, and those of its kernel.
_SIMPLE_R_PACKAGES = {
    *("base", "compiler", "datasets", "graphics", "grDevices", "methods", "stats", "tools", "utils"),
    *("IRdisplay", "IRkernel", "base64enc", "cli", "crayon", "digest", "evaluate", "fansi", "fastmap", "glue"),
    *("htmltools", "jsonlite", "lifecycle", "pbdZMQ", "pillar", "repr", "rlang", "utf8", "uuid", "vctrs"),
}
_R_PACKAGE_CODE = re.compile(r"/R/([^/]+)\.rdb$")
_ENVIRONMENT_SCAN = re.compile(
    r"(?:^|[;|&!(`'\"])\s*(?:env|printenv|set|export -p|declare -[px]+)\s*(?:$|[|>)`;'\"])"
    r"|Sys\.getenv\(\s*\)|\$\{!|\bcompgen\b|\beval\s|in ENVIRON|/environ\b",
    re.MULTILINE,
)
_NAME_PREFIX = re.compile(r"\b[A-Z][A-Z0-9_]*_(?![A-Za-z0-9_])")
_FILE_TIME_ACCESS = re.compile(
    r"[mc]time|st_birthtime|file\.info|file_info|last_modified|\.modified\(|copy2|copystat|copytree|zipfile|tarfile"
    r"|make_archive|\s-[no]t\s"
)
_FILE_TIME_PROGRAMS = frozenset({"date", "find", "ls", "make", "ninja", "rsync", "snakemake", "stat", "tar", "zip"})


class StepSource:
    """The code of a step, with the scripts and local modules that it read and the programs that it started."""

    def __init__(self, code: list[str], read_paths: Iterable[str], system_paths: Iterable[str], programs: list[str]):
        self._code = code
        self._read_paths = read_paths
        self._system_paths = system_paths
        self._programs = programs

    @functools.cached_property
    def text(self) -> str:
        scripts = [path for path in self._read_paths if path.lower().endswith(_SCRIPT_SUFFIXES)]
        return "\n".join([*self._code, *map(_read_script, {*scripts, *self._local_programs})])

    @functools.cached_property
    def uses_file_times(self) -> bool:
        return not _FILE_TIME_PROGRAMS.isdisjoint(self._program_names) or bool(_FILE_TIME_ACCESS.search(self.text))

    @functools.cached_property
    def starts_complex_program(self) -> bool:
        """Whether the step runs code that is not in `text`, and that could read any variable."""
        packages = (match[1] for path in self._system_paths if (match := _R_PACKAGE_CODE.search(path)))
        return not _SIMPLE_PROGRAMS.issuperset(self._program_names) or not _SIMPLE_R_PACKAGES.issuperset(packages)

    def select_variables(self, env: Mapping[str, str], observed_names: list[str], *, is_python: bool) -> list[str]:
        """Return the names in `env` that could affect the step. `observed_names` were read through `os.environ`."""
        has_programs = bool(self._programs) or not is_python
        # Iterating over the environment reads every variable, the session's included.
        named_reads = set() if ALL_VARIABLES in observed_names else set(observed_names)
        reads_all = ALL_VARIABLES in observed_names or self.starts_complex_program
        reads_all = reads_all or (has_programs and bool(_ENVIRONMENT_SCAN.search(self.text)))
        prefixes = tuple(_NAME_PREFIX.findall(self.text))

        def is_relevant(name: str) -> bool:
            if name in named_reads or (name in self.text and re.search(rf"\b{re.escape(name)}\b", self.text)):
                return True
            if _SESSION_VARIABLE.match(name):
                return False
            is_conventional = _NATIVE_VARIABLE.match(name) or (has_programs and _PROGRAM_VARIABLE.match(name))
            return reads_all or name.startswith(prefixes) or bool(is_conventional)

        return sorted(name for name in env if name not in _UNTRACKED_VARIABLES and is_relevant(name))

    @functools.cached_property
    def _local_programs(self) -> list[str]:
        """The user's own executable scripts."""
        return [path for path in self._programs if path in self._read_paths and _read_script(path).startswith("#!")]

    @functools.cached_property
    def _program_names(self) -> set[str]:
        interpreters = {path: _read_script(path)[2:].split(None, 1) or [path] for path in self._local_programs}
        return {os.path.basename(interpreters.get(path, [path])[0]) for path in self._programs}


def _read_script(path: str) -> str:
    with contextlib.suppress(OSError), open(path, encoding="utf-8", errors="replace") as file:
        return file.read(_MAX_SCRIPT_BYTES)
    return ""
