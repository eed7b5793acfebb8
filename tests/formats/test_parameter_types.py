"""Values from each input route, through the request's JSON form and the injected cell, to the notebook's variable."""

import json
import math
from datetime import date, datetime, timedelta
from decimal import Decimal
from enum import Enum
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy
import pandas
import pytest
from nbrail.cli.request import parameters_in
from nbrail.errors import BadInput
from nbrail.formats.parameters.field_text import add_default_texts
from nbrail.formats.parameters.languages import build_override, parse_parameters
from nbrail.formats.parameters.resolution import convert_values, resolve_sweep, resolve_values
from nbrail.library import _encode_parameters
from nbrail.model.parameter_values import RawText, encode_value
from nbrail.model.request import RunRequest
from nbrail.runtime.map_keys import decode_map_keys
from nbrail.steps.map_keys import encode_map_keys

IMPORTS = """
import enum, numpy, pandas
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from typing import *
Color = enum.Enum("Color", {"RED": 1, "GREEN": 2})
BASE = Path("data")
def identity(value): return value
"""


class Size(Enum):
    LARGE = 2


def resolve(cell, language="python", **fields):
    """Resolve the request twice, as the service and then a worker do."""
    request = RunRequest.model_validate_json(json.dumps({"target": "job", **fields}, allow_nan=False))
    declared = parse_parameters(cell, language)
    values = resolve_values(declared, request.params, request.text_params, "job.ipynb")
    sent = RunRequest.model_validate_json(RunRequest(target="job", params=values).model_dump_json())
    return convert_values(declared, sent.params)


def run_cell(cell, **fields):
    namespace = {}
    exec(IMPORTS + cell + "\n" + build_override(resolve(cell, **fields), cell, "python").source, namespace)
    return repr(namespace["x"])


@pytest.mark.parametrize(
    ("cell", "text", "expected"),
    [
        ("x = Path('a')", "b/c", "PosixPath('b/c')"),
        ("x = BASE / 'a'", "1.10", "PosixPath('1.10')"),
        ("x = date.today() - timedelta(1)", "2024-02-01", "datetime.date(2024, 2, 1)"),
        ("x = datetime(2024, 1, 1)", "2024-02-01", "datetime.datetime(2024, 2, 1, 0, 0)"),
        ("x = time(9)", "10:30", "datetime.time(10, 30)"),
        ("x = timedelta(1)", "1h 30m", "datetime.timedelta(seconds=5400)"),
        ("x = Decimal('1')", "9.50", "Decimal('9.50')"),
        ("x = pandas.Timestamp('2024')", "2024-02-01", "Timestamp('2024-02-01 00:00:00')"),
        ("x = numpy.array([1])", "[2, 3]", "array([2, 3])"),
        ("x = identity('a')", "1.20", "'1.20'"),
        ("x = '2024'; x = pandas.to_datetime(x)", "2024-02-01", "Timestamp('2024-02-01 00:00:00')"),
        ("type = list = 'shadowed'; x = identity((1,))", "[2]", "(2,)"),
        ("x = identity(True)", "no", "False"),
        ("x = Color.RED", "GREEN", "<Color.GREEN: 2>"),
        ("x: Color | None = None", "2", "<Color.GREEN: 2>"),
        ("x = [Color.RED]", "[GREEN]", "[<Color.GREEN: 2>]"),
        ("x = (1, 2)", "[3]", "(3,)"),
        ("x = (date.today(), 1.0)", "[2024-02-01, 2]", "(datetime.date(2024, 2, 1), 2.0)"),
        ("x = {'a'}", "{'b'}", "{'b'}"),
        ("x = [(0, 0)]", "[(1, 2), (3, 4)]", "[(1, 2), (3, 4)]"),
        ("x = ['a']", "['x', None, 007, 'None']", "['x', None, '007', 'None']"),
        ("x = {0: 1.0}", "{0: 1, 1: 5}", "{0: 1.0, 1: 5.0}"),
        ("x = {'2023': 1}", "{2024: 2}", "{'2024': 2}"),
        ("x = {'from': date.today()}", "{from: 2024-02-01}", "{'from': datetime.date(2024, 2, 1)}"),
        ("x = 1", "None", "None"),
        ("x = 1", "9007199254740993", "9007199254740993"),
        ("x = 1.0", "nan", "nan"),
        ("x = Path('a')", "None", "None"),
        ("x = None", "false", "False"),
        ("x = None", ".5", "0.5"),
        ("x = None", "['x', None]", "['x', None]"),
        ("x = None", "'12'", "'12'"),
        ("x = None", "[a-z]", "'[a-z]'"),
        ("x: list[str] = []", "[1, 1.10]", "['1', '1.10']"),
        ("x: Optional[List[date]] = None", "[2024-02-01]", "[datetime.date(2024, 2, 1)]"),
        ("x: 'dict[int, Path]' = {}", '{"1": "a"}', "{1: PosixPath('a')}"),
        ("x: tuple[int, ...] = ()", "1, 2", "(1, 2)"),
        ("x: int | str = 1", "auto", "'auto'"),
        ("x: str | int = 'auto'", "5", "5"),
        ("x: int | float = 1", "2.5", "2.5"),
        ("x: Literal['a', 1] = 'a'", "1", "1"),
        ("x: Annotated[float, 'int'] = 1", "2", "2.0"),
    ],
)
def test_typed_text_gets_the_declared_type(cell, text, expected):
    assert run_cell(cell, text_params={"x": text}) == expected


@pytest.mark.parametrize(
    ("cell", "text", "message"),
    [
        ("x = date.today()", "01/02/2024", "'x' takes a date, such as 2027-01-31, not '01/02/2024'"),
        ("x = date.today()", "2024-02-01T06:00", "takes a date"),
        ("x = timedelta(1)", "7", "takes a duration with a unit"),
        ("x = Decimal(1)", "1,5", "takes a decimal number"),
        ("x = Path('a')", "s3://bucket/key", "To allow URLs, make its default text"),
        ("x = [1]", "[(a, b)]", "takes a list"),
        ("x: list[int] | None = None", "[1, a]", r"'x\[1\]' takes a whole number, not 'a'"),
        ("x: tuple[int, int] = (1, 2)", "[1]", "takes a list of 2 items"),
        ("x: Literal['a', 'b'] = 'a'", "c", "takes one of 'a', 'b', not 'c'"),
    ],
)
def test_invalid_text_is_rejected_before_the_run(cell, text, message):
    with pytest.raises(BadInput, match=message):
        resolve(cell, text_params={"x": text})


def test_invalid_enum_member_fails_in_the_injected_cell():
    with pytest.raises(ValueError, match="Parameter 'x' takes one of RED, GREEN, not 'BLUE'"):
        run_cell("x = Color.RED", text_params={"x": "BLUE"})


@pytest.mark.parametrize(
    ("cell", "yaml", "expected"),
    [
        ("x = date.today()", "2024-02-01", "datetime.date(2024, 2, 1)"),
        ("x = Decimal(1)", "0.10000000000000000000001", "Decimal('0.10000000000000000000001')"),
        ("x = 'latest'", "1.10", "'1.10'"),
        ("x = '00501'", "10001", "'10001'"),
        ("x = 'auto'", "5", "5"),
        ("x = 5", "auto", "'auto'"),
        ("x = 1", "2.5", "2.5"),
        ("x = 1.0", "2", "2.0"),
        ("x = True", "no", "False"),
        ("x = None", "{0: a, 007: b, '1': c}", "{0: 'a', '007': 'b', '1': 'c'}"),
        ("x = None", "{$nbrail: date, other: 1}", "{'$nbrail': 'date', 'other': 1}"),
    ],
)
def test_yaml_value_gets_the_declared_type(cell, yaml, expected):
    assert run_cell(cell, params=parameters_in(f"x: {yaml}", "-y")) == expected


def test_annotation_rejects_a_value_of_another_type():
    with pytest.raises(BadInput, match=r"takes a whole number, not 2\.5"):
        resolve("x: int = 1", params={"x": 2.5})


def test_raw_text_is_not_converted():
    assert run_cell("x = 1", params={"x": encode_value(RawText("5"))}) == "'5'"


@pytest.mark.parametrize(
    "value",
    [
        Path("a/b"),
        datetime(2024, 10, 27, 2, 30, fold=1, tzinfo=ZoneInfo("Europe/Paris")),
        timedelta(days=-1, microseconds=1),
        {0: (1, {2}), (1, 2): frozenset({3}), date(2024, 2, 1): [Decimal("1.10"), math.nan, -math.inf, 2.0, 10**30]},
    ],
)
def test_python_value_arrives_unchanged(value):
    assert run_cell("x = None", params=_encode_parameters({"x": value})) == repr(value)


@pytest.mark.parametrize(
    ("cell", "value", "expected"),
    [
        ("x = 'a'", date(2024, 2, 1), "'2024-02-01'"),
        ("x = Color.RED", Size.LARGE, "<Color.GREEN: 2>"),
        ("x = None", {numpy.int64(1): numpy.float64(0.5)}, "{1: 0.5}"),
        ("x = None", numpy.datetime64("2024-02-01T06", "ns"), "datetime.datetime(2024, 2, 1, 6, 0)"),
        ("x = date.today()", pandas.Timestamp("2024-02-01"), "datetime.date(2024, 2, 1)"),
    ],
)
def test_python_value_gets_the_declared_type(cell, value, expected):
    assert run_cell(cell, params=_encode_parameters({"x": value})) == expected


def test_sweep_items_get_the_declared_type():
    declared = parse_parameters("size = (1, 1)\nx = None", "python")
    sweep = resolve_sweep(declared, {"size": "(1, 2), (3, 4)", "x": "1, '1'"}, "job.ipynb")
    assert sweep == {"size": [(1, 2), (3, 4)], "x": [1, "1"]}


@pytest.mark.parametrize(
    "default", ["2.0", "'1.20'", "9007199254740993", "['x', None, 'None', '1', 2.0]", "{'a': [1]}"]
)
def test_default_text_parses_to_the_default(default):
    [parameter] = add_default_texts(parse_parameters(f"x = {default}", "python"))
    assert run_cell(f"x = {default}", text_params={"x": parameter.default_text}) == default


@pytest.mark.parametrize(
    ("cell", "text", "expected"),
    [
        ("x <- c(1, 2)", "[3, null]", "c(3.0, NA)"),
        ("x <- c(1, 2)", "c(3, 5)", "c(3.0, 5.0)"),
        ("x <- c('a')", "007", 'c("007")'),
        ("x <- 1:3", "[4, 5]", "c(4L, 5L)"),
        ("x <- c(a = 1)", "{b: 2}", 'c("b" = 2.0)'),
        ("x <- list(1)", "[1, 2]", "list(1, 2)"),
        ("x <- NULL", '["a", "b"]', 'c("a", "b")'),
        ("x <- NULL", "{1: 2}", 'list("1" = 2)'),
        ("x <- as.Date('2024-01-01')", "2024-02-01", 'as.Date("2024-02-01")'),
    ],
)
def test_r_value_has_the_type_of_its_default(cell, text, expected):
    values = resolve(cell, "r", text_params={"x": text})
    assert build_override(values, cell, "r").source.splitlines()[1] == f"x = {expected}"


@pytest.mark.parametrize(("language", "cell", "expected"), [("julia", "x = 1", "x = 7"), ("bash", "x=1", "x=7")])
def test_integer_default_stays_an_integer_outside_r(language, cell, expected):
    values = resolve(cell, language, text_params={"x": "7"})
    assert build_override(values, cell, language).source.splitlines()[1] == expected


def test_arguments_and_kedro_parameters_keep_integer_keys():
    values = {"model": {"class_weight": {0: 1.0, 1: 5.0}}}
    assert decode_map_keys(json.loads(json.dumps(encode_map_keys(values)))) == values
