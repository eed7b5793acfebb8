"""What a target holds once it is read. A lone notebook is a pipeline of one step."""

from typing import Any, Literal

from .base import ParameterValue, Value
from .kedro import KedroOptions

ParameterType = Literal[
    "string",
    "integer",
    "number",
    "boolean",
    "list",
    "map",
    "path",
    "date",
    "datetime",
    "time",
    "duration",
    "decimal",
    "any",
]
# A "kedro" step is a whole project, and a "node" one of its functions.
StepKind = Literal["notebook", "python", "r", "shell", "sql", "job", "pipeline", "kedro", "node", "component"]


class Parameter(Value):
    name: str
    type: ParameterType = "any"
    nullable: bool = False
    default: ParameterValue = None
    # The default as a form field shows it. Set only in the description of a target.
    default_text: str = ""
    # The default's code, where it is not a plain value: `a * 2`.
    expression: str | None = None
    help: str = ""


class Problem(Value):
    """Something that keeps a pipeline from running."""

    message: str
    file: str
    line: int | None = None
    # The step's name.
    step: str | None = None

    def __str__(self) -> str:
        return f"{self.file}{f', line {self.line}' if self.line else ''}: {self.message}"


class Step(Value):
    """With the pipeline's defaults merged in."""

    name: str
    # From the pipeline's folder.
    file: str
    kind: StepKind = "notebook"
    label: str | None = None
    needs: list[str] = []
    # Steps that name the same process share one, and are placed on an engine together.
    process: str | None = None
    # What a step of the kind "pipeline" runs.
    pipeline: "Pipeline | None" = None

    # Text in these may hold expressions.
    params: dict[str, ParameterValue] = {}
    args: list[str] = []
    env: dict[str, str] = {}
    # Files, folders and globs, from the step's own folder. None if inputs are not declared.
    inputs: list[str] | None = None
    outputs: list[str] = []
    # Several names make a grid.
    for_each: dict[str, ParameterValue] = {}
    condition: str | bool | None = None

    # Pipeline parameters that it gets as environment variables, where a default does not replace a set one.
    env_params: list[str] = []
    returns: list[str] = []
    concurrency: int | None = None
    # Runs even if what it needs has failed or was skipped.
    always: bool = False
    disabled: bool = False
    # Whether `--changed` may reuse it.
    reuse: bool = True
    kernel: str | None = None
    retries: int = 0
    # Seconds before the first retry. It doubles each time.
    retry_delay: float = 1
    timeout: float | None = None
    cell_timeout: float | None = None
    cpu: float | None = None
    # Bytes.
    memory: int | None = None
    gpu: int | None = None
    image: str | None = None
    # Elyra's fields for a cluster, by Elyra's names.
    kubernetes: dict[str, Any] = {}
    # How many times a Kedro node loads, runs and saves.
    phases: int = 0
    # The line of the step under "", and of each field under its name here.
    lines: dict[str, int] = {}


class Pipeline(Value):
    name: str
    # Absolute paths.
    file: str
    folder: str
    parameters: list[Parameter] = []
    comments: list[str] = []
    steps: list[Step] = []
    # False: one step at a time, each after its unfinished ancestors and otherwise in file order, until one fails.
    parallel: bool = True
    # Elyra's files hold no expressions, and their steps get ELYRA_RUNTIME_ENV and ELYRA_RUN_NAME.
    from_elyra: bool = False
    # A data job takes any parameter, as its arguments, and its steps get `job_input`.
    is_job: bool = False
    # Set for a Kedro project. It has steps only once the engine has asked Kedro for them.
    kedro: KedroOptions | None = None
    # Those of included pipelines too. A pipeline with any can be described, but not run.
    problems: list[Problem] = []
