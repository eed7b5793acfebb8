"""Plans the changes that make a DSS project hold a flow. Planning only reads, so a conflict leaves all as it was."""

import json
from collections.abc import Collection, Iterator
from functools import partial
from typing import Any

lazy from dataikuapi import CodeRecipeCreator

from nbrail.errors import Conflict
from nbrail.model.dataiku import DataikuAction, DataikuKind, DataikuStage
from nbrail.runtime.dataiku import LAYOUT_KEY
from nbrail.runtime.dataiku.paths import files_in

from . import library
from .flow import Flow, Recipe, Store, digest, file_digest
from .remote import Change, Made, Remote

_FORMAT_OPTIONS = {"csv": "CSV_EXCEL_GZIP", "parquet": "PARQUET_HIVE"}
_UPLOAD_FORMAT = {"style": "excel", "separator": ",", "quoteChar": '"', "charset": "utf8", "parseHeaderRow": False}
_OBJECT_TYPES = {"dataset": "DATASET", "folder": "MANAGED_FOLDER", "recipe": "RECIPE"}
_DEFAULT_ZONE = "default"


class Sync:
    def __init__(self, remote: Remote, flow: Flow, force: bool) -> None:
        self._remote, self._flow, self._force = remote, flow, force
        self._conflicts: list[str] = []
        # What the plan so far will have created and deleted.
        self._new: set[tuple[DataikuKind, str]] = set()
        self._gone: set[str] = set()
        self.notices: list[str] = []

    def plan(self, stages: Collection[DataikuStage]) -> list[Change]:
        """Raises Conflict."""
        self._adopt()
        planners = {
            "library": lambda: library.push(self._remote, self._flow, self._force, self._conflicts),
            "datasets": self._stores,
            "recipes": self._recipes,
            "zones": self._zones,
            "data": self._uploads,
        }
        changes = [change for stage, planner in planners.items() if stage in stages for change in planner()]
        if self._conflicts:
            raise Conflict("\n".join(dict.fromkeys(self._conflicts)))
        if "data" not in stages and (empty := [each.name for each in self._flow.stores if self._is_new_input(each)]):
            self.notices.append(
                f"These raw inputs are empty until you upload them, or fill them in DSS: {', '.join(empty)}."
            )
        return changes

    def _adopt(self) -> None:
        """An export that was killed has tagged what it made, but has not written its ledger."""
        wanted: list[tuple[DataikuKind, str, str]] = [("recipe", each.name, "") for each in self._flow.recipes]
        wanted += [(store.kind, store.name, self._shape(store)) for store in self._flow.stores]
        for kind, name, shape in wanted:
            found = self._remote.namesake(kind, name)
            if found and self._remote.tag in found.get("tags", ()):
                self._remote.made(kind).setdefault(name, Made(id=found["id"], shape=shape))

    def _is_new_input(self, store: Store) -> bool:
        return store.is_raw and (store.kind, store.name) in self._new

    def _is_foreign(self, kind: DataikuKind, name: str) -> bool:
        return name not in self._remote.made(kind) and self._remote.namesake(kind, name) is not None

    def _will_exist(self, kind: DataikuKind, name: str) -> bool:
        return (kind, name) in self._new or self._remote.id_of(kind, name) is not None

    def _refuse_namesake(self, kind: DataikuKind, name: str) -> None:
        self._conflicts.append(f"DSS has a {kind} {name} that this export did not make. Rename it, or use --prefix.")

    # Datasets and folders

    def _stores(self) -> Iterator[Change]:
        remote = self._remote
        for store in self._flow.stores:
            kind, name = store.kind, store.name
            made = remote.made(kind).get(name)
            if self._is_foreign(kind, name):
                if store.is_raw and (remote.namesake(kind, name) or {})["name"] == name:
                    yield Change("keep", kind, name, "already in DSS, and read as it is")
                else:
                    self._refuse_namesake(kind, name)
            elif made and made.shape == self._shape(store):
                yield Change("unchanged", kind, name, store.origin)
            elif made:
                yield from self._replacement(store, made)
            else:
                self._new.add((kind, name))
                yield Change("create", kind, name, store.origin, partial(self._create_store, store))
        wanted = {(store.kind, store.name) for store in self._flow.stores}
        for kind in ("dataset", "folder"):
            for name in remote.made(kind):
                if (kind, name) not in wanted:
                    yield Change("keep", kind, name, "no longer in the flow")

    def _shape(self, store: Store) -> str:
        ledger = self._remote.ledger
        if store.kind == "folder":
            return f"a folder on {ledger.folder_connection}"
        return "uploaded files" if store.is_raw else f"{ledger.format} on {ledger.connection}"

    def _replacement(self, store: Store, made: Made) -> Iterator[Change]:
        remote, kind, name = self._remote, store.kind, store.name
        move = f"from {made.shape} to {self._shape(store)}"
        users = remote.users_of(kind, name)
        if others := [each for each in users if each not in remote.made("recipe") or self._is_edited(each)]:
            self._conflicts.append(
                f"{name} cannot change {move}: {', '.join(others)}, made or edited in DSS, needs it."
            )
        elif not self._force:
            self._conflicts.append(f"{name} would change {move}, and lose its data. Use --force to allow that.")
        for recipe in users:
            yield from self._delete_recipe(recipe, f"it uses {name}")

        def replace() -> None:
            remote.delete(kind, name)
            self._create_store(store)

        self._new.add((kind, name))
        yield Change("replace", kind, name, move, replace)

    def _create_store(self, store: Store) -> None:
        project, ledger, id = self._remote.project, self._remote.ledger, store.name
        if store.kind == "folder":
            id = project.create_managed_folder(store.name, connection_name=ledger.folder_connection).id
        elif store.is_raw:
            project.create_upload_dataset(store.name, ledger.connection)
        else:
            option = _FORMAT_OPTIONS[ledger.format]
            project.new_managed_dataset(store.name).with_store_into(ledger.connection, format_option_id=option).create()
        change = _keep_rows_in_order if store.kind == "dataset" and not store.is_raw else None
        self._remote.claim(store.kind, store.name, Made(id=id, shape=self._shape(store)), change)

    # Recipes

    def _recipes(self) -> Iterator[Change]:
        remote = self._remote
        made, wanted = remote.made("recipe"), {recipe.name: recipe for recipe in self._flow.recipes}
        # A dataset can have only one recipe, so all that are in the way go first.
        for name in made:
            if name not in wanted or made[name].shape != _wiring(wanted[name]):
                if self._is_edited(name):
                    self._refuse_edited(name)
                yield from self._delete_recipe(
                    name, "its links have changed" if name in wanted else "no longer in the flow"
                )
        for recipe in self._flow.recipes:
            name = recipe.name
            for store in (*recipe.inputs, *recipe.outputs):
                if not self._will_exist(store.kind, store.name):
                    self._conflicts.append("Not all datasets and folders are in DSS yet. Run --stage datasets first.")
            for store in recipe.outputs:
                if self._is_foreign(store.kind, store.name):
                    self._refuse_namesake(store.kind, store.name)
            if self._is_foreign("recipe", name):
                self._refuse_namesake("recipe", name)
            elif name not in made or name in self._gone:
                self._new.add(("recipe", name))
                yield Change("create", "recipe", name, recipe.origin, partial(self._create_recipe, recipe))
            else:
                yield self._recipe_update(recipe, made[name])

    def _recipe_update(self, recipe: Recipe, made: Made) -> Change:
        name, settings = recipe.name, self._remote.recipe_settings(recipe.name)
        code_env, code = self._remote.ledger.code_env, settings.get_code()
        is_kept = self._is_edited(name) and code != recipe.code
        if is_kept and made.content != digest(recipe.code):
            self._refuse_edited(name)
        wanted = code if is_kept else recipe.code

        def update() -> None:
            settings.set_code(wanted)
            self._set_code_env(settings)
            settings.save()
            made.content = digest(recipe.code)

        if code != wanted or (code_env and settings.get_code_env_settings().get("envName") != code_env):
            return Change("update", "recipe", name, recipe.origin, update)
        if is_kept:
            return Change("keep", "recipe", name, "edited in DSS")
        return Change("unchanged", "recipe", name, recipe.origin)

    def _is_edited(self, name: str) -> bool:
        return not self._force and is_edited(self._remote, name)

    def _refuse_edited(self, name: str) -> None:
        self._conflicts.append(f"The recipe {name} was edited in DSS, and has to change. Use --force to overwrite it.")

    def _delete_recipe(self, name: str, why: str) -> Iterator[Change]:
        if name not in self._gone:
            self._gone.add(name)
            yield Change("delete", "recipe", name, why, partial(self._remote.delete, "recipe", name))

    def _create_recipe(self, recipe: Recipe) -> None:
        remote = self._remote
        creator = CodeRecipeCreator(recipe.name, recipe.type, remote.project).with_script(recipe.code)
        for store in recipe.inputs:
            creator.with_input(remote.id_of(store.kind, store.name))
        for store in recipe.outputs:
            creator.with_output(remote.id_of(store.kind, store.name))
        made = Made(id=creator.create().name, shape=_wiring(recipe), content=digest(recipe.code))
        remote.claim("recipe", recipe.name, made, self._set_code_env)

    def _set_code_env(self, settings: Any) -> None:
        if code_env := self._remote.ledger.code_env:
            settings.set_code_env(code_env)

    # Zones

    def _zones(self) -> Iterator[Change]:
        remote, made = self._remote, self._remote.made("zone")
        zone_of = {item: id for id, zone in remote.zones.items() for item in items_in(zone)}
        ours = {each.id for each in made.values()} | {_DEFAULT_ZONE, None}
        placed: set[tuple[DataikuKind, str]] = set()
        for name, recipes in self._flow.zones.items():
            items: list[tuple[DataikuKind, str]] = []
            for recipe in recipes:
                stores = [*(store for store in recipe.inputs if store.is_raw), *recipe.outputs]
                items += [("recipe", recipe.name), *((store.kind, store.name) for store in stores)]
            items = [item for item in dict.fromkeys(items) if item not in placed and not self._is_foreign(*item)]
            placed.update(items)
            if not all(self._will_exist(*item) for item in items):
                self._conflicts.append("Not all recipes are in DSS yet. Run --stage recipes first.")
            # DSS shows a recipe in the zone of its outputs. What a user has moved to a zone of their own stays there.
            now = {item: zone_of.get((_OBJECT_TYPES[item[0]], remote.id_of(*item) or "")) for item in items}
            id = made[name].id if name in made else ""
            strays = [item for item in items if item[0] != "recipe" and (item in self._new or now[item] in ours - {id})]
            detail = f"{len(recipes)} recipe{'s' * (len(recipes) != 1)}"
            if name in made and not strays:
                yield Change("unchanged", "zone", name, detail)
            else:
                action: DataikuAction = "update" if name in made else "create"
                yield Change(action, "zone", name, detail, partial(self._fill_zone, name, strays))
        yield from (
            Change("keep", "zone", name, "no longer in the flow") for name in made if name not in self._flow.zones
        )

    def _fill_zone(self, name: str, items: list[tuple[DataikuKind, str]]) -> None:
        remote = self._remote
        if name not in remote.made("zone"):
            zone = remote.project.get_flow().create_zone(name)
            remote.zones[zone.id], remote.made("zone")[name] = zone, Made(id=zone.id)
        if items:
            remote.handle("zone", name).add_items([remote.handle(*item) for item in items])

    # Raw data

    def _uploads(self) -> Iterator[Change]:
        for store in self._flow.stores:
            kind, name = store.kind, store.name
            if not store.upload:
                continue
            if self._is_foreign(kind, name):
                self.notices.append(f"Nothing is uploaded to {name}, since this export did not make it.")
                continue
            if not self._will_exist(kind, name):
                self._conflicts.append("Not all datasets and folders are in DSS yet. Run --stage datasets first.")
                continue
            files = [store.upload / path for path in files_in(store.upload)]
            content = digest([store.layout, files_in(store.upload), list(map(file_digest, files))])
            size = f"{sum(file.stat().st_size for file in files):,} bytes"
            if (kind, name) not in self._new and self._has_files(store):
                if (before := self._remote.made(kind)[name].content) == content:
                    continue
                if not before and not self._force:
                    self._conflicts.append(
                        f"{name} holds files that nbrail did not upload. Use --force to replace them."
                    )
            yield Change("upload", kind, name, size, partial(self._upload, store, content))

    def _has_files(self, store: Store) -> bool:
        handle = self._remote.handle(store.kind, store.name)
        return bool(handle.uploaded_list_files() if store.kind == "dataset" else handle.list_contents()["items"])

    def _upload(self, store: Store, content: str) -> None:
        assert store.upload
        self._remote.empty(store.kind, store.name)
        handle, made = self._remote.handle(store.kind, store.name), self._remote.made(store.kind)[store.name]
        made.content = "unfinished"
        for path in files_in(store.upload):
            with (store.upload / path).open("rb") as file:
                handle.uploaded_add_file(file, path) if store.layout else handle.put_file(path, file)
        if store.layout:
            settings = handle.get_settings()
            settings.set_format("csv", _UPLOAD_FORMAT)
            settings.get_raw()["schema"] = {"columns": store.layout["schema"], "userModified": True}
            settings.save()
            metadata = handle.get_metadata()
            metadata.setdefault("custom", {}).setdefault("kv", {})[LAYOUT_KEY] = json.dumps(store.layout)
            handle.set_metadata(metadata)
        made.content = content


def is_edited(remote: Remote, recipe: str) -> bool:
    before = remote.made("recipe")[recipe].content
    return bool(before) and digest(remote.recipe_settings(recipe).get_code()) != before


def items_in(zone: Any) -> list[tuple[str, str]]:
    return [(item["objectType"], item["objectId"]) for item in zone.get_settings().get_raw()["items"]]


def _keep_rows_in_order(settings: Any) -> None:
    """By default DSS may write them in any order, and a seeded split or sample would then differ."""
    settings.get_raw().setdefault("readWriteOptions", {})["preserveOrder"] = True


def _wiring(recipe: Recipe) -> str:
    return digest([recipe.type, repr(recipe.inputs), repr(recipe.outputs)])
