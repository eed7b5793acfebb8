import pytest
from nbrail.engine.declared import may_overlap
from nbrail.engine.expressions import ExpressionError, Named, evaluate

CONTEXT = {"params": Named("params", {"n": 2, "items": ["007", "{{ 7*7 }}"], "map": {"keys": 1}})}


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("{{ params.n * 2 }}", 4),
        ("{{ params.items }}\n", ["007", "{{ 7*7 }}"]),
        ("{{ params.items[0] }}", "007"),
        ("{{ params.items[1] }} and {{ params.n }}", "{{ 7*7 }} and 2"),
        ("{{ params.n }}{{ params.n }}", "22"),
        ("{{ params.map.keys }}", 1),
        ("{{ range(params.n) }}", [0, 1]),
        ("{{ params.items | map('length') }}", [3, 9]),
        ({"a": ["{{ params.n > 1 }}", 5]}, {"a": [True, 5]}),
        ("${#name} {% raw %} {{ '{{' }}", "${#name} {% raw %} {{"),
    ],
)
def test_values_keep_their_types_and_are_not_evaluated_again(written, value):
    assert evaluate(written, CONTEXT) == value


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        ("{{ params.m }}", "params has no 'm'"),
        ("{{ params.map.nothing }}", "nothing"),
        ("a {{ [nothing] }}", "'nothing' is undefined"),
        ("{{ 1 / 0 }}", "division by zero"),
        ("{{ 1 + }}", "unexpected"),
        ("{{ ''.__class__ }}", "unsafe"),
        ("{{ params.items.append(1) }}", "unsafe"),
        ("{{ 9 ** 99999999 }}", "too large"),
        ("{{ 'a' * 10000000000 }}", "too large"),
    ],
)
def test_a_bad_expression_says_why(written, cause):
    with pytest.raises(ExpressionError, match=cause):
        evaluate(written, CONTEXT)


@pytest.mark.parametrize(
    ("first", "second", "overlap"),
    [
        ("/a/b.csv", "/a/b.csv", True),
        ("/a", "/a/b.csv", True),
        ("/a/*.csv", "/a/b.csv", True),
        ("/a/x*", "/a/*.csv", True),
        ("/a/**/c", "/a/b/d/c", True),
        ("/a/b.csv", "/a/b.csv2", False),
        ("/a/*.csv", "/a/*.png", False),
    ],
)
def test_outputs_that_may_be_the_same_file(first, second, overlap):
    assert may_overlap(first, second) == may_overlap(second, first) == overlap
