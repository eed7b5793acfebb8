"""A pipeline file as it is written, whatever its format. The canvas edits this, and `convert` carries it across.

Defaults are not merged here, and expressions are still text. `Pipeline` is what comes of it for running.
"""

from pydantic import JsonValue

from .base import ParameterValue, Value
from .pipeline import Parameter, Problem


class Settings(Value):
    """What a step may set, and the pipeline may give as defaults. None means not set."""

    label: str | None = None
    kernel: str | None = None
    env: dict[str, str] | None = None
    # Files, folders and globs, from the step's own folder. An empty list of inputs declares that there are none.
    inputs: list[str] | None = None
    include_subfolders: bool | None = None
    outputs: list[str] | None = None
    returns: list[str] | None = None
    retries: int | None = None
    # Durations and sizes as people write them: 90, "10m", "2GB".
    retry_delay: str | float | None = None
    timeout: str | float | None = None
    cell_timeout: str | float | None = None
    cpu: float | None = None
    memory: str | float | None = None
    gpu: int | None = None
    image: str | None = None
    disabled: bool | None = None
    reuse: bool | None = None
    # Elyra's fields for a cluster, by Elyra's names and in the shapes of its version 8.
    kubernetes: dict[str, JsonValue] | None = None


class Position(Value):
    x: float
    y: float


class DocumentStep(Settings):
    # Tells a step from one version of the document to the next, while its name changes. Any new text for a new step.
    id: str
    name: str
    # From the pipeline's folder. Empty for a component.
    run: str = ""
    # The `op` of a Kubeflow or Airflow component in an Elyra file. It is kept and shown, but cannot run here.
    component: str | None = None
    # Ids of steps. In a broken file, a name that no step has.
    needs: list[str] = []
    params: dict[str, ParameterValue] = {}
    # Pipeline parameters that it gets as environment variables, as Elyra passes them.
    env_params: list[str] = []
    args: list[str] = []
    for_each: dict[str, ParameterValue] = {}
    concurrency: int | None = None
    # `if` in the file.
    condition: str | bool | None = None
    always: bool = False
    # Positions are absolute, inside a group too.
    position: Position | None = None
    group: str | None = None


class Comment(Value):
    id: str
    text: str
    position: Position | None = None
    width: float | None = None
    height: float | None = None
    # Ids of steps or groups.
    attached_to: list[str] = []
    group: str | None = None


class Group(Value):
    """Elyra's supernode. It only tidies the canvas: links always join steps."""

    id: str
    label: str
    collapsed: bool = False
    position: Position | None = None
    group: str | None = None


class PipelineDocument(Value):
    name: str | None = None
    description: str | None = None
    parameters: list[Parameter] = []
    defaults: Settings = Settings()
    # False: one step at a time, in Elyra's order, until the first failure.
    parallel: bool = True
    steps: list[DocumentStep] = []
    comments: list[Comment] = []
    groups: list[Group] = []

    def parts(self) -> list[DocumentStep | Comment | Group]:
        """All that has a place on the canvas."""
        return [*self.steps, *self.comments, *self.groups]


class Reading(Value):
    """What came of a file's text."""

    text: str
    # None if the text is too broken to show.
    document: PipelineDocument | None
    problems: list[Problem]
    # For each step's id, the line of the step under "", and of each field under its name.
    lines: dict[str, dict[str, int]] = {}
    # Fields of the models above that this format cannot hold.
    unsupported: list[str] = []


class FileFacts(Value):
    """What a notebook, script or pipeline takes."""

    parameters: list[Parameter]
    # The environment variables that its code reads, as far as its text tells.
    env_names: list[str]
