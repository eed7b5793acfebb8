"""From text to a document and back, in the format that the file's name asks for."""

import re
from collections import Counter

from nbrail.errors import BadInput
from nbrail.model.document import PipelineDocument, Reading
from nbrail.model.pipeline import Problem

from . import elyra_reader, elyra_writer, rail_reader, rail_writer
from .graph import with_sound_layout
from .source import MAX_BYTES, MAX_STEPS, TOO_LARGE, TOO_MANY_STEPS, Source, Unreadable, Unwritable, kind_of


def read_document(source: Source, text: str) -> Reading:
    """Its problems are only those of the text's form. `assemble` finds the rest."""
    check_name(source)
    reader = elyra_reader if source.is_elyra else rail_reader
    try:
        _check_text(text)
        return reader.read(source, text)  # type: ignore[no-any-return]
    except Unreadable as error:
        problem = Problem(message=str(error), file=str(source.path), line=error.line)
        return Reading(text=text, document=None, problems=[problem], unsupported=reader.UNSUPPORTED)


def write_document(source: Source, text: str, document: PipelineDocument) -> Reading:
    """Changes `text` to hold `document`, and reads the result. Steps are matched by their ids."""
    check_name(source)
    _check_document(document)
    writer = elyra_writer.write if source.is_elyra else rail_writer.write
    try:
        _check_text(text)
        reading = writer(source, text, with_sound_layout(_copy(document)))
    except Unreadable as error:
        where = f"{source.path}, line {error.line}" if error.line else source.path
        raise BadInput(f"{where}: {error} Mend the text first; nothing was changed.") from None
    except Unwritable as error:
        raise BadInput(
            f"{source.path}: The change to {error} cannot be written so that it reads back the same. "
            "Make it in the text; nothing was changed."
        ) from None
    if len(reading.text.encode()) > MAX_BYTES:
        raise BadInput(f"{source.path} cannot hold this. {TOO_LARGE}")
    return reading


def check_name(source: Source) -> None:
    if kind_of(source.path.name) != "pipeline":
        raise BadInput(f"{source.path} is not a pipeline: its name must end in .rail.yaml or .pipeline.")


def _check_text(text: str) -> None:
    if len(text) > MAX_BYTES:
        raise Unreadable(TOO_LARGE)
    if not text.isascii() and re.search("[\ud800-\udfff]", text):
        raise BadInput("The text is not valid Unicode.")


def _check_document(document: PipelineDocument) -> None:
    if len(document.steps) > MAX_STEPS:
        raise BadInput(f"The pipeline cannot be written. {TOO_MANY_STEPS}")
    try:
        document.model_dump_json()
    except ValueError:
        raise BadInput("The pipeline holds text that is not valid Unicode, or is nested too deeply.") from None
    for what, names in (
        ("steps have the name", [step.name for step in document.steps]),
        ("steps have the id", [step.id for step in document.steps]),
        ("groups have the id", [group.id for group in document.groups]),
        ("comments have the id", [comment.id for comment in document.comments]),
        ("parameters have the name", [parameter.name for parameter in document.parameters]),
    ):
        for name, uses in Counter(names).most_common(1):
            if uses > 1:
                raise BadInput(f"Two {what} '{name}'. Give one of them another.")


def _copy(document: PipelineDocument) -> PipelineDocument:
    """Deep enough that the fields of its parts can be set."""
    parts = {name: [each.model_copy() for each in getattr(document, name)] for name in ("steps", "comments", "groups")}
    return document.model_copy(update={**parts, "defaults": document.defaults.model_copy()})
