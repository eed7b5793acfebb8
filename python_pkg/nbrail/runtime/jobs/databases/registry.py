"""Finds the database that a name means. Names that lead to the same place share one connection."""

from __future__ import annotations

import importlib
import os

from ..config import Settings
from ..errors import VdkConfigurationError
from ..state import JobState
from .base import Database

# By the word that their settings begin with, and loaded on use.
_CLASSES = {"sqlite": "Sqlite", "duckdb": "DuckDb", "postgres": "Postgres", "trino": "Trino", "sqlalchemy": "Alchemy"}
_TELLING_KEYS = (
    "sqlalchemy_url",
    "sqlite_file",
    "duckdb_database",
    "postgres_dsn",
    "postgres_host",
    "postgres_dbname",
    "trino_host",
)
_FILE_KEYS = {"sqlite": "sqlite_file", "duckdb": "duckdb_database"}
_SQLITE_URL = "sqlite:///"


class Databases:
    def __init__(self, settings: Settings, state: JobState) -> None:
        self._settings = settings
        self._state = state
        self._by_name: dict[tuple[str, str | None], Database] = {}
        self._by_place: dict[object, Database] = {}

    def get(self, name: str | None = None, sqlite_file: str | None = None) -> Database:
        """`name` is a section's, a type's, or None for the default. `sqlite_file` applies only if that is SQLite."""
        key = ((name or "default").strip().lower(), sqlite_file)
        if key not in self._by_name:
            self._by_name[key] = self._find(*key)
        return self._by_name[key]

    def knows(self, name: str) -> bool:
        name = _kind_named(name)
        return name == "default" or name in _CLASSES or self.is_named(name)

    def forget_names(self) -> None:
        """Settings may have changed. Connections stay open."""
        self._by_name.clear()

    def list_used(self) -> list[Database]:
        return list(self._by_place.values())

    def close(self) -> None:
        for database in self._by_place.values():
            database.close()

    def is_named(self, name: str) -> bool:
        """Whether it has a section of config.ini, or variables, of its own."""
        if not name or name.lower() in self._settings.config.database_names:
            return bool(name)
        return any(map(self._settings.of_database(name.lower()).get, ("db_default_type", *_TELLING_KEYS)))

    def _find(self, name: str, sqlite_file: str | None) -> Database:
        if name == "default":
            name = self._settings.get("db_default_type") or "default"
            name = name.strip().lower()
        named = name != "default" and self.is_named(name)
        settings = self._settings.of_database(name) if named else self._settings
        kind = self._kind_of_named(settings) if named else _kind_named(name)
        if kind not in _CLASSES and settings.get("sqlalchemy_url") and (named or self._is_default(name)):
            kind = "sqlalchemy"
        elif kind == "default":
            kind = "sqlite"
        if kind not in _CLASSES:
            known = ", ".join([*self._settings.config.database_names, "sqlite", "duckdb", "postgres", "trino"])
            raise VdkConfigurationError(
                f"There is no database '{name}'. Known: {known}. VDK's plugins are not loaded; for another kind of "
                f"database, set sqlalchemy_url under [vdk_{name}] in config.ini."
            )

        values = {key: value for key in _class_of(kind).setting_keys if (value := settings.get(key))}
        if kind == "sqlalchemy" and not values:
            raise VdkConfigurationError(f"The database '{name}' needs the setting sqlalchemy_url.")
        if values.get("sqlalchemy_url", "").startswith(_SQLITE_URL) and "?" not in values["sqlalchemy_url"]:
            # Only SQLite's own module knows what its loose columns do to a value.
            kind, values = "sqlite", {"sqlite_file": values["sqlalchemy_url"].removeprefix(_SQLITE_URL)}
        if kind in _FILE_KEYS:
            chosen = (kind == "sqlite" and sqlite_file) or values.get(_FILE_KEYS[kind])
            values = {_FILE_KEYS[kind]: _absolute(chosen) if chosen else self._own_file(kind, name if named else "")}
        place = (kind, *values.items())
        if place not in self._by_place:
            self._by_place[place] = _class_of(kind)(values)
        return self._by_place[place]

    def _is_default(self, name: str) -> bool:
        return name in ("default", (self._settings.get("db_default_type") or "").strip().lower())

    def _kind_of_named(self, own: Settings) -> str:
        told = next((key.partition("_")[0] for key in _TELLING_KEYS if own.get(key)), None)
        return _kind_named(own.get("db_default_type") or told or self._settings.get("db_default_type") or "sqlite")

    def _own_file(self, kind: str, name: str) -> str:
        self._state.make_folder()
        stem = os.path.splitext(self._state.database_path)[0]
        return os.path.realpath(f"{stem}{'-' if name else ''}{name.replace(os.sep, '_')}.{kind}")


def _kind_named(name: str) -> str:
    name = name.strip().lower()
    return "postgres" if name == "postgresql" else name


def _class_of(kind: str) -> type[Database]:
    name = _CLASSES[kind]
    found: type[Database] = getattr(importlib.import_module(f".{name.lower()}", __package__), name)
    return found


def _absolute(path: str) -> str:
    """So that it stays the same file if the job changes directory."""
    return path if path.startswith((":memory:", "md:")) else os.path.realpath(os.path.expanduser(path))
