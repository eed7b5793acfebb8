"""Prints the JSON Schema of all that the REST API takes and gives. `npm run types` makes TypeScript of it."""

import json
from typing import Any

from nbrail.model.comparison import Comparison, HistoryPoint
from nbrail.model.dataiku import (
    DataikuChoices,
    DataikuCleaning,
    DataikuExport,
    DataikuObject,
    DataikuPull,
    DataikuReport,
)
from nbrail.model.deployment import Deployments
from nbrail.model.document import FileFacts, Reading
from nbrail.model.engines import Export, Finding, Runtime
from nbrail.model.events import CellsUpdated, LogText, RunDeleted, RunUpdated, Watching
from nbrail.model.kedro import DatasetPreview, KedroProject, KedroQuestion
from nbrail.model.reports import Description, JobSettings
from nbrail.model.request import JobSettingsChange, NotebookCopy, RunRequest
from nbrail.model.retention import DiskUse
from nbrail.model.run import Run, RunChange
from nbrail.model.schedule import CronPreview, ScheduleSettings, ScheduleState
from pydantic.json_schema import GenerateJsonSchema, models_json_schema

REPLIES = (
    Comparison,
    HistoryPoint,
    JobSettings,
    Run,
    Description,
    RunUpdated,
    RunDeleted,
    Watching,
    LogText,
    CellsUpdated,
    Reading,
    FileFacts,
    ScheduleState,
    CronPreview,
    Deployments,
    DiskUse,
    DataikuReport,
    DataikuChoices,
    DataikuObject,
    Runtime,
    Finding,
    Export,
    KedroProject,
    DatasetPreview,
)
REQUESTS = (
    JobSettingsChange,
    RunRequest,
    RunChange,
    NotebookCopy,
    ScheduleSettings,
    DataikuExport,
    DataikuCleaning,
    DataikuPull,
    KedroQuestion,
)


class ForTypeScript(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        """A title would give each field a named type of its own."""
        return False

    def any_schema(self, schema: Any) -> dict[str, Any]:
        return {"tsType": "unknown"}


if __name__ == "__main__":
    models: Any = [*((model, "serialization") for model in REPLIES), *((model, "validation") for model in REQUESTS)]
    _, schema = models_json_schema(models, title="Api", schema_generator=ForTypeScript)
    # json2ts would repeat each default as a comment.
    for definition in schema["$defs"].values():
        for field in definition.get("properties", {}).values():
            field.pop("default", None)
    # A model that is both sent and received has two definitions. The request's takes the model's name.
    print(json.dumps(schema).replace('-Input"', '"'))
