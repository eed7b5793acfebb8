"""Tells whether the process that owns a run is alive.

Each owner locks a file for as long as it lives. Unlike a process id, that holds across containers and reboots.
"""

import fcntl
import secrets
from pathlib import Path


class Owners:
    def __init__(self, home: Path) -> None:
        self._folder = home / "owners"
        self.own_id = secrets.token_hex(8)
        # Locked before it has its name, so that nobody takes it for a dead owner's.
        draft = self._folder / f".{self.own_id}"
        self._lock = draft.open("w")
        fcntl.flock(self._lock, fcntl.LOCK_EX)
        draft.rename(self._folder / self.own_id)

    def dead(self) -> list[str]:
        """An owner with another home has no file here, and so is never known to be dead."""
        others = [path for path in self._folder.glob("[!.]*") if path.name != self.own_id]
        return [path.name for path in others if is_unlocked(path)]

    def forget(self, owner: str) -> None:
        (self._folder / owner).unlink(missing_ok=True)

    def close(self) -> None:
        self._lock.close()


def is_unlocked(path: Path) -> bool:
    try:
        with path.open() as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError:
        return False
    return True
