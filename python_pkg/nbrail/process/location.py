"""Where state lives, and where the service listens."""

from __future__ import annotations

import fcntl
import os
import stat
import sys
import zlib

from nbrail.errors import BadInput, ServiceUnavailable

_ALLOCATION_VARIABLES = ("SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID")


def home() -> str:
    """`NBRAIL_HOME`, or `nbrail` in Jupyter's data folder."""
    if chosen := os.environ.get("NBRAIL_HOME"):
        return os.path.realpath(os.path.expanduser(chosen))
    data = os.environ.get("JUPYTER_DATA_DIR")
    if not data and sys.platform == "linux":
        # Jupyter's rule for Linux, spelt out since importing it would slow every command by a third.
        data = os.path.join(os.environ.get("XDG_DATA_HOME") or os.path.expanduser("~/.local/share"), "jupyter")
    elif not data:
        from jupyter_core.paths import jupyter_data_dir

        data = jupyter_data_dir()
    return os.path.realpath(os.path.join(data, "nbrail"))


def service_log() -> str:
    return os.path.join(home(), "service.log")


def socket_path() -> str:
    """One for each user, installation, store, host, container and batch allocation. Short, as socket paths must be."""
    namespaces = [os.readlink(link) for link in ("/proc/self/ns/pid", "/proc/self/ns/mnt") if os.path.exists(link)]
    variables = [os.environ.get(name) for name in ("NBRAIL_STORE_URL", *_ALLOCATION_VARIABLES)]
    identity = ascii(
        [sys.prefix, os.path.dirname(__file__), home(), os.uname().nodename, namespaces, variables]
    ).encode()
    return os.path.join(private_folder(), f"{zlib.crc32(identity):08x}{zlib.adler32(identity):08x}")


def private_folder() -> str:
    # Not TMPDIR or XDG_RUNTIME_DIR by preference: they differ between a user's shell, cron and Jupyter server.
    parent = "/tmp" if os.access("/tmp", os.W_OK) else os.environ.get("TMPDIR", "/tmp")
    folder = os.path.join(parent, f"nbrail-{os.getuid()}")
    try:
        os.makedirs(folder, 0o700, exist_ok=True)
        found = os.lstat(folder)
    except OSError as error:
        raise ServiceUnavailable(f"Cannot make the folder {folder}: {error.strerror}. Set TMPDIR.") from None
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.getuid() or found.st_mode & 0o077:
        raise ServiceUnavailable(f"{folder} must be a folder that only you can open. Remove it, and try again.")
    return folder


def lock_sockets() -> int:
    """Keeps others from starting or retiring a service until the returned descriptor is closed."""
    lock = os.open(private_folder(), os.O_RDONLY)
    fcntl.flock(lock, fcntl.LOCK_EX)
    return lock


def is_embedded() -> bool:
    return os.environ.get("NBRAIL_SERVICE") == "0"


def positive_setting(name: str, default: float) -> float:
    text = os.environ.get(name)
    if not text:
        return default
    if not text.replace(".", "", 1).isdecimal() or not float(text):
        raise BadInput(f"{name} must be a number above zero, not {text!r}.")
    return float(text)
