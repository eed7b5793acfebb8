"""Decides which state directory in `NBRAIL_HOME/jobs` belongs to a job.

owners.json records the owner of each state directory. State follows an owner that is moved, and stays at the path if
the owner is recreated by a checkout or a redeployment. State directories are never renamed or deleted. One without a
record belongs to the path that its name is derived from.
"""

from __future__ import annotations

import contextlib
import hashlib
import itertools
import os
from collections.abc import Iterator
from typing import Any

from ..tracing import python_tracer
from ..tracing.access_log import INTERNAL_SEGMENT
from . import directory_identity
from .state_files import lock_directory, read_json_object, write_json_objects

# Keys: path, identity, repository, files, and is_detached, which is true once another job has taken the path.
_Owner = dict[str, Any]


@contextlib.contextmanager
def _suspend_tracing() -> Iterator[None]:
    """The files that identify a job are not inputs of its step."""
    with python_tracer.trace_thread(INTERNAL_SEGMENT):
        yield


class StateOwners:
    def __init__(self, jobs_directory: str, job_path: str) -> None:
        self._jobs_directory, self._job_path = jobs_directory, job_path
        self._owners_path = os.path.join(jobs_directory, "owners.json")

    @_suspend_tracing()
    def resolve_state_name(self) -> str:
        """Return the name of the job's state directory, which may not exist yet."""
        owners = read_json_object(self._owners_path)
        resolved_owners = dict(owners)
        name = self._resolve(resolved_owners)
        if resolved_owners != owners:
            # On a full or read-only disk, the next call reaches the same result.
            with contextlib.suppress(OSError), lock_directory(self._jobs_directory):
                if (latest_owners := read_json_object(self._owners_path)) != owners:
                    name = self._resolve(resolved_owners := latest_owners)
                write_json_objects({self._owners_path: resolved_owners})
        return name

    @_suspend_tracing()
    def register_owner(self, name: str) -> None:
        """Record the job as the owner of the state directory `name`, unless that has one."""
        with lock_directory(self._jobs_directory):
            owners = read_json_object(self._owners_path)
            if name not in owners and (identity := directory_identity.read_identity(self._job_path)):
                self._attach(owners, name, identity)
                write_json_objects({self._owners_path: owners})

    def detach_previous_state(self) -> str:
        """For a job that nbrail has just created. Return the name of a state directory that is not in use."""
        with lock_directory(self._jobs_directory):
            owners = read_json_object(self._owners_path)
            while os.path.exists(os.path.join(self._jobs_directory, name := self._choose_name(owners))):
                owners[name] = {"path": self._job_path, "identity": None, "files": None, "is_detached": True}
            self._attach(owners, name, directory_identity.read_identity(self._job_path))
            write_json_objects({self._owners_path: owners})
        return name

    def _resolve(self, owners: dict[str, _Owner]) -> str:
        """Replaces entries of `owners`, but does not mutate them."""
        identity = directory_identity.read_identity(self._job_path)
        # The most recent owner comes first.
        names_at_path = [name for name in reversed(owners) if owners[name]["path"] == self._job_path]
        if identity is None:
            return next((name for name in names_at_path if not owners[name]["is_detached"]), self._choose_name(owners))
        for name in reversed(owners):
            if owners[name]["identity"] == identity and self._is_same_directory(owners[name]):
                return self._attach(owners, name, identity)
        for name in names_at_path:
            owner = owners[name]
            moved_path = None if owner["is_detached"] else _find_moved_directory(owner)
            if moved_path is None and self._is_recreated_owner(owner):
                return self._attach(owners, name, identity)
            if moved_path is None:
                owners[name] = {**owner, "is_detached": True}
            elif _is_redeployed(self._job_path, moved_path):
                return self._attach(owners, name, identity)
            elif not directory_identity.has_backup_name(moved_path, self._job_path):
                owners[name] = {**owner, "path": moved_path}
        name = self._choose_name(owners)
        if os.path.isdir(os.path.join(self._jobs_directory, name)):
            self._attach(owners, name, identity)
        return name

    def _is_same_directory(self, owner: _Owner) -> bool:
        """For an `owner` with the identity of the job's directory."""
        if owner["path"] == self._job_path:
            return True
        is_second_mount = directory_identity.read_identity(owner["path"]) == owner["identity"]
        is_backup = _is_redeployed(owner["path"], self._job_path)
        return not is_second_mount and not is_backup and _has_identity(self._job_path, owner)

    def _is_recreated_owner(self, owner: _Owner) -> bool:
        if owner["files"] is None:
            return False
        files = directory_identity.list_code_files(self._job_path, with_times=False)
        if not owner["files"] or files.keys() & owner["files"].keys():
            return True
        # A checkout may rename every file.
        repository = directory_identity.read_repository_identity(self._job_path)
        return repository is not None and repository == owner["repository"]

    def _attach(self, owners: dict[str, _Owner], name: str, identity: list[int] | None) -> str:
        for other_name, other in owners.items():
            if other_name != name and other["path"] == self._job_path:
                owners[other_name] = {**other, "is_detached": True}
        owners.pop(name, None)
        owners[name] = {
            "path": self._job_path,
            "identity": identity,
            "repository": directory_identity.read_repository_identity(self._job_path),
            "files": directory_identity.list_code_files(self._job_path, with_times=not (identity and identity[1])),
            "is_detached": False,
        }
        return name

    def _choose_name(self, owners: dict[str, _Owner]) -> str:
        digest = hashlib.sha256(os.fsencode(self._job_path)).hexdigest()[:16]
        # 50 characters fit a file name in any script.
        base_name = f"{os.path.basename(self._job_path)[:50]}-{digest}"
        names = itertools.chain([base_name], (f"{base_name}-{number}" for number in itertools.count(2)))
        return next(name for name in names if name not in owners)


def _has_identity(path: str, owner: _Owner) -> bool:
    """Without a generation, the inode number may have been reused, so a file's modification time must match too."""
    if directory_identity.read_identity(path) != owner["identity"]:
        return False
    return bool(
        owner["identity"][1]
        or directory_identity.list_code_files(path, with_times=True).items() & owner["files"].items()
    )


def _find_moved_directory(owner: _Owner) -> str | None:
    path = owner["identity"] and directory_identity.find_directory_by_inode(owner["identity"][0], owner["path"])
    return path if path and _has_identity(path, owner) else None


def _is_redeployed(original_path: str, moved_path: str) -> bool:
    """Whether the job was renamed to a backup, as by `mv job job.old`, and a new version put at `original_path`."""
    return directory_identity.has_backup_name(
        moved_path, original_path
    ) and directory_identity.have_identical_code_file(original_path, moved_path)
