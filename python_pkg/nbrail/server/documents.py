"""The routes that read and write the text of pipeline files, for the canvas. None of them changes a file.

They work in this process, so that editing needs no service. What they need is imported on first use, in a thread.
"""

import asyncio
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

lazy from pydantic import BaseModel, ValidationError

from nbrail.errors import BadInput
lazy from nbrail.engine.checks import value_problems
lazy from nbrail.formats.notebook import NotebookReader
lazy from nbrail.formats.pipelines.client_values import ValueImporter, export_values
lazy from nbrail.formats.pipelines.facts import facts_of
lazy from nbrail.formats.pipelines.source import Source, located
lazy from nbrail.formats.targets import read_pipeline_text, read_target, write_pipeline_text
lazy from nbrail.model.document import PipelineDocument, Reading
lazy from nbrail.model.pipeline import Pipeline

from .access import permits
from .handler import Handler


class _DocumentHandler(Handler):
    async def answer(self, work: Callable[[], BaseModel]) -> None:
        self.finish(await asyncio.to_thread(lambda: work().model_dump_json()))

    def located(self, path: object) -> Path:
        return located(os.path.join(self.gateway.root, self.gateway.relative(path, "path")))

    def fields(self, *names: str) -> dict[str, Any]:
        body = self.body()
        if body.keys() != set(names):
            raise BadInput(f"The body must have these fields, and no others: {', '.join(names)}.")
        if not isinstance(body["text"], str):
            raise BadInput("text: Input should be a valid string.")
        return body

    def has_text_values(self) -> bool:
        if (form := self.get_query_argument("values", "json")) not in ("json", "text"):
            raise BadInput(f"values: {form!r} is not valid. Use json or text.")
        return form == "text"

    def shown(self, reading: Reading, pipeline: Pipeline | None, notebooks: NotebookReader) -> Reading:
        """With the problems of its expressions, and paths from the root."""
        reading.problems = reading.problems + (value_problems(pipeline, notebooks) if pipeline else [])
        if reading.document:
            reading.document = export_values(reading.document, as_text=self.has_text_values())
        root = self.gateway.root.rstrip("/")
        for problem in reading.problems:
            problem.file = problem.file.removeprefix(f"{root}/")
            problem.message = problem.message.replace(f" {root}/", " ")
        return reading


class ReadHandler(_DocumentHandler):
    @permits("read")
    async def post(self) -> None:
        """Gives the document and problems of a pipeline's `text` at `path`. `?values=text` gives values as text."""
        await self.answer(self._read)

    def _read(self) -> Reading:
        body = self.fields("path", "text")
        path, confine = self.located(body["path"]), self.gateway.confinement()
        notebooks = NotebookReader()
        return self.shown(*read_pipeline_text(path, body["text"], notebooks, confine), notebooks)


class WriteHandler(_DocumentHandler):
    @permits("read")
    async def post(self) -> None:
        """Gives that `text`, changed to hold `document`. No file is written. It takes `?values=text` too."""
        await self.answer(self._write)

    def _write(self) -> Reading:
        body = self.fields("path", "text", "document")
        path, confine = self.located(body["path"]), self.gateway.confinement()
        document, notebooks = _document(body["document"]), NotebookReader()
        importer = ValueImporter(Source(path, confine), notebooks, as_text=self.has_text_values())
        importer.import_values(document, body["text"])
        return self.shown(*write_pipeline_text(path, body["text"], document, notebooks, confine), notebooks)


class InspectHandler(_DocumentHandler):
    @permits("read")
    async def get(self) -> None:
        """The parameters and variables of the file `?path=`."""
        await self.answer(self._inspect)

    def _inspect(self) -> BaseModel:
        path = self.located(self.get_query_argument("path", None, strip=False))
        notebooks, confine = NotebookReader(), self.gateway.confinement()
        return facts_of(read_target(path, notebooks, confine), notebooks, confine)


def _document(given: object) -> PipelineDocument:
    try:
        return PipelineDocument.model_validate(given)
    except ValidationError as error:
        problem = error.errors()[0]
        where = ".".join(map(str, ("document", *problem["loc"][:6])))
        raise BadInput(f"{where}: {problem['msg']}.") from None
