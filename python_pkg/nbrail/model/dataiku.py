"""The values that the REST API takes and gives for Dataiku."""

from typing import Annotated, Literal

from pydantic import StringConstraints

from .base import ParameterValue, Value
from .kedro import KedroOptions
from .request import Text

DataikuStage = Literal["library", "datasets", "recipes", "zones", "data"]
DataikuKind = Literal["file", "dataset", "folder", "recipe", "zone"]
DataikuFormat = Literal["csv", "parquet"]
DataikuAction = Literal["create", "update", "replace", "upload", "clear", "delete", "pull", "unchanged", "keep"]


class DataikuProject(Value):
    # The address and the key are looked up together, so that no request can send the key elsewhere.
    instance: Text | None = None
    project: Text


class DataikuExport(DataikuProject):
    # With `git`, a path in the repository.
    target: Text
    git: Text | None = None
    ref: Text | None = None
    # These four stay as they were at the last export, unless they are given.
    connection: Text | None = None
    folder_connection: Text | None = None
    format: DataikuFormat | None = None
    code_env: Text | None = None
    # By default, only the recipes that touch a Spark dataset are PySpark recipes.
    recipe_type: Literal["python", "pyspark"] | None = None
    # Names in the catalog that go to a folder, or to a dataset, whatever their type.
    folders: list[Text] = []
    tables: list[Text] = []
    # The pipelines that become zones. By default, all.
    zones: list[Text] = []
    prefix: Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_]*$", max_length=30)] = ""
    kedro: KedroOptions = KedroOptions()
    kernel: Text | None = None
    params: dict[str, ParameterValue] = {}
    text_params: dict[str, str] = {}
    # By default, all but "data", which `upload` adds.
    stages: list[DataikuStage] = []
    upload: bool = False
    dry_run: bool = False
    # Overwrite what was edited in DSS, and drop the data of what has to be made anew.
    force: bool = False


class DataikuSelection(DataikuProject):
    # The export. A listing covers all by default, and the other calls need it only if there are several.
    name: Text | None = None
    # By default, all.
    kinds: list[DataikuKind] = []
    # Names or globs.
    exclude: list[Text] = []


class DataikuCleaning(DataikuSelection):
    dry_run: bool = False
    # Delete even what was edited in DSS.
    force: bool = False


class DataikuPull(DataikuProject):
    name: Text | None = None
    # What was exported, or a new folder for a copy.
    target: Text
    dry_run: bool = False
    # Overwrite what was edited here.
    force: bool = False


class DataikuObject(Value):
    export: str
    kind: DataikuKind
    name: str


class DataikuChange(Value):
    action: DataikuAction
    kind: DataikuKind
    name: str
    detail: str = ""


class DataikuReport(Value):
    # The export's name, by which it is told from others in the project.
    name: str
    # The project's flow, in a browser.
    url: str
    dry_run: bool
    changes: list[DataikuChange]
    notices: list[str]


class DataikuInstance(Value):
    name: str
    url: str


class DataikuChoices(Value):
    """What a dialog can offer. Projects and connections are those of `instance`."""

    instances: list[DataikuInstance]
    instance: str | None
    projects: list[str] = []
    connections: list[str] = []
    problem: str | None = None
