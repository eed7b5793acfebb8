import json
import math
import time
from pathlib import Path

import jsonschema
import pytest
from fixtures.pipeline_files import RAIL, read, sample, saved
from nbrail.errors import BadInput
from nbrail.formats.notebook import NotebookReader
from nbrail.formats.pipelines.facts import facts_of
from nbrail.formats.pipelines.keys import LAYOUT_ENTRY_KEYS, STEP_KEYS, TOP_KEYS
from nbrail.formats.pipelines.schema import rail_schema
from nbrail.formats.pipelines.source import anywhere
from nbrail.formats.pipelines.units import seconds, size_in_bytes
from nbrail.formats.targets import read_target
from nbrail.formats.yaml_text import read_yaml

DOCS = Path(__file__).parents[2] / "docs"
BY_HAND_FILES = ("fetch.sh", "clean.py", "plot.R")


@pytest.fixture
def path(tmp_path):
    return tmp_path.resolve() / "p.rail.yaml"


def test_the_example_of_the_manual(path):
    pipeline = saved(path, sample("weather"), "load.ipynb", "train.ipynb", "report.ipynb")
    load, train, report = pipeline.steps
    assert (pipeline.name, pipeline.problems, pipeline.parallel, pipeline.from_elyra) == ("weather", [], True, False)
    assert [(each.name, each.type, each.help) for each in pipeline.parameters] == [
        ("city", "string", ""),
        ("years", "list", ""),
    ]
    assert (load.inputs, load.outputs, load.lines) == (
        None,
        ["data/raw.csv"],
        {"": 4, "file": 5, "outputs": 6, "returns": 7},
    )
    assert (train.needs, train.for_each, train.timeout) == (["load"], {"year": "{{ params.years }}"}, 600)
    assert (report.condition, report.lines["condition"]) == ("{{ steps.load.rows > 0 }}", 20)


@pytest.mark.parametrize("as_saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
def test_short_forms_help_and_anchors(path, as_saved):
    pipeline = saved(path, as_saved(sample("by_hand")), *BY_HAND_FILES)
    fetch, clean, model, plot = pipeline.steps
    assert (pipeline.name, pipeline.problems, pipeline.comments) == ("p", [], ["Slow\nstep"])
    assert [(each.default, each.help) for each in pipeline.parameters] == [
        ("007", "Postal code"),
        (1.0, ""),
        (["north", "south"], "Where to look"),
        (None, ""),
    ]
    assert (fetch.kind, fetch.env, fetch.timeout, plot.kind) == ("shell", {"VERSION": "1.10"}, 3600, "r")
    assert (clean.needs, clean.args, clean.lines[""]) == (["fetch"], ["--rows", "010"], 24)
    assert (model.file, model.retries, model.outputs) == ("clean.py", 1, ["model.pkl", "scores.csv"])


def test_defaults_give_way_and_env_merges_by_key(path):
    text = """
defaults: {env: {A: 1, B: true}, retries: 2, memory: 2, outputs: [x], include_subfolders: true}
steps:
  a: {run: a.py, env: {B: ""}, retries: 0, outputs: [], inputs: ["*.py", "data/*.csv", "one.txt", "**/x*"]}
"""
    [step] = saved(path, text, "a.py").steps
    assert (step.env, step.retries, step.memory, step.outputs) == ({"A": "1", "B": ""}, 0, 2 * 10**9, [])
    assert step.inputs == ["**/*.py", "data/**/*.csv", "one.txt", "**/x*"]


def test_endings_in_any_letter_case(path):
    files = {"a.IPYNB": "notebook", "b.PY": "python", "c.r": "r", "d.Sh": "shell", "e.SQL": "sql"}
    text = f"steps: {json.dumps({name: name for name in (*files, 'job')})}"
    pipeline = saved(path.with_name("Big.Rail.YML"), text, *files, "job/1.sql")
    assert (pipeline.name, [step.kind for step in pipeline.steps]) == ("Big", [*files.values(), "job"])
    [step] = read_target(path.with_name("b.PY"), NotebookReader()).steps
    assert (step.name, step.file, step.kind) == ("b", "b.PY", "python")
    with pytest.raises(BadInput, match="its name must end in"):
        saved(path.with_name("p.yaml"), text)


def test_yaml_is_read_as_version_1_2():
    values = read_yaml("[no, on, 2020-01-02, 1:30, 010, 0o10, 0x1F, 1e3, 1_000, ~, TRUE, '1', !!str 2, -.inf]", "text")
    assert values == ["no", "on", "2020-01-02", "1:30", 10, 8, 31, 1000.0, "1_000", None, True, "1", "2", -math.inf]
    assert read_yaml(json.dumps({"a": "😀"}), "text") == {"a": "😀"}


def test_durations_and_sizes():
    assert [seconds(each) for each in (90, "90", "1.5 min", "1h 30m", "2D", "250ms")] == [
        90,
        90,
        90,
        5400,
        172800,
        0.25,
    ]
    assert [size_in_bytes(each) for each in (2, "0.5", "2GB", "512Mi", "1 gib")] == [2e9, 5e8, 2e9, 2**29, 2**30]
    assert {seconds(each) for each in ("", "soon", "-1", "1 2", "10 years", -1, math.nan)} == {None}
    assert {size_in_bytes(each) for each in ("", "GB", "2XB", "1,5GB", 1e308)} == {None}


def test_all_problems_come_at_once_with_line_and_nearest_match(path):
    text = """\
nmae: x
steps:
  load:
    run: lode.py
    retrys: 2
    depends_on: [x]
  train:
    run: load.py
    needs: [laod, report]
    timeout: soon
    retries: -1
    gpu: many
    env: {"A B": 1}
  report: {run: notes.txt, needs: train}
  a/b: {}
  load: load.py
"""
    pipeline = saved(path, text, "load.py", "notes.txt")
    expected = [
        (1, None, "no key 'nmae'. Did you mean 'name'?"),
        (4, "load", "lode.py does not exist. Did you mean 'load.py'?"),
        (5, "load", "Did you mean 'retries'?"),
        (6, "load", "Did you mean 'needs'?"),
        (9, "train", "needs 'laod', but there is no such step. Did you mean 'load'?"),
        (9, "train", "cycle: train → report → train"),
        (10, "train", "must be a duration"),
        (11, "train", "at least 0"),
        (12, "train", "must be a whole number, not 'many'"),
        (13, "train", "'A B' cannot name"),
        (14, "report", "notes.txt cannot be run"),
        (15, "a/b", "cannot hold '/'"),
        (15, "a/b", "names no file"),
        (16, None, "'load' is given twice; the first is on line 3"),
    ]
    for problem, (line, step, words) in zip(pipeline.problems, expected, strict=True):
        assert (problem.file, problem.line, problem.step) == (str(path), line, step)
        assert words in problem.message
    assert [step.name for step in pipeline.steps] == ["load", "train", "report", "a/b"]


BAD_SETTINGS = [
    "args: --rows 10",
    "always: yes",
    "concurrency: 0",
    "cpu: 0",
    "cpu: '2'",
    "env: [A=1]",
    "env: {A: [1]}",
    "for_each: {year: 2013}",
    "for_each: [1, 2]",
    "kubernetes: {volumes: []}",
    "memory: lots",
    "needs: [[a]]",
    "retries: 1.5",
    "timeout: 0",
]


@pytest.mark.parametrize("setting", BAD_SETTINGS)
def test_the_reader_and_the_schema_refuse_the_same(path, setting):
    text = f"steps:\n  a:\n    run: a.py\n    {setting}\n"
    [problem] = saved(path, text, "a.py").problems
    assert (problem.line, setting.partition(":")[0] in problem.message) == (4, True)
    assert not jsonschema.Draft7Validator(rail_schema()).is_valid(read_yaml(text, "text"))


def test_the_published_schema_is_current_and_takes_good_files():
    """To renew it: python -m nbrail.formats.pipelines.schema | npx prettier --parser json > docs/rail.schema.json"""
    published = json.loads((DOCS / "rail.schema.json").read_text())
    assert published == rail_schema()
    for name in ("weather", "by_hand", "compact"):
        jsonschema.validate(read_yaml(sample(name), name), published)


def test_the_manual_names_every_key():
    manual = (DOCS / "pipeline-files.md").read_text()
    keys = {*TOP_KEYS, *STEP_KEYS, *(key for keys in LAYOUT_ENTRY_KEYS.values() for key in keys)}
    assert [key for key in keys if f"`{key}`" not in manual] == []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("steps:\n  a:\n    if: {{ x }}\n", "line 3: .*in quotes"),
        ("steps:\n  a:\n    if: {{ x }} > 1\n", "line 3: .*in quotes"),
        ("steps:\n\ta: a.py\n", "line 2: .*tab"),
        ("steps:\n  a: {inputs: [*.py]}\n", "line 2: .*in quotes"),
        ("steps:\n  - a.py\n", "line 1: 'steps' must map names"),
        ("steps:\n<<<<<<< ours\n  a: a.py\n=======\n", "merge conflict"),
        ("name: a\n---\nname: b\n", "line 3: A second"),
        ("name: !custom a\n", "line 1: The tag !custom"),
        ("a: 1\nname: \x00\n", "line 2: .*cannot be printed"),
        ("name:\xa0a\nsteps: {}\n", "non-breaking space"),
        ("a: &a [*a]\n", "no anchor"),
        ("just text", "must be a map"),
    ],
)
def test_text_that_cannot_be_parsed(path, text, message):
    with pytest.raises(BadInput, match=message):
        saved(path, text)
    assert read(RAIL, text).document is None


def test_a_file_that_is_not_utf_8(path):
    path.write_bytes("name: é".encode("utf-16"))
    with pytest.raises(BadInput, match="not saved as UTF-8"):
        read_target(path, NotebookReader())


def test_an_empty_pipeline_reads_but_cannot_run(path):
    assert [problem.message for problem in saved(path, "# Later\n").problems] == ["The pipeline has no steps."]


def test_a_disabled_step_may_lack_its_file(path):
    assert saved(path, "steps: {a: {run: gone.py, disabled: true}}").problems == []


def test_included_pipelines_bring_their_steps_and_problems_once(path):
    saved(path.parent / "sub/inner.rail.yaml", "steps:\n  x: x.py\n  y: gone.py\n", "x.py")
    pipeline = saved(path, "steps: {a: sub/inner.rail.yaml, b: ./sub/inner.rail.yaml}")
    assert [(step.kind, step.pipeline.steps[0].file) for step in pipeline.steps] == [("pipeline", "x.py")] * 2
    assert [(each.file, each.line) for each in pipeline.problems] == [(str(path.parent / "sub/inner.rail.yaml"), 3)]


def test_a_pipeline_that_includes_itself(path):
    saved(path.with_name("q.rail.yaml"), "steps: {back: p.rail.yaml}")
    [problem] = saved(path, "steps: {there: q.rail.yaml}").problems
    assert "include itself: p.rail.yaml → q.rail.yaml → p.rail.yaml" in problem.message


@pytest.mark.parametrize(("fan_out", "message"), [(1, "16 levels"), (10, "10,000 steps")])
def test_includes_are_bounded(path, fan_out, message):
    for level in range(20):
        steps = {
            f"s{index}": f"{level + 1}.rail.yaml" if level < 12 or fan_out == 1 else "a.py" for index in range(fan_out)
        }
        path.with_name(f"{level}.rail.yaml").write_text(json.dumps({"steps": steps}))
    assert message in saved(path, "steps: {a: 0.rail.yaml}", "a.py").problems[0].message


@pytest.mark.parametrize(
    ("make_text", "message"),
    [
        (lambda: "params: " + "[" * 1_000_000, "64 levels"),
        (lambda: "a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(2000)), "64 levels"),
        (
            lambda: "a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(50)),
            "1,000,000 values",
        ),
        (lambda: f"a: &a {'x' * 100_000}\nb: [{'*a,' * 1000}]", "1,000,000 values"),
        (lambda: "steps:\n" + "".join(f"  s{n}: a.py\n" for n in range(10_001)), "10,000 steps"),
        (lambda: "#" * 33_000_000, "32 MB"),
    ],
)
def test_limits_are_refused_quickly(path, make_text, message):
    text, start = make_text(), time.process_time()
    with pytest.raises(BadInput, match=message):
        saved(path, text)
    assert time.process_time() - start < 2


def test_a_long_chain_and_a_long_cycle(path):
    text = "steps:\n" + "".join(f"  s{n}: {{run: a.py, needs: s{n + 1}}}\n" for n in range(3000))
    assert saved(path, text + "  s3000: a.py\n", "a.py").problems == []
    [problem] = saved(path, text + "  s3000: {run: a.py, needs: s0}\n").problems
    assert "s0 → s3000 → s2999" in problem.message
    assert len(problem.message) < 300


@pytest.mark.parametrize(
    ("name", "code", "expected"),
    [
        (
            "a.py",
            "os.getenv('A', 1)\nenviron[\"B\"] == 1\nos.environ['SET'] = '1'\n# os.getenv('OLD')\n'C' in os.environ",
            "ABC",
        ),
        ("a.R", "x <- Sys.getenv('A')\nSys.getenv(x = \"B\", unset = 1)", "AB"),
        ("a.sh", 'own=1\nB=${B:-2}\nfor f in *; do echo "$A ${C} $own $f $1 \\$D"; done', "BAC"),
    ],
)
def test_variables_that_a_script_reads(path, name, code, expected):
    notebooks = NotebookReader()
    assert facts_of(saved(path.with_name(name), code), notebooks, anywhere).env_names == list(expected)
