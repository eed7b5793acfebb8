"""What a job stores between runs. Importing this module loads nothing else from the standard library."""

from __future__ import annotations

import os

from ..frozen import working_path
from .errors import UserCodeError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any


class JobState:
    """The properties, secrets and default database of the job in `job_directory`. Reading creates no state."""

    def __init__(
        self, state_home: str | os.PathLike[str], job_directory: str | os.PathLike[str], *, is_new_job: bool = False
    ) -> None:
        """With `is_new_job`, the state is empty even if an earlier job at this path has left some."""
        from . import state_files
        from .state_owners import StateOwners

        self._files = state_files
        self._jobs_directory = os.path.join(os.path.abspath(state_home), "jobs")
        self._owners = StateOwners(self._jobs_directory, os.path.realpath(working_path(job_directory)))
        has_previous_state = is_new_job and os.path.isdir(self._jobs_directory)
        name = self._owners.detach_previous_state() if has_previous_state else self._owners.resolve_state_name()
        self.folder = os.path.join(self._jobs_directory, name)
        self.database_path = os.path.join(self.folder, "database.sqlite")
        self.secrets_path = os.path.join(self.folder, "secrets.json")
        self._properties_path = os.path.join(self.folder, "properties.json")
        self._is_registered = False

    def properties(self) -> dict[str, Any]:
        return self._files.read_json_object(self._properties_path)

    def set_properties(self, properties: Mapping[str, Any]) -> None:
        self._replace_values(self._properties_path, _validate_values(properties, "property"))

    def secrets(self) -> dict[str, Any]:
        return self._files.read_json_object(self.secrets_path)

    def set_secrets(self, secrets: Mapping[str, Any]) -> None:
        self._replace_values(self.secrets_path, _validate_values(secrets, "secret"))

    def update_values(self, properties: Mapping[str, Any], secrets: Mapping[str, Any]) -> None:
        """Apply all the changes or none. A value of None removes its entry, and other entries are unchanged."""
        changes_by_path = {
            self._properties_path: _validate_values(properties, "property"),
            self.secrets_path: _validate_values(secrets, "secret"),
        }
        if not properties and not secrets:
            return
        self.make_folder()
        with self._files.lock_directory(self.folder):
            self._files.write_json_objects(
                {
                    path: _apply_changes(self._files.read_json_object(path), changes)
                    for path, changes in changes_by_path.items()
                    if changes
                }
            )

    def update_property(self, name: str, value: Any) -> None:
        self.update_values({name: value}, {})

    def update_secret(self, name: str, value: Any) -> None:
        self.update_values({}, {name: value})

    def make_folder(self) -> None:
        for directory in (os.path.dirname(self._jobs_directory), self._jobs_directory, self.folder):
            os.makedirs(directory, 0o700, exist_ok=True)
        if not self._is_registered:
            self._owners.register_owner(os.path.basename(self.folder))
            self._is_registered = True

    def _replace_values(self, path: str, values: Mapping[str, Any]) -> None:
        self.make_folder()
        with self._files.lock_directory(self.folder):
            self._files.write_json_objects({path: values})


def _apply_changes(values: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in {**values, **changes}.items() if value is not None or name not in changes}


def _validate_values(values: Mapping[str, Any], noun: str) -> dict[str, Any]:
    if not hasattr(values, "items"):
        raise UserCodeError(f"Give a dict of each {noun}'s name and value, not a {type(values).__name__}.")
    for name, value in values.items():
        if not isinstance(name, str) or name.split() != [name]:
            # Not quoted: a secret is easily pasted where its name belongs.
            raise UserCodeError(f"The name of a {noun} must be text without spaces.")
        if not _survives_json(value):
            raise UserCodeError(
                f"The {noun} '{name}' cannot be stored as it is. Use text, finite numbers, booleans, None, lists, "
                "and dicts whose keys are text."
            )
    return dict(values)


def _survives_json(value: object) -> bool:
    if isinstance(value, dict):
        return all(isinstance(key, str) and _survives_json(item) for key, item in value.items())
    if isinstance(value, (list, tuple)):
        return all(map(_survives_json, value))
    if isinstance(value, float):
        return abs(value) < float("inf")
    return value is None or isinstance(value, (str, int))
