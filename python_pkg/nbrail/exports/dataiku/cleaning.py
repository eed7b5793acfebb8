"""Lists, clears and deletes what an export has made, and nothing else."""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import partial

from nbrail.errors import BadInput, did_you_mean
from nbrail.model.dataiku import DataikuCleaning, DataikuKind, DataikuObject, DataikuSelection

from . import library
from .remote import Change, Remote
from .sync import is_edited, items_in

# In the order in which they can be deleted.
_KINDS: tuple[DataikuKind, ...] = ("recipe", "dataset", "folder", "zone", "file")


def listing(remotes: list[Remote], selection: DataikuSelection) -> list[DataikuObject]:
    _check_exclusions(remotes, selection)
    return [
        DataikuObject(export=remote.name, kind=kind, name=name)
        for remote in remotes
        for kind in _KINDS
        for name in remote.made(kind)
        if kind in (selection.kinds or _KINDS) and not any(fnmatchcase(name, each) for each in selection.exclude)
    ]


def clearing(remote: Remote, request: DataikuCleaning) -> Iterator[Change]:
    for each in listing([remote], request):
        if each.kind in ("dataset", "folder"):
            yield Change("clear", each.kind, each.name, make=partial(remote.empty, each.kind, each.name))


def deleting(remote: Remote, request: DataikuCleaning) -> Iterator[Change]:
    gone: set[tuple[DataikuKind, str]] = set()
    for each in listing([remote], request):
        kind, name = each.kind, each.name
        if reason := _reason_to_keep(remote, kind, name, gone, request.force):
            yield Change("keep", kind, name, reason)
        elif kind == "file":
            yield library.removal(remote, name, request.force)
        else:
            gone.add((kind, remote.made(kind)[name].id))
            yield Change("delete", kind, name, make=partial(remote.delete, kind, name))


def _check_exclusions(remotes: list[Remote], selection: DataikuSelection) -> None:
    """A misspelt one would lose the very thing that it was to spare."""
    names = [name for remote in remotes for kind in _KINDS for name in remote.made(kind)]
    for pattern in selection.exclude:
        if not any(fnmatchcase(name, pattern) for name in names):
            raise BadInput(f"The exclusion {pattern} matches nothing that nbrail made.{did_you_mean(pattern, names)}")


def _reason_to_keep(
    remote: Remote, kind: DataikuKind, name: str, gone: set[tuple[DataikuKind, str]], force: bool
) -> str | None:
    if kind == "recipe":
        return "edited in DSS" if not force and is_edited(remote, name) else None
    if kind == "zone":
        ids = {id for _, id in gone}
        return "not empty" if any(id not in ids for _, id in items_in(remote.handle(kind, name))) else None
    # DSS may delete a recipe along with its dataset, and a recipe cannot run without the library.
    users = [made.id for made in remote.made("recipe").values()] if kind == "file" else remote.users_of(kind, name)
    staying = [each for each in users if ("recipe", each) not in gone]
    return f"the recipe {staying[0]} needs it" if staying else None
