"""How a template and the service tell that a file has changed."""

from __future__ import annotations

import os


def fingerprint(path: str) -> int:
    """Zero for a missing file. Hashes of integers are the same in every process."""
    try:
        status = os.stat(path)
    except OSError:
        return 0
    return hash((status.st_mtime_ns, status.st_size, status.st_ino))
