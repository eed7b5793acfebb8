"""The circumstances of this process, which its runs take on."""

from __future__ import annotations

import os
import resource
import sys
import time

from nbrail.errors import BadInput


def this_caller() -> dict[str, object]:
    """In the shape of `model.request.Caller`."""
    try:
        cwd = os.getcwd()
    except FileNotFoundError:
        raise BadInput("The current folder no longer exists.") from None
    limits = {
        "umask": current_umask(),
        "resources": {name: resource.getrlimit(getattr(resource, name)) for name in dir(resource) if "RLIMIT_" in name},
        "niceness": os.getpriority(os.PRIO_PROCESS, 0),
        "cpus": sorted(os.sched_getaffinity(0)) if sys.platform == "linux" else [],
    }
    return {"env": dict(os.environ), "cwd": cwd, "limits": limits, "today": time.strftime("%Y-%m-%d")}


def current_umask() -> int:
    # It can only be read by setting it. Meanwhile another thread's files are at worst too private.
    current = os.umask(0o077)
    os.umask(current)
    return current
