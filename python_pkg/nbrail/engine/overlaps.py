"""Finds overlapping globs in two long lists without comparing every pair."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator

from .declared import may_overlap

# The index of a path component, and whether the key is its reversed suffix rather than its prefix.
_KeyPosition = tuple[int, bool]
_WILDCARD = re.compile(r"[*?\[\]]")
_MAX_CHARACTER = chr(0x10FFFF)


def find_overlap(patterns: list[str], other_patterns: list[str]) -> str | None:
    """Return the first of the absolute globs `patterns` that may overlap one of `other_patterns`."""
    if not patterns or not other_patterns:
        return None
    index = GlobIndex(other_patterns)
    return next(filter(index.has_overlap, patterns), None)


class GlobIndex:
    """Two path components can match the same name only if their literal prefixes and suffixes are compatible.

    The globs are sorted by each prefix and suffix, and a lookup uses whichever leaves the fewest candidates.
    """

    def __init__(self, patterns: list[str]) -> None:
        self._patterns = patterns
        keys_by_pattern = {pattern: _get_keys(pattern) for pattern in patterns}
        positions = {position for keys in keys_by_pattern.values() for position in keys}
        self._columns = {
            position: _SortedColumn(sorted((keys.get(position, ""), glob) for glob, keys in keys_by_pattern.items()))
            for position in positions
        }

    def has_overlap(self, pattern: str) -> bool:
        """Whether the absolute glob `pattern` may overlap an indexed glob."""
        selections = [
            (column, list(column.find_ranges(key)))
            for position, key in _get_keys(pattern).items()
            if (column := self._columns.get(position))
        ]
        if not selections:
            return any(may_overlap(pattern, other) for other in self._patterns)
        column, ranges = min(selections, key=lambda selection: sum(map(len, selection[1])))
        return any(may_overlap(pattern, column.rows[index][1]) for indexes in ranges for index in indexes)


class _SortedColumn:
    def __init__(self, rows: list[tuple[str, str]]) -> None:
        """`rows` are sorted pairs of a key and a glob."""
        self.rows = rows
        self._indexes_by_key: defaultdict[str, range] = defaultdict(lambda: range(0))
        for index, (key, _) in enumerate(rows):
            self._indexes_by_key[key] = range(index - len(self._indexes_by_key[key]), index + 1)

    def find_ranges(self, key: str) -> Iterator[range]:
        """Yield the indexes of the rows whose key starts with `key` or is a prefix of it."""
        yield range(bisect_left(self.rows, (key,)), bisect_left(self.rows, (key + _MAX_CHARACTER,)))
        yield from filter(None, (self._indexes_by_key.get(key[:length]) for length in range(len(key))))


def _get_keys(pattern: str) -> dict[_KeyPosition, str]:
    """Return the literal prefix and the reversed literal suffix of each path component before any `**`."""
    keys = {}
    for depth, component in enumerate(pattern.split("/")):
        if component == "**":
            break
        literals = _WILDCARD.split(component)
        keys[depth, False], keys[depth, True] = literals[0], literals[-1][::-1]
    return keys
