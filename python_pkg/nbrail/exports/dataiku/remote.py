"""A DSS project, and what one export has made in it.

A dataset, folder or recipe is nbrail's only if it has the export's tag and is in its ledger. The tag alone would also
be on a user's copy, and the ledger alone would name an object that a user has since made anew.
"""

import functools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from nbrail.errors import BadInput, NotFound, did_you_mean
from nbrail.model.base import Value
from nbrail.model.dataiku import DataikuAction, DataikuChange, DataikuFormat, DataikuKind

LEDGERS = "nbrail"


class Made(Value):
    id: str
    # Digests, as of the last export: of how it is stored or wired, and of its code or uploaded data.
    shape: str = ""
    content: str = ""


class Ledger(Value):
    """Kept in the project library, so that it holds for everyone who exports."""

    target: str = "."
    connection: str = "filesystem_managed"
    folder_connection: str = "filesystem_folders"
    format: DataikuFormat = "csv"
    code_env: str | None = None
    made: dict[DataikuKind, dict[str, Made]] = {}  # noqa: RUF012 (pydantic copies it)


@dataclass(frozen=True)
class Change:
    action: DataikuAction
    kind: DataikuKind
    name: str
    detail: str = ""
    make: Callable[[], object] | None = None

    def told(self) -> DataikuChange:
        return DataikuChange(action=self.action, kind=self.kind, name=self.name, detail=self.detail)


class Library:
    """The project library's files, by their paths without a leading slash."""

    def __init__(self, project: Any) -> None:
        self._root = project.get_library().root
        self._contents: dict[str, bytes] = {}

    def paths(self, folder: str) -> list[str]:
        return sorted(_files_below(self._root.get_folder(folder.rstrip("/"))))

    def read(self, path: str) -> bytes | None:
        if path not in self._contents and (file := self._root.get_file(path)):
            self._contents[path] = file.read(as_type="bytes")
        return self._contents.get(path)

    def write(self, path: str, content: bytes) -> None:
        *names, name = path.split("/")
        folder = self._root
        for each in names:
            folder = folder.get_child(each) or folder.add_folder(each)
        (folder.get_child(name) or folder.add_file(name)).write(content)
        self._contents[path] = content

    def delete(self, path: str) -> None:
        """With the folders that this empties, other than python/."""
        item = self._root.get_file(path)
        while not item.children and not item.is_root() and item.path != "/python":
            parent = item.parent
            item.delete()
            item = parent
        self._contents.pop(path, None)


def _files_below(folder: Any) -> Iterator[str]:
    for item in folder.list() if folder else ():
        yield from [item.path.lstrip("/")] if item.children is None else _files_below(item)


def open_project(client: Any, key: str) -> tuple[Any, Library]:
    if key not in (known := client.list_project_keys()):
        raise NotFound(f"DSS has no project '{key}' that this API key can see.{did_you_mean(key, known)}")
    project = client.get_project(key)
    return project, Library(project)


def export_names(library: Library) -> list[str]:
    paths = (path.removeprefix(f"{LEDGERS}/") for path in library.paths(LEDGERS))
    return [path.removesuffix(".json") for path in paths if path.endswith(".json")]


class Remote:
    def __init__(self, project: Any, library: Library, name: str) -> None:
        self.project, self.library, self.name = project, library, name
        self.tag = f"nbrail:{name}"
        self._ledger_path = f"{LEDGERS}/{name}.json"
        try:
            self.ledger = Ledger.model_validate_json(library.read(self._ledger_path) or "{}")
        except ValidationError:
            raise BadInput(
                f"{self._ledger_path} in the project library is damaged. Restore it from DSS's history."
            ) from None
        self.zones = {zone.id: zone for zone in project.get_flow().list_zones()}
        # All that the project has, whoever made it.
        self.found: dict[DataikuKind, list[dict[str, Any]]] = {
            "dataset": [{**each, "id": each["name"]} for each in project.list_datasets()],
            "folder": project.list_managed_folders(),
            "recipe": [{**each, "id": each["name"]} for each in project.list_recipes()],
        }
        self.recipe_settings = functools.cache(lambda name: project.get_recipe(name).get_settings())
        for kind, items in self.found.items():
            self._forget_but(kind, {each["id"] for each in items if self.tag in each.get("tags", ())})
        self._forget_but("zone", set(self.zones))

    def made(self, kind: DataikuKind) -> dict[str, Made]:
        return self.ledger.made.setdefault(kind, {})

    def namesake(self, kind: DataikuKind, name: str) -> dict[str, Any] | None:
        return next((each for each in self.found[kind] if each["name"].lower() == name.lower()), None)

    def id_of(self, kind: DataikuKind, name: str) -> str | None:
        """Of nbrail's object of that name, or else of the user's."""
        if made := self.made(kind).get(name):
            return made.id
        return str(found["id"]) if (found := self.namesake(kind, name)) else None

    def handle(self, kind: DataikuKind, name: str) -> Any:
        """The client's object."""
        if kind == "zone":
            return self.zones[self.made(kind)[name].id]
        getter = {"dataset": "get_dataset", "folder": "get_managed_folder", "recipe": "get_recipe"}[kind]
        return getattr(self.project, getter)(self.id_of(kind, name))

    def claim(self, kind: DataikuKind, name: str, made: Made, change: Callable[[Any], object] | None = None) -> None:
        """Tags what has just been created. Without its tag it would block the next export, so then it goes."""
        self.made(kind)[name] = made
        try:
            settings = self.handle(kind, name).get_settings()
            settings.tags = [*settings.tags, self.tag]
            if change:
                change(settings)
            settings.save()
        except BaseException:
            self.delete(kind, name)
            raise

    def delete(self, kind: DataikuKind, name: str) -> None:
        if kind == "file":
            self.library.delete(name)
        else:
            self.handle(kind, name).delete(**({"drop_data": True} if kind in ("dataset", "folder") else {}))
        self.made(kind).pop(name, None)

    def empty(self, kind: DataikuKind, name: str) -> None:
        handle = self.handle(kind, name)
        if kind == "dataset":
            handle.clear()
        else:
            for item in handle.list_contents()["items"]:
                handle.delete_file(item["path"].lstrip("/"))
        self.made(kind)[name].content = ""

    def users_of(self, kind: DataikuKind, name: str) -> list[str]:
        """The recipes that read or write it."""
        id = self.id_of(kind, name)
        return [each["name"] for each in self.found["recipe"] if id in self.refs_of(each["name"], "inputs", "outputs")]

    def refs_of(self, recipe: str, *sides: str) -> set[str]:
        definition = self.recipe_settings(recipe).get_recipe_raw_definition()
        roles = [role for side in sides for role in definition.get(side, {}).values()]
        return {item["ref"].removeprefix(f"{self.project.project_key}.") for role in roles for item in role["items"]}

    def apply(self, changes: Iterable[Change], on_change: Callable[[DataikuChange], object]) -> None:
        """What was done before a failure is recorded, so that the next export goes on from there."""
        try:
            for change in changes:
                if change.make:
                    change.make()
                on_change(change.told())
        finally:
            self._save_ledger()

    def _save_ledger(self) -> None:
        self.ledger.made = {kind: dict(sorted(made.items())) for kind, made in sorted(self.ledger.made.items()) if made}
        content, before = self.ledger.model_dump_json(indent=1).encode(), self.library.read(self._ledger_path)
        if self.ledger.made and content != before:
            self.library.write(self._ledger_path, content)
        elif not self.ledger.made and before is not None:
            self.library.delete(self._ledger_path)

    def _forget_but(self, kind: DataikuKind, ids: set[str]) -> None:
        self.ledger.made[kind] = {name: made for name, made in self.made(kind).items() if made.id in ids}
