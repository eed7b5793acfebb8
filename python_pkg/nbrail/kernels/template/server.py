"""The template's loop: fork a step's process, or a further template that preloads more."""

from __future__ import annotations

import gc
import json
import os
import signal
import socket

from .host import Host
from .preloader import Preloader, Unfit
from .shutdown import note_inherited_modules
from .supervisor import fork_supervised, import_runtime_module, send_json


def serve(host: Host, control: socket.socket, report: socket.socket) -> None:
    """Returns when this process should exit: in a fork after its step, by way of Python's own shutdown."""
    preloader = Preloader(host)
    while True:
        send_json(report, preloader.report())
        report.close()
        note_inherited_modules()
        # Collections in a fork would otherwise touch, and so copy, every page of the template.
        gc.collect()
        gc.freeze()
        gc.enable()

        request, fds = _fork_on_request(control)
        if request["fork"] == "step":
            if filter_socket := fork_supervised(socket.socket(fileno=fds[0])):
                os.environ[import_runtime_module("tracing.seccomp").SOCKET_VARIABLE] = str(filter_socket.detach())
            host.serve_step(request, fds[1:])
            return

        control, report = (socket.socket(fileno=fd) for fd in fds)
        gc.disable()
        try:
            preloader.load(request["modules"].split())
        except Unfit as unfit:
            send_json(report, {"refused": unfit.reason, "module": unfit.module})
            os._exit(0)


def _fork_on_request(control: socket.socket) -> tuple[dict[str, str], list[int]]:
    """Forks for each request, and returns in the fork only."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while True:
        message, fds, _, _ = socket.recv_fds(control, 65536, 16)
        if not message:
            os._exit(0)
        if os.fork() == 0:
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            control.close()
            for fd in fds:
                os.set_inheritable(fd, False)
            return json.loads(message), fds
        for fd in fds:
            os.close(fd)
