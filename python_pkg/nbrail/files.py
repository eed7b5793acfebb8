"""Handling files safely."""

import contextlib
import os
import secrets
from collections.abc import Iterator
from pathlib import Path
from typing import IO

# While this file is in the home, a Jupyter server starts the service with itself.
SCHEDULES_MARKER = "schedules-active"


def is_inside(path: str | Path, root: str) -> bool:
    """Links are followed. `root` must be a real path."""
    return Path(os.path.realpath(path)).is_relative_to(root)


def make_folders(folder: Path, umask: int) -> None:
    """With the caller's umask, not this process's."""
    for each in (*reversed(folder.parents), folder):
        if not each.exists():
            each.mkdir(exist_ok=True)
            each.chmod(0o777 & ~umask)


def remove_path(path: Path) -> None:
    """Delete a file, a link or an empty directory. A directory with content stays."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
    elif not any(path.iterdir()):
        path.rmdir()


def write_atomically(path: Path, content: bytes, mode: int = 0o600) -> None:
    with replacing(path, mode) as file:
        file.write(content)


@contextlib.contextmanager
def replacing(path: Path, mode: int = 0o600) -> Iterator[IO[bytes]]:
    """A crash leaves the old content or the new, never half."""
    draft = path.with_name(f".nbrail-{secrets.token_hex(4)}.tmp")
    try:
        with draft.open("xb") as file:
            os.fchmod(file.fileno(), mode)
            yield file
        draft.replace(path)
    except BaseException:
        draft.unlink(missing_ok=True)
        raise
