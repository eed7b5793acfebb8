"""Times runs on a Dask cluster of this machine: what a warm step costs, a wide fan-out, and the service's own share."""

import argparse
import contextlib
import json
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from .harness import REPOSITORY, environment, median, print_heading, print_row, seconds, service_of, workspace
from .workloads import write_notebook

_WORKERS = 8
_LINKS = 20
_WAYS = 200
# It ends when its input closes.
_CLUSTER = f"""
import sys
from distributed import LocalCluster
where = dict(host='127.0.0.1', dashboard_address='127.0.0.1:0', worker_dashboard_address='127.0.0.1:0')
with LocalCluster(n_workers={_WORKERS}, threads_per_worker=1, memory_limit=None, **where) as cluster:
    print(cluster.scheduler_address.replace('tcp', 'dask'), flush=True)
    sys.stdin.read()
"""


@contextlib.contextmanager
def cluster(python: Path, folder: Path) -> Iterator[str]:
    folder.mkdir()
    pipe = subprocess.PIPE
    with subprocess.Popen([python, "-c", _CLUSTER], cwd=folder, stdin=pipe, stdout=pipe, text=True) as process:
        assert process.stdout
        yield process.stdout.readline().strip()


def write_pipelines(folder: Path) -> None:
    cells = [
        "n = 0",
        "total = int(open(f'{n - 1}.txt').read()) + 1 if n > 1 else 1",
        "open(f'{n}.txt', 'w').write(str(total))",
    ]
    write_notebook(folder / "link.ipynb", cells, first_holds_parameters=True)
    links = {
        f"n{n}": {"run": "link.ipynb", "params": {"n": n}, "outputs": [f"{n}.txt"], "needs": [f"n{n - 1}"][: n - 1]}
        for n in range(1, _LINKS + 1)
    }
    write_notebook(folder / "nap.ipynb", ["n = 0", "import time; time.sleep(1)"], first_holds_parameters=True)
    (folder / "nap.py").write_text("import time; time.sleep(1)")
    pipelines = {"chain": links, "one": {"n1": links["n1"]}}
    for name, file in (("notebooks", "nap.ipynb"), ("scripts", "nap.py")):
        pipelines[name] = {"nap": {"run": file, "for_each": {"n": list(range(_WAYS))}}}
    for name, steps in pipelines.items():
        (folder / f"{name}.rail.yaml").write_text(json.dumps({"steps": steps}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--here", action="store_true", help="use this environment, rather than a fresh install")
    arguments = parser.parse_args()
    programs = Path(sys.executable).parent if arguments.here else environment("nbrail-dask", f"{REPOSITORY}[dask]")
    nbrail = programs / "nbrail"
    with workspace(nbrail) as folder, cluster(programs / "python", folder / "cluster") as address:
        (project := folder / "project").mkdir()
        write_pipelines(project)

        def run(*options: str) -> float:
            return seconds([nbrail, "run", *options, "--engine", address], project)

        # Every worker gets its templates.
        for file in ("nap.ipynb", "nap.py"):
            run(file, "--each", "n", ",".join(map(str, range(2 * _WORKERS))))
        one, chain = (median(partial(run, f"{name}.rail.yaml"), arguments.repeats) for name in ("one", "chain"))
        if (project / f"{_LINKS}.txt").read_text() != str(_LINKS):
            raise SystemExit("The chain gave a wrong result.")
        print_heading(f"Warm, on {_WORKERS} workers of one thread", "Seconds")
        print_row("A run of one small notebook, whole command", one)
        print_row(f"Each further step of a chain of {_LINKS}, with its file", (chain - one) / (_LINKS - 1))

        print_heading(
            f"{_WAYS} sleeps of 1 s",
            "Seconds",
            "Of ideal",
            "Service's CPU, ms a step",
            "Steps a second that it can feed",
        )
        service = service_of(nbrail)
        for name in ("notebooks", "scripts"):
            before = sum(service.cpu_times()[:2])
            elapsed = run(f"{name}.rail.yaml")
            cost = (sum(service.cpu_times()[:2]) - before) / _WAYS
            print_row(
                name.capitalize(), elapsed, f"{_WAYS / _WORKERS / elapsed:.0%}", f"{1000 * cost:.1f}", round(1 / cost)
            )


if __name__ == "__main__":
    main()
