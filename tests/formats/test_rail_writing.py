import difflib
from random import Random

import pytest
from fixtures.pipeline_files import RAIL, edit_at_random, edited, essence, read, sample, write
from nbrail.errors import BadInput
from nbrail.model.document import DocumentStep, PipelineDocument, Position
from nbrail.model.pipeline import Parameter

SAMPLES = {name: sample(name) for name in ("weather", "by_hand", "compact")}
SAMPLES |= {"windows": "\ufeff" + SAMPLES["by_hand"].replace("\n", "\r\n"), "unended": SAMPLES["weather"].rstrip()}
SAMPLES |= {"empty": "", "comment": "# Kept: all there is"}


def diff(name, change):
    text = SAMPLES[name]
    lines = difflib.ndiff(text.splitlines(), edited(RAIL, text, change).splitlines())
    return [line[0] + line[2:] for line in lines if line[0] in "+-"]


def setting(step, **fields):
    return lambda _, steps: vars(steps[step]).update(fields)


@pytest.mark.parametrize("name", SAMPLES)
def test_an_unchanged_document_gives_the_same_text(name):
    document = read(RAIL, SAMPLES[name]).document
    assert write(RAIL, SAMPLES[name], document).text == SAMPLES[name]


def test_numbers_that_a_browser_bends_are_no_change():
    text = "params: {rate: 1.0, seed: 12345678901234567891, top: .inf, none: .nan}\n"
    document = PipelineDocument.model_validate_json(read(RAIL, text).document.model_dump_json())
    document.parameters[0].default, document.parameters[1].default = 1, 12345678901234567000
    assert write(RAIL, text, document).text == text
    document.parameters[0].default = 2
    assert write(RAIL, text, document).text == text.replace("1.0", "2.0")


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (
            setting("fetch", position=Position(x=5, y=7)),
            ["-        fetch: {x: 0, y: 0}", "+        fetch: {x: 5, y: 7}"],
        ),
        (
            setting("fetch", run="get.sh"),
            ["-    fetch: fetch.sh    # the short form", "+    fetch: get.sh    # the short form"],
        ),
        (
            setting("fetch", retries=3),
            [
                "-    fetch: fetch.sh    # the short form",
                "+    fetch:    # the short form",
                "+        run: fetch.sh",
                "+        retries: 3",
            ],
        ),
        (setting("model", timeout="90"), ["+        timeout: 90"]),
        (setting("model", outputs=["model.pkl", "new.txt", "scores.csv"]), ["+            new.txt,"]),
        (
            lambda document, _: document.parameters[2].default.append("no"),
            ['+    - "no"'],
        ),
        (
            lambda document, _: vars(document.parameters[0]).update(default="010", help="Code"),
            ["-    zip: '007'    # Postal code", "+    zip: '010'    # Code"],
        ),
        (
            lambda document, _: setattr(document, "description", "Two lines\nof verse.\n"),
            ["-    of text.", "+    of verse."],
        ),
        (
            lambda document, _: document.steps.append(DocumentStep(id="1", name="mail", run="mail.py", needs=["plot"])),
            ["+    mail:", "+        run: mail.py", "+        needs: [plot]", "+"],
        ),
    ],
)
def test_an_edit_is_a_small_diff_in_the_style_of_the_file(change, expected):
    assert sorted(diff("by_hand", change)) == sorted(expected)


def test_the_layout_goes_at_the_end():
    text = edited(RAIL, "steps:\n  a: a.py\nname: x\n", setting("a", position=Position(x=1, y=2)))
    assert text == "steps:\n  a: a.py\nname: x\nlayout:\n  steps:\n    a: {x: 1, y: 2}\n"


@pytest.mark.parametrize(("name", "in_expression"), [("fetch", "steps.fetch"), ("get data", "steps['get data']")])
def test_renaming_follows_needs_and_expressions(name, in_expression):
    expected = SAMPLES["weather"].replace("steps.load", in_expression).replace("[load]", f"[{name}]")
    assert edited(RAIL, SAMPLES["weather"], setting("load", name=name)) == expected.replace("  load:", f"  {name}:")


def test_renaming_follows_the_layout_and_leaves_other_text_alone():
    text = """steps:
  a: a.py  # first
  b: {run: b.py, args: ["steps.a {{ steps.a.x + steps['b'].y + steps.ab.z ~ 'steps.a' }}"]}
layout:
  steps:
    a: {x: 1, y: 2}
  comments:
    c: {text: steps.a, attached_to: [a]}
"""

    def swap(_, steps):
        steps["a"].name, steps["b"].name = "b", "a"

    assert (
        edited(RAIL, text, swap)
        == """steps:
  b: a.py  # first
  a: {run: b.py, args: ["steps.a {{ steps.b.x + steps['a'].y + steps.ab.z ~ 'steps.a' }}"]}
layout:
  steps:
    b: {x: 1, y: 2}
  comments:
    c: {text: steps.a, attached_to: [b]}
"""
    )


def test_editing_an_anchor_leaves_its_aliases_what_they_were():
    text = edited(RAIL, SAMPLES["by_hand"], lambda document, _: setattr(document.defaults, "env", None))
    assert "env: {VERSION: 1.10}" in text
    text = edited(RAIL, SAMPLES["by_hand"], setting("clean", retries=5))
    assert [step.retries for step in read(RAIL, text).document.steps] == [None, 5, 1, None]


def test_help_turns_parameters_in_braces_into_lines():
    text = edited(
        RAIL, "params: {a: 1}  # all\n", lambda d, _: d.parameters.append(Parameter(name="b", help="Two\nlines"))
    )
    assert text == "params:  # all\n  a: 1\n  b: null  # Two lines\n"


def test_what_could_not_be_read_stays_in_the_text():
    text = "defaults:\n  retrys: 1\n  timeout: 5\nsteps:\n  a:\n    run: a.py\n    gpu: many\n    colour: red\n"

    def change(document, steps):
        document.defaults.timeout, steps["a"].run = None, "b.py"

    assert edited(RAIL, text, change) == text.replace("  timeout: 5\n", "").replace("a.py", "b.py")


@pytest.mark.parametrize("text", ["steps: [", "steps: [a.py]", "steps:\n  a: a.py\n  a: b.py\n", "- a"])
def test_broken_text_is_never_overwritten(text):
    with pytest.raises(BadInput, match=r"line \d.*nothing was changed"):
        write(RAIL, text, PipelineDocument(name="new"))


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"name": "train"}, "Two steps have the name 'train'"),
        ({"component": "catalog:1"}, "only a .pipeline file"),
        ({"cpu": float("inf")}, "steps > load > cpu cannot be written"),
        ({"label": "\ud800"}, "not valid Unicode"),
    ],
)
def test_a_document_that_cannot_be_written_is_refused(fields, message):
    with pytest.raises(BadInput, match=message):
        edited(RAIL, SAMPLES["weather"], setting("load", **fields))


@pytest.mark.parametrize("name", SAMPLES)
def test_random_edits_read_back(name):
    for seed in range(15):
        random, reading = Random(seed), read(RAIL, SAMPLES[name])
        for _ in range(8):
            document = reading.document
            for _ in range(random.randint(1, 4)):
                edit_at_random(random, document)
            reading = write(RAIL, reading.text, document)
            assert essence(reading.document) == essence(document), seed
            assert [each.name for each in reading.document.parameters] == [each.name for each in document.parameters]
            assert [step.id for step in reading.document.steps] == [step.name for step in document.steps]
        assert all(line in reading.text for line in SAMPLES[name].splitlines() if line.startswith("# Kept"))
        if name == "windows":
            assert reading.text.startswith("\ufeff")
            assert reading.text.count("\n") == reading.text.count("\r\n")
