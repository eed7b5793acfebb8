"""Writes the files that commands make."""

import os
from pathlib import Path

from nbrail.errors import BadInput
from nbrail.files import write_atomically
from nbrail.process.caller import current_umask

from .output import short_path


def save_text(path: Path, text: str) -> None:
    """A link is written through, and stays a link."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(Path(os.path.realpath(path)), text.encode(), 0o666 & ~current_umask())
    except OSError as error:
        raise BadInput(f"Cannot write {short_path(str(path))}: {error.strerror}.") from None
