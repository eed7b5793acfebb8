"""The files, folders and globs that a step declares as `inputs` and `outputs`."""

import glob
import os
import re
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import zip_longest

_CLUTTER = {"__pycache__", ".ipynb_checkpoints"}


@dataclass(frozen=True)
class Declared:
    # None if the step does not declare them.
    inputs: list[str] | None
    outputs: list[str]
    # True for `outputs: []` too.
    has_outputs: bool = False


def absolute(pattern: str, folder: str) -> str:
    """As a glob in which the folder's own name stays literal."""
    return os.path.normpath(os.path.join(glob.escape(folder), pattern))


def files_of(pattern: str, folder: str) -> list[str] | None:
    """None if nothing matches. An empty folder is there, but has no files."""
    literal = os.path.normpath(os.path.join(folder, pattern))
    matches = [literal] if os.path.exists(literal) else glob.glob(absolute(pattern, folder), recursive=True)
    files = []
    for match in matches:
        if not os.path.isdir(match):
            files.append(match)
        for parent, folders, names in os.walk(match):
            folders[:] = [name for name in folders if name not in _CLUTTER]
            files += [os.path.join(parent, name) for name in names]
    return sorted(set(files)) if matches else None


def may_overlap(first: str, second: str) -> bool:
    """Whether two absolute globs could name the same file, or one a folder that holds the other."""
    for one, other in zip_longest(first.split("/"), second.split("/")):
        if one is None or other is None or "**" in (one, other):
            return True
        if one != other and not _parts_may_overlap(one, other):
            return False
    return True


def _parts_may_overlap(one: str, other: str) -> bool:
    if not (glob.has_magic(one) and glob.has_magic(other)):
        return fnmatchcase(one, other) or fnmatchcase(other, one)
    ends = [re.split(r"[*?\[\]]", part) for part in (one, other)]
    starts, tails = (sorted((parts[index] for parts in ends), key=len) for index in (0, -1))
    return starts[1].startswith(starts[0]) and tails[1].endswith(tails[0])
