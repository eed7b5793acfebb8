"""The source in the project library. It can be edited on either side, and neither side's edits are overwritten."""

import functools
import os
from collections.abc import Iterator
from pathlib import Path

from nbrail.errors import BadInput, Conflict
from nbrail.files import is_inside, write_atomically
from nbrail.formats.notebook_json import strip_outputs

from .flow import Flow, digest, package_of
from .remote import Change, Made, Remote


def source_folder(remote: Remote) -> str:
    return f"python/{package_of(remote.name)}/source/"


def push(remote: Remote, flow: Flow, force: bool, conflicts: list[str]) -> Iterator[Change]:
    wanted = {f"python/{package_of(remote.name)}/{path}": content for path, content in flow.runtime.items()}
    wanted |= {
        source_folder(remote) + path: _get_library_content(path, content) for path, content in flow.source.items()
    }
    made = remote.made("file")

    def record(path: str) -> None:
        made[path] = Made(id=path, content=digest(wanted[path]))

    def write(path: str) -> None:
        remote.library.write(path, wanted[path])
        record(path)

    for path in sorted({*wanted, *made}):
        here, there = wanted.get(path), remote.library.read(path)
        if here and not there and path not in made:
            there = None  # A file is added empty, and an export was cut short before it was written.
        if here is None:
            yield removal(remote, path, force)
        elif here == there:
            yield Change("unchanged", "file", path, make=functools.partial(record, path))
        elif there is None or force or not _differs(there, made.get(path)):
            yield Change("create" if there is None else "update", "file", path, make=functools.partial(write, path))
        elif _differs(here, made.get(path)):
            conflicts.append(f"{path} has changed both here and in DSS. Merge it, or use --force to overwrite DSS's.")
        else:
            yield Change("keep", "file", path, "edited in DSS; pull it to have it here")


def _get_library_content(path: str, content: bytes) -> bytes:
    """A notebook's outputs may hold secrets or data, so they are not uploaded."""
    return strip_outputs(content) if path.lower().endswith(".ipynb") else content


def removal(remote: Remote, path: str, force: bool) -> Change:
    made = remote.made("file")
    if (there := remote.library.read(path)) is None:
        return Change("unchanged", "file", path, "deleted in DSS", functools.partial(made.pop, path))
    if _differs(there, made[path]) and not force:
        return Change("keep", "file", path, "edited in DSS")
    return Change("delete", "file", path, make=functools.partial(remote.delete, "file", path))


def source_root(remote: Remote, target: Path) -> Path:
    """The folder here that stands for the library's source. `target` is what was exported, or a new folder."""
    if not target.exists() or (target.is_dir() and not any(target.iterdir())):
        return target
    exported, top = Path(remote.ledger.target).parts, source_folder(remote)
    is_same = target.parts[len(target.parts) - len(exported) :] == exported
    root = target.parents[len(exported) - 1] if is_same and exported else target
    # Any Kedro project has a pyproject.toml and conf/, so those do not tell it from another.
    paths = (path.removeprefix(top) for path in remote.made("file") if path.startswith(top))
    telling = [path for path in paths if not path.startswith(("pyproject.toml", "conf/"))]
    if not is_same or not any((root / path).exists() for path in telling):
        raise BadInput(f"{target} is not the source of the export '{remote.name}'. Give that, or a new folder.")
    return root


def pull(remote: Remote, root: Path, force: bool, umask: int) -> list[Change]:
    """Into a new folder, all of the source. Into the original, the files that were edited or added in DSS."""
    top = source_folder(remote)
    made, is_copy = remote.made("file"), not root.exists() or not any(root.iterdir())

    def write(path: str, file: Path, content: bytes) -> None:
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            mode = file.stat().st_mode & 0o777 if file.exists() else 0o666 & ~umask
            write_atomically(Path(os.path.realpath(file)), content, mode)
        except OSError as error:
            raise BadInput(f"Cannot write {file}: {error.strerror}.") from None
        # After a copy, the original still lacks the edit, and must not overwrite it.
        if not is_copy and path in made:
            made[path].content = digest(content)

    changes, conflicts = [], []
    paths = remote.library.paths(top)
    for path in paths:
        name, there = path.removeprefix(top), remote.library.read(path) or b""
        file = root / name
        if "__pycache__" in file.parts:
            continue
        if not is_inside(file, os.path.realpath(root)) or any(part.startswith(".") for part in name.split("/")):
            changes.append(Change("keep", "file", name, "hidden, or outside the source"))
            continue
        here = file.read_bytes() if file.is_file() else None
        uploaded = here and _get_library_content(name, here)
        if there in (here, uploaded) or not (is_copy or _differs(there, made.get(path))):
            changes.append(Change("unchanged", "file", name))
        elif (
            here is None or force or not all(_differs(content, made.get(path)) for content in (here, uploaded or here))
        ):
            changes.append(Change("pull", "file", name, make=functools.partial(write, path, file, there)))
        else:
            conflicts.append(f"{name} has changed both here and in DSS. Pull into a new folder, or use --force.")
    if conflicts:
        raise Conflict("\n".join(conflicts))
    gone = [path for path in made if path.startswith(top) and path not in paths and not is_copy]
    return changes + [Change("keep", "file", path.removeprefix(top), "deleted in DSS") for path in gone]


def _differs(content: bytes, made: Made | None) -> bool:
    return made is None or digest(content) != made.content
