"""The listener of the seccomp filter. It runs in a step's supervisor, records each call, and lets it continue."""

from __future__ import annotations

import contextlib
import ctypes
import errno
import fcntl
import json
import os
import re
import socket
import stat
import struct
import sys
from collections.abc import Callable

from . import access_log, seccomp
from .access_log import INTERNAL_SEGMENT, AccessLog
from .traced_thread import AT_FDCWD, is_importing, read_bytes, read_path, read_string, resolve_path

# Commands that a traced thread sends through `seccomp.COMMAND_FD`.
ENTER_SEGMENT = "+"  # Followed by the segment's name.
LEAVE_SEGMENT = "-"
SKIP_LISTING = "s"  # Followed by the directory that the import system is about to list.

_RECEIVE, _SEND, _SET_FLAGS = 0xC0502100, 0xC0182101, 0x40082104
# From Linux 6.6, the suspended thread hands its CPU directly to the listener and back.
_SYNC_WAKE_UP = 1
# struct seccomp_notif: id, pid, flags, nr, arch, instruction_pointer, args.
_NOTIFICATION = struct.Struct("8xI4xiI8x6Q")
_EMPTY_NOTIFICATION = bytes(_NOTIFICATION.size)
# The end of a struct seccomp_notif_resp with SECCOMP_USER_NOTIF_FLAG_CONTINUE.
_CONTINUE = struct.pack("qiI", 0, 0, 1)

_SOCKET_TYPE_MASK = 0xF
# The C library asks these for users, groups and host names, or sends them log lines.
_SYSTEM_SOCKET = re.compile(r"/dev/log$|(/var)?/run/(nscd|systemd/(userdb|journal|resolve))/|/var/lib/sss/")
# After one of these, a path may mean another file in the step than in the supervisor.
_NAMESPACE_CALLS = ("chroot", "mount", "move_mount", "pivot_root", "setns")


def answer_notification(listener: int, record_call: Callable[..., None] | None = None) -> None:
    """Pass one suspended call to `record_call`, and let it continue."""
    try:
        notification = fcntl.ioctl(listener, _RECEIVE, _EMPTY_NOTIFICATION)
    except OSError:  # The thread was killed or interrupted meanwhile.
        return
    try:
        if record_call:
            record_call(*_NOTIFICATION.unpack(notification))
    finally:
        try:  # noqa: SIM105 (this is the hot path)
            fcntl.ioctl(listener, _SEND, notification[:8] + _CONTINUE)
        except OSError:
            pass


class SyscallTracer:
    def __init__(self, listener: int, *, disables_setuid: bool, abort_step: Callable[[int], None]) -> None:
        """`abort_step` gets a thread id, before a program starts without the privileges that it would have untraced."""
        self.listener = listener
        self.log = AccessLog()
        self._disables_setuid = disables_setuid
        self._abort_step = abort_step
        self._architecture = seccomp.get_architecture()
        self._names = seccomp.get_syscall_names()
        self._segment_by_thread: dict[int, str] = {}
        self._skipped_listings: dict[int, str] = {}
        # By thread: the directory that it is listing, until it makes another call.
        self._current_listings: dict[int, str] = {}
        self._bound_sockets: set[str] = set()
        self._is_recording = True
        with contextlib.suppress(OSError):
            fcntl.ioctl(listener, _SET_FLAGS, _SYNC_WAKE_UP)

    def answer_notification(self) -> None:
        answer_notification(self.listener, self._record_call if self._is_recording else None)

    @classmethod
    def prefault(cls) -> None:
        """Record made-up calls of this process, so that a supervisor copies the pages that it needs while it is idle.

        A fork shares its memory until it touches a page. Those faults would otherwise delay a step by 4 ms.
        """
        directory_fd = os.open("/", os.O_RDONLY)
        tracer = cls(directory_fd, disables_setuid=False, abort_step=print)
        numbers = {name: number for number, name in tracer._names.items()}
        for path in (b"tmp", b"/etc/passwd", b"/missing/module.py"):
            buffer = ctypes.create_string_buffer(path, 512)
            address = ctypes.addressof(buffer)
            for name in ("openat", "newfstatat", "getdents64"):
                tracer._record_call(os.getpid(), numbers[name], tracer._architecture, directory_fd, address, 0, 0)
        json.dumps(tracer.log.drain())
        answer_notification(directory_fd)
        os.close(directory_fd)

    def _record_call(self, thread_id: int, number: int, architecture: int, *arguments: int) -> None:
        name = self._names[number] if architecture == self._architecture else "foreign"
        try:
            if not self._segment_by_thread:
                self._dispatch(name, thread_id, *arguments)
            else:
                self._dispatch_to_segments(name, thread_id, arguments)
        except OSError as error:
            # Other errors mean that the call itself is invalid, or that the thread has ended.
            if error.errno in (errno.EPERM, errno.EACCES, errno.ENOSYS):
                self.log.add(access_log.UNOBSERVED, "runs a process whose memory cannot be read")
        except Exception:  # A fault of the tracer must not end the step.
            self.log.add(access_log.UNOBSERVED, f"makes a {name} call that could not be traced")

    def _dispatch_to_segments(self, name: str, thread_id: int, arguments: tuple[int, ...]) -> None:
        """Attribute a call to the Kedro node of its thread. That of a helper thread counts for all running nodes."""
        previous_segment = self.log.segment
        segments: list[str | None]
        if thread_id in self._segment_by_thread:
            segments = [self._segment_by_thread[thread_id]]
        else:
            segments = [segment for segment in self._segment_by_thread.values() if segment != INTERNAL_SEGMENT]
        try:
            for segment in segments or [previous_segment]:
                self.log.segment = segment
                path = self._dispatch(name, thread_id, *arguments)
                if path and len(segments) > 1:
                    self.log.add(access_log.UNATTRIBUTED, path)
        finally:
            self.log.segment = previous_segment

    def _dispatch(self, name: str, thread_id: int, *arguments: int) -> str | None:
        """Record the call `name`. Return the path that it opens or creates, if any."""
        log, path = self.log, None
        first, second, third, fourth = arguments[:4]
        if name == "openat":
            log.record_open(path := read_path(thread_id, second, first), third)
        elif name in ("faccessat", "faccessat2") and first & 0xFFFFFFFF == seccomp.COMMAND_FD:
            self._execute_command(thread_id, read_string(thread_id, second))
        elif name in ("newfstatat", "statx", "faccessat", "faccessat2", "readlinkat"):
            log.record_probe(read_path(thread_id, second, first))
        elif name in ("stat", "lstat", "access", "readlink"):
            log.record_probe(read_path(thread_id, first))
        elif name in ("getdents64", "getdents"):
            self._record_listing(thread_id, os.readlink(f"/proc/{thread_id}/fd/{first & 0xFFFFFFFF}"))
            return None
        elif name == "open":
            log.record_open(path := read_path(thread_id, first), second)
        elif name == "openat2":
            flags = int.from_bytes(read_bytes(thread_id, third, 8), sys.byteorder)
            log.record_open(path := read_path(thread_id, second, first), flags)
        elif name in ("rename", "link"):
            path = read_path(thread_id, second)
            self._record_new_name(name, read_path(thread_id, first), path)
        elif name in ("renameat", "renameat2", "linkat"):
            path = read_path(thread_id, fourth, third)
            self._record_new_name(name, read_path(thread_id, second, first), path)
        elif name in _CHANGES:
            kind, path_index, directory_index = _CHANGES[name]
            directory_fd = AT_FDCWD if directory_index is None else arguments[directory_index]
            log.record_change(kind, path := read_path(thread_id, arguments[path_index], directory_fd))
        elif name == "chdir":
            log.record_directory_entry(read_path(thread_id, first))
        elif name in ("execve", "execveat"):
            program = read_path(thread_id, first) if name == "execve" else read_path(thread_id, second, first)
            self._record_program(thread_id, program)
        elif name in ("bind", "connect"):
            self._record_address(name, thread_id, read_bytes(thread_id, second, min(third & 0xFFFF, 128)))
        elif name == "socket":
            # A datagram needs no `connect`.
            if first in (socket.AF_INET, socket.AF_INET6) and second & _SOCKET_TYPE_MASK != socket.SOCK_STREAM:
                log.add(access_log.NETWORK, "uses the network")
        else:
            log.add(access_log.UNOBSERVED, "runs a 32-bit program" if name == "foreign" else f"calls {name}")
            self._is_recording = name not in _NAMESPACE_CALLS
        self._current_listings.pop(thread_id, None)
        return path

    def _execute_command(self, thread_id: int, command: str) -> None:
        if command.startswith(SKIP_LISTING):
            self._skipped_listings[thread_id] = os.path.realpath(command[len(SKIP_LISTING) :])
        elif command == LEAVE_SEGMENT:
            self._segment_by_thread.pop(thread_id, None)
        else:
            self._segment_by_thread[thread_id] = command[len(ENTER_SEGMENT) :]

    def _record_listing(self, thread_id: int, directory: str) -> None:
        """The import system lists the script's directory, but the step depends only on the modules in it."""
        if self._current_listings.get(thread_id) == directory:
            return
        if self._skipped_listings.pop(thread_id, None) == directory:
            self._current_listings[thread_id] = directory
            return
        by_import = not access_log.LIBRARY_PATH.match(directory) and is_importing(thread_id)
        self.log.record_listing(directory, by_import=by_import)
        if not self._segment_by_thread:  # Otherwise the same call may still be recorded for another segment.
            self._current_listings[thread_id] = directory

    def _record_new_name(self, call_name: str, source: str, destination: str) -> None:
        if call_name.startswith("rename"):
            self.log.record_rename(source, destination)
        else:
            self.log.record_read(source)
            self.log.record_change(access_log.WRITE, destination)

    def _record_program(self, thread_id: int, path: str) -> None:
        self.log.record_read(path)
        if not os.path.isfile(path):  # A search of PATH tries each directory.
            return
        self.log.add(access_log.EXECUTE, path)
        if self._disables_setuid and _gains_privileges(path):
            self.log.add(access_log.PRIVILEGED, path)
            self._abort_step(thread_id)

    def _record_address(self, call_name: str, thread_id: int, address: bytes) -> None:
        family = int.from_bytes(address[:2], sys.byteorder)
        if family in (socket.AF_INET, socket.AF_INET6):
            if call_name == "connect":
                self.log.add(access_log.NETWORK, "uses the network")
            return
        if family != socket.AF_UNIX:
            return
        is_abstract = address[2:3] == b"\0"
        name = os.fsdecode(address[2:].strip(b"\0").partition(b"\0")[0])
        name = f"@{name}" if is_abstract else resolve_path(thread_id, name)
        if call_name == "bind":
            self._bound_sockets.add(name)
        elif name in self._bound_sockets or _SYSTEM_SOCKET.match(name):
            return
        elif is_abstract or os.path.exists(name):
            self.log.add(access_log.NETWORK, f"connects to the socket {name}")
        else:
            self.log.record_probe(name)


# Name: (event kind, index of the path argument, index of the directory descriptor argument).
_CHANGES = {
    "creat": (access_log.WRITE, 0, None),
    "truncate": (access_log.WRITE, 0, None),
    "symlink": (access_log.WRITE, 1, None),
    "symlinkat": (access_log.WRITE, 2, 1),
    "unlink": (access_log.DELETE, 0, None),
    "unlinkat": (access_log.DELETE, 1, 0),
    "rmdir": (access_log.DELETE, 0, None),
    "mkdir": (access_log.MAKE_DIRECTORY, 0, None),
    "mkdirat": (access_log.MAKE_DIRECTORY, 1, 0),
}


def _gains_privileges(program: str) -> bool:
    status = os.stat(program)
    if status.st_mode & stat.S_ISUID and status.st_uid != os.geteuid():
        return True
    if status.st_mode & stat.S_ISGID and status.st_gid != os.getegid():
        return True
    with contextlib.suppress(OSError):
        return "security.capability" in os.listxattr(program)
    return False
