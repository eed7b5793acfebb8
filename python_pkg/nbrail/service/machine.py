"""How much of this machine the service may use."""

import contextlib
import math
import os
import sys
from pathlib import Path

import psutil


def usable_cpus() -> int:
    """The cores that we may run on, or fewer under a container's quota."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    with contextlib.suppress(OSError, ValueError):
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        return min(cores, math.ceil(int(quota) / int(period)))
    return cores


def usable_memory() -> int:
    """In bytes."""
    total = psutil.virtual_memory().total
    with contextlib.suppress(OSError, ValueError):
        return min(total, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return total


def available_memory() -> int:
    available = psutil.virtual_memory().available
    with contextlib.suppress(OSError, ValueError, KeyError):
        group = Path("/sys/fs/cgroup")
        # The file cache gives way by itself.
        used = int(dict(line.split() for line in (group / "memory.stat").read_text().splitlines())["anon"])
        return min(available, int((group / "memory.max").read_text()) - used)
    return available
