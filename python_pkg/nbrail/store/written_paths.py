"""The paths that a scheduled step wrote, in a file beside its log. They are hashed, since a path may hold a secret."""

import hashlib
import os
from pathlib import Path

from nbrail.model.run import StepRun

_FILE_NAME = "written-paths.txt"


def hash_path(real_path: str) -> str:
    return hashlib.sha256(os.fsencode(real_path)).hexdigest()[:32]


def append_written_paths(step: StepRun, real_paths: list[str]) -> None:
    if step.log and real_paths:
        Path(step.log).parent.mkdir(parents=True, exist_ok=True)
        with Path(step.log).with_name(_FILE_NAME).open("a") as file:
            file.writelines(f"{hash_path(path)}\n" for path in real_paths)


def read_written_path_hashes(step: StepRun) -> list[str]:
    try:
        return Path(step.log).with_name(_FILE_NAME).read_text().split() if step.log else []
    except FileNotFoundError:
        return []
