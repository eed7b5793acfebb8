"""Aligns the cells of two versions of a notebook: by id, then by equal source, then by similar source."""

import bisect
import difflib
import itertools
import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from typing import Any

Cell = dict[str, Any]
IndexPair = tuple[int, int]

# The id that a cell without one is given. It identifies a position, not a cell.
_POSITIONAL_ID = re.compile(r"cell-\d+x*")
_TOKEN = re.compile(r"\w+|\S")
_MIN_SIMILARITY = 0.6


def match_cells(before: list[Cell], after: list[Cell]) -> Iterator[tuple[int | None, int | None]]:
    """Yield pairs of indexes in notebook order, with None on the side that lacks an added or removed cell."""
    pairs = [(-1, -1), (len(before), len(after))]
    for find_pairs in (_pair_by_id, _pair_by_source, _pair_by_similarity):
        for (old_start, new_start), (old_end, new_end) in list(itertools.pairwise(pairs)):
            gap_pairs = find_pairs(before[old_start + 1 : old_end], after[new_start + 1 : new_end])
            pairs += [(old_start + 1 + old, new_start + 1 + new) for old, new in gap_pairs]
        pairs.sort()
    for (old_start, new_start), (old_end, new_end) in itertools.pairwise(pairs):
        yield from ((None, index) for index in range(new_start + 1, new_end))
        yield from ((index, None) for index in range(old_start + 1, old_end))
        if old_end < len(before):
            yield old_end, new_end


def _pair_by_id(before: list[Cell], after: list[Cell]) -> list[IndexPair]:
    return _pair_by_key(
        before,
        after,
        lambda cell: object() if _POSITIONAL_ID.fullmatch(cell["id"]) else (cell["cell_type"], cell["id"]),
    )


def _pair_by_source(before: list[Cell], after: list[Cell]) -> list[IndexPair]:
    return _pair_by_key(before, after, lambda cell: (cell["cell_type"], cell["source"]))


def _pair_by_key(before: list[Cell], after: list[Cell], get_key: Callable[[Cell], Hashable]) -> list[IndexPair]:
    matcher = difflib.SequenceMatcher(None, list(map(get_key, before)), list(map(get_key, after)), autojunk=False)
    return [(old + offset, new + offset) for old, new, size in matcher.get_matching_blocks() for offset in range(size)]


def _pair_by_similarity(before: list[Cell], after: list[Cell]) -> list[IndexPair]:
    """Accept the most similar pairs first, and skip a pair that would cross an accepted one."""
    old_tokens, new_tokens = ([Counter(_TOKEN.findall(cell["source"])) for cell in cells] for cells in (before, after))
    candidates = [
        (-similarity, old, new)
        for old, new in itertools.product(range(len(before)), range(len(after)))
        if before[old]["cell_type"] == after[new]["cell_type"]
        and (similarity := _compute_similarity(old_tokens[old], new_tokens[new])) >= _MIN_SIMILARITY
    ]
    pairs = [(-1, -1), (len(before), len(after))]
    for _, old, new in sorted(candidates):
        index = bisect.bisect(pairs, (old, new))
        if pairs[index - 1][0] < old < pairs[index][0] and pairs[index - 1][1] < new < pairs[index][1]:
            pairs.insert(index, (old, new))
    return pairs[1:-1]


def _compute_similarity(first: Counter[str], second: Counter[str]) -> float:
    """Return the Dice coefficient of two multisets of tokens, from 0 to 1."""
    token_count = first.total() + second.total()
    return 2 * (first & second).total() / token_count if token_count else 1
