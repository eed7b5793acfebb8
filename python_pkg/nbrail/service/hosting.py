"""The two places where the service can live: a process of its own, or a thread of its client."""

import asyncio
import contextlib
import gc
import logging
import os
import resource
import secrets
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable

from nbrail.process import location
from nbrail.process.startup import skip_iri_grammar

from .client import listen
lazy from .server import Server


def serve(listener: socket.socket, *, leave_when_idle: bool) -> bool:
    """True if it has left to make way for a newer one."""
    skip_iri_grammar()
    logging.basicConfig(format="%(asctime)s %(process)d %(levelname)s %(message)s")
    logging.raiseExceptions = False  # A full disk takes no more lines.
    logging.getLogger("nbrail").setLevel(logging.INFO)
    listener.set_inheritable(False)
    _shed_first_caller()
    # A query gives up the interpreter for each row. Beside a busy thread, it would wait 5 ms each time to get it back.
    sys.setswitchinterval(0.0002)
    gc.disable()  # Loading makes many objects and no garbage.
    from .server import Server

    gc.freeze()
    gc.enable()

    async def main() -> bool:
        server = Server(listener, shared=True, leave_when_idle=leave_when_idle)
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, server.leave)
        await server.serve()
        return server.is_outdated

    return asyncio.run(main())


def _shed_first_caller() -> None:
    """The folder and limits of whoever started the service must not bind those who come later."""
    os.environ["NBRAIL_HOME"] = location.home()
    os.environ.pop("TZ", None)
    time.tzset()
    os.chdir("/")
    os.umask(0o077)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    for limit in (resource.RLIMIT_NOFILE, resource.RLIMIT_CPU, resource.RLIMIT_FSIZE, resource.RLIMIT_AS):
        with contextlib.suppress(ValueError):
            resource.setrlimit(limit, (resource.getrlimit(limit)[1],) * 2)
    if sys.platform == "linux":
        os.sched_setaffinity(0, range(os.cpu_count() or 1))


def start_embedded() -> tuple[str, Callable[[], None]]:
    """The socket's path, and a function that stops the engine and waits for it."""
    path = os.path.join(location.private_folder(), secrets.token_hex(8))
    server = Server(listen(path), shared=False, leave_when_idle=False)
    loop = asyncio.new_event_loop()

    def host() -> None:
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            runner.run(server.serve())

    thread = threading.Thread(target=host, name="nbrail", daemon=True)
    thread.start()

    def stop() -> None:
        with contextlib.suppress(RuntimeError):  # It has left already.
            loop.call_soon_threadsafe(server.leave)
        thread.join()

    return path, stop
