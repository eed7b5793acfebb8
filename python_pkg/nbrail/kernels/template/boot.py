"""Checks that this interpreter can be a template, and makes it one."""

from __future__ import annotations

import gc
import importlib
import importlib.util
import socket
import sys

from .host import Host, ScriptHost
from .server import serve
from .supervisor import import_runtime_module, send_json

# The fork and the cell driver lean on ipykernel's internals. Other versions get ordinary kernels.
TESTED_IPYKERNELS = {"7.4"}


class Unsupported(Exception):
    """This interpreter, or the user's configuration, asks for a kernel that cannot be forked."""


def main() -> None:
    """The arguments are two sockets, "kernel" or "script", and then the kernel's own."""
    gc.disable()  # Loading makes many objects and little garbage. `serve` collects once, and turns it on again.
    control, report = (socket.socket(fileno=int(fd)) for fd in sys.argv[1:3])
    import_runtime_module("tracing.python_tracer").watch_variables()
    import_runtime_module("tracing.seccomp").prepare_filter()
    try:
        host = _kernel_host() if sys.argv[3] == "kernel" else ScriptHost()
    except Unsupported as reason:
        send_json(report, {"refused": str(reason)})
        return
    serve(host, control, report)


def _kernel_host() -> Host:
    from ipykernel._version import __version__

    if ".".join(__version__.split(".")[:2]) not in TESTED_IPYKERNELS:
        raise Unsupported(f"warm kernels are not tested with ipykernel {__version__}")
    import_runtime_module("hooks")
    launcher = importlib.util.find_spec("ipykernel_launcher")
    sys.argv[:4] = [launcher.origin if launcher and launcher.origin else "ipykernel_launcher"]

    from .app import ForkableApp

    app = ForkableApp.instance()
    if setting := app.prepare():
        raise Unsupported(f"IPKernelApp.{setting} is configured")
    return app
