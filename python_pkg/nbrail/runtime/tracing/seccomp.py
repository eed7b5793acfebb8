"""Builds and installs the seccomp filter that suspends file-related system calls until a listener has seen them."""

from __future__ import annotations

import array
import ctypes
import errno
import functools
import os
import socket
import struct
import sys

# The variable that names the descriptor over which a process sends its listener to its supervisor.
SOCKET_VARIABLE = "NBRAIL_TRACE_FD"
# Linux ignores the directory descriptor of an absolute path. The filter lets calls with this one through untraced.
BYPASS_FD = 0x7FFF_0B00
# `faccessat` with this directory descriptor carries a command for the supervisor in place of a path.
COMMAND_FD = 0x7FFF_0C00

# Name: (x86-64, AArch64).
_SYSCALL_NUMBERS = {
    "access": (21, None),
    "bind": (49, 200),
    "chdir": (80, 49),
    "chroot": (161, 51),
    "connect": (42, 203),
    "creat": (85, None),
    "execve": (59, 221),
    "execveat": (322, 281),
    "faccessat": (269, 48),
    "faccessat2": (439, 439),
    "getdents": (78, None),
    "getdents64": (217, 61),
    "io_uring_setup": (425, 425),
    "link": (86, None),
    "linkat": (265, 37),
    "lstat": (6, None),
    "mkdir": (83, None),
    "mkdirat": (258, 34),
    "mount": (165, 40),
    "move_mount": (429, 429),
    "newfstatat": (262, 79),
    "open": (2, None),
    "open_by_handle_at": (304, 265),
    "openat": (257, 56),
    "openat2": (437, 437),
    "pivot_root": (155, 41),
    "readlink": (89, None),
    "readlinkat": (267, 78),
    "rename": (82, None),
    "renameat": (264, 38),
    "renameat2": (316, 276),
    "rmdir": (84, None),
    "setns": (308, 268),
    "socket": (41, 198),
    "stat": (4, None),
    "statx": (332, 291),
    "symlink": (88, None),
    "symlinkat": (266, 36),
    "truncate": (76, 45),
    "unlink": (87, None),
    "unlinkat": (263, 35),
}
# Machine: (column in _SYSCALL_NUMBERS, AUDIT_ARCH value, `seccomp`, `exit_group` of its 32-bit programs).
_MACHINES = {"x86_64": (0, 0xC000003E, 317, 252), "aarch64": (1, 0xC00000B7, 277, 248)}
# With AT_EMPTY_PATH in this argument, the call inspects a descriptor whose opening was already traced.
_FLAGS_ARGUMENT = {"newfstatat": 3, "statx": 2}
_AT_EMPTY_PATH = 0x1000

_LOAD, _JUMP_IF_EQUAL, _JUMP_IF_SET, _RETURN = 0x20, 0x15, 0x45, 0x06
_NUMBER_OFFSET, _ARCHITECTURE_OFFSET, _ARGUMENTS_OFFSET = 0, 4, 16
_ALLOW, _NOTIFY = (_RETURN, 0, 0, 0x7FFF0000), (_RETURN, 0, 0, 0x7FC00000)

_SET_MODE_FILTER = 1
# TSYNC | SPEC_ALLOW | NEW_LISTENER | TSYNC_ESRCH: cover all threads, without slowing speculation. Needs Linux 5.7.
_REQUIRED_FLAGS = 1 | 4 | 8 | 16
# From Linux 5.19, a signal does not interrupt a call that the listener has received.
_WAIT_KILLABLE_RECV = 32
_PR_SET_NO_NEW_PRIVS, _PR_GET_NO_NEW_PRIVS = 38, 39

libc = ctypes.CDLL(None, use_errno=True)


def is_supported() -> bool:
    return sys.platform == "linux" and sys.maxsize > 2**32 and os.uname().machine in _MACHINES


def get_architecture() -> int:
    return _MACHINES[os.uname().machine][1]


@functools.cache
def get_syscall_names() -> dict[int, str]:
    """Return the traced calls of this machine, by number."""
    column = _MACHINES[os.uname().machine][0]
    numbers = {name: row[column] for name, row in _SYSCALL_NUMBERS.items()}
    return {number: name for name, number in numbers.items() if number is not None}


@functools.cache
def build_filter() -> bytes:
    """Return the classic BPF program. A jump skips the given number of instructions."""
    _, architecture, _, foreign_exit_number = _MACHINES[os.uname().machine]
    program = [
        (_LOAD, 0, 0, _ARCHITECTURE_OFFSET),
        (_JUMP_IF_EQUAL, 4, 0, architecture),
        # A 32-bit program numbers its calls differently. Its exit tells the listener that it ran untraced.
        (_LOAD, 0, 0, _NUMBER_OFFSET),
        (_JUMP_IF_EQUAL, 0, 1, foreign_exit_number),
        _NOTIFY,
        _ALLOW,
        (_LOAD, 0, 0, _NUMBER_OFFSET),
    ]
    for number, name in get_syscall_names().items():
        block = [(_LOAD, 0, 0, _ARGUMENTS_OFFSET), (_JUMP_IF_EQUAL, 0, 1, BYPASS_FD), _ALLOW]
        if name in _FLAGS_ARGUMENT:
            flags_offset = _ARGUMENTS_OFFSET + 8 * _FLAGS_ARGUMENT[name]
            block += [(_LOAD, 0, 0, flags_offset), (_JUMP_IF_SET, 0, 1, _AT_EMPTY_PATH), _ALLOW]
        elif name != "openat":
            block = []
        program += [(_JUMP_IF_EQUAL, 0, len(block) + 1, number), *block, _NOTIFY]
    return b"".join(struct.pack("HBBI", *instruction) for instruction in (*program, _ALLOW))


def prepare_filter() -> None:
    """Build the filter in a forkserver, so that no fork has to."""
    if is_supported():
        build_filter()


def install_filter(supervisor_socket: socket.socket) -> bool:
    """Install the filter in this process, and send its listener to the supervisor. Return False if that is refused.

    The message is b"1" if installing has disabled setuid programs, which it must do for an unprivileged process.
    """
    instructions = ctypes.create_string_buffer(build_filter())
    program = struct.pack("HP", len(instructions) // 8, ctypes.addressof(instructions))
    disables_setuid = False
    listener = _try_install(program)
    if listener < 0 and ctypes.get_errno() == errno.EACCES:
        disables_setuid = _call_prctl(_PR_GET_NO_NEW_PRIVS, 0) == 0
        _call_prctl(_PR_SET_NO_NEW_PRIVS, 1)
        listener = _try_install(program)
    if listener < 0:
        return False
    # Until the listener has been sent, a traced call such as an import would block forever.
    rights = (socket.SOL_SOCKET, socket.SCM_RIGHTS, array.array("i", [listener]))
    supervisor_socket.sendmsg([b"%d" % disables_setuid], [rights])
    os.close(listener)
    return True


def _try_install(program: bytes) -> int:
    """Return the listener's descriptor, or -1 with the cause in `ctypes.get_errno()`."""
    number = _MACHINES[os.uname().machine][2]
    for flags in (_REQUIRED_FLAGS | _WAIT_KILLABLE_RECV, _REQUIRED_FLAGS):
        listener: int = libc.syscall(*map(ctypes.c_long, (number, _SET_MODE_FILTER, flags)), program)
        if listener >= 0 or ctypes.get_errno() != errno.EINVAL:
            break
    return listener


def _call_prctl(option: int, value: int) -> int:
    return int(libc.prctl(option, *map(ctypes.c_ulong, (value, 0, 0, 0))))
