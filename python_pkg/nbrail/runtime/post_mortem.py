"""Turns a script's process, after an uncaught error, into a kernel that has its variables and its traceback."""

from __future__ import annotations

import os
import sys
import types

from .tracing import python_tracer

# Written to stderr once the kernel listens.
READY = "\0nbrail: held\0"


def serve(main: types.ModuleType, error: BaseException, connection_file: str) -> None:
    """Returns when the kernel is told to end, or at once where there is no ipykernel."""
    python_tracer.write_report()
    python_tracer.set_segment(None)
    sys.stdout.flush()
    sys.stderr.flush()
    stderr = os.dup(2)
    # What ipykernel says as it starts is no part of the script's log.
    with open(os.devnull, "w") as nowhere:
        os.dup2(nowhere.fileno(), 1)
        os.dup2(nowhere.fileno(), 2)
    try:
        from ipykernel.kernelapp import IPKernelApp
    except ImportError:
        return
    address = connection_file[: -len(".json")]
    app = IPKernelApp.instance(connection_file=connection_file, transport="ipc", ip=address, user_ns=vars(main))
    app.initialize(["--HistoryManager.hist_file=:memory:", "--log-level=50"])
    sys.last_type, sys.last_value, sys.last_traceback = type(error), error, error.__traceback__
    vars(sys)["last_exc"] = error
    os.write(stderr, READY.encode())
    app.start()
