"""Tells installed software and its settings from a user's data."""

import re

from nbrail.runtime.tracing.access_log import LIBRARY_PATH

_SYSTEM_DIRECTORY = re.compile(r"/(usr|lib(32|64)?|s?bin|etc|nix|snap|var/(cache|lib/R))(/|$)")
_SOFTWARE_FILE = re.compile(r"\.so[.\d]*$|/pyvenv\.cfg$|/lib/R/|/\.cache/(fontconfig|matplotlib)/")
# Installing a package can change these. Other system paths hold settings and data.
_SOFTWARE_DIRECTORY = re.compile(
    r"/(lib(32|64|exec)?|s?bin|cache|ssl|fonts|locale|nix|snap)/|/ld\.so\.|/etc/(passwd|group)$"
)


def is_software_path(system_path: str) -> bool:
    return bool(_SOFTWARE_DIRECTORY.search(system_path) or _SOFTWARE_FILE.search(system_path))


def is_system_path(path: str, working_directory: str) -> bool:
    """Return whether `path` is part of an installation. Such files are tracked, but are neither hashed nor shown."""
    if _SOFTWARE_FILE.search(path) or (("-packages" in path or "/python3" in path) and LIBRARY_PATH.match(path)):
        return True
    return bool(_SYSTEM_DIRECTORY.match(path)) and not path.startswith(f"{working_directory}/")
