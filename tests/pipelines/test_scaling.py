from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st
from nbrail.engine import overlaps
from nbrail.engine.declared import may_overlap
from nbrail.engine.graph import Graph, Node, Outcome
from nbrail.model.pipeline import Pipeline, Step

COMPONENTS = st.sampled_from(["a", "ab", "b", "a.csv", "*", "a*", "*b", "a*.csv", "?", "[ab]", "a]", "**"])
GLOB_LISTS = st.lists(
    st.lists(COMPONENTS, min_size=1, max_size=3).map(lambda parts: "/".join(["", *parts])), max_size=4
)


@given(GLOB_LISTS, GLOB_LISTS)
def test_find_overlap_equals_pairwise_comparison(patterns, others):
    expected = next((pattern for pattern in patterns if any(may_overlap(pattern, other) for other in others)), None)
    assert overlaps.find_overlap(patterns, others) == expected


@pytest.mark.parametrize("template", ["/{run}/{i}.csv", "/out/{i}-{run}-*", "/out/*/*-{run}{i}.csv", "/{i}/{run}/**"])
def test_find_overlap_makes_a_linear_number_of_comparisons(template):
    patterns, others = ([template.format(run=run, i=index) for index in range(300)] for run in "ab")
    with mock.patch.object(overlaps, "may_overlap", wraps=may_overlap) as comparison:
        assert overlaps.find_overlap(patterns, others) is None
    assert comparison.call_count <= len(patterns)


def test_fan_out_values_are_collected_once():
    step = Step(name="a", file="a.sh", kind="shell", for_each={"i": list(range(50))})
    scope = Graph(Pipeline(name="p", file="/p.rail.yaml", folder="/", steps=[step]), {}, {}).root
    scope.nodes["a"].outcome = Outcome.PASSED
    for index, item in enumerate(scope.nodes["a"].items):
        item.outcome, item.returns = Outcome.PASSED, {"v": index * 2}
    with mock.patch.object(Node, "_values_of", autospec=True, side_effect=Node._values_of) as lookup:
        assert [scope.evaluate("{{ steps.a.v[i] }}", {"i": index}) for index in range(50)] == list(range(0, 100, 2))
    assert lookup.call_count == 50
