"""Symbolic links to directories, which pass between the project and the workers as links."""

import os
from collections.abc import Collection
from pathlib import Path

from .storage import Entry


def is_directory_link(path: str) -> bool:
    return os.path.islink(path) and os.path.isdir(path)


def build_link_entry(project_path: str, link_path: str, root: str) -> Entry:
    """An absolute target below `root` becomes relative, so that it resolves in each copy of the project."""
    target = os.readlink(link_path)
    if Path(target).is_relative_to(root):
        target = os.path.relpath(target, os.path.dirname(link_path))
    return Entry(path=project_path, kind="link", link_target=target)


def build_directory_entries(directories: list[str], uploaded_paths: Collection[str], root: str) -> list[Entry]:
    """A link stays a link if its target is below `root` and no file is uploaded through it."""
    entries, links = [], []
    for path in directories:
        is_internal_link = os.path.islink(path) and Path(os.path.realpath(path)).is_relative_to(root)
        if is_internal_link and not any(other.startswith(f"{path}/") for other in (*uploaded_paths, *directories)):
            target = os.path.realpath(path)
            entries.append(Entry(path=target, kind="folder"))
            links.append(Entry(path=path, kind="link", link_target=os.path.relpath(target, os.path.dirname(path))))
        else:
            entries.append(Entry(path=path, kind="folder"))
    return entries + links
