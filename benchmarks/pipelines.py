"""Times pipelines, whole command: against Elyra and papermill, with nothing changed, and as they grow."""

import argparse
import json
import os
import shutil
import subprocess
from functools import partial
from pathlib import Path

import psutil

from .harness import (
    REPOSITORY,
    Command,
    environment,
    median,
    print_heading,
    print_row,
    seconds,
    stop_service,
    workspace,
)
from .workloads import write_notebook

_LINKS = 10
_WAYS = 100
_LINK = """frame = pd.read_csv('{before}.csv') if {before} else pd.DataFrame({{'value': range(1000)}})
frame['value'] += 1
frame.to_csv('{number}.csv', index=False)
frame.describe()"""


def chain(nbrail: Path, folder: Path, repeats: int) -> None:
    elyra = environment("elyra", "elyra==4.1.1") / "elyra-pipeline"
    steps = {}
    for number in range(1, _LINKS + 1):
        write_notebook(
            folder / f"n{number}.ipynb", ["import pandas as pd", _LINK.format(before=number - 1, number=number)]
        )
        steps[f"n{number}"] = {
            "run": f"n{number}.ipynb",
            "needs": [f"n{number - 1}"][: number - 1],
            "image": "local/unused",
        }
    (folder / "chain.rail.yaml").write_text(json.dumps({"steps": steps}))
    seconds([nbrail, "convert", "chain.rail.yaml", "chain.pipeline"], folder)

    def checked(command: Command) -> float:
        last = folder / f"{_LINKS}.csv"
        last.unlink(missing_ok=True)
        elapsed = seconds(command, folder)
        if last.read_text().split()[1] != str(_LINKS):
            raise SystemExit(f"{command} gave a wrong result.")
        return elapsed

    ours, theirs = (median(partial(checked, [each, "run", "chain.pipeline"]), repeats) for each in (nbrail, elyra))
    print_row("Ten pandas notebooks in a .pipeline", ours, "Elyra", theirs, f"{theirs / ours:.1f}x")


def fan_out(nbrail: Path, folder: Path, repeats: int) -> None:
    papermill = environment("runners", "nbclient", "papermill", "ploomber-engine") / "papermill"
    cells = ["n = 0", "total = sum(range(n))", "open(f'out/{n}.txt', 'w').write(str(total))"]
    write_notebook(folder / "item.ipynb", cells, first_holds_parameters=True)
    (folder / "fan.rail.yaml").write_text(
        f"steps: {{item: {{run: item.ipynb, for_each: {{n: {list(range(_WAYS))}}}}}}}"
    )
    workers = str(os.cpu_count())
    loop = f"seq 0 {_WAYS - 1} | xargs -P {workers} -I % {papermill} item.ipynb out/%.ipynb -p n %"

    def checked(command: Command) -> float:
        shutil.rmtree(folder / "out", ignore_errors=True)
        (folder / "out").mkdir()
        elapsed = seconds(command, folder)
        if len(list(folder.glob("out/*.txt"))) != _WAYS:
            raise SystemExit(f"{command} did not run every item.")
        return elapsed

    ours = median(partial(checked, [nbrail, "run", "fan.rail.yaml", "--workers", workers]), repeats)
    theirs = checked(["/bin/sh", "-c", loop])  # A hundred starts are an average already.
    print_row(f"{_WAYS}-way for_each", ours, f"papermill, xargs -P {workers}", theirs, f"{theirs / ours:.1f}x")


def growth(nbrail: Path, folder: Path, repeats: int) -> None:
    """A binary tree of notebooks, each reading its parent's file."""
    print_heading("Steps", "Full run, s", "Service memory, MB", "--changed, s", "Beyond start-up, ms a step")
    start_up = 0.0
    for count in (1, 100, 1000):
        steps = {}
        for number in range(1, count + 1):
            parent = number // 2
            read = f"open('t{parent}.txt').read()" if parent else "''"
            write_notebook(folder / f"t{number}.ipynb", [f"open('t{number}.txt', 'w').write({read} + 'x')"])
            steps[f"t{number}"] = {"run": f"t{number}.ipynb", "needs": [f"t{parent}"] if parent else []}
        target = folder / f"tree{count}.rail.yaml"
        target.write_text(json.dumps({"steps": steps}))
        stop_service(nbrail)
        seconds([nbrail, "run", "t1.ipynb"], folder)
        full = seconds([nbrail, "run", target], folder)
        status = json.loads(subprocess.check_output([nbrail, "service", "status", "--json"]))
        memory = psutil.Process(status["pid"]).memory_info().rss / 1e6
        written = (folder / f"t{count}.txt").stat().st_mtime_ns
        unchanged = median(partial(seconds, [nbrail, "run", target, "--changed"], folder), repeats)
        if (folder / f"t{count}.txt").stat().st_mtime_ns != written:
            raise SystemExit("--changed ran a step.")
        start_up = start_up or unchanged
        print_row(count, full, round(memory), unchanged, f"{1000 * (unchanged - start_up) / count:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    repeats = parser.parse_args().repeats
    nbrail = environment("nbrail", str(REPOSITORY)) / "nbrail"
    with workspace(nbrail) as folder:
        print_heading("Second run onward, seconds", "nbrail", "Peer", "Peer's time", "Ratio")
        chain(nbrail, folder, repeats)
        fan_out(nbrail, folder, repeats)
        growth(nbrail, folder, repeats)


if __name__ == "__main__":
    main()
