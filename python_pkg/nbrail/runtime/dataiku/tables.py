"""Turns pandas values into the plain table that a DSS dataset holds, and back.

A dataset has no index, few types, and one blank for both empty and missing text. What it cannot hold is kept in a
*layout*, a JSON value in the dataset's metadata.
"""

from __future__ import annotations

import contextlib
import datetime
import json
from typing import Any

import pandas as pd  # type: ignore[import-untyped]

Layout = dict[str, Any]

_KEY_COLUMN = "sheet"
# By numpy's kind: the type in DSS, and the pandas type that is written and read as such.
_NUMBERS = {"b": ("boolean", "boolean"), "i": ("bigint", "Int64"), "f": ("double", "float64")}
_TEXT = ("string", "object")


class NotATable(Exception):
    pass


def flatten(name: str, value: Any) -> tuple[pd.DataFrame, Layout]:
    """`value` is a frame, a series or a dict of frames. Raises NotATable unless it would come back as it is."""
    try:
        parts = value if isinstance(value, dict) else {None: value}
        flats, layouts = zip(*map(_flatten_part, parts.values())) if parts else ((), ())
        layout: Layout = {"parts": layouts}
        flat = _stack(flats, layouts, list(parts), layout) if isinstance(value, dict) else flats[0]
        layout["schema"] = [{"name": column, "type": _storage(flat[column])[0]} for column in flat]
        layout = json.loads(json.dumps(layout))
        _check_same(value, restore(flat, layout))
    except (AssertionError, TypeError, ValueError, OverflowError) as error:
        cause = " ".join(str(error).split())[:300]
        raise NotATable(
            f"'{name}' would not come back from a dataset as it is: {cause}. Export it with --folder {name}."
        ) from None
    return flat, layout


def restore(flat: pd.DataFrame, layout: Layout) -> Any:
    if "keys" not in layout:
        return _restore_part(flat, layout["parts"][0])
    return {
        _label(key): _restore_part(flat[flat[layout["key_column"]] == _key_text(key)], part)
        for key, part in zip(layout["keys"], layout["parts"])
    }


def _flatten_part(value: Any) -> tuple[pd.DataFrame, Layout]:
    if not isinstance(value, (pd.DataFrame, pd.Series)):
        raise TypeError(f"it holds a {type(value).__name__}, which is not a pandas table")
    is_series = isinstance(value, pd.Series)
    labels = [value.name] if is_series else list(value.columns)
    columns = [value] if is_series else [value.iloc[:, position] for position in range(len(labels))]
    encoded = [(_column_name(label, "value"), label, *_encode(column)) for label, column in zip(labels, columns)]
    index = value.index
    is_counted = index.names == [None] and index.dtype == "int64" and index.equals(pd.RangeIndex(len(index)))
    # Readers of CSV drop a row that is all blank, so such a table keeps its row numbers.
    if not is_counted or all(_has_blanks(cells) for _, _, cells, _ in encoded):
        levels = [(label, index.get_level_values(level).to_series()) for level, label in enumerate(index.names)]
        encoded[:0] = [(_column_name(label, "index"), label, *_encode(level)) for label, level in levels]
    flat: dict[str, pd.Series] = {}
    described = []
    for wanted, label, cells, codec in encoded:
        name = _unused(wanted, list(flat))
        flat[name] = cells
        described.append({"name": name, "label": label, **codec})
    levels_kept = len(encoded) - len(columns)
    axis = None if is_series else list(value.columns.names)
    return pd.DataFrame(flat), {"index": described[:levels_kept], "columns": described[levels_kept:], "axis": axis}


def _has_blanks(cells: pd.Series) -> bool:
    return bool(cells.isna().any() or (cells.dtype == object and any(cell.isspace() for cell in cells)))


def _restore_part(flat: pd.DataFrame, part: Layout) -> Any:
    flat = flat.reset_index(drop=True)
    levels, columns = ([_decode(flat[each["name"]], each) for each in part[key]] for key in ("index", "columns"))
    labels = [_label(each["label"]) for each in part["columns"]]
    if part["axis"] is None:
        value = columns[0]
        value.name = labels[0]
    else:
        value = pd.DataFrame(dict(enumerate(columns)), index=flat.index)
        value.columns = pd.Index(labels, None if labels else str, tupleize_cols=len(part["axis"]) > 1).set_names(
            part["axis"]
        )
    if levels:
        index = pd.MultiIndex.from_arrays(levels) if len(levels) > 1 else pd.Index(levels[0])
        value.index = index.set_names([_label(each["label"]) for each in part["index"]])
    return value


def _stack(flats: Any, parts: Any, keys: list[Any], layout: Layout) -> pd.DataFrame:
    """One frame under the other. Columns share a name only if they are stored alike."""
    types: dict[str, str] = {}
    for flat, part in zip(flats, parts):
        for column in (*part["index"], *part["columns"]):
            kind = _storage(flat[column["name"]])[1]
            if types.get(column["name"], kind) != kind:
                column["name"] = _unused(f"{column['name']}_{len(types)}", [*types, *flat])
            types[column["name"]] = kind
        flat.columns = [column["name"] for column in (*part["index"], *part["columns"])]
    key_column = _unused(_KEY_COLUMN, list(types))
    layout.update(keys=keys, key_column=key_column)
    types = {key_column: "object", **types}
    blocks = [flat.assign(**{key_column: _key_text(key)}) for key, flat in zip(keys, flats)] or [pd.DataFrame()]
    return pd.concat([block.reindex(columns=list(types)).astype(types) for block in blocks], ignore_index=True)


def _encode(column: pd.Series) -> tuple[pd.Series, Layout]:
    """The cells as DSS can store them, and how to undo that."""
    column, dtype = column.reset_index(drop=True), column.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        categories, codec = _encode(dtype.categories.to_series())
        cells = categories.reindex(column.cat.codes).reset_index(drop=True)
        return cells, {**codec, "categories": categories.astype(object).tolist(), "ordered": dtype.ordered}
    codec = {"dtype": str(dtype)}
    if (kind := "i" if dtype.kind == "u" else dtype.kind) in _NUMBERS:
        return column.astype(_NUMBERS[kind][1]), codec
    values, missing = column.astype(object), column.isna()
    present = values[~missing]
    if kind in "Mm":
        cells, codec["as"] = present.map(lambda moment: moment.isoformat()), "time" if kind == "M" else "duration"
    elif len(present) and all(type(cell) is datetime.date for cell in present):
        cells, codec["as"] = present.map(datetime.date.isoformat), "date"
    elif all(isinstance(cell, str) for cell in present) and not (missing.any() and (present == "").any()):
        blank = "empty" if not missing.any() else "none" if values[missing].iloc[0] is None else "nan"
        cells, codec["as"], codec["blank"] = present[present != ""], "text", blank
    else:
        cells, codec["as"] = values.map(lambda cell: "null" if cell is pd.NA else json.dumps(cell)), "json"
    return cells.astype(object).reindex(column.index), codec


def _decode(cells: pd.Series, codec: Layout) -> pd.Series:
    if "categories" in codec:
        stored = pd.Series(codec["categories"], dtype=object)
        categories = _decode(stored, {key: value for key, value in codec.items() if key != "categories"})
        positions = {None if pd.isna(cell) else cell: code for code, cell in enumerate(codec["categories"])}
        codes = [positions.get(None, -1) if pd.isna(cell) else positions[cell] for cell in cells]
        return pd.Series(pd.Categorical.from_codes(codes, pd.Index(categories), codec["ordered"]))
    dtype, spelling = pd.api.types.pandas_dtype(codec["dtype"]), codec.get("as")
    if spelling is None:
        return cells.astype(dtype)
    blank = {"empty": "", "nan": float("nan")}.get(codec.get("blank", ""))
    read = {"time": pd.Timestamp, "duration": pd.Timedelta, "date": datetime.date.fromisoformat, "json": json.loads}
    parse: Any = read.get(spelling, str)
    values = [parse(cell) if isinstance(cell, str) else blank for cell in cells.tolist()]
    return pd.Series(values, dtype=object).astype(dtype)


def _check_same(value: Any, restored: Any) -> None:
    if isinstance(value, dict):
        assert list(value) == list(restored), "its keys would change"
        for key in value:
            _check_same(value[key], restored[key])
    elif isinstance(value, pd.Series):
        pd.testing.assert_series_equal(value, restored, check_exact=True, check_freq=False)
    else:
        pd.testing.assert_frame_equal(value, restored, check_exact=True, check_freq=False, check_column_type=False)


def _storage(cells: pd.Series) -> tuple[str, str]:
    return _NUMBERS.get(cells.dtype.kind, _TEXT)


def _column_name(label: Any, otherwise: str) -> str:
    parts = label if isinstance(label, tuple) else [] if label is None else [label]
    return "_".join(map(str, parts)).strip() or otherwise


def _unused(name: str, taken: list[str]) -> str:
    while name.lower() in map(str.lower, taken):
        name += "_"
    return name


def _label(value: Any) -> Any:
    """JSON has turned tuples into lists."""
    return tuple(map(_label, value)) if isinstance(value, list) else value


def _key_text(key: Any) -> str:
    """Text stays as it is, unless it could be taken for a key of another type."""
    if isinstance(key, str) and key:
        with contextlib.suppress(ValueError):
            json.loads(key)
            return json.dumps(key)
        return key
    return json.dumps(key)
