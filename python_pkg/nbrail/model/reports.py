"""Answers about a target or the service."""

from typing import Any

from .base import Value
from .pipeline import Parameter, Problem, StepKind
from .request import KernelSpec


class StepDescription(Value):
    name: str
    file: str
    needs: list[str]
    kind: StepKind = "notebook"
    label: str | None = None
    kernel: str | None = None
    code_cells: int = 0
    selected_cells: int = 0


class Description(Value):
    name: str
    params: dict[str, Any]
    parameters: list[Parameter]
    comments: list[str]
    steps: list[StepDescription]
    notices: list[str]
    problems: list[Problem] = []
    is_pipeline: bool = False
    is_job: bool = False
    is_kedro: bool = False


class ServiceStatus(Value):
    pid: int
    version: str
    home: str
    workers: int
    active_runs: int
    templates: int
    held_kernels: int


class JobSettings(Value):
    """What a folder's jobs keep between runs. A secret's value never leaves the machine's own processes."""

    properties: dict[str, Any]
    secret_names: list[str]


class NodeNotebook(Value):
    """A Kedro node as a notebook."""

    project: str
    node: str
    text: str
    # To register, if the notebook needs one of its own.
    kernel: KernelSpec | None


class HeldConnection(Value):
    connection_file: str
    kernel: str
