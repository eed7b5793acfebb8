"""Kedro projects: how to run one, and what it holds."""

from typing import Annotated, Any

from pydantic import StringConstraints

from .base import ParameterValue, Value

Name = Annotated[str, StringConstraints(min_length=1, pattern=r"^[^\x00]*$")]


class KedroOptions(Value):
    """As `kedro run` takes them."""

    pipeline: Name | None = None
    env: Name | None = None
    conf_source: Name | None = None
    tags: list[Name] = []
    namespaces: list[Name] = []
    from_inputs: list[Name] = []
    to_outputs: list[Name] = []
    load_versions: dict[str, Name] = {}
    runner: Name | None = None
    is_async: bool = False


class KedroNode(Value):
    # Unique within a pipeline, and with its namespace.
    name: str
    label: str
    namespace: str | None
    tags: list[str]
    # As the node spells them: `params:rate`, `items@pandas`.
    inputs: list[str]
    outputs: list[str]
    pipelines: list[str]
    # From the project's folder. None for a function from elsewhere.
    file: str | None
    line: int | None
    source: str | None


class KedroDataset(Value):
    name: str
    type: str | None = None
    in_memory: bool = False
    layer: str | None = None
    # Its path or URL, without a login or a query.
    location: str | None = None
    versioned: bool = False


class KedroProject(Value):
    """One registered pipeline of a project. Nothing here comes from its credentials."""

    name: str
    # Kedro's.
    version: str
    pipelines: list[str]
    environments: list[str]
    nodes: list[KedroNode]
    datasets: list[KedroDataset]
    parameters: dict[str, Any] = {}
    # Why the configuration could not be read. The datasets then have only their names.
    problem: str | None = None


class DatasetPreview(Value):
    """A table, a picture or text."""

    columns: list[str] | None = None
    rows: list[list[str]] = []
    # In base64.
    image: str | None = None
    text: str | None = None


class KedroQuestion(Value):
    """About a project or, with `name`, one of its nodes or datasets."""

    target: Name
    name: str = ""
    kernel: Name | None = None
    kedro: KedroOptions = KedroOptions()
    params: dict[str, ParameterValue] = {}
