"""Marks an exported file with a checksum, so that the next export can tell whether the user has edited it."""

import hashlib
import os
from pathlib import Path

_PREFIX = "# Checksum of the lines above, by which nbrail detects edits: "


def add_checksum(text: str) -> str:
    """Append a comment, which is valid in Python, YAML and a Dockerfile."""
    return f"{text}{_PREFIX}{hashlib.sha256(text.encode()).hexdigest()[:16]}\n"


def find_overwrite_conflict(path: Path) -> str | None:
    """Return why an export must not replace `path` without asking, or None if it is absent or an unedited export."""
    if not os.path.exists(path):
        return None
    try:
        # Universal newlines, since git may have converted them.
        text = path.read_text("utf-8", "replace") if path.is_file() else ""
    except OSError as error:
        return f"exists, and cannot be read ({error.strerror})"
    content, separator, _ = text.rpartition(_PREFIX)
    if separator:
        return None if add_checksum(content) == text else "was edited after it was exported"
    if "Exported by nbrail" in text[:40]:
        return "has no checksum, so it may have been edited after it was exported"
    return "exists, and is not from nbrail" if text or not path.is_file() else None
