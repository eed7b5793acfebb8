"""What a client asks for, and the circumstances in which it asks."""

from typing import Annotated, Any

from pydantic import AwareDatetime, ConfigDict, Field, JsonValue, StringConstraints

from .base import ParameterValue, Value
from .kedro import KedroOptions

Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Text = Annotated[str, StringConstraints(min_length=1, pattern=r"^[^\x00]*$")]
RunName = Annotated[Text, StringConstraints(strip_whitespace=True, max_length=200)]


class Origin(Value):
    """Where a run comes from, if not from a person and the working files."""

    schedule: str | None = None
    tick: AwareDatetime | None = None
    # The deployed version, and the frozen copy that the code is read from.
    version: int | None = None
    frozen: Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{16}$")] | None = None


class RunRequest(Value):
    target: Text
    name: RunName | None = None
    params: dict[str, ParameterValue] = {}
    # As typed by a person. Each takes the type of the parameter's default.
    text_params: dict[str, str] = {}
    # As source code, in the language of a lone notebook.
    code_params: dict[str, str] = {}
    # For `job_input.get_arguments()`. A data job takes its parameters as arguments too.
    arguments: dict[str, JsonValue] = {}
    # Runs a lone notebook once for each value. Text is a list as a person types it: "1, 2" or "[1, 2]".
    each: dict[str, list[ParameterValue] | str] = {}
    # Names of steps. `only` runs those; the others add what follows them, or what leads to them.
    only: list[Text] = []
    from_steps: list[Text] = []
    to_steps: list[Text] = []
    # Reuse the results of steps for which nothing has changed.
    changed: bool = False
    # In a resume, also reuse steps and held kernels whose file access could not be traced.
    trust_unobserved: bool = False
    # Keep the kernel of a step that fails.
    hold: bool = False
    kernel: Text | None = None
    cwd: Text | None = None
    # The name of a copy of the executed notebook, or a list of names.
    output: Text | list[Text] | None = None
    hide_code: bool = False
    in_place: bool = False
    timeout: Seconds | None = None
    cell_timeout: Seconds | None = None
    workers: Annotated[int, Field(ge=1)] | None = None
    # "local", dask://HOST:PORT or the name of a runtime.
    engine: Text | None = None
    kedro: KedroOptions | None = None
    origin: Origin | None = None

    @property
    def output_templates(self) -> list[str]:
        return [self.output] if isinstance(self.output, str) else self.output or []


class KernelSpec(Value):
    """A kernel.json, with its name and folder."""

    model_config = ConfigDict(extra="ignore", coerce_numbers_to_str=True)

    name: str
    display_name: str = ""
    language: str = ""
    argv: list[str]
    env: dict[str, str] = {}
    interrupt_mode: str = "signal"
    metadata: dict[str, Any] = {}
    resource_dir: str = ""


class Limits(Value):
    umask: int
    resources: dict[str, tuple[int, int]]
    niceness: int
    cpus: list[int]


class Caller(Value):
    """Passed on to the run's processes. Never stored, since an environment holds secrets."""

    env: dict[str, str]
    cwd: str
    limits: Limits
    today: str
    # No path of the run may lead out of this folder.
    root: str | None = None
    # A Jupyter server knows kernels that the environment alone does not reveal.
    kernels: list[KernelSpec] | None = None
    # False for a user who only reads. Listing a Kedro project's nodes would run its code.
    may_run_code: bool = True


class NotebookCopy(Value):
    # Its ending, .ipynb or .html, picks the format.
    path: Text
    hide_code: bool = False
    overwrite: bool = False


class JobSettingsChange(Value):
    """Null removes one. Those that are not named stay."""

    properties: dict[str, JsonValue] = {}
    secrets: dict[str, str | None] = {}
