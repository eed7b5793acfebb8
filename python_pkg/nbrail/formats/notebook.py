"""Reads .ipynb files as people save them, and says which of their cells run."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from nbrail.errors import BadInput, NotFound
from nbrail.model.pipeline import Parameter

from .notebook_json import RUN_METADATA_KEYS, without_outputs
from .parameters.languages import parse_parameters

JOB_TAGS = frozenset({"job", "vdk"})
PARAMETERS_TAG = "parameters"
INJECTED_TAG = "injected-parameters"
RESUMED_TAG = "nbrail-resumed"
# Cells that tell of an earlier run.
_BANNER_TAGS = {"papermill-error-cell-tag", RESUMED_TAG}
_VALID_ID = re.compile(r"[a-zA-Z0-9_-]{1,64}")


class _Open(BaseModel):
    model_config = ConfigDict(extra="allow")


class _CellMetadata(_Open):
    tags: list[str] | None = None


class _Cell(BaseModel):
    cell_type: Literal["code", "markdown", "raw"]
    source: str | list[str] = ""
    id: Any = None
    metadata: _CellMetadata = _CellMetadata()
    attachments: dict[str, Any] | None = None


class _Kernel(_Open):
    name: str | None = None
    language: str | None = None


class _Metadata(_Open):
    kernelspec: _Kernel | None = None
    language_info: _Kernel | None = None


class _Notebook(BaseModel):
    cells: list[_Cell]
    metadata: _Metadata = _Metadata()


@dataclass(frozen=True)
class Cell:
    position: int | None  # In the source file, from 1. None for a cell that nbrail adds.
    id: str
    kind: str
    source: str
    tags: frozenset[str]
    metadata: dict[str, Any]
    attachments: dict[str, Any] | None = None
    id_is_original: bool = False
    # What the kernel executes instead of `source`, in a parameters cell whose derived defaults are deferred.
    executed_source: str | None = None

    @property
    def has_code(self) -> bool:
        return self.kind == "code" and bool(self.source.strip())

    @property
    def counts(self) -> bool:
        """Whether running it is progress."""
        return INJECTED_TAG not in self.tags

    def blank(self) -> dict[str, Any]:
        """In nbformat, without outputs."""
        cell: dict[str, Any] = {"cell_type": self.kind, "id": self.id, "source": self.source}
        cell["metadata"] = dict(self.metadata)
        if self.kind == "code":
            cell.update(execution_count=None, outputs=[])
        elif self.attachments:
            cell["attachments"] = self.attachments
        return cell


@dataclass(frozen=True)
class Notebook:
    path: Path
    content: bytes
    cells: list[Cell]
    metadata: dict[str, Any]
    kernel_name: str | None
    language: str

    @cached_property
    def is_tagged(self) -> bool:
        return any(cell.tags & JOB_TAGS for cell in self.cells if cell.kind == "code")

    def runs(self, cell: Cell) -> bool:
        if not cell.has_code or "skip-execution" in cell.tags:
            return False
        return not self.is_tagged or bool(cell.tags & {*JOB_TAGS, PARAMETERS_TAG, INJECTED_TAG})

    @cached_property
    def total_cells(self) -> int:
        return sum(self.runs(cell) and cell.counts for cell in self.cells)

    @cached_property
    def parameters_cells(self) -> list[Cell]:
        return [cell for cell in self.cells if cell.kind == "code" and PARAMETERS_TAG in cell.tags]

    @cached_property
    def parameters(self) -> list[Parameter]:
        declared = {parameter.name: parameter for cell in self.parameters_cells for parameter in self.declared_in(cell)}
        return list(declared.values())

    def declared_in(self, cell: Cell) -> list[Parameter]:
        try:
            return parse_parameters(cell.source, self.language)
        except SyntaxError as error:
            where = f"{self.path.name}, cell {cell.position}, line {error.lineno}"
            raise BadInput(f"{where}: the parameters cell is not valid Python: {error.msg}.") from None


class NotebookReader:
    """Reads each file once, so that all of a run sees the same source."""

    def __init__(self) -> None:
        self._read: dict[Path, Notebook] = {}

    def read(self, path: Path) -> Notebook:
        if path not in self._read:
            self._read[path] = read_notebook(path)
        return self._read[path]


def read_notebook(path: Path) -> Notebook:
    if not path.is_file():
        raise NotFound(f"There is no file {path}.")
    try:
        content = path.read_bytes()
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}.") from None
    try:
        parsed = _Notebook.model_validate(without_outputs(content))
    except ValidationError as error:
        raise BadInput(f"{path} is not a valid notebook: {_first_problem(error)}.") from None
    except UnicodeDecodeError:
        raise BadInput(f"{path} is not a valid notebook: it is not saved as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        conflicted = re.search(rb"^<<<<<<< ", content, re.MULTILINE)
        cause = "it holds an unresolved merge conflict" if conflicted else error if content.strip() else "it is empty"
        raise BadInput(f"{path} is not a valid notebook: {cause}.") from None

    kernelspec, language_info = (
        part or _Kernel() for part in (parsed.metadata.kernelspec, parsed.metadata.language_info)
    )
    language = kernelspec.language or language_info.name or ("r" if kernelspec.name == "ir" else "python")
    return Notebook(path, content, _cells(parsed.cells), _kept(parsed.metadata), kernelspec.name, language.lower())


def _first_problem(error: ValidationError) -> str:
    problem = error.errors()[0]
    match problem["loc"]:
        case ("cells", int(index), *rest):
            where = ", ".join([f"cell {index + 1}", *map(str, rest[:2])])
        case location:
            where = ".".join(map(str, location))
    return f"{where}: {problem['msg'].lower()}"


def _kept(metadata: BaseModel) -> dict[str, Any]:
    """Less what an earlier run left there."""
    return metadata.model_dump(exclude_unset=True, exclude_none=False, exclude=set(RUN_METADATA_KEYS))


def _cells(parsed: list[_Cell]) -> list[Cell]:
    uses = Counter(cell.id for cell in parsed if isinstance(cell.id, str))
    cells = []
    for position, cell in enumerate(parsed, 1):
        tags = frozenset(tag.strip().lower() for tag in cell.metadata.tags or ())
        if _BANNER_TAGS & tags:
            continue
        original = isinstance(cell.id, str) and uses[cell.id] == 1 and bool(_VALID_ID.fullmatch(cell.id))
        cell_id = cell.id if original else f"cell-{position}"
        while not original and cell_id in uses:
            cell_id += "x"
        metadata = _kept(cell.metadata)
        if "tags" in metadata:
            metadata["tags"] = list(dict.fromkeys(metadata["tags"] or ()))
        source = "".join(cell.source).replace("\r\n", "\n")
        cells.append(Cell(position, cell_id, cell.cell_type, source, tags, metadata, cell.attachments, original))
    return cells
