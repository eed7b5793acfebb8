import pytest
from hypothesis import given
from hypothesis import strategies as st
from nbrail.engine.cell_matching import match_cells


def build_cells(sources, ids=None):
    ids = ids or [f"cell-{index}" for index in range(len(sources))]
    return [{"id": id, "cell_type": "code", "source": source} for id, source in zip(ids, sources, strict=True)]


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        (["a", "b"], ["new", "a", "b"], [(None, 0), (0, 1), (1, 2)]),
        (["a", "b", "c"], ["a", "c"], [(0, 0), (1, None), (2, 1)]),
        (["x = f(1)"], ["import os", "x = f(2)"], [(None, 0), (0, 1)]),
        (["x = f(1, 2)"], ["x = g(3, 2)", "x = f(1, 3)"], [(None, 0), (0, 1)]),
        (["import os"], ["plot(rows)"], [(None, 0), (0, None)]),
    ],
)
def test_cells_without_ids_match_by_source(before, after, expected):
    assert list(match_cells(build_cells(before), build_cells(after))) == expected


def test_rewritten_cell_matches_by_id():
    before, after = build_cells(["import os"], ["a"]), build_cells(["import os", "plot(rows)"], ["b", "a"])
    assert list(match_cells(before, after)) == [(None, 0), (0, 1)]


def test_cells_of_different_types_do_not_match():
    (cell,) = build_cells(["text"], ["a"])
    assert list(match_cells([cell], [cell | {"cell_type": "markdown"}])) == [(None, 0), (0, None)]


@given(*[st.lists(st.text("ab =", max_size=5), max_size=8)] * 2)
def test_alignment_lists_every_cell_once_in_order(before, after):
    pairs = list(match_cells(build_cells(before), build_cells(after)))
    assert [old for old, _ in pairs if old is not None] == list(range(len(before)))
    assert [new for _, new in pairs if new is not None] == list(range(len(after)))
