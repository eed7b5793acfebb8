"""Changes YAML text from one value to another, and touches as little of it as it can."""

import re
from difflib import SequenceMatcher
from typing import Any

from nbrail.formats.yaml_text import Node, parse_yaml

from .comparing import same
from .rail_reader import help_comment
from .splicing import Plan, Span, Splices
from .yaml_spelling import (
    Block,
    is_left_out,
    spell_block,
    spell_entry,
    spell_inline,
    spell_note,
    spell_pair,
    spell_text,
)

_ANCHOR = re.compile(r"&([^\s,\[\]{}]+)")
_ALIAS = re.compile(r"\*([^\s,\[\]{}]+)")
_DASH = re.compile(r"( *)- +")
_USUAL_INDENT = 2


def edit(text: str, root: Node | None, old: Block, new: Block) -> str:
    """`old` is what the text means. Keys that it does not have are left as they stand.

    The result may need editing again, since a change to an anchor also changes its aliases.
    """
    splices = Splices(text)
    if not root:
        splices.insert(len(text), spell_block(new, 0, _USUAL_INDENT))
        return splices.applied()
    editor = _Editor(splices, _indent_of(root, splices))
    editor.change(None, root, old, new, in_flow=False)
    anchors = {*_ANCHOR.findall(splices.removed()), *editor.moved_aliases}
    if anchors and (prepared := _without_aliases(text, root, anchors)):
        return edit(prepared, parse_yaml(prepared).root, old, new)
    return splices.applied()


def _without_aliases(text: str, root: Node, anchors: set[str]) -> str | None:
    """An anchor can only go once its aliases are spelled out. None if it has none."""
    splices, nodes = Splices(text), [root]
    for node in nodes:
        if not node.is_alias:
            nodes += node.children
        elif text[node.start + 1 : node.end] in anchors:
            splices.replace(node.start, node.end, _spelled_out(node))
    return splices.applied() if splices.removed() else None


def _spelled_out(node: Node) -> str:
    if node.kind == "list":
        return f"[{', '.join(map(_spelled_out, node.children))}]"
    if node.kind == "map":
        pairs = (f"{_spelled_out(key)}: {_spelled_out(value)}" for key, value in node.pairs().values())
        return f"{{{', '.join(pairs)}}}"
    # A number keeps its digits, which count in `env`.
    return spell_text(node.text, node.style) if isinstance(node.value(), str) else node.text


def _indent_of(root: Node, splices: Splices) -> int:
    for key, value in root.own_pairs():
        if value.kind == "map" and not value.style and not value.is_alias:
            return len(splices.before_on_line(value.children[0].start)) - len(splices.before_on_line(key.start))
    return _USUAL_INDENT


def _in_order(indexes: list[int]) -> set[int]:
    """As many as can stay where they are."""
    if indexes == (ascending := sorted(indexes)):
        return set(indexes)
    blocks = SequenceMatcher(None, ascending, indexes, autojunk=False).get_matching_blocks()
    return {index for start, _, size in blocks for index in ascending[start : start + size]}


class _Editor:
    def __init__(self, splices: Splices, indent: int) -> None:
        self._splices = splices
        self._text = splices.text
        self._indent = indent
        # They might now stand before their anchors.
        self.moved_aliases: list[str] = []

    def change(self, key: Node | None, node: Node, old: Any, new: Any, in_flow: bool) -> None:
        if same(old, new):
            return
        if not node.is_alias:
            if node.kind == "map" and isinstance(old, dict) and isinstance(new, dict):
                if all(isinstance(name, str) for name in (*old, *new)) and self._change_map(node, old, new):
                    return
            elif node.kind == "list" and isinstance(old, list) and isinstance(new, list):
                if self._change_list(node, old, new):
                    return
            elif node.kind == "scalar" and not node.is_null:
                new = _short_form(old, new)
        self._replace(key, node, new, in_flow)

    def _change_map(self, node: Node, old: dict[str, Any], new: dict[str, Any]) -> bool:
        """False if it must be written anew."""
        pairs, is_flow = node.own_pairs(), bool(node.style)
        spans = [(key.start, value.end) for key, value in pairs]
        block = new if isinstance(new, Block) else Block(new)
        old_notes = old.notes if isinstance(old, Block) else {}
        sources, stay = _match_entries(node, old, block)
        staying = _in_order([index for index in sources.values() if index is not None]) if block.ordered else None
        stay |= {index for index in sources.values() if index is not None} if staying is None else staying
        if is_flow and (not stay or block.notes != old_notes or self._text[node.end - 1] != "}"):
            return False
        is_rearranged = len(stay) < len(pairs) or not stay.issuperset(sources.values())
        if not is_flow and is_rearranged and not ((stay or sources) and self._splices.have_own_lines(spans[:1])):
            return False

        column = len(self._splices.before_on_line(spans[0][0]))
        # New entries, by the index of the one that they follow.
        added: dict[int, list[str]] = {}
        previous = -1
        for name, index in sources.items():
            if index is not None and index in stay:
                self._change_entry(pairs[index], old, block, name, is_flow)
                previous = max(previous, index)
            elif is_flow:
                added.setdefault(previous, []).append(spell_pair(name, new[name]))
            elif index is None:
                added.setdefault(previous, []).append(spell_entry(block, name, column, self._indent))
            else:
                added.setdefault(previous, []).append(self._moved(pairs[index], old, block, name))
        if is_rearranged:
            plan: Plan = [*added.get(-1, ())]
            for index in sorted(stay):
                plan += [index, *added.get(index, ())]
            self._rearrange(spans, plan, is_flow)
        return True

    def _change_entry(self, pair: tuple[Node, Node], old: dict[str, Any], new: Block, name: str, in_flow: bool) -> None:
        key, value = pair
        if key.text != name:
            self._splices.replace(key.start, key.end, spell_text(name, key.style))
        if key.text in old:
            self.change(key, value, old[key.text], new[name], in_flow)
        else:
            self._replace(key, value, new[name], in_flow)
        if isinstance(old, Block) and (note := new.notes.get(name)) != old.notes.get(key.text):
            place, comment = help_comment(self._text, key, value)
            if comment and note:
                self._splices.replace(*comment.span(1), note)
            else:
                self._splices.replace(place, comment.end() if comment else place, spell_note(new, name))

    def _moved(self, pair: tuple[Node, Node], old: dict[str, Any], new: Block, name: str) -> str:
        self.moved_aliases += _ALIAS.findall(self._text, pair[0].start, pair[1].end)
        apart = Splices(self._text)
        _Editor(apart, self._indent)._change_entry(pair, old, new, name, in_flow=False)
        return apart.applied(apart.line_start(pair[0].start), apart.next_line(pair[1].end))

    def _change_list(self, node: Node, old: list[Any], new: list[Any]) -> bool:
        items, is_flow = node.children, bool(node.style)
        dashes = [] if is_flow else [_DASH.fullmatch(self._splices.before_on_line(item.start)) for item in items]
        if not new or len(items) != len(old) or not all(dashes):
            return False
        matcher = SequenceMatcher(None, [*map(spell_inline, old)], [*map(spell_inline, new)], autojunk=False)
        quote = items[0].style if items else ""
        margin = dashes[0][0] if dashes and dashes[0] else ""
        plan: Plan = []
        for _, first, last, start, end in matcher.get_opcodes():
            for index, value in enumerate(new[start:end], first):
                if index < last:
                    self.change(None, items[index], old[index], value, is_flow)
                    plan.append(index)
                else:
                    spelled = spell_inline(value, quote, is_flow)
                    plan.append(spelled if is_flow else f"{margin}{spelled}\n")
        if not any(isinstance(entry, int) for entry in plan):
            return False
        self._rearrange([(item.start, item.end) for item in items], plan, is_flow)
        return True

    def _rearrange(self, spans: list[Span], plan: Plan, is_flow: bool) -> None:
        (self._splices.rearrange_flow if is_flow else self._splices.rearrange_lines)(spans, plan)

    def _replace(self, key: Node | None, node: Node, new: Any, in_flow: bool) -> None:
        splices = self._splices
        inline = spell_inline(new, "" if node.is_alias else node.style, in_flow)
        if not key or in_flow:
            is_bare_key = key and node.start == node.end
            start, text = (key.end, f": {inline}") if key and is_bare_key else (node.start, inline)
            return splices.replace(start, node.end, text)

        # The comment on the key's line stays, whether the value is beside it or below.
        place, _ = help_comment(self._text, key, node)
        head, body = f" {inline}", ""
        if isinstance(new, Block) and new:
            column = len(splices.before_on_line(key.start)) + self._indent
            head, body = "", spell_block(new, column, self._indent)
        elif node.style in ("|", ">") and not node.is_alias and (literal := self._as_literal(place, node, new)):
            head, body = literal
        colon = self._text.index(":", key.end) + 1
        is_beside = head and node.start < node.end == place and node.line == key.line
        splices.replace(node.start if is_beside else colon, place, head.lstrip() if is_beside else head)
        splices.replace(splices.next_line(place), splices.next_line(max(place, node.end)), body)

    def _as_literal(self, header_end: int, node: Node, new: Any) -> tuple[str, str] | None:
        """The head and the lines of a block scalar, if one can hold the value."""
        margin = re.match(r"[\r\n]*( +)", self._text[self._splices.next_line(header_end) : node.end])
        if not margin or not isinstance(new, str) or not new or new.removesuffix("\n") != new.strip():
            return None
        lines = new.removesuffix("\n").split("\n")
        if not all(line.isprintable() for line in lines):
            return None
        return " |" if new.endswith("\n") else " |-", "".join(f"{margin[1] if line else ''}{line}\n" for line in lines)


def _short_form(old: Any, new: Any) -> Any:
    """Where a scalar stood for a list or map of one, as in `needs: load`, it may go on doing so."""
    if isinstance(old, list) and isinstance(new, list) and len(new) == 1 and " " not in str(new[0]):
        return new[0]
    if isinstance(old, dict) and isinstance(new, dict) and len(new) == 1 and old.keys() == new.keys():
        return next(iter(new.values()))
    return new


def _match_entries(node: Node, old: dict[str, Any], new: Block) -> tuple[dict[str, int | None], set[int]]:
    """The index of the entry that each key is to take over, or None. Also the entries that are none of our business."""
    own = {key.text: index for index, (key, _) in enumerate(node.own_pairs())}
    seen = node.pairs()
    formers = {name: new.former.get(name, name) for name in new}
    # What `<<` brings in cannot be taken away, so its other keys are spelled out.
    unmerge = any(name not in own and formers.get(name) != name for name in old if name in seen)
    sources: dict[str, int | None] = {}
    for name, former in formers.items():
        if is_left_out(new[name]) and old.get(name) and name in own:
            if any(inner not in old[name] for inner in seen[name][1].pairs()):
                sources[name] = own[name]
        elif former in own:
            sources[name] = own[former]
        elif is_left_out(new[name]):
            continue
        elif former not in old or not same(old[former], new[name]) or former != name or (unmerge and name in seen):
            sources[name] = None
    foreign = {index for name, index in own.items() if name not in old and name not in new}
    if unmerge:
        foreign.discard(own["<<"])
    return sources, foreign - set(sources.values())
