"""Seeded properties of each reader: a file as people save it reads like a clean one, and a damaged one is refused."""

import contextlib
import json
import sqlite3

import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from nbrail.errors import BadInput
from nbrail.formats.notebook import NotebookReader, read_notebook
from nbrail.formats.parameters.languages import parse_parameters
from nbrail.formats.parameters.resolution import resolve_sweep
from nbrail.formats.pipelines.conversion import convert
from nbrail.formats.pipelines.source import Source, anywhere
from nbrail.formats.targets import read_target
from nbrail.formats.yaml_text import read_yaml
from nbrail.model.pipeline import Parameter
from nbrail.runtime.jobs import sql_text
from nbrail.runtime.jobs.config import read_config, without_secrets
from nbrail.runtime.jobs.databases.sqlite import Sqlite
from nbrail.runtime.jobs.errors import JobError
from nbrail.scheduling.cron import read_cron
from nbrail.scheduling.environment import read_dotenv
from support.notebooks import notebook, parameters

pytestmark = pytest.mark.medium

seeded = settings(
    derandomize=True, database=None, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)

TEXT = st.text(st.characters(exclude_categories=["Cs"]), max_size=12)
LINE = st.text(st.characters(categories=["L", "N", "P", "S"]), min_size=1, max_size=12)
NAME = st.from_regex(r"v[a-z0-9_]{0,5}", fullmatch=True)
VALUE = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(NAME, inner, max_size=3),
    max_leaves=6,
)
SAVING = st.tuples(
    st.sampled_from(["", "\ufeff"]), st.sampled_from(["\n", "\r\n"]), st.sampled_from(["", "\n", "\n\n"])
)
DAMAGE = st.lists(
    st.tuples(
        st.floats(0, 1),
        st.integers(0, 12),
        st.binary(max_size=3) | st.sampled_from([b"null", b"[]", b'"', b"{{", b"\n", b"*a", b"-1"]),
    ),
    min_size=1,
    max_size=3,
)

PIPELINE = """\
params: {years: [1, 2]}  # Help
steps:
  a: {run: job.ipynb, returns: [n], timeout: 10m}
  b:
    run: job.ipynb
    needs: [a]
    env: {NAME: value}
"""


def saved(text, saving):
    mark, newline, tail = saving
    return (mark + (text + tail).replace("\n", newline)).encode()


def damaged(content, damage):
    for place, length, filler in damage:
        start = int(place * len(content))
        content = content[:start] + filler + content[start + length :]
    return content


@pytest.fixture
def samples(tmp_path):
    """Each reader's file, and a function that gives what it means."""
    (tmp_path / "job.ipynb").write_text(json.dumps(notebook(parameters("n = 1  # Help"), "n"), indent=1))
    (tmp_path / "copy.ipynb").write_text((tmp_path / "job.ipynb").read_text())
    (tmp_path / "flow.rail.yaml").write_text(PIPELINE)
    converted = convert(*(Source(tmp_path / name, anywhere) for name in ("flow.rail.yaml", "flow.pipeline")))
    (tmp_path / "flow.pipeline").write_text(converted.text)
    (tmp_path / "config.ini").write_text("[job]\nschedule_cron = 0 6 * * *\n\n[vdk]\n; Note\nkey = a\n  b\n")
    (tmp_path / ".env").write_text("# Note\nA=1\nexport B='x y'\nC=\"${A}\"\n")
    (tmp_path / "values.yaml").write_text("a: 1\nb: |\n  two\n  lines\nc: [x, 'y']\n")

    def pipeline(path):
        return read_target(path, NotebookReader()).model_dump()

    return {
        tmp_path / "copy.ipynb": lambda path: ((found := read_notebook(path)).cells, found.parameters),
        tmp_path / "flow.rail.yaml": pipeline,
        tmp_path / "flow.pipeline": pipeline,
        tmp_path / "config.ini": lambda path: read_config(path.parent).sections,
        tmp_path / ".env": lambda path: read_dotenv(str(path.parent), None, {}),
        tmp_path / "values.yaml": lambda path: read_yaml(path.read_bytes().decode(errors="replace"), path.name),
    }


@contextlib.contextmanager
def holding(path, change):
    clean = path.read_bytes()
    path.write_bytes(change(clean))
    try:
        yield
    finally:
        path.write_bytes(clean)


@seeded
@given(saving=SAVING)
def test_how_a_file_is_saved_makes_no_difference(samples, saving):
    for path, read in samples.items():
        clean = read(path)
        with holding(path, lambda content: saved(content.decode(), saving)):
            assert read(path) == clean


@settings(seeded, max_examples=150)
@given(damage=DAMAGE)
def test_a_damaged_file_is_read_or_refused_by_its_name(samples, damage):
    refusals = {}
    for path, read in samples.items():
        with holding(path, lambda content: damaged(content, damage)):
            try:
                read(path)
            except (BadInput, JobError) as refusal:
                refusals[path.name] = str(refusal)
    assert all(name in refusal for name, refusal in refusals.items())


@seeded
@given(values=st.dictionaries(NAME, VALUE), ascii_only=st.booleans())
def test_a_parameter_file_gives_back_its_values(values, ascii_only):
    assert read_yaml(json.dumps(values, ensure_ascii=ascii_only), "file") == values
    assert read_yaml(yaml.safe_dump(values, default_style='"'), "file") == values


@seeded
@given(values=st.dictionaries(NAME, VALUE, min_size=1))
def test_a_parameters_cell_gives_back_its_defaults(values):
    source = "\n".join(f"{name} = {value!r}" for name, value in values.items())
    assert {each.name: each.default for each in parse_parameters(source, "python")} == values


@seeded
@given(
    source=st.text("ab1 =<-#'\"\\\n(){}[],;", max_size=30), language=st.sampled_from(["r", "julia", "scala", "bash"])
)
def test_any_cell_of_another_language_can_be_scanned(source, language):
    assert all(each.name in source for each in parse_parameters(source, language))


@seeded
@given(texts=st.lists(LINE | st.just("a, b"), min_size=1))
def test_a_typed_list_gives_back_its_texts(texts):
    typed = ", ".join(json.dumps(text, ensure_ascii=False) for text in texts)
    assert resolve_sweep([Parameter(name="v", type="string")], {"v": typed}, "job") == {"v": texts}


def test_a_typed_list_splits_where_a_person_would():
    typed = {"a": "O'Brien, D'Arcy, 'it''s, ok'", "b": "[1], [2, ']']", "c": "[[1], [2]]"}
    declared = [Parameter(name="a", type="string"), *(Parameter(name=name, type="list") for name in "bc")]
    expected = {"a": ["O'Brien", "D'Arcy", "it's, ok"], "b": [[1], [2, "]"]], "c": [[1], [2]]}
    assert resolve_sweep(declared, typed, "job") == expected


@seeded
@given(sections=st.dictionaries(NAME, st.dictionaries(NAME, LINE)), upper=st.booleans())
def test_config_gives_back_its_settings_when_deployed_too(tmp_path, sections, upper):
    spelt = str.upper if upper else str
    lines = [
        line
        for name, pairs in sections.items()
        for line in (f"[{spelt(name)}]", *(f"{spelt(k)} = {v}" for k, v in pairs.items()))
    ]
    (tmp_path / "config.ini").write_text("\n\n".join(lines))
    assert read_config(tmp_path).sections == sections
    (tmp_path / "config.ini").write_text(without_secrets(tmp_path))
    assert read_config(tmp_path).sections == sections


@seeded
@given(
    texts=st.lists(st.text("a;'\"-/*\n\\:$", max_size=8), min_size=1, max_size=4),
    between=st.sampled_from([";", "; -- ';\n", ";/* ; */\r\n"]),
)
def test_sql_is_split_where_the_database_would_split_it(texts, between):
    script = between.join("SELECT '{}'".format(text.replace("'", "''")) for text in texts)
    with contextlib.closing(sqlite3.connect(":memory:")) as database:
        statements = sql_text.split(script, Sqlite.syntax)
        assert [database.execute(statement).fetchone()[0] for statement, _ in statements] == texts


@seeded
@given(fields=st.lists(st.text("0123*/,-#L?MON", min_size=1, max_size=4) | st.just("*"), min_size=5, max_size=5))
def test_a_cron_expression_has_words_or_is_refused(fields):
    with contextlib.suppress(BadInput):
        assert read_cron(" ".join(fields), "Europe/Paris").words
