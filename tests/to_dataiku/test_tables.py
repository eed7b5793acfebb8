"""Values come back from a dataset as they went in, through the recipes' own storage code and the stand-in's module."""

import datetime
import decimal
import importlib
import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from nbrail.runtime.dataiku.tables import NotATable

MOMENTS = pd.to_datetime(["2027-01-02 03:04:05.123456789", None, "1999-12-31"], format="ISO8601")
FRAME = pd.DataFrame(
    {
        "codes": ["007", "NA", "null"],
        "awkward": [' a,"b"\r\nc ', "", "Zürich\t東京"],
        "gaps": ["x", None, "true"],
        "both blanks": ["", None, "x"],
        "floats": [0.1 + 0.2, np.nan, -np.inf],
        "narrow": np.array([0.1, 2, 3], "float32"),
        "big": [2**62 + 1, -1, 0],
        "bytes": np.array([1, 2, 255], "uint8"),
        "nullable": pd.array([2**62 + 1, None, 0], "Int64"),
        "flags": [True, False, True],
        "maybe": pd.array([True, None, False], "boolean"),
        "loose flags": [True, np.nan, False],
        "mixed": [1, "1", [1.5, {"a": None}]],
        "moments": MOMENTS,
        "zoned": MOMENTS.tz_localize("Europe/Oslo"),
        "spans": pd.to_timedelta(["1 day 2ns", None, "-3h"]),
        "dates": [datetime.date(2027, 1, 2), None, datetime.date(1, 1, 1)],
        "grades": pd.Categorical(["b", None, "a"], ["b", "unused", "a"], ordered=True),
        "levels": pd.Categorical([3, 1, None]),
        "objects": pd.Series(["a", None, "b"], dtype=object),
    }
)
VALUES = {
    "every type": FRAME,
    "shuffled rows": FRAME.iloc[[2, 0]],
    "no rows": FRAME.iloc[:0],
    "no columns": FRAME[[]],
    "a series": FRAME["floats"].iloc[[1, 0]],
    "a blank row": pd.Series([None, 1.5]),
    "a row of spaces": pd.Series(["a", " ", "\t"]),
    "labels": pd.DataFrame([[1, 2, 3, 4, 5]], columns=["a", "a", "A", 7, "index"], index=["row"]),
    "levels": FRAME.groupby(["codes", "flags"])[["big", "narrow"]].agg(["min", "max"]),
    "sheets": {"2026": FRAME, 2026: pd.DataFrame({"codes": [7], "sheet": ["x"]}), "empty": FRAME.iloc[:0, :2]},
    "no sheets": {},
}


@pytest.fixture
def dataset(tmp_path, monkeypatch):
    (tmp_path / "files").mkdir()
    (tmp_path / "custom.json").write_text('{"kv": {}}')
    store = {"name": "out", "type": "Filesystem", "tags": [], "place": str(tmp_path), "side": "outputs"}
    monkeypatch.setenv("STAND_IN_RECIPE", json.dumps({"stores": {"out": store}}))
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "dataiku_stand_in" / "modules")
    yield importlib.import_module("nbrail.runtime.dataiku.storage").Dataset("out")
    del sys.modules["dataiku"], sys.modules["nbrail.runtime.dataiku.storage"]


@pytest.mark.parametrize("value", VALUES.values(), ids=VALUES)
def test_a_value_comes_back_as_it_was(dataset, value):
    dataset.write(value, "scores")
    back = dataset.read()
    assert type(back) is type(value)
    if isinstance(value, dict):
        assert list(back) == list(value)
    for one, other in zip(value.values(), back.values(), strict=True) if isinstance(value, dict) else [(value, back)]:
        check = pd.testing.assert_series_equal if isinstance(one, pd.Series) else pd.testing.assert_frame_equal
        check(other, one, check_exact=True)


def test_an_ordinary_frame_is_an_ordinary_dataset(dataset, tmp_path):
    dataset.write(FRAME[["codes", "big", "flags", "floats"]].iloc[:2], "scores")
    assert [each["type"] for each in json.loads((tmp_path / "schema.json").read_text())] == [
        *("string", "bigint", "boolean", "double")
    ]
    assert (
        tmp_path / "files/out.csv"
    ).read_text() == "007,4611686018427387905,True,0.30000000000000004\nNA,-1,False,\n"


@pytest.mark.parametrize(
    "value",
    [
        {"r2": 0.4},
        pd.Series([decimal.Decimal("1.10")]),
        pd.Series([(1, 2), (3, 4)]),
        pd.Series([2**63], dtype="uint64"),
    ],
)
def test_what_would_change_is_refused(dataset, value):
    with pytest.raises(NotATable, match="--folder scores"):
        dataset.write(value, "scores")
