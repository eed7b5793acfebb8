"""Jobs and job definitions, in the terms of Jupyter Scheduler's API."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, ConfigDict, Field

from .base import Value
from .request import RunName, Text

JobStatus = Annotated[
    Literal["CREATED", "QUEUED", "IN_PROGRESS", "COMPLETED", "FAILED", "STOPPING", "STOPPED"],
    BeforeValidator(lambda text: str(text).upper()),
]
Source = Annotated[str, BeforeValidator(lambda value: str(value) if isinstance(value, int | float) else value)]
Milliseconds = Annotated[int, Field(ge=0, le=10**15)]


class Lenient(Value):
    model_config = ConfigDict(extra="ignore")


class Staged(Lenient):
    """What jobs and definitions share. Some fields are only stored and given back."""

    name: RunName
    runtime_environment_name: str
    input_filename: Annotated[Text, Field(pattern=r"^[^/\x00]+\.(?i:ipynb)$", max_length=200)] | None = None
    runtime_environment_parameters: dict[str, bool | int | float | str] | None = None
    output_formats: list[Literal["ipynb", "html"]] | None = None
    parameters: dict[str, Source] | None = None
    tags: list[str] | None = None
    output_filename_template: str | None = "{{input_filename}}-{{create_time}}"
    compute_type: str | None = None
    package_input_folder: bool | None = None


class JobFields(Staged):
    idempotency_token: Text | None = None
    job_definition_id: Text | None = None


class DefinitionFields(Staged):
    schedule: str | None = None
    timezone: str | None = None
    active: bool = True


class StoredJob(Value):
    id: str
    fields: JobFields
    # The staged notebook.
    notebook: str
    updated: Milliseconds
    # A count that was set by hand, and the run's own at that moment. The next cell overrides it.
    count_set: tuple[int, int] | None = None


class StoredDefinition(Value):
    fields: DefinitionFields
    notebook: str
    updated: Milliseconds


class JobChange(Lenient):
    name: RunName | None = None
    status: JobStatus | None = None
    compute_type: str | None = None
    completed_cells: Annotated[int, Field(ge=0, strict=True)] | None = None


class Listing(Lenient):
    name: Annotated[str, Field(pattern=r"^[^\x00]*$")] = ""
    tags: list[str] = []
    sort_by: list[str] = []
    max_items: Annotated[int, Field(ge=0, le=10**9)] = 1000
    next_token: Annotated[int, Field(ge=0, le=10**9)] = 0
    status: JobStatus | None = None
    job_definition_id: Text | None = None
    start_time: Milliseconds | None = None
    create_time: Milliseconds | None = None
