"""What an export should amount to in DSS."""

import ast
import hashlib
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from nbrail import runtime

_LONGEST_NAME = 80


@dataclass(frozen=True)
class Store:
    """A dataset or a managed folder."""

    kind: Literal["dataset", "folder"]
    name: str
    # What it stands for, in the user's words.
    origin: str
    # No recipe writes it.
    is_raw: bool = False
    # A local folder with its content and, for a dataset, the layout of that table.
    upload: Path | None = None
    layout: dict[str, Any] | None = None

    def __repr__(self) -> str:
        """As a recipe's code names it."""
        return f"{self.kind.title()}({self.name!r})"


@dataclass(frozen=True)
class Recipe:
    name: str
    origin: str
    type: str
    code: str
    inputs: list[Store]
    outputs: list[Store]


@dataclass
class Flow:
    name: str
    # The target, from the top of the source.
    target: str
    # By their paths from the top of the source.
    source: dict[str, bytes]
    # What its recipes import, by the paths in its package.
    runtime: dict[str, bytes]
    stores: list[Store]
    recipes: list[Recipe]
    zones: dict[str, list[Recipe]]
    notices: list[str] = field(default_factory=list)


def package_of(name: str) -> str:
    """The package that the export `name` has in the project library."""
    return f"nbrail_{name}"


def runtime_files(module: str) -> dict[str, bytes]:
    """That module of nbrail.runtime.dataiku, and all of the runtime that it imports."""
    top = Path(runtime.__file__).parent
    files = [top / "dataiku" / f"{module}.py"]
    for file in files:
        wanted = [file.with_name("__init__.py"), top / "__init__.py"]
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.ImportFrom) and node.level:
                base = file.parents[node.level - 1].joinpath(*(node.module or "").split("."))
                wanted += [Path(f"{base}.py"), *(base / f"{alias.name}.py" for alias in node.names)]
        files += [each for each in dict.fromkeys(wanted) if each.is_file() and each not in files]
    return {str(file.relative_to(top)): file.read_bytes() for file in files}


def legal_name(name: str) -> str:
    """Letters, digits and underscores. In DSS a dot would start the name of another project's dataset."""
    letters = "".join(each for each in unicodedata.normalize("NFKD", name) if not unicodedata.combining(each))
    return re.sub(r"[^A-Za-z0-9_]+", "_", letters).strip("_")[:_LONGEST_NAME] or digest(name)[:6]


def legal_names(names: Iterable[str], prefix: str) -> dict[str, str]:
    """A name of its own for each, even where case is ignored. It does not depend on their order."""
    legal = {name: legal_name(name) for name in names}
    uses = Counter(each.lower() for each in legal.values())
    return {
        name: prefix + (each if uses[each.lower()] == 1 or each.lower() == name else f"{each}_{digest(name)[:6]}")
        for name, each in legal.items()
    }


def digest(value: object) -> str:
    return hashlib.sha256(value if isinstance(value, bytes) else json.dumps(value).encode()).hexdigest()[:20]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def recipe_code(
    name: str, module: str, function: str, file: str | None, subject: str, arguments: Mapping[str, object]
) -> str:
    """One call. Every value in it is a literal, so no name can become code."""
    package = package_of(name)
    where = f"python/{package}/source/{file or ''}"
    lines = [
        "# Written by `nbrail export dataiku`. The code that it runs can be edited in the project library:",
        f"# {where!a}",
        f"from {package}.dataiku.{module} import {function}",
        f"from {package}.dataiku.storage import Dataset, Folder",
        "",
        f"{function}(",
        f"    {_literal(subject)},",
    ]
    for key, value in arguments.items():
        if isinstance(value, dict) and value:
            pairs = (f"        {_literal(each)}: {_literal(item)}," for each, item in value.items())
            lines += [f"    {key}={{", *pairs, "    },"]
        else:
            lines.append(f"    {key}={_literal(value)},")
    return "\n".join([*lines, ")", ""])


def _literal(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_literal(key)}: {_literal(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_literal, value))}]"
    if isinstance(value, float) and not abs(value) < float("inf"):
        return f"float('{value}')"
    # DSS would put a project variable in place of ${name}.
    return repr(value).replace("${", r"\x24{")
