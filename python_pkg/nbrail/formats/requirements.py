"""Reads the packages that a requirements.txt asks for."""

import re
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement

from nbrail.errors import BadInput


def read_requirements(path: Path, _seen: frozenset[Path] = frozenset()) -> list[Requirement]:
    """Those that name a package. Options, paths and bare URLs do not."""
    requirements = []
    try:
        text = path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise BadInput(f"{path} is not saved as UTF-8.") from None
    for line in text.replace("\\\n", " ").splitlines():
        line = re.sub(r"(^|\s)#.*|\s--hash[= ].*", "", line).strip()
        if included := re.match(r"(?:-r|--requirement=?)\s*(.+)", line):
            other = (path.parent / included[1]).resolve()
            if other.is_file() and other not in _seen:
                requirements += read_requirements(other, _seen | {other})
        elif not line.endswith((".whl", ".tar.gz", ".zip")) or " @ " in line:
            try:
                requirements.append(Requirement(line))
            except InvalidRequirement:
                continue
    return requirements
