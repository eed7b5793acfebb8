import json
from random import Random

import pytest
from fixtures.pipeline_files import ELYRA, chain, elyra, node, read, saved, with_supernode, write
from nbrail.errors import BadInput
from nbrail.formats.notebook import NotebookReader
from nbrail.formats.targets import read_target


@pytest.fixture
def path(tmp_path):
    return tmp_path.resolve() / "p.pipeline"


@pytest.mark.parametrize("version", [0, 1, 2, 3, 4, 5, 6, 7, 7.5, 8])
def test_every_version(path, version):
    pipeline = saved(path, chain(version), "a.py", "b.py", "c.py")
    assert [(step.name, step.file, step.kind, step.needs) for step in pipeline.steps] == [
        ("a", "a.py", "python", []),
        ("b", "b.py", "python", ["a"]),
        ("c", "c.py", "python", ["a", "b"]),
    ]
    assert (pipeline.problems, pipeline.from_elyra, pipeline.parallel, pipeline.steps[0].inputs) == (
        [],
        True,
        False,
        None,
    )


def test_as_windows_saves_it(path):
    pipeline = saved(path.with_name("P.PIPELINE"), "\ufeff" + chain().replace("\n", "\r\n"))
    assert (pipeline.name, pipeline.steps) == ("P", saved(path, chain()).steps)


def test_the_keys_of_version_0(path):
    old = {"docker_image": "o/i", "vars": ["A=1"], "file_dependencies": ["*.py"], "recursive_dependencies": True}
    [step] = saved(path, elyra(node("a", version=0, **old), version=0)).steps
    assert (step.image, step.env, step.inputs) == ("o/i", {"A": "1"}, ["**/*.py"])


@pytest.mark.parametrize(("version", "expected"), [(1, "../code/a.py"), (2, "project/code/a.py")])
def test_early_paths_start_at_jupyters_root(path, version, expected):
    text = elyra(node("a", version=version, filename="project/code/a.py"), version=version)
    assert saved(path.parent / "project/flows/p.pipeline", text, "../code/a.py").steps[0].file == expected


def test_variables_split_at_the_first_equals_sign(path):
    [step] = saved(path, elyra(node("a", env_vars=["COLS=a,b", "OPT=-v k=1", "", "UNSET="]), version=7)).steps
    assert step.env == {"COLS": "a,b", "OPT": "-v k=1"}


def test_defaults_fill_empty_values_and_secrets_displace_variables(path):
    defaults = {"runtime_image": "o/i", "env_vars": [{"env_var": name, "value": "default"} for name in "ABC"]}
    env = [{"env_var": "A", "value": "own"}, {"env_var": "B"}]
    own = node("a", runtime_image="", env_vars=env, kubernetes_secrets=["C=store:key"], cpu=2, memory=4, gpu=None)
    [step] = saved(path, elyra(own, pipeline_defaults=defaults)).steps
    assert (step.env, step.image) == ({"A": "own", "B": "default"}, "o/i")
    assert (step.cpu, step.memory, step.gpu) == (2, 4 * 10**9, None)


def test_a_dependency_that_is_yet_to_be_made_and_no_image_are_fine(path):
    outputs = ["data/*.jpg", "folder", "abc,def.csv"]
    pipeline = saved(path, elyra(node("a", outputs=outputs), node("b", "a", dependencies=outputs)), "a.py", "b.py")
    assert (pipeline.problems, pipeline.steps[0].outputs, pipeline.steps[1].inputs) == ([], outputs, outputs)


def test_parameters(path):
    given = {
        "n": ("Integer", "3"),
        "rate": ("Float", 1),
        "on": ("Bool", False),
        "zip": ("String", "007"),
        "x": ("Float", ""),
    }
    entries = [{"name": name, "default_value": {"type": kind, "value": value}} for name, (kind, value) in given.items()]
    pipeline = saved(path, elyra(node("a", pipeline_parameters=["n", "zap"]), pipeline_parameters=entries), "a.py")
    assert [(each.type, each.default) for each in pipeline.parameters] == [
        ("integer", 3),
        ("number", 1.0),
        ("boolean", False),
        ("string", "007"),
        ("number", None),
    ]
    assert pipeline.steps[0].env_params == ["n", "zap"]
    assert "Did you mean 'zip'?" in pipeline.problems[0].message


def test_names_come_from_labels_or_files_and_are_unique(path):
    nodes = node("a"), node("b", filename="x/a.py"), node("c", label="a_2"), node("d", label="In/out [raw]")
    assert [(step.name, step.label) for step in saved(path, elyra(*nodes)).steps] == [
        ("a", None),
        ("a_3", None),
        ("a_2", None),
        ("In out raw", "In/out [raw]"),
    ]


def test_supernodes_are_flattened(path):
    pipeline = saved(path, with_supernode())
    assert {step.name: step.needs for step in pipeline.steps} == {"a": [], "b": ["a"], "c": ["b"], "d": ["c"]}
    document = read(path, with_supernode()).document
    assert [step.group for step in document.steps] == [None, "s", "s", None]
    assert (pipeline.comments, document.comments[0].attached_to, document.groups[0].collapsed) == (
        ["Inside"],
        ["b"],
        True,
    )


def test_problems_name_the_node_and_its_line(path):
    component = node("k", label="Download") | {"op": "url-catalog:0123456789ab"}
    text = elyra(node("a", "b", cpu="many"), node("b", "a", "gone"), component)
    expected = [
        ("a", "'cpu' must be a number"),
        ("a", "a → b → a"),
        ("b", "'gone'"),
        ("k", "(url-catalog:0123456789ab)"),
    ]
    for problem, (node_id, words) in zip(saved(path, text, "a.py", "b.py").problems, expected, strict=True):
        assert f'"id": "{node_id}"' in text.splitlines()[problem.line - 1]
        assert (words in problem.message, problem.step) == (True, "Download" if node_id == "k" else node_id)


@pytest.mark.parametrize(
    ("make_text", "message"),
    [
        (lambda: chain()[:200], r"line \d+: This is not valid JSON"),
        (lambda: '{"cells": []}', "not an Elyra pipeline"),
        (lambda: chain().replace('"id": "p"', '"id": "p", "id": "q"'), "'id' is given twice"),
        (lambda: with_supernode().replace('ref": "inner"', 'ref": "main"'), "used twice"),
        (lambda: chain().replace("a.py", "\\ud800"), "half of a Unicode character"),
        (lambda: "[" * 100_000, "nested too deeply"),
        (lambda: elyra(*({"id": str(n)} for n in range(10_001))), "10,000 steps"),
    ],
)
def test_text_that_cannot_be_read(path, make_text, message):
    with pytest.raises(BadInput, match=message):
        saved(path, make_text())


def test_a_value_of_the_wrong_type_anywhere_is_read_or_refused():
    def places(value):
        for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
            yield value, key
            yield from places(value[key])

    envelope, random, written = json.loads(with_supernode()), Random(1), 0
    for owner, key in list(places(envelope)):
        original = owner[key]
        for owner[key] in random.sample([None, 1, "x", [], [[]], {}, {"a": {}}, True], 3):
            reading = read(ELYRA, json.dumps(envelope))
            assert reading.document or reading.problems
            if reading.document and reading.document.steps:
                reading.document.steps[-1].name, reading.document.steps[-1].needs = "last", []
                assert write(ELYRA, reading.text, reading.document).document.steps[-1].name == "last"
                written += 1
        owner[key] = original
    assert written > 300


def test_public_files_match_what_is_expected(shared):
    expectations = json.loads((shared / "cases/elyra/expected.json").read_text())
    assert len(expectations) == 35
    for name, expected in expectations.items():
        path = shared / "cases/elyra" / name
        pipeline = read_target(path, NotebookReader())
        found = {
            "execution_nodes": len(pipeline.steps),
            "links": sum(len(step.needs) for step in pipeline.steps),
            "comments": len(pipeline.comments),
            "supernodes": len(read(path, path.read_text()).document.groups),
            "filenames": [step.file for step in pipeline.steps if step.kind != "component"],
            "component_nodes": sum(step.kind == "component" for step in pipeline.steps),
        }
        assert found == {key: expected[key] for key in found}, name
        assert all("does not exist" in each.message or "component" in each.message for each in pipeline.problems), name


def test_a_supernode_from_elyras_editor(shared):
    pipeline = read_target(shared / "cases/elyra-supernode/sup.pipeline", NotebookReader())
    assert [(step.name, step.needs) for step in pipeline.steps] == [
        ("load", []),
        ("square", ["load"]),
        ("report", ["square"]),
    ]
    assert (pipeline.problems, pipeline.steps[0].env) == ([], {"TITLE": "total", "ROWS": "10"})
