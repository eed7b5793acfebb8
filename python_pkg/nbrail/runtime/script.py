"""Runs a file as `python script.py` would, in an interpreter that has already started."""

from __future__ import annotations

import builtins
import importlib.machinery
import os
import sys
import types
from typing import Any

from . import frozen
from .file_state import list_importable_names
from .tracing import python_tracer


def run(trace_path: str, traces_syscalls: str, connection_file: str, *argv: str) -> None:
    """`argv` starts with the script's path. With a `connection_file`, the process is held if the script fails."""
    path = os.path.abspath(argv[0])
    seen_as = frozen.adopt(path)
    folder = os.path.dirname(os.path.realpath(seen_as))
    if not getattr(sys.flags, "safe_path", False):
        sys.path.insert(0, folder)
        # A local `random.py` must win, as it would had we not imported the library's.
        for name in list_importable_names(folder) - {"os", "site", "encodings", "abc", "io", "stat", "codecs"}:
            if name not in sys.builtin_module_names and name != "__main__":
                sys.modules.pop(name, None)
    sys.argv[:] = [frozen.working_path(argv[0]), *argv[1:]]
    stdout: Any = sys.stdout
    stdout.reconfigure(line_buffering=True)  # As on a terminal, so that the log is live.

    main = sys.modules["__main__"] = types.ModuleType("__main__")
    loader = importlib.machinery.SourceFileLoader("__main__", path)
    vars(main).update(__file__=seen_as, __loader__=loader, __builtins__=builtins)
    if sys.version_info < (3, 15):
        vars(main)["__cached__"] = None
    if sys.version_info < (3, 14):
        main.__annotations__ = {}
    source = loader.get_data(path)
    pid = os.getpid()
    python_tracer.start(trace_path, traces_syscalls == "1")
    try:
        exec(compile(source, path, "exec", dont_inherit=True), vars(main))
    except SystemExit:
        raise
    except BaseException as error:
        # Without our own frame.
        error.__traceback__ = error.__traceback__.tb_next if error.__traceback__ else None
        sys.excepthook(type(error), error, error.__traceback__)
        if connection_file and pid == os.getpid() and not isinstance(error, KeyboardInterrupt):
            importlib.import_module(".post_mortem", __package__).serve(main, error, connection_file)
        raise SystemExit(1) from None
