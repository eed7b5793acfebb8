import json
import shutil
import sys

import pytest
from nbrail.errors import BadInput, NbrailError
from nbrail.formats import apart
from nbrail.formats.notebook import read_notebook
from nbrail.formats.reports import render
from support.notebooks import code, markdown, notebook, parameters

CLEAN = notebook(markdown("# é"), parameters("a = 1\nb = 'é'"), code("print(a)", "job"), "scratch")


def read(tmp_path, content):
    path = tmp_path / "job.ipynb"
    path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
    return read_notebook(path)


def selected(book):
    return [cell.position for cell in book.cells if book.runs(cell)]


@pytest.mark.parametrize(
    "save",
    [
        lambda text: b"\xef\xbb\xbf" + text.encode(),
        lambda text: text.replace("\n", "\r\n").replace("\\n", "\\r\\n").encode(),
        lambda text: f"\n\n{text}\n\n".encode(),
        lambda text: text.replace('"job"', '"Job "').replace('"parameters"', '"PARAMETERS"').encode(),
    ],
    ids=["BOM", "CRLF", "empty lines", "letter case"],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, save):
    book = read(tmp_path, save(json.dumps(CLEAN, indent=1, ensure_ascii=False)))
    assert selected(book) == [2, 3]
    assert book.cells[1].source == "a = 1\nb = 'é'"
    assert [each.default for each in book.parameters] == [1, "é"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "it is empty"),
        (b'{"cells": [', "line 1"),
        (b'{\n<<<<<<< HEAD\n"cells": []\n=======\n}', "merge conflict"),
        (json.dumps(CLEAN).encode("utf-16"), "not saved as UTF-8"),
        (b"[]", "not a JSON object"),
        (b"[" * 100_000, "recursion limit"),
        ({"nbformat": 5, "cells": []}, "nbformat 5 is not supported"),
        ({"nbformat": 3}, "does not follow nbformat 3"),
        ({"nbformat": 4}, "cells: field required"),
        (notebook("1", {"cell_type": "sql"}), "cell 2, cell_type"),
        (notebook({**code("1"), "metadata": {"tags": "job"}}), "cell 1, metadata, tags"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_file_is_refused_with_the_cause(tmp_path, content, cause):
    with pytest.raises(BadInput, match=cause):
        read(tmp_path, content)


def test_a_large_file_reads_like_a_small_one(tmp_path, monkeypatch):
    padded = b"\xef\xbb\xbf" + json.dumps(CLEAN).encode() + b" " * apart.LARGE
    assert read(tmp_path, padded).cells == read(tmp_path, CLEAN).cells
    assert render(padded[3:], "a.ipynb", True, tmp_path) == render(
        json.dumps(CLEAN).encode(), "a.ipynb", True, tmp_path
    )
    with pytest.raises(BadInput, match="not saved as UTF-8"):
        read(tmp_path, padded + b"\xff")
    monkeypatch.setattr(sys, "executable", shutil.which("false"))
    with pytest.raises(NbrailError, match="has died"):
        read(tmp_path, padded)


@pytest.mark.parametrize(
    ("cells", "positions", "total"),
    [
        (["1", markdown("text"), "  ", "2"], [1, 4], 2),
        (["1", code("2", "job"), parameters("a = 1"), code("3", "vdk")], [2, 3, 4], 3),
        ([code("1", "job", "skip-execution"), "2"], [], 0),
        ([{**markdown("text"), "metadata": {"tags": ["job"]}}, "1"], [2], 1),
        ([code("a = 2", "injected-parameters"), code("a", "job")], [1, 2], 1),
    ],
)
def test_which_cells_run_and_count(tmp_path, cells, positions, total):
    book = read(tmp_path, notebook(*cells))
    assert (selected(book), book.total_cells) == (positions, total)


def test_cells_get_ids_that_are_valid_and_unique(tmp_path):
    ids = ["same", "same", None, "has space", "cell-3", "kept"]
    book = read(tmp_path, notebook(*({**code("1"), "id": each} for each in ids)))
    assert [cell.id for cell in book.cells] == ["cell-1", "cell-2", "cell-3x", "cell-4", "cell-3", "kept"]


def test_papermills_banners_are_dropped_and_positions_kept(tmp_path):
    banner = {**markdown("An Exception"), "metadata": {"tags": ["papermill-error-cell-tag"]}}
    assert [cell.position for cell in read(tmp_path, notebook(banner, "1", banner, "2")).cells] == [2, 4]
