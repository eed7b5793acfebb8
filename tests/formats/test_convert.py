import os

import pytest
from fixtures.pipeline_files import chain, elyra, node, read, sample, saved, with_supernode
from nbrail.engine.expressions import evaluate
from nbrail.errors import BadInput
from nbrail.formats.notebook import NotebookReader
from nbrail.formats.pipelines.conversion import convert
from nbrail.formats.pipelines.source import Source
from nbrail.formats.targets import read_target
from support.project import Project

UNKNOWN_VENDOR_KEY = "The pipeline: 'vendor', which nbrail does not know."


@pytest.fixture
def folder(tmp_path):
    """These commands start no service, so there is none to stop."""
    return Project(tmp_path.resolve())


def converted(source, text, destination):
    saved(source, text)
    conversion = convert(Source(source), Source(destination))
    return conversion, saved(destination, conversion.text)


def behaviour(pipeline):
    steps = {step.name: step.model_dump(exclude={"lines"}) | {"needs": sorted(step.needs)} for step in pipeline.steps}
    return steps, pipeline.parameters, pipeline.comments, pipeline.parallel


def test_elyra_to_native_is_short_and_keeps_the_order_of_running(folder):
    conversion, _ = converted(folder / "p.pipeline", with_supernode(), folder / "p.rail.yaml")
    assert conversion.lost == [UNKNOWN_VENDOR_KEY]
    assert conversion.text.startswith(
        "parallel: false\nsteps:\n  a:\n    run: a.py\n  b:\n    run: b.py\n    needs: [a]\n"
    )
    assert conversion.text.endswith(
        "  comments:\n    comment1: {text: Inside, x: 0, y: 0, group: group1, attached_to: [b]}\n"
        "  groups:\n    group1: {label: Middle, x: 5, y: 5, collapsed: true}\n"
    )


def test_text_that_looks_like_an_expression_stays_text_there_and_back(folder):
    value = "{{ 7*7 }} {{{ {% raw {#"
    text = elyra(node("a", env_vars=[{"env_var": "A", "value": value}]))
    there, pipeline = converted(folder / "p.pipeline", text, folder / "p.rail.yaml")
    assert evaluate(pipeline.steps[0].env["A"], {}) == value
    back, pipeline = converted(folder / "p.rail.yaml", there.text, folder / "q.pipeline")
    assert (pipeline.steps[0].env, back.lost) == ({"A": value}, [])


def test_elyras_variables_are_set_where_a_step_reads_them(folder):
    folder.write("b.py", "import os; os.environ['ELYRA_RUNTIME_ENV']")
    _, pipeline = converted(folder / "p.pipeline", chain(), folder / "p.rail.yaml")
    assert pipeline.steps[1].env == {"ELYRA_RUNTIME_ENV": "local"}


def test_what_a_native_file_cannot_hold_is_listed(folder):
    text = elyra(node("a", env_vars=["EMPTY=", "A=1"]), node("k", "a", label="k") | {"op": "catalog:1"}, node("c", "k"))
    conversion, pipeline = converted(folder / "p.pipeline", text, folder / "p.rail.yaml")
    assert [
        conversion.lost[0] == UNKNOWN_VENDOR_KEY,
        "EMPTY" in conversion.lost[1],
        "catalog:1" in conversion.lost[2],
    ] == [True] * len(conversion.lost)
    assert [(step.file, step.needs, step.env) for step in pipeline.steps] == [
        ("a.py", [], {"A": "1"}),
        ("", ["a"], {}),
        ("c.py", ["k"], {}),
    ]


@pytest.mark.parametrize("version", [3, 8])
def test_conversion_lists_unknown_keys(folder, version):
    step = node("a", version=version, priority=0, unset="", cpu=2, gpu_vendor="amd.com/gpu")
    text = elyra(step, version=version, pipeline_defaults={"queue": "fast", "runtime_image": "python"})
    assert converted(folder / "p.pipeline", text, folder / "p.rail.yaml")[0].lost == [
        UNKNOWN_VENDOR_KEY,
        "The defaults: 'queue', which nbrail does not know.",
        "Step 'a': 'priority', which nbrail does not know.",
    ]


def test_what_elyra_cannot_hold_is_listed(folder):
    conversion, pipeline = converted(folder / "p.rail.yaml", sample("weather"), folder / "p.pipeline")
    assert [line.partition(",")[0] for line in conversion.lost] == [
        "Step 'train': 'for_each'.",
        "Step 'train': rows in 'params'",
        "Step 'report': 'if'.",
        "Step 'report': scores in 'params'",
        "Passing city",
        "The comments in the YAML text.",
    ]
    assert "parallel, parameters, returns, retries, timeout" in conversion.notices[0]
    assert (pipeline.parameters[1].default, pipeline.steps[1].timeout, pipeline.parallel) == ([2013, 2014], 600, True)
    assert [step.position.x for step in read(folder / "p.pipeline", conversion.text).document.steps] == [60, 300, 540]


def test_a_native_file_without_expressions_does_the_same_as_elyras(folder):
    _, pipeline = converted(folder / "p.rail.yaml", sample("by_hand"), folder / "p.pipeline")
    assert behaviour(pipeline) == behaviour(read_target(folder / "p.rail.yaml", NotebookReader()))


def test_a_key_that_was_not_understood_stops_the_conversion(folder):
    with pytest.raises(BadInput, match=r"line 1.*retrys"):
        converted(folder / "p.rail.yaml", "steps: {a: {run: a.py, retrys: 1}}", folder / "p.pipeline")


def test_public_files_go_there_and_back(shared, folder):
    for path in (shared / "cases/elyra").glob("*.pipeline"):
        original = saved(folder / "p.pipeline", path.read_text())
        there, native = converted(folder / "p.pipeline", path.read_text(), folder / "p.rail.yaml")
        _, back = converted(folder / "p.rail.yaml", there.text, folder / "q.pipeline")
        assert behaviour(native) == behaviour(original) == behaviour(back), path.name


def test_the_command_rebases_paths_and_overwrites_only_when_told(folder):
    saved(folder / "old/p.pipeline", chain(), "a.py", "b.py", "c.py")
    arguments = "convert", "old/p.pipeline", "new/deep/p.rail.yaml"
    assert folder.json(*arguments, umask=0o027)["lost"] == [UNKNOWN_VENDOR_KEY]
    destination = folder / arguments[2]
    pipeline = read_target(destination, NotebookReader())
    assert (pipeline.steps[0].file, pipeline.problems, destination.stat().st_mode & 0o777) == (
        "../../old/a.py",
        [],
        0o640,
    )
    destination.write_text("mine")
    assert "--force" in folder.refusal(*arguments)
    assert destination.read_text() == "mine"
    assert "one at a time" in folder.cli(*arguments, "--force").stderr
    assert destination.read_text() != "mine"
    assert "One of the two" in folder.refusal("convert", "old/p.pipeline", "old/p.pipeline", "--force")
    assert "Did you mean 'p.pipeline'" in folder.refusal("convert", "old/q.pipeline", "x.rail.yaml")


def test_a_new_pipeline_is_sound_and_overwrites_nothing(folder):
    assert "nbrail run 'flows/my day.rail.yaml'" in folder.cli("new", "pipeline", "flows/my day").stdout
    pipeline = read_target(folder / "flows/my day.rail.yaml", NotebookReader())
    assert (pipeline.name, pipeline.problems, len(pipeline.steps)) == ("my day", [], 2)
    os.remove(pipeline.file)
    assert "total.ipynb exists already" in folder.refusal("new", "pipeline", "flows/my day.rail.yaml")
    assert not os.path.exists(pipeline.file)
    assert "cannot name a pipeline" in folder.refusal("new", "pipeline", "flows/")


def test_a_new_pipeline_runs_as_it_is(project):
    project.env["NBRAIL_SERVICE"] = "0"
    project.run(project.json("new", "pipeline", "daily")["pipeline"])
    assert (project / "daily-steps/report.txt").read_text() == "The total is 55.\n"
