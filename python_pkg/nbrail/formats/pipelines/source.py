"""A pipeline file's place on disk, its limits, and the problems that are found in it."""

import os
import stat
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from nbrail.errors import BadInput, did_you_mean
from nbrail.model.pipeline import Problem, StepKind

MAX_BYTES = 32_000_000
MAX_STEPS = 10_000
MAX_NESTING = 16
TOO_LARGE = f"It is larger than {MAX_BYTES // 1_000_000} MB."
TOO_MANY_STEPS = f"It has more than {MAX_STEPS:,} steps."

RAIL_ENDINGS = (".rail.yaml", ".rail.yml")
ELYRA_ENDING = ".pipeline"
KINDS: dict[str, StepKind] = {
    ".ipynb": "notebook",
    ".py": "python",
    ".r": "r",
    ".sh": "shell",
    ".sql": "sql",
    **dict.fromkeys((*RAIL_ENDINGS, ELYRA_ENDING), "pipeline"),
}
# Finding the nearest name is slow where thousands are wrong, and nobody reads that far.
_MAX_SUGGESTIONS = 30

# Raises BadInput for a path that must not be looked at.
Confine = Callable[[str], object]


def anywhere(path: str) -> None:
    """Confines nothing."""


def ending_of(name: str) -> str:
    """In lower case. Empty unless nbrail knows it."""
    lowered = name.lower()
    return next((ending for ending in KINDS if lowered.endswith(ending)), "")


def kind_of(name: str) -> StepKind | None:
    return KINDS.get(ending_of(name))


def stem_of(name: str) -> str:
    name = os.path.basename(name)
    return name[: len(name) - len(ending_of(name))] or name


def read_text(path: Path) -> str:
    """With its byte order mark and line endings, which writing keeps."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise BadInput(f"{path} is not a file.")
        if status.st_size > MAX_BYTES:
            raise BadInput(f"{path}: {TOO_LARGE}")
        return path.read_bytes().decode()
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise BadInput(f"Cannot read {path}: it is not saved as UTF-8.") from None


def neighbours(path: str | Path) -> list[str]:
    try:
        return [name for name in os.listdir(os.path.dirname(path)) if not name.startswith(".")]
    except OSError:
        return []


class Unreadable(Exception):
    """The text is too broken to give a document."""

    def __init__(self, cause: str, line: int | None = None) -> None:
        super().__init__(cause)
        self.line = line


class Unwritable(Exception):
    """What was written does not read back as the document. It has the keys that lead to the difference."""

    def __init__(self, path: list[str]) -> None:
        super().__init__(" > ".join(path) or "the pipeline")


@dataclass(frozen=True)
class Source:
    path: Path
    confine: Confine = anywhere

    @property
    def is_elyra(self) -> bool:
        return ending_of(self.path.name) == ELYRA_ENDING


def located(file: str) -> Path:
    """Only the folder is resolved: a pipeline that is a link runs where the link is."""
    folder, name = os.path.split(file)
    return Path(os.path.realpath(folder), name)


class Problems:
    def __init__(self, path: Path) -> None:
        self.found: list[Problem] = []
        self._file = str(path)

    def add(self, message: str, line: int | None = None, step: str | None = None) -> None:
        self.found.append(Problem(message=message, file=self._file, line=line, step=step))

    def nearest(self, word: str, known: Callable[[], Iterable[str]]) -> str:
        return did_you_mean(word[:200], list(known())) if len(self.found) < _MAX_SUGGESTIONS else ""


def refusal(problems: list[Problem]) -> BadInput:
    return BadInput("\n".join(map(str, problems)))
