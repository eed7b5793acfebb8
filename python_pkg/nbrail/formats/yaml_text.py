"""YAML 1.2 as a tree that knows its place in the text, and as plain JSON values. Dates, `no` and `on` stay text."""

import contextlib
import json
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal

from nbrail.errors import BadInput
from nbrail.model.parameter_values import NumberLiteral, parse_number

MAX_VALUES = 1_000_000
MAX_DEPTH = 64
BOM = "\ufeff"

_TOO_DEEP = f"It is nested more than {MAX_DEPTH} levels deep."
_TAG = "tag:yaml.org,2002:"
_TAGS = {None, "!", *(_TAG + name for name in ("str", "int", "float", "bool", "null", "seq", "map", "timestamp"))}
_TEXT_TAGS = ("!", _TAG + "str", _TAG + "timestamp")
_WORDS: dict[str, Any] = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
    **dict.fromkeys((".nan", ".NaN", ".NAN"), float("nan")),
    **{sign + word: float(f"{sign}inf") for sign in ("", "+", "-") for word in (".inf", ".Inf", ".INF")},
}
_NUMBER = re.compile(
    r"(?P<whole>[-+]?[0-9]+)|(?P<based>0o[0-7]+|0x[0-9a-fA-F]+)|[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?"
)
_MAX_DIGITS = 1000
# Long text counts as several values, since aliases multiply it too.
_CHARACTERS_PER_VALUE = 32


class YamlError(Exception):
    def __init__(self, cause: str, line: int | None) -> None:
        super().__init__(cause)
        self.line = line


@dataclass(slots=True)
class Node:
    kind: Literal["scalar", "list", "map"]
    # Offsets in the text, from its anchor or tag to its last character.
    start: int
    end: int
    line: int
    # A list's items, or a map's keys and values in turn.
    children: list["Node"]
    text: str = ""
    # A scalar's quote or block mark, "flow" for a collection in brackets, and otherwise empty.
    style: str = ""
    tag: str | None = None
    # An alias has its own place in the text, but its children are elsewhere.
    is_alias: bool = False
    # With aliases expanded.
    size: int = 1
    depth: int = 0

    @property
    def is_null(self) -> bool:
        return self.kind == "scalar" and self.value() is None

    def own_pairs(self) -> list[tuple["Node", "Node"]]:
        return list(zip(self.children[::2], self.children[1::2], strict=True))

    def pairs(self) -> dict[str, tuple["Node", "Node"]]:
        """With what `<<` merges in. Of a repeated key, the first counts."""
        found: dict[str, tuple[Node, Node]] = {}
        merged: list[Node] = []
        for key, value in self.own_pairs():
            sources = value.children if value.kind == "list" else [value]
            if key.text == "<<" and not key.style and all(each.kind == "map" for each in sources):
                merged += sources
            elif key.text not in found:
                found[key.text] = key, value
        for source in merged:
            found |= {name: pair for name, pair in source.pairs().items() if name not in found}
        return found

    def value(self) -> Any:
        if self.kind == "list":
            return [item.value() for item in self.children]
        if self.kind == "map":
            return {name: value.value() for name, (_, value) in self.pairs().items()}
        is_text = self.tag in _TEXT_TAGS if self.tag else self.style
        value = self.text if is_text else plain_value(self.text)
        return float(value) if self.tag == _TAG + "float" and type(value) is int else value

    def to_parameter_value(self, words: dict[str, Any] | None = None) -> Any:
        """As `value`, but keys keep their types and numbers their source text. `words` are further plain scalars."""
        if self.kind == "list":
            return [item.to_parameter_value(words) for item in self.children]
        if self.kind == "map":
            pairs = self.pairs()
            # A key such as 007 is a code. Keys that are equal in Python, such as 1 and true, stay distinct as text.
            keys = [key.to_parameter_value(words) for key, _ in pairs.values()]
            keys = [name if isinstance(key, NumberLiteral) else key for name, key in zip(pairs, keys, strict=True)]
            items = [item.to_parameter_value(words) for _, item in pairs.values()]
            return dict(zip(keys if len(set(keys)) == len(keys) else pairs, items, strict=True))
        value = self.value()
        if self.tag or self.style:
            return value
        if type(value) in (int, float) and (number := _NUMBER.fullmatch(self.text)) and not number["based"]:
            return parse_number(self.text)
        return (words or {}).get(self.text, value)

    def to_parameters(self) -> dict[str, Any]:
        """Return the values of a map by parameter name. A name is text, whatever it looks like."""
        return {name: value.to_parameter_value() for name, (_, value) in self.pairs().items()}


@dataclass
class Tree:
    # None if the text holds comments at most.
    root: Node | None
    # Each key that its map has already, with the first one.
    repeats: list[tuple[Node, Node]]


def plain_value(text: str) -> Any:
    """What a scalar without quotes means in the core schema."""
    if text in _WORDS:
        return _WORDS[text]
    if len(text) > _MAX_DIGITS or not (number := _NUMBER.fullmatch(text)):
        return text
    return int(text) if number["whole"] else int(text, 0) if number["based"] else float(text)


def repeat_message(key: Node, first: Node) -> str:
    return f"'{key.text}' is given twice; the first is on line {first.line}."


def read_yaml(text: str, origin: str, convert: Callable[[Node], Any] = Node.value) -> Any:
    try:
        tree = parse_yaml(text.removeprefix(BOM))
    except YamlError as error:
        if error.__cause__:
            # libyaml refuses some valid JSON, such as an emoji that is written as two escapes.
            with contextlib.suppress(ValueError, RecursionError):
                return json.loads(text)
        raise BadInput(f"{origin}{f', line {error.line}' if error.line else ''}: {error}") from None
    for key, first in tree.repeats:
        raise BadInput(f"{origin}, line {key.line}: {repeat_message(key, first)}")
    return convert(tree.root) if tree.root else None


def read_parameter_yaml(text: str, origin: str, words: dict[str, Any] | None = None) -> Any:
    return read_yaml(text, origin, lambda root: root.to_parameter_value(words))


def parse_yaml(text: str) -> Tree:
    """Raises YamlError. The text must not start with a byte order mark."""
    import yaml

    if found := re.search("[\x85\u2028\u2029]", text):
        # libyaml takes these for line breaks, as YAML 1.1 did, and would change the text around them.
        cause = f"It holds the invisible line separator U+{ord(found[0]):04X}. Remove it."
        raise YamlError(cause, text.count("\n", 0, found.start()) + 1) from ValueError(found[0])
    try:
        return _Composer(text).compose(getattr(yaml, "CBaseLoader", yaml.BaseLoader)(text))
    except yaml.MarkedYAMLError as error:
        line = min(error.problem_mark.line, text.rstrip().count("\n")) + 1 if error.problem_mark else None
        if "nesting depth" in str(error.problem):  # libyaml looks ahead, and may meet its own limit before ours.
            raise YamlError(_TOO_DEEP, line) from None
        raise YamlError(f"This is not valid YAML: {_explained(error, text, line)}", line) from error
    except (yaml.YAMLError, UnicodeError) as error:
        found = re.search("[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ud800-\udfff\ufffe\uffff]", text)
        line = text.count("\n", 0, found.start()) + 1 if found else None
        raise YamlError("This is not valid YAML: it holds a character that cannot be printed.", line) from error


def _explained(error: Any, text: str, line: int | None) -> str:
    if re.search("^<<<<<<< ", text, re.MULTILINE):
        return "it holds an unresolved merge conflict."
    source = "".join(text.split("\n")[line - 1 : line]) if line else ""
    if re.match(r" *\t", source):
        return "the line is indented with a tab. Use spaces."
    if "\xa0" in "".join(text.split("\n")[max(line - 2, 0) : line] if line else ()):
        return "this line or the one above holds a non-breaking space. Use an ordinary one."
    began = error.context_mark.line + 1 if error.context and error.context_mark else line
    context = f" ({error.context} from line {began})" if began != line else ""
    mark = re.match(r"[^\"'#]*?[ \[,](\{\{|[*@%`])", source)
    advice = f" Put text that starts with {mark[1]} in quotes." if mark else ""
    return f"{error.problem}{context}.{advice}"


class _Composer:
    """Builds on libyaml's events. Its own composer recurses without bound, and forgets where aliases stand."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._anchors: dict[str, Node] = {}
        self._repeats: list[tuple[Node, Node]] = []

    def compose(self, parser: Any) -> Tree:
        top = parent = Node("list", 0, 0, 1, [])
        outer: list[tuple[Node, str | None]] = []
        count = 0
        while event := parser.get_event():
            name, mark = type(event).__name__, event.start_mark
            if name == "ScalarEvent":
                node, anchor = self._scalar(event, mark), event.anchor
            elif name in ("MappingStartEvent", "SequenceStartEvent"):
                outer.append((parent, event.anchor))
                parent = Node("map" if name[0] == "M" else "list", mark.index, 0, mark.line + 1, [], tag=event.tag)
                parent.style = "flow" if event.flow_style else ""
                _check_limits(count, len(outer), parent.line)
                continue
            elif name in ("MappingEndEvent", "SequenceEndEvent"):
                node = self._closed(parent, event)
                parent, anchor = outer.pop()
            elif name == "AliasEvent":
                node, anchor = self._alias(event, mark), None
                count += node.size
                _check_limits(count, len(outer) + node.depth, node.line)
            else:
                continue
            if (count := count + 1) > MAX_VALUES:
                _check_limits(count, 0, node.line)
            if node.tag not in _TAGS:
                raise YamlError(f"The tag {str(node.tag).replace(_TAG, '!!')} is not supported.", node.line)
            if anchor:
                self._anchors[anchor] = node
            parent.children.append(node)
        documents = [node for node in top.children if node.end > node.start]
        if len(documents) > 1:
            raise YamlError("A second YAML document starts here. There must be only one.", documents[1].line)
        return Tree(documents[0] if documents else None, self._repeats)

    def _scalar(self, event: Any, mark: Any) -> Node:
        end, style = event.end_mark.index, event.style or ""
        if style in ("|", ">"):  # These take in the blank lines that follow them.
            end = mark.index + len(self._text[mark.index : end].rstrip())
        size = 1 + len(event.value) // _CHARACTERS_PER_VALUE
        return Node("scalar", mark.index, end, mark.line + 1, [], event.value, style, event.tag, False, size)

    def _alias(self, event: Any, mark: Any) -> Node:
        if event.anchor not in self._anchors:
            advice = "Put text that starts with * in quotes."
            raise YamlError(f"*{event.anchor} refers to no anchor before it. {advice}", mark.line + 1)
        place = {"start": mark.index, "end": event.end_mark.index, "line": mark.line + 1}
        return replace(self._anchors[event.anchor], is_alias=True, **place)

    def _closed(self, node: Node, event: Any) -> Node:
        node.end = event.end_mark.index if node.style else node.children[-1].end
        node.depth = 1
        for child in node.children:
            node.size += child.size
            if child.depth >= node.depth:
                node.depth = child.depth + 1
        if node.kind == "map":
            seen: dict[str, Node] = {}
            for key in node.children[::2]:
                if key.kind != "scalar":
                    raise YamlError("A key cannot be a list or a map. Put text that holds {{ }} in quotes.", key.line)
                if (first := seen.setdefault(key.text, key)) is not key:
                    self._repeats.append((key, first))
        return node


def _check_limits(values: int, depth: int, line: int) -> None:
    # Aliases can make a few lines stand for billions of values.
    if values > MAX_VALUES:
        raise YamlError(f"It holds more than {MAX_VALUES:,} values.", line)
    if depth > MAX_DEPTH:
        raise YamlError(_TOO_DEEP, line)
