"""Changes to a text, gathered by their place in the original, and applied together."""

import re
from itertools import pairwise

Span = tuple[int, int]
# What a list or map is to hold: the index of each entry that stays, and the text of each new one.
Plan = list[int | str]

_REST_OF_LINE = re.compile(r"[ \t]*(,?)[ \t]*(#[^\r\n]*)?\r?\n")


class Splices:
    """The text must end with a line break."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._newline = "\r\n" if text[: text.find("\n")].endswith("\r") else "\n"
        self._changes: list[tuple[int, int, str]] = []

    def replace(self, start: int, end: int, text: str) -> None:
        self._changes.append((start, end, text.replace("\r\n", "\n").replace("\n", self._newline)))

    def insert(self, place: int, text: str) -> None:
        """After what was inserted there before."""
        self.replace(place, place, text)

    def removed(self) -> str:
        return "\n".join(self.text[start:end] for start, end, _ in self._changes)

    def applied(self, start: int = 0, end: int | None = None) -> str:
        parts = []
        for first, last, text in sorted(self._changes, key=lambda change: change[:2]):
            parts += [self.text[start:first], text]
            start = max(start, last)
        return "".join([*parts, self.text[start:end]])

    def line_start(self, place: int) -> int:
        return self.text.rfind("\n", 0, place) + 1

    def next_line(self, place: int) -> int:
        return self.text.find("\n", place) + 1 or len(self.text)

    def before_on_line(self, place: int) -> str:
        return self.text[self.line_start(place) : place]

    def have_own_lines(self, spans: list[Span]) -> bool:
        return all(
            not self.before_on_line(start).strip() and _REST_OF_LINE.match(self.text, end) for start, end in spans
        )

    def rearrange_lines(self, spans: list[Span], plan: Plan) -> None:
        """For entries that each have lines of their own. New entries are whole lines too."""
        gaps = [self.text[self.next_line(end) : self.line_start(start)] for (_, end), (start, _) in pairwise(spans[:4])]
        spacing = "\n" if gaps and all(gap.lstrip("\r").startswith("\n") for gap in gaps) else ""
        place, is_first = self._above_comments(spans[0][0]), True
        for entry in plan:
            if isinstance(entry, int):
                place, is_first = self.next_line(spans[entry][1]), False
            else:
                self.insert(place, entry + spacing if is_first else spacing + entry)
        kept = set(plan)
        for index, (start, end) in enumerate(spans):
            if index not in kept:
                self._remove_lines(self.line_start(start), self.next_line(end), is_first=index == 0)

    def rearrange_flow(self, spans: list[Span], plan: Plan) -> None:
        """For entries in brackets, of which at least one stays."""
        if self.have_own_lines(spans):
            return self._rearrange_flow_lines(spans, plan)
        previous, added = None, []
        for entry in [*plan, len(spans)]:
            if isinstance(entry, str):
                added.append(entry)
                continue
            if previous is None:
                self.replace(spans[0][0], spans[entry][0], "".join(f"{each}, " for each in added))
            else:
                self.insert(spans[previous][1], "".join(f", {each}" for each in added))
                if entry == len(spans):
                    self.replace(spans[previous][1], spans[-1][1], "")
                else:
                    self.replace(spans[previous + 1][0], spans[entry][0], "")
            previous, added = entry, []

    def _rearrange_flow_lines(self, spans: list[Span], plan: Plan) -> None:
        margin, end = self.before_on_line(spans[0][0]), spans[-1][1]
        has_last_comma = self.text[end : self.next_line(end)].lstrip().startswith(",")
        if not has_last_comma and len(spans) - 1 in plan[:-1]:
            self.insert(end, ",")
        commas = [*"," * (len(plan) - 1), "," * has_last_comma]
        lines = [
            entry if isinstance(entry, int) else f"{margin}{entry}{comma}\n"
            for entry, comma in zip(plan, commas, strict=True)
        ]
        self.rearrange_lines(spans, lines)

    def _above_comments(self, place: int) -> int:
        """A comment over an entry belongs to it. One at the margin is about the whole file."""
        margin, place = self.before_on_line(place), self.line_start(place)
        while margin and place and self.text.startswith(f"{margin}#", above := self.line_start(place - 1)):
            place = above
        return place

    def _remove_lines(self, start: int, end: int, is_first: bool) -> None:
        """With the blank line that set them apart, if another is left to do so."""
        above, below = self.line_start(max(start - 1, 0)), self.next_line(end)
        if not self.text[end:below].strip():
            if is_first:
                end = below
            elif not self.text[above:start].strip():
                start = above
        self.replace(start, end, "")
