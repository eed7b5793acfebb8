"""Recognizes a job's directory after it is moved or recreated, without writing anything into it."""

from __future__ import annotations

import collections
import contextlib
import fcntl
import os
import re
import struct
import sys

_FS_IOC_GETVERSION = 0x80087601
_CODE_SUFFIXES = (".py", ".sql", ".ipynb", ".r", ".sh", ".yaml", ".yml", ".pipeline")
_BACKUP_SUFFIX = re.compile(r"(?:~|[-_. ](?:old|bak|backup|orig|prev|previous|tmp)\d*|[-_. ]?\d[\d_.:T-]{5,})+")
_MAX_SEARCHED_ENTRIES = 50_000


def read_identity(path: str) -> list[int] | None:
    """Return the inode number and its generation, which is 0 if unknown. None if `path` is not a directory.

    Inode numbers are reused after a deletion, but generations are not. Device numbers change between boots.
    """
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
    except OSError:
        return None
    try:
        generation = 0
        if sys.platform == "linux":
            with contextlib.suppress(OSError):
                generation = struct.unpack_from("I", fcntl.ioctl(descriptor, _FS_IOC_GETVERSION, bytes(8)))[0]
        return [os.fstat(descriptor).st_ino, generation]
    finally:
        os.close(descriptor)


def read_repository_identity(path: str) -> list[int] | None:
    """Return the identity of the Git working tree that contains `path`, if any."""
    while (parent := os.path.dirname(path)) != path:
        if os.path.lexists(os.path.join(parent, ".git")):
            return read_identity(parent)
        path = parent
    return None


def list_code_files(path: str, *, with_times: bool) -> dict[str, int]:
    """Return the names of the directory's code files, with their modification times or else 0."""
    files = {}
    with contextlib.suppress(OSError), os.scandir(path) as entries:
        for entry in entries:
            if entry.name.lower().endswith(_CODE_SUFFIXES) and not entry.name.startswith("."):
                files[entry.name] = entry.stat(follow_symlinks=False).st_mtime_ns if with_times else 0
    return files


def find_directory_by_inode(inode: int, old_path: str) -> str | None:
    """Search the file system of `old_path`, nearest directories first, up to a fixed number of entries."""
    start = os.path.dirname(old_path)
    queue, visited_paths, entry_count = collections.deque([start]), {start, old_path}, 0
    device = os.stat(start).st_dev
    while queue and entry_count < _MAX_SEARCHED_ENTRIES:
        directory = queue.popleft()
        neighbours = [os.path.dirname(directory)]
        with contextlib.suppress(OSError):
            status = os.stat(directory)
            if status.st_dev != device:
                continue
            if status.st_ino == inode:
                return directory
            with os.scandir(directory) as entries:
                for entry in entries:
                    entry_count += 1
                    if not entry.name.startswith(".") and entry.is_dir(follow_symlinks=False):
                        neighbours.append(entry.path)
        queue.extend(path for path in neighbours if path not in visited_paths)
        visited_paths.update(neighbours)
    return None


def has_backup_name(path: str, original_path: str) -> bool:
    """Whether `path` is `original_path` with one component renamed as in job.old or job-20300131."""
    parts, original_parts = path.split(os.sep), original_path.split(os.sep)
    renames = [(new, old) for new, old in zip(parts, original_parts) if new != old]
    if len(parts) != len(original_parts) or len(renames) != 1:
        return False
    ((new, old),) = renames
    return new.startswith(old) and bool(_BACKUP_SUFFIX.fullmatch(new, len(old)))


def have_identical_code_file(first_directory: str, second_directory: str) -> bool:
    import filecmp

    names = list(list_code_files(first_directory, with_times=False))
    identical_names = filecmp.cmpfiles(first_directory, second_directory, names, shallow=False)[0]
    return any(os.path.getsize(os.path.join(first_directory, name)) for name in identical_names)
