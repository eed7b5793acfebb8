"""Reads the arguments of a system call from the thread that the seccomp filter has suspended."""

from __future__ import annotations

import contextlib
import ctypes
import importlib
import os
import struct
import sys

from .seccomp import libc

AT_FDCWD = -100
IMPORT_MACHINERY = ("importlib", "pkgutil", "zipimport", "pkg_resources")

_PATH_MAX = 4096
_USUAL_PATH_BYTES = 256
_PAGE_BYTES = 4096
_FILESYSTEM_ENCODING = sys.getfilesystemencoding()

_buffer = ctypes.create_string_buffer(_PATH_MAX)
_local_vector = struct.pack("PP", ctypes.addressof(_buffer), _PATH_MAX)
_pack_remote_vectors = struct.Struct("PPPP").pack


def read_bytes(thread_id: int, address: int, length: int) -> bytes:
    """Return up to `length` bytes of the thread's memory. Raises OSError."""
    # A read is complete for each vector or not at all, and the page after a string may be unmapped.
    first_length = min(length, _PAGE_BYTES - address % _PAGE_BYTES)
    remote_vectors = _pack_remote_vectors(address, first_length, address + first_length, length - first_length)
    byte_count = libc.process_vm_readv(thread_id, _local_vector, 1, remote_vectors, 2, 0)
    if byte_count < 0:
        raise OSError(ctypes.get_errno(), f"Cannot read the memory of thread {thread_id}")
    return _buffer[:byte_count]  # type: ignore[return-value]


def read_string(thread_id: int, address: int) -> str:
    content, terminator, _ = read_bytes(thread_id, address, _USUAL_PATH_BYTES).partition(b"\0")
    if not terminator:
        content = read_bytes(thread_id, address, _PATH_MAX).partition(b"\0")[0]
    return content.decode(_FILESYSTEM_ENCODING, "surrogateescape")


def read_path(thread_id: int, address: int, directory_fd: int = AT_FDCWD) -> str:
    """Return the absolute path that the thread means by the string at `address`. Raises OSError."""
    return resolve_path(thread_id, read_string(thread_id, address), directory_fd)


def resolve_path(thread_id: int, path: str, directory_fd: int = AT_FDCWD) -> str:
    if path.startswith("/proc/self/cwd/"):
        path, directory_fd = path[len("/proc/self/cwd/") :], AT_FDCWD
    if not path.startswith("/"):
        is_working_directory = directory_fd & 0xFFFFFFFF == AT_FDCWD & 0xFFFFFFFF
        link = "cwd" if is_working_directory else f"fd/{directory_fd & 0xFFFFFFFF}"
        path = f"{os.readlink(f'/proc/{thread_id}/{link}')}/{path}"
    return normalize_path(path)


def normalize_path(path: str) -> str:
    """Remove "." and ".." from the absolute `path`, without changing the file that it names."""
    if "/." not in path and "//" not in path and not path.endswith("/"):
        return path
    head, separator, tail = f"{path}/".rpartition("/../")
    if separator:  # After a symbolic link, ".." leads to the parent of its target.
        path = f"{os.path.realpath(f'{head}/..')}/{tail}"
    return os.path.normpath(f"/{path.lstrip('/')}")


def is_importing(thread_id: int) -> bool:
    """Return whether the thread belongs to a Python process and is inside its import system.

    Reading another process's stack needs Python 3.14 or later, in the same version on both sides. Otherwise the
    result is False, which makes a step depend on more files than necessary.
    """
    with contextlib.suppress(Exception):
        if "python" not in os.path.basename(os.readlink(f"/proc/{thread_id}/exe")):
            return False
        unwinder = importlib.import_module("_remote_debugging").RemoteUnwinder(thread_id, all_threads=True)
        # From Python 3.15, threads are grouped by interpreter, and a thread has a stack in each that it has entered.
        threads = [thread for entry in unwinder.get_stack_trace() for thread in getattr(entry, "threads", [entry])]
        file_names = [
            frame.filename for thread in threads if thread.thread_id == thread_id for frame in thread.frame_info[:1]
        ]
        return any(package in file_name for file_name in file_names for package in IMPORT_MACHINERY)
    return False
