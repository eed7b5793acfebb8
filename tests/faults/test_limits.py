"""Each limit that the manual states, just past it, in a process with 1 GB of memory and a minute of CPU time."""

import json
import re
import resource

import psutil
import pytest
from support.project import SLOW, wait_for

pytestmark = pytest.mark.private_service

MEGABYTES = 1500 if SLOW else 20


def capped():
    resource.setrlimit(resource.RLIMIT_AS, (1 << 30,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (60,) * 2)


def steps(count, **fields):
    return json.dumps({"steps": {f"s{number}": {"run": "step.sh", **fields} for number in range(count)}})


LAUGHS = "params:\n  a0: &a0 [x]\n" + "".join(f"  a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))
PIPELINES = {
    "steps": (steps(10_001), "10,000"),
    "items of a step": (steps(1, for_each={"n": "{{ range(10001) | list }}"}), "10,000"),
    "items of a grid": (steps(1, for_each=dict.fromkeys("abc", "{{ range(5000) | list }}")), "10,000"),
    "steps of a run": (steps(6, for_each={"n": "{{ range(10000) | list }}"}), "50,000"),
    "aliases": (LAUGHS, "1,000,000"),
    "depth": ("params: " + "[" * 100_000, "64 levels"),
    "bytes": ("# " + "x" * 34_000_000, "32 MB"),
    "a name": (json.dumps({"steps": {"x" * 201: "step.sh"}}), "200 characters"),
    "includes": ("steps: {a: level1.rail.yaml}", "16"),
    "repeats": (steps(1, for_each={"n": "{{ [1] * 10 ** 9 }}"}), "too large"),
    "powers": (steps(1, for_each={"n": "{{ [9 ** (9 ** 9)] }}"}), "too large"),
    "padding": (steps(1, for_each={"n": "{{ ['x'.ljust(10 ** 11)] }}"}), "too large"),
    "filters": (steps(1, for_each={"n": "{{ ['x' | center(10 ** 8)] }}"}), "too large"),
    "replacing": (steps(1, for_each={"n": "{{ [('x' * 10 ** 6).replace('x', 'y' * 200)] }}"}), "too large"),
    "fields": (steps(1, for_each={"n": "{{ ['{:>99999999}'.format(1)] }}"}), "too large"),
    "formats": (steps(1, for_each={"n": "{{ ['%99999999999d' % 1] }}"}), "too large"),
}


def test_pipelines_past_a_limit_are_refused(project):
    project.write("step.sh", "")
    for level in range(1, 20):
        project.pipeline(
            f"steps: {{a: level{level + 1}.rail.yaml, b: level{level + 1}.rail.yaml}}", f"level{level}.rail.yaml"
        )
    project.env["MALLOC_ARENA_MAX"] = "2"
    project.cli("runs", "list", preexec_fn=capped)
    told = {name: project.refusal("validate", project.pipeline(text)) for name, (text, _) in PIPELINES.items()}
    assert {name: text[:200] for name, text in told.items() if PIPELINES[name][1] not in text} == {}
    project.cli("validate", project.pipeline(steps(10_000)))
    project.cli("schedule", "add", project.notebook("1"), "--cron", "* * * * *", "--paused")
    assert "over 10,000" in project.refusal("schedule", "backfill", "job", "--from", "1990-01-01", "--to", "2990-01-01")


@pytest.mark.parametrize(
    ("cell", "note"),
    [
        (f"for _ in range({MEGABYTES}): print('x' * 999_999, flush=True)", f"cut {MEGABYTES - 2:,},900,000 characters"),
        ("for _ in range(300): display({'text/html': 'x' * 1_000_000}, raw=True)", "cut 100 more outputs"),
    ],
    ids=["text", "outputs"],
)
def test_a_cell_past_a_limit_is_cut(project, cell, note):
    project.env["MALLOC_ARENA_MAX"] = "2"
    run = project.run(project.notebook(cell), preexec_fn=capped)
    outputs = run.notebook["cells"][0]["outputs"]
    assert any(re.search(note, each.get("text", "")[:200]) for each in outputs)
    project.cli("runs", "delete", run["id"])


def test_the_service_lets_go_of_a_large_notebook(project):
    project.run(path := project.notebook("1"))
    service = psutil.Process(project.service_pid())
    before = service.memory_info().rss
    path.write_text(path.read_text() + " " * 100_000_000)
    project.run(path)
    wait_for(lambda: service.memory_info().rss < before + 50_000_000)
