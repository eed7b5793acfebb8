"""A Kedro project, as far as its files tell. Its nodes are known only once its code has run."""

import tomllib
from dataclasses import dataclass
from pathlib import Path

from nbrail.errors import BadInput
from nbrail.model.kedro import KedroOptions
from nbrail.model.pipeline import Pipeline
from nbrail.runtime.kedro.project import is_project

__all__ = ["ProjectSettings", "is_project", "read_project", "read_settings"]


@dataclass(frozen=True)
class ProjectSettings:
    name: str
    package: str
    source: Path


def read_settings(folder: str | Path) -> ProjectSettings:
    path = Path(folder, "pyproject.toml")
    if not is_project(folder):
        raise BadInput(f"{folder} is not a Kedro project: it has no pyproject.toml with a [tool.kedro] section.")
    content = path.read_bytes()
    if content.startswith(b"\xef\xbb\xbf"):
        raise BadInput(f"{path} starts with a BOM, which Kedro cannot read. Save it as UTF-8 without one.")
    try:
        table = tomllib.loads(content.decode())["tool"]["kedro"]
        source = Path(folder, str(table.get("source_dir", "src")))
        return ProjectSettings(str(table["project_name"]), str(table["package_name"]), source)
    except ValueError as error:
        raise BadInput(f"{path} is not valid TOML: {error}.") from None
    except KeyError as error:
        raise BadInput(f"{path} lacks {error} under [tool.kedro].") from None


def read_project(folder: Path) -> Pipeline:
    """Without steps. The engine adds them."""
    return Pipeline(name=read_settings(folder).name, file=str(folder), folder=str(folder), kedro=KedroOptions())
