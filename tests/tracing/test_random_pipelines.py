"""On random pipelines and edits, `--changed` and resume give what a full run gives, and run no unaffected step.

Each step adds up a constant, a variable, its upstream results, and the numbers in a file, a link, a directory and an
optional file. So the test can compute both the right results and the steps that an edit affects.
"""

import json
import os
import random
import shutil
from dataclasses import dataclass

import pytest
from support.project import SLOW, Record, tracing

SEEDS = range(int(os.environ.get("NBRAIL_TEST_SEEDS", 20 if SLOW else 1)))
ROUND_COUNT = 10 if SLOW else 6
SOURCE_COUNT = 4

# Library: (import, expression for the sum of `path`, statement that writes `total` to `path`), with {0} as the format.
PYTHON_LIBRARIES = {
    "pandas": (
        "import pandas",
        "int(pandas.read_{0}(path).v.sum())",
        "pandas.DataFrame({{'v': [total]}}).to_{0}(path, index=False)",
    ),
    "polars": (
        "import polars",
        "polars.read_{0}(path)['v'].sum()",
        "polars.DataFrame({{'v': [total]}}).write_{0}(path)",
    ),
    "duckdb": (
        "import duckdb",
        "duckdb.read_{0}(path).sum('v').fetchall()[0][0]",
        "duckdb.sql(f'select {{total}} as v').write_{0}(path)",
    ),
    "arrow": (
        "import pyarrow, pyarrow.csv as csv, pyarrow.parquet as parquet; parquet.read_parquet = parquet.read_table\n"
        "parquet.write_parquet = parquet.write_table",
        "sum({0}.read_{0}(path)['v'].to_pylist())",
        "{0}.write_{0}(pyarrow.table({{'v': [total]}}), path)",
    ),
}
KINDS = (*PYTHON_LIBRARIES, "r", "shell")


@dataclass(frozen=True)
class Step:
    name: str
    kind: str
    is_notebook: bool
    needs: tuple
    constant: int
    file: str
    link: str
    directory: str
    optional_file: str
    variable: str

    @property
    def path(self):
        suffix = {"r": "R", "shell": "sh"}.get(self.kind, "ipynb" if self.is_notebook else "py")
        return f"{self.name}.{suffix}"

    @property
    def outputs(self):
        return [f"out/{self.name}.{suffix}" for suffix in ("csv", "parquet")[: 1 + (self.kind in PYTHON_LIBRARIES)]]


def write_step(project, step, steps):
    upstream = [steps[name].outputs[-1 if step.kind in PYTHON_LIBRARIES else 0] for name in step.needs]
    paths, gate = [*upstream, step.file, step.link], f"gates/{step.name}"
    if step.kind == "shell":
        project.write(
            step.path,
            f"set -e; files='{' '.join(paths)}'\n"
            f"if [ -e {step.optional_file} ]; then files+=' {step.optional_file}'; fi\n"
            f"total=$(awk 'FNR > 1 {{ sum += $1 }} END {{ print sum }}' $files {step.directory}/*.csv)\n"
            f"test ! -e {gate}\n"
            f"printf 'v\\n%s\\n' $((total + {step.constant} + ${{{step.variable}:-0}})) > {step.outputs[0]}",
        )
    elif step.kind == "r":
        project.write(
            step.path,
            f"paths <- c({str(paths)[1:-1]}, list.files('{step.directory}', full.names = TRUE))\n"
            f"if (file.exists('{step.optional_file}')) paths <- c(paths, '{step.optional_file}')\n"
            f"total <- sum(sapply(paths, function(path) sum(read.csv(path)$v))); stopifnot(!file.exists('{gate}'))\n"
            f"total <- total + {step.constant} + as.integer(Sys.getenv('{step.variable}', '0'))\n"
            f"write.csv(data.frame(v = as.integer(total)), '{step.outputs[0]}', row.names = FALSE)",
        )
    else:
        imports, read, write = PYTHON_LIBRARIES[step.kind]
        cells = (
            f"import glob, os\n{imports}\n"
            f"def add_up(path): return {read.format('csv')} if path.endswith('.csv') else {read.format('parquet')}\n"
            f"paths = {paths} + glob.glob('{step.directory}/*')\n"
            f"paths += ['{step.optional_file}'] * os.path.exists('{step.optional_file}')\n"
            "total = sum(map(add_up, paths))",
            f"assert not os.path.exists('{gate}')",
            f"total += {step.constant} + int(os.environ.get('{step.variable}', 0))\n"
            + "".join(f"path = '{path}'; {write.format(path.rpartition('.')[2])}\n" for path in step.outputs),
        )
        project.notebook(*cells, name=step.path) if step.is_notebook else project.write(step.path, "\n".join(cells))


class Scenario:
    def __init__(self, project, seed):
        self.project, self.random = project, random.Random(seed)
        self.steps = {}
        # What each step's inputs were at its last success.
        self.last_inputs = {}
        for name in ("out", "gates", "links", "optional"):
            (project / name).mkdir()
        for index in range(SOURCE_COUNT):
            self.write_number(f"data/{index}.csv")
            self.write_number(f"batches/{index}/first.csv")
            (project / f"links/{index}.csv").symlink_to(f"../data/{index}.csv")
        for index, kind in enumerate(self.random.sample(KINDS, len(KINDS))):
            self.define_step(f"s{index}", kind)

    def pick(self, pattern):
        return pattern.format(self.random.randrange(SOURCE_COUNT))

    def write_number(self, name):
        self.project.write(name, f"v\n{self.random.randrange(1000)}\n")

    def define_step(self, name, kind):
        earlier_names = [other for other in self.steps if other < name]
        needs = self.random.sample(earlier_names, min(len(earlier_names), self.random.choice((0, 0, 1, 2))))
        sources = map(self.pick, ("data/{}.csv", "links/{}.csv", "batches/{}", "optional/{}.csv", "OFFSET{}"))
        step = Step(name, kind, self.random.random() < 0.7, tuple(needs), self.random.randrange(1000), *sources)
        self.steps[name] = step
        write_step(self.project, step, self.steps)
        definitions = {step.name: {"run": step.path, "needs": step.needs} for step in self.steps.values()}
        self.project.pipeline(json.dumps({"steps": definitions}))

    def apply_random_edit(self):
        project, step = self.project, self.random.choice(list(self.steps.values()))
        match self.random.choice(("code", "data", "link", "directory", "optional", "variable", "output", "harmless")):
            case "code":
                self.define_step(step.name, step.kind)
            case "data":
                self.write_number(step.file)
            case "link":
                (project / step.link).unlink()
                (project / step.link).symlink_to(self.pick("../data/{}.csv"))
            case "directory":
                self.toggle_file(self.pick(f"{step.directory}/{{}}.csv"))
            case "optional":
                self.toggle_file(step.optional_file)
            case "variable":
                project.env[step.variable] = str(self.random.randrange(1000))
            case "output" if (output := project / self.random.choice(step.outputs)).exists():
                output.unlink() if self.random.random() < 0.5 else output.write_text(f"v\n{self.random.random()}\n")
                self.last_inputs.pop(step.name, None)
            case _:
                project.write(step.file, (project / step.file).read_text())
                project.write(f"notes{self.random.randrange(1000)}.txt", "")
                project.env["UNRELATED"] = str(self.random.random())

    def toggle_file(self, name):
        (self.project / name).unlink() if (self.project / name).exists() else self.write_number(name)

    def read_inputs(self, step):
        paths = [self.project / name for name in (step.file, step.link, step.optional_file)]
        paths += sorted((self.project / step.directory).iterdir())
        numbers = [(path.name, read_number(path)) for path in paths if path.exists()]
        return step, numbers, self.project.env.get(step.variable), (self.project / step.link).readlink()

    def compute_totals(self):
        totals = {}
        for name, step in self.steps.items():
            _, numbers, variable, _ = self.read_inputs(step)
            own_total = step.constant + int(variable or 0) + sum(number for _, number in numbers)
            totals[name] = own_total + sum(totals[need] for need in step.needs)
        return totals

    def check_run(self, run):
        """Check that only affected steps ran, and remember the inputs of those that succeeded."""
        affected = set()
        for name, step in self.steps.items():
            if self.last_inputs.get(name) != self.read_inputs(step) or affected.intersection(step.needs):
                affected.add(name)
        assert {name: run.named(name)["reason"] for name in run.ran if name not in affected} == {}
        for name, status in run.statuses.items():
            self.last_inputs[name] = self.read_inputs(self.steps[name]) if status in ("succeeded", "cached") else None


def read_number(path):
    return int(path.read_text().split()[1])


@tracing
@pytest.mark.skipif(not shutil.which("Rscript"), reason="R is not installed.")
@pytest.mark.parametrize("seed", SEEDS)
def test_changed_and_resume_match_a_full_run_and_skip_unaffected_steps(project, seed):
    scenario = Scenario(project, seed)

    def read_totals(directory):
        return {name: read_number(directory / step.outputs[0]) for name, step in scenario.steps.items()}

    scenario.check_run(project.run("flow.rail.yaml"))
    for round_index in range(ROUND_COUNT):
        is_resume = round_index % 2 == 1
        if is_resume:
            failing_step = scenario.random.choice(list(scenario.steps))
            gate = project.write(f"gates/{failing_step}", "")
            scenario.last_inputs.pop(failing_step)
            scenario.check_run(project.run("flow.rail.yaml", "--changed", "--hold", exit_code=1))
            gate.unlink()
        for _ in range(scenario.random.randint(1, 3)):
            scenario.apply_random_edit()
        run = Record(project.json("runs", "resume")) if is_resume else project.run("flow.rail.yaml", "--changed")
        scenario.check_run(run)
        assert read_totals(project.folder) == scenario.compute_totals()
        # A step that continued in its held kernel is never reused, since code may have been typed into that.
        scenario.last_inputs |= {step["name"]: None for step in run["steps"] if step["resumed"]}

    copy = shutil.copytree(project.folder, project.scratch / "copy", symlinks=True)
    for output in (copy / "out").iterdir():
        output.unlink()
    project.run(copy / "flow.rail.yaml")
    assert read_totals(copy) == read_totals(project.folder)
