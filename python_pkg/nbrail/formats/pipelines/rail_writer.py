"""Writes a document into the text of a `*.rail.yaml` file, as a small change to that text."""

from typing import Any

from nbrail.errors import BadInput
from nbrail.formats.yaml_text import BOM, Tree, plain_value, repeat_message
from nbrail.model.document import Comment, DocumentStep, Group, PipelineDocument, Reading, Settings
from nbrail.model.pipeline import Parameter

from .comparing import difference
from .expressions import change_texts, with_steps_renamed
from .keys import DEFAULT_KEYS, LAYOUT_ENTRY_KEYS, NOT_SET, STEP_KEYS, Key
from .rail_reader import parse, read_tree
from .source import Source, Unreadable, Unwritable
from .units import whole
from .yaml_editing import edit
from .yaml_spelling import Block

# An edit, and then what follows from anchors and merge keys.
_MAX_EDITS = 5
# Even a step without a file has the key, so that its entry is never empty.
_NOT_SET = NOT_SET | {"run": None}


def write(source: Source, text: str, document: PipelineDocument) -> Reading:
    """May change `document`."""
    tree = parse(text)
    for key, first in tree.repeats:
        raise Unreadable(repeat_message(key, first), key.line)
    for step in document.steps:
        if step.component is not None:
            raise BadInput(f"Step '{step.name}' is a component, which only a .pipeline file can hold.")
    reading = read_tree(source, text, tree)
    old = _as_written(reading.document)
    former = _follow_renames(document, old["steps"])
    new = _as_written(document)
    renamed = [new["steps"], new["layout"].get("steps", Block({}))]
    for block in renamed:
        block.former = {name: was for name, was in former.items() if name in block}

    for _ in range(_MAX_EDITS):
        if (path := difference(old, new)) is None:
            return reading
        text = _edited(text, tree, old, new)
        try:
            tree = parse(text)
            reading = read_tree(source, text, tree)
        except Unreadable as error:
            raise Unwritable(path) from error
        if tree.repeats:
            break
        old = _as_written(reading.document)
        for block in renamed:
            block.former = {}
    raise Unwritable(path or [])


def _edited(text: str, tree: Tree, old: Block, new: Block) -> str:
    body = text.removeprefix(BOM)
    mark = text[: len(text) - len(body)]
    if body.endswith("\n") or not body:
        return mark + edit(body, tree.root, old, new)
    newline = "\r\n" if "\r\n" in body else "\n"
    edited = edit(body + newline, tree.root, old, new)
    return mark + (edited.removesuffix("\n").removesuffix("\r") if tree.root else edited)


def _follow_renames(document: PipelineDocument, old_steps: Block) -> dict[str, str | None]:
    """Updates expressions. Gives what each step was called, where that is not its name."""
    if names := {step.id: step.name for step in document.steps if step.id != step.name and step.id in old_steps}:
        for settings in (document.defaults, *document.steps):
            change_texts(settings, lambda text: with_steps_renamed(text, names))
    former: dict[str, str | None] = {name: was for was, name in names.items()}
    # A new step must not take over the entry of one that is renamed.
    return former | {step.name: None for step in document.steps if step.name in names and step.name not in former}


def _as_written(document: PipelineDocument | None) -> Block:
    """The one way to write it, as plain values."""
    assert document
    names = {step.id: step.name for step in document.steps}
    steps = {}
    for step in document.steps:
        steps[step.name] = fields = Block(_fields(step, STEP_KEYS))
        if step.needs:
            fields["needs"] = [names.get(each, each) for each in step.needs]
    layout = {
        "steps": {step.name: entry for step in document.steps if (entry := _place(step))},
        "comments": {each.id: _layout_entry(each, "comments", names) for each in document.comments},
        "groups": {each.id: _layout_entry(each, "groups", names) for each in document.groups},
    }
    notes = {each.name: note for each in document.parameters if (note := _one_line(each.help))}
    top = {
        "name": document.name,
        "description": document.description,
        "params": Block({each.name: _default(each) for each in document.parameters}, ordered=True, notes=notes),
        "defaults": Block(_fields(document.defaults, DEFAULT_KEYS)),
        "parallel": None if document.parallel else False,
        "steps": Block(steps, ordered=True),
        "layout": Block({part: Block(entries) for part, entries in layout.items() if entries}),
    }
    return Block({key: value for key, value in top.items() if value is not None})


def _fields(settings: Settings, keys: dict[str, Key]) -> dict[str, Any]:
    values = vars(settings)
    return {
        name: _number(value) if key.shape in ("number", "duration", "size") else value
        for name, key in keys.items()
        if (value := values[key.field]) is not None and value != _NOT_SET[key.field] and value != {}
    }


def _place(member: DocumentStep | Comment | Group) -> dict[str, Any]:
    place = {"x": _number(member.position.x), "y": _number(member.position.y)} if member.position else {}
    return place if member.group is None else {**place, "group": member.group}


def _layout_entry(member: Comment | Group, part: str, names: dict[str, str]) -> dict[str, Any]:
    values = vars(member) | _place(member)
    values["attached_to"] = [names.get(each, each) for each in values.get("attached_to", ())] or None
    values["collapsed"] = values.get("collapsed") or None
    return {
        name: _number(value) if key.shape == "number" else value
        for name, key in LAYOUT_ENTRY_KEYS[part].items()
        if (value := values.get(name)) is not None
    }


def _number(value: Any) -> Any:
    """90, rather than 90.0 or "90"."""
    if isinstance(value, str) and type(number := plain_value(value)) in (int, float):
        value = number
    return whole(value)


def _default(parameter: Parameter) -> Any:
    """A browser turns 1.0 into 1, but the default's type decides what `-p` takes."""
    is_whole = parameter.type == "number" and type(parameter.default) is int and abs(parameter.default) < 2**53
    return float(parameter.default) if is_whole else parameter.default


def _one_line(text: str) -> str:
    return "".join(each if each.isprintable() else " " for each in text).strip()
