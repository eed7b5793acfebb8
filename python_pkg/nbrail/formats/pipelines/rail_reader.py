"""Reads the text of a `*.rail.yaml` file into a document."""

import functools
import re
from typing import Any

from nbrail.formats.parameters.value_types import get_parameter_type
from nbrail.formats.yaml_text import BOM, Node, Tree, YamlError, parse_yaml, repeat_message
from nbrail.model.document import Comment, DocumentStep, Group, PipelineDocument, Position, Reading, Settings
from nbrail.model.pipeline import Parameter

from .graph import with_sound_layout
from .keys import DEFAULT_KEYS, EXPECTED, LAYOUT_ENTRY_KEYS, LAYOUT_KEYS, STEP_KEYS, TOP_KEYS, Key, Shape
from .source import MAX_STEPS, TOO_MANY_STEPS, Problems, Source, Unreadable

UNSUPPORTED = ["component"]
# Where the lines of the pipeline's own keys stand in `Reading.lines`. No step has this id.
PIPELINE = ""

_COMMENT = re.compile(r"[ \t]*,?[ \t]+#[ \t]*([^\r\n]*)")
_HEADER = re.compile(r"[ \t]*:(?:[ \t]+[&!|>][^\s]*)*")
_LARGEST = 1e18
# What other tools call our keys.
_KNOWN_AS = {
    **dict.fromkeys(("depends_on", "after", "upstream", "requires"), "needs"),
    **dict.fromkeys(("file", "filename", "notebook", "script", "source", "path"), "run"),
    **dict.fromkeys(("when", "condition"), "if"),
    **dict.fromkeys(("tasks", "jobs", "nodes"), "steps"),
    **dict.fromkeys(("environment", "env_vars"), "env"),
    **dict.fromkeys(("retry", "retrys"), "retries"),
    "parameters": "params",
    "matrix": "for_each",
}


class _WrongShape(Exception):
    pass


def read(source: Source, text: str) -> Reading:
    return read_tree(source, text, parse(text))


# The text that one edit gives is the text that the next one changes.
@functools.lru_cache(maxsize=1)
def parse(text: str) -> Tree:
    """Offsets in the tree do not count a byte order mark."""
    try:
        return parse_yaml(text.removeprefix(BOM))
    except YamlError as error:
        raise Unreadable(str(error), error.line) from None


def read_tree(source: Source, text: str, tree: Tree) -> Reading:
    reader = _Reader(text.removeprefix(BOM), Problems(source.path))
    for key, first in tree.repeats:
        reader.problems.add(repeat_message(key, first), key.line)
    document = reader.document(tree.root) if tree.root else PipelineDocument()
    found = reader.problems.found
    return Reading(text=text, document=document, problems=found, lines=reader.lines, unsupported=UNSUPPORTED)


def help_comment(text: str, key: Node, value: Node) -> tuple[int, re.Match[str] | None]:
    """Where the comment of an entry belongs, and the comment if there is one."""
    is_below = not value.is_alias and (value.style in ("|", ">") or (value.kind != "scalar" and not value.style))
    header = _HEADER.match(text, key.end) if is_below else None
    place = header.end() if header else value.end
    return place, _COMMENT.match(text, place)


class _Reader:
    def __init__(self, text: str, problems: Problems) -> None:
        self.problems = problems
        self.lines: dict[str, dict[str, int]] = {}
        self._text = text

    def document(self, root: Node) -> PipelineDocument:
        if root.kind != "map":
            raise Unreadable("A pipeline must be a map with the key 'steps'.", root.line)
        if (pair := root.pairs().get("steps")) and pair[1].kind != "map" and not pair[1].is_null:
            raise Unreadable("'steps' must map names to steps, as in 'load: {run: load.ipynb}'.", pair[0].line)
        top, lines = self._fields(root, TOP_KEYS, "The pipeline")
        parameters = [self._parameter(key, value) for key, value in _entries(top.pop("params", None))]
        defaults, default_lines = self._fields(top.pop("defaults", None), DEFAULT_KEYS, "'defaults'")
        if len(steps := _entries(top.pop("steps", None))) > MAX_STEPS:
            raise Unreadable(TOO_MANY_STEPS, lines["steps"])
        layout, _ = self._fields(top.pop("layout", None), LAYOUT_KEYS, "'layout'")
        places, comments, groups = (self._layout(layout.get(part), part) for part in LAYOUT_KEYS)
        document = PipelineDocument(
            **top,
            parameters=parameters,
            defaults=Settings(**defaults),
            steps=[self._step(key, value, places.get(key.text, {})) for key, value in steps],
            comments=[Comment(**{"id": name, "text": "", **fields}) for name, fields in comments.items()],
            groups=[Group(**{"id": name, "label": name, **fields}) for name, fields in groups.items()],
        )
        self.lines.setdefault(PIPELINE, {}).update(lines | default_lines)
        return with_sound_layout(document)

    def _parameter(self, key: Node, value: Node) -> Parameter:
        default, (_, comment) = value.to_parameter_value(), help_comment(self._text, key, value)
        return Parameter(
            name=key.text, type=get_parameter_type(default), default=default, help=comment[1].strip() if comment else ""
        )

    def _step(self, key: Node, node: Node, place: dict[str, Any]) -> DocumentStep:
        name = key.text
        fields: dict[str, Any]
        if node.kind == "scalar" and not node.is_null:
            fields, lines = {"run": node.text}, {"run": key.line}
        else:
            fields, lines = self._fields(node, STEP_KEYS, f"Step '{name}'", name)
        self.lines[name] = {"": key.line, **lines}
        return DocumentStep(id=name, name=name, **fields, **place)

    def _layout(self, node: Node | None, part: str) -> dict[str, dict[str, Any]]:
        entries = {}
        for key, value in _entries(node):
            fields, _ = self._fields(value, LAYOUT_ENTRY_KEYS[part], f"The layout of '{key.text}'")
            if "x" in fields or "y" in fields:
                fields["position"] = Position(x=fields.pop("x", 0), y=fields.pop("y", 0))
            entries[key.text] = fields
        return entries

    def _fields(
        self, node: Node | None, keys: dict[str, Key], owner: str, step: str | None = None
    ) -> tuple[dict[str, Any], dict[str, int]]:
        """The values that have the right shape, and the line of each, by field."""
        fields: dict[str, Any] = {}
        lines: dict[str, int] = {}
        if node and node.kind != "map" and not node.is_null:
            self.problems.add(f"{owner} must be a map, not {_shown(node)}.", node.line, step)
        for key, value in _entries(node):
            if not (known := keys.get(key.text)):
                self.problems.add(f"{owner} has no key '{key.text}'.{self._advice(key.text, keys)}", key.line, step)
                continue
            lines[known.field] = key.line
            try:
                if known.field in ("params", "for_each") and value.kind == "map" and known.shape == "map":
                    fields[known.field] = value.to_parameters()
                elif not value.is_null:
                    fields[known.field] = _shaped(value, known.shape)
            except _WrongShape:
                message = f"{owner}: '{key.text}' must be {EXPECTED[known.shape]}, not {_shown(value)}."
                self.problems.add(message, key.line, step)
        return fields, lines

    def _advice(self, name: str, keys: dict[str, Key]) -> str:
        if _KNOWN_AS.get(name) in keys:
            return f" Did you mean '{_KNOWN_AS[name]}'?"
        if name in STEP_KEYS and keys in (TOP_KEYS, DEFAULT_KEYS):
            return " It belongs in a step" + (", or under 'defaults'." if name in DEFAULT_KEYS else ".")
        return self.problems.nearest(name, keys.keys)


def _entries(node: Node | None) -> list[tuple[Node, Node]]:
    return list(node.pairs().values()) if node and node.kind == "map" else []


def _shown(node: Node) -> str:
    if node.kind == "scalar":
        return f"{'the quoted text ' if node.style else ''}{node.text[:60]!r}"
    return f"a {node.kind}" + (" that holds lists or maps" if node.depth > 1 else "")


def _text(node: Node) -> str:
    """As it is written, so that 1.10 and 007 stay what they are."""
    if node.kind != "scalar":
        raise _WrongShape
    return node.text


def _shaped(node: Node, shape: Shape) -> Any:
    match shape, node.kind:
        case "text", _:
            return _text(node)
        case "texts" | "words", "list":
            return [_text(item) for item in node.children]
        # Several words might be one argument, or one each.
        case "texts" | "words", "scalar" if shape == "texts" or " " not in node.text:
            return [node.text]
        case "env", "map":
            return {key.text: _text(value) for key, value in _entries(node)}
        case "map", "map":
            return node.value()
        case "section", "map":
            return node
    value = node.value()
    is_number = type(value) in (int, float) and abs(value) < _LARGEST
    match shape:
        case "flag" | "condition" if isinstance(value, bool):
            return value
        case "condition" | "duration" | "size" if isinstance(value, str):
            return value
        case "count" if is_number and value == int(value):
            return int(value)
        case "number" | "duration" | "size" if is_number:
            return value
    raise _WrongShape
