"""Lets a fork that is waiting for its step copy the template's memory ahead of time.

A fork shares each page until it writes there, and Python writes wherever it reads, to count references. Copying pages
one fault at a time would take a third of a short step. No value changes: only who owns the page.
"""

from __future__ import annotations

import ctypes
import mmap
import os
import re
import select
import socket
from pathlib import Path

_MADV_POPULATE_WRITE = 23  # Linux before 5.14 refuses it, which does no harm.
_PRIVATE_MAPPING = re.compile(rb"^([0-9a-f]+)-([0-9a-f]+) rw.p", re.MULTILINE)
# The top byte of a page's entry in `pagemap`, if it is in memory and in no file. A piece takes a millisecond at most.
_PIECE_IN_USE = re.compile(rb"[\x80\x81]{1,256}")

_pieces: list[tuple[int, int]] = []


def note_pages() -> int:
    """In a template, once it has loaded everything. Gives the bytes that a fork will copy."""
    _pieces.clear()
    with open("/proc/self/pagemap", "rb") as pagemap:
        for mapping in _PRIVATE_MAPPING.finditer(Path("/proc/self/maps").read_bytes()):
            first, last = (int(address, 16) // mmap.PAGESIZE for address in mapping.groups())
            for piece in _PIECE_IN_USE.finditer(os.pread(pagemap.fileno(), (last - first) * 8, first * 8)[7::8]):
                _pieces.append(((first + piece.start()) * mmap.PAGESIZE, len(piece[0]) * mmap.PAGESIZE))
    return sum(length for _, length in _pieces)


def copy_pages_until_asked(connection: socket.socket) -> None:
    """Stops as soon as there is something to read."""
    madvise = ctypes.CDLL(None).madvise
    madvise.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int
    waiting = select.poll()
    waiting.register(connection, select.POLLIN)
    for start, length in _pieces:
        if waiting.poll(0):
            return
        madvise(start, length, _MADV_POPULATE_WRITE)
