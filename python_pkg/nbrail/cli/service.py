"""`nbrail service`."""

import os
import sys
from argparse import Namespace
from typing import Any
lazy import contextlib
lazy import time

lazy import psutil

from nbrail.errors import Conflict
from nbrail.files import SCHEDULES_MARKER
from nbrail.process import location
from nbrail.service.client import Client, dial, exchange, listen
lazy from nbrail.service import hosting

from .output import answer, confirmed, print_json, print_notice, print_out, print_table


def status(arguments: Namespace) -> int:
    found = _ask("status")
    if arguments.json:
        print_json(found or {"pid": None})
    elif found:
        print_table([[name.replace("_", " ").capitalize(), str(value)] for name, value in found.items()])
    else:
        print_out("The service is not running. The next command that needs it will start it.")
    return 0


def stop(arguments: Namespace) -> int:
    force = arguments.force
    if not force and sys.stdin.isatty() and (found := _ask("status")) and found["active_runs"]:
        force = confirmed(f"Runs under way: {found['active_runs']}. Stop them too?")
        if not force:
            raise Conflict("The service is still running.")
    if pid := _ask("stop_service", force=force):
        _wait_until_gone(pid)
        if os.path.exists(os.path.join(location.home(), SCHEDULES_MARKER)):
            print_notice("Schedules wait until the service starts again.")
    return answer(arguments, {"pid": pid}, "The service has stopped." if pid else "The service was not running.")


def serve(arguments: Namespace) -> int:
    path, lock = location.socket_path(), location.lock_sockets()
    try:
        if dial(path):
            raise Conflict("A service is running already. Stop it first with `nbrail service stop`.")
        listener = listen(path)
    finally:
        os.close(lock)
    answer(arguments, {"pid": os.getpid()}, f"Serving {location.home()} as process {os.getpid()}. Ctrl-C stops it.")
    return os.EX_TEMPFAIL if hosting.serve(listener, leave_when_idle=False) else 0


def _ask(method: str, **arguments: object) -> Any:
    """None if no service is running. It never starts one."""
    connection = Client().connect_if_running()
    return connection and next(exchange(connection, method, arguments))["result"]


def _wait_until_gone(pid: int) -> None:
    with contextlib.suppress(psutil.NoSuchProcess):
        service = psutil.Process(pid)
        while service.is_running() and service.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.01)
        # Its parent is init, which may take a moment to strike it from the process table.
        with contextlib.suppress(psutil.TimeoutExpired):
            service.wait(timeout=0.2)
