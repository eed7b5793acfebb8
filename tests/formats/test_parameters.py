import math
import random
from unittest.mock import Mock

import pytest
from IPython.core.inputtransformer2 import TransformerManager
from nbrail.cli.request import parameters_in
from nbrail.errors import BadInput
from nbrail.formats.parameters.languages import build_override, parse_parameters
from nbrail.formats.parameters.resolution import resolve_values
from nbrail.formats.yaml_text import read_yaml
from nbrail.model.parameter_values import decode_value


def typed(cell, text, language="python"):
    values = resolve_values(parse_parameters(cell, language), {}, {"x": text}, "job.ipynb")
    return after_override(cell, **values)["x"]


def after_override(cell, **values):
    namespace = {"get_ipython": Mock()}
    override = build_override(values, cell, "python")
    for source in (override.defaults_source or cell, override.source):
        exec(TransformerManager().transform_cell(source), namespace)
    return namespace


@pytest.mark.parametrize(
    ("cell", "text", "value"),
    [
        ("x = 'a'", "007", "007"),
        ("x = 'a'", "1.10", "1.10"),
        ("x = 'a'", "2019-01-01", "2019-01-01"),
        ("x = 'a'", "None", "None"),
        ("x = 1", "007", 7),
        ("x = -1.5", "2", 2.0),
        ("x = True", "false", False),
        ("x = False", "YES", True),
        ("x = [1]", "[2, a, 2020-01-01]", [2, "a", "2020-01-01"]),
        ("x = {}", "{a: no}", {"a": "no"}),
        ("x = None", "1.5", 1.5),
        ("x = None", "007", "007"),
        ("x = None", "True", True),
        ("x: str = None", "12", "12"),
        ("x: float = 1", "0.5", 0.5),
        ("x: int | None = 3", "None", None),
        ("y = 2\nx = f'v{y}'", "12", "12"),
        ("y = 2\nx = y / 4", "3", 3.0),
        ("import os\nx = os.environ.get('X')", "12", "12"),
        ("x, y = 'a', 1", "12", "12"),
        ("%matplotlib inline\nx = 'a'", "12", "12"),
    ],
)
def test_text_takes_the_type_of_the_default(cell, text, value):
    assert (found := typed(cell, text)) == value
    assert type(found) is type(value)


@pytest.mark.parametrize(
    ("cell", "text", "message"),
    [
        ("x = 1", "many", "takes a whole number, not 'many'"),
        ("x = 1", "2.5", "decimal point"),
        ("x = 1.0", "1,5", "takes a number"),
        ("x = True", "maybe", "true or false"),
        ("x = [1]", "3", "takes a list"),
        ("X = 1", "1", "no parameter 'x'. Did you mean 'X'"),
        ("other = 1", "1", "It has: other"),
        ("def f():\n    x = 1", "1", "no parameter 'x'"),
    ],
)
def test_unfit_text_is_refused(cell, text, message):
    with pytest.raises(BadInput, match=message):
        typed(cell, text)


def test_comments_describe_parameters():
    found = parse_parameters("a = '#no'  # The first\nb = a * 2", "python")
    assert [(each.help, each.expression) for each in found] == [("The first", None), ("", "a * 2")]


@pytest.mark.parametrize(
    ("cell", "values", "expected"),
    [
        ("a = 1; b = a * 2", {"a": 5}, {"b": 10}),
        ("a = 1; b = a * 2; c = b + 1", {"a": 5}, {"c": 11}),
        ("a = 1; b = a * 2; c = b + 1", {"a": 5, "b": 0}, {"b": 0, "c": 1}),
        ("a = 1; total = 10; total += a", {"a": 5}, {"total": 15}),
        ("a = 1; items = []; items.append(a)", {"a": 5}, {"items": [5]}),
        ("a = 1; d = {'k': 0}; d['a'] = a", {"a": 5}, {"d": {"k": 0, "a": 5}}),
        ("a = 1; k = 1; b = a * k; k = 100", {"a": 5}, {"b": 5, "k": 100}),
        ("a = 9\nb = 'low'\nif a > 5:\n    b = 'high'", {"a": 1}, {"b": "low"}),
        ("a = 1\ndef f():\n    return a + 1\nb = f()", {"a": 5}, {"b": 6}),
        ("a = 1; b, c = a, a * 2", {"a": 5, "b": 0}, {"b": 0, "c": 10}),
        ("a = 1; b = [a for a in range(2)]; c = [a for _ in range(2)]", {"a": 5}, {"b": [0, 1], "c": [5, 5]}),
        ("a = 1; b = '''x\n  y''' * a", {"a": 2}, {"b": "x\n  yx\n  y"}),
        ("a = [1]; a.append(2); n = len(a)", {"a": [7]}, {"a": [7], "n": 1}),
        ("a = 1; seen = []; seen.append(0); b = a", {"a": 2}, {"seen": [0], "b": 2}),
    ],
)
def test_derived_defaults_are_derived_again(cell, values, expected):
    namespace = after_override(cell, **values)
    assert {name: namespace[name] for name in expected} == expected


def test_derived_statement_runs_only_with_the_override(tmp_path):
    cell = f"from pathlib import Path\nname = 'default'\nPath({str(tmp_path)!r}, name).open('x').close()"
    after_override(cell, name="override")
    assert [path.name for path in tmp_path.iterdir()] == ["override"]


def test_an_override_is_the_same_as_editing_the_default():
    chance = random.Random(1)
    for _ in range(300):
        names, lines = ["p"], []
        for _ in range(chance.randrange(1, 8)):
            target, left, right = chance.choice("abcd"), chance.choice(names), chance.choice([*names, "3"])
            forms = [f"{target} = {left} + {right}", f"{target} = 7"]
            if target in names:
                forms += [f"{target} += {left}", f"if {left} > 4:\n    {target} = {right}"]
            lines.append(chance.choice(forms))
            names.append(target)
        edited = {}
        exec("\n".join(["p = 5", *lines]), edited)
        overridden = after_override("\n".join(["p = 1", *lines]), p=5)
        assert {name: overridden[name] for name in names} == {name: edited[name] for name in names}, lines


def test_any_text_arrives_unchanged():
    chance = random.Random(2)
    alphabet = "'\"\\\n\r\t{}%!?$#\0\x0b\x1c\x85\u2028 aé日😀"
    for _ in range(300):
        text = "".join(chance.choices(alphabet, k=chance.randrange(12)))
        assert after_override("x = 1", x={text: [text]})["x"] == {text: [text]}


def test_numbers_without_a_literal_arrive():
    nan, low = after_override("", x=[math.nan, -math.inf])["x"]
    assert math.isnan(nan)
    assert low == -math.inf


@pytest.mark.parametrize("name", ["a b", "x = 1; y", "class", "1st", "", "a\n"])
def test_a_name_is_never_code(name):
    with pytest.raises(BadInput, match="cannot be the name"):
        build_override({name: 1}, "", "python")


@pytest.mark.parametrize(
    ("language", "line"),
    [
        ("r", 'x = list(TRUE, NULL, "$a \\U{e9}")'),
        ("julia", 'x = [true, nothing, "\\$a é"]'),
        ("scala", 'val x = Seq(true, None, "$a é")'),
        ("bash", "x=(true '' '$a é')"),
    ],
)
def test_other_languages(language, line):
    assert build_override({"x": [True, None, "$a é"]}, "", language).source.splitlines()[1] == line


def test_an_r_cell_declares_and_derives():
    cell = 'zip <- "001" # Code\nn.rows = 2; flag <- TRUE\npath <- paste0(\n  "n.rows", zip)\ntwice <- n.rows *\n  2'
    found = {each.name: each.type for each in parse_parameters(cell, "r")}
    assert found == {"zip": "string", "n.rows": "number", "flag": "boolean", "path": "string", "twice": "any"}
    assert build_override({"n.rows": 3}, cell, "r").source.endswith("# Derived from them\ntwice <- n.rows *\n  2\n")


def test_yaml_that_expands_without_bound_is_refused():
    lines = ["a0: &a0 [1]", *(f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 10)}]" for n in range(1, 12))]
    with pytest.raises(BadInput, match="more than"):
        read_yaml("\n".join(lines), "params.yaml")


def test_a_file_that_python_wrote_as_json_keeps_its_numbers():
    values = decode_value(parameters_in('{"a": NaN, "b": -Infinity, "c": "NaN"}', "-f"))
    assert repr(values) == "{'a': nan, 'b': -inf, 'c': 'NaN'}"
    assert parameters_in("a: Infinity", "-f") == {"a": "Infinity"}
