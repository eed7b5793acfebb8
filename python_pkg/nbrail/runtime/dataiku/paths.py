from __future__ import annotations

from pathlib import Path


def files_in(folder: Path) -> list[str]:
    """At any depth, as paths from `folder`."""
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
