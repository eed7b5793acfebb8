"""Times nbrail at large sizes: a long history, a large log and notebook, ten times the work, and 2,000 runs."""

import argparse
import contextlib
import json
import os
import random
import sqlite3
import subprocess
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import psutil

from .harness import (
    REPOSITORY,
    environment,
    median,
    print_heading,
    print_row,
    seconds,
    service_of,
    stop_service,
    workspace,
)
from .jupyter import jupyter_server
from .workloads import NOTEBOOKS, write_notebook

_RUNS_STORED = 100_000
_GROWTH: dict[str, Callable[[int], list[str]]] = {
    "500 cells": lambda times: [f"value = {number}\nprint(value)" for number in range(500 * times)],
    "200,000 printed lines": lambda times: [f"for number in range({200_000 * times}): print(number)"],
    "1,000 displays": lambda times: [f"for number in range({1000 * times}): display(number)"],
    "10 MB of outputs": lambda times: ["display({'text/html': 'x' * 1_000_000}, raw=True)"] * 10 * times,
}


def timed(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def fill_store(folder: Path) -> None:
    """With copies of the one run that it has, under other names, targets, states and times."""
    chance = random.Random(0)
    with contextlib.closing(sqlite3.connect(folder / "home/store.sqlite")) as store, store:
        store.row_factory = sqlite3.Row
        run, step = (dict(store.execute(f"SELECT * FROM nbrail_{table}").fetchone()) for table in ("runs", "steps"))
        for number in range(_RUNS_STORED):
            name = f"report-{chance.randrange(500)}"
            own = {"id": chance.randbytes(6).hex(), "name": name, "target": f"{folder}/team/{name}.ipynb"}
            own["status"] = chance.choices(["succeeded", "failed"], [20, 1])[0]
            row = (
                run
                | own
                | {"created": run["created"] - number * 60, "record": json.dumps(json.loads(run["record"]) | own)}
            )
            store.execute(
                f"INSERT INTO nbrail_runs ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})", [*row.values()]
            )
            store.execute("INSERT INTO nbrail_steps VALUES (?, 0, ?)", [own["id"], step["record"]])


def long_history(programs: Path, folder: Path) -> None:
    seconds([programs / "nbrail", "run", "small.ipynb"], folder)
    fill_store(folder)
    print_heading(f"With {_RUNS_STORED:,} runs", "Milliseconds")
    with jupyter_server(programs, folder) as server:
        oldest = server.call("GET", "nbrail/api/runs?search=report-7&limit=1000")[-1]["id"]
        for route in (
            *("runs", "runs?status=failed&status=interrupted", "runs?status=succeeded", "runs?search=report-77"),
            *("runs?search=nowhere", "runs?target=team/report-7.ipynb", "history?target=team/report-7.ipynb"),
            *(f"runs/{oldest}", "disk"),
        ):
            taken = median(partial(timed, partial(server.call, "GET", f"nbrail/api/{route}")), 7)
            print_row(f"`GET {route.replace(oldest, 'ID')}`", round(taken * 1000))
    for command in ("runs list", "run small.ipynb"):
        print_row(
            f"`nbrail {command}`",
            round(median(partial(seconds, [programs / "nbrail", *command.split()], folder), 7) * 1000),
        )


def large_files(programs: Path, folder: Path) -> None:
    nbrail = programs / "nbrail"
    print_heading("Large files", "Seconds")
    (folder / "loud.sh").write_text("yes 'A line of a long log' | head -c 1000000000")
    print_row("A step that writes a log of 1 GB", seconds([nbrail, "run", "loud.sh"], folder))
    print_row("`nbrail runs logs --tail 100` of that", seconds([nbrail, "runs", "logs", "--tail", "100"], folder))

    small = partial(seconds, [nbrail, "run", "small.ipynb"], folder)
    small()
    write_notebook(folder / "writes.ipynb", _GROWTH["10 MB of outputs"](10))
    seconds([nbrail, "run", "writes.ipynb", "-o", "large.ipynb"], folder)
    with jupyter_server(programs, folder) as server:
        waits, runs = list[float](), list[float]()
        for probes, probe in ((waits, partial(timed, partial(server.call, "GET", "nbrail/api/runs"))), (runs, small)):
            started = time.perf_counter()
            with subprocess.Popen(
                [nbrail, "run", "large.ipynb"], cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.PIPE
            ) as run:
                while run.poll() is None:
                    probes.append(probe())
        print_row("A notebook of 100 MB, beside small runs", time.perf_counter() - started)
        print_row("Meanwhile, the slowest small run", max(runs))
        print_row("Meanwhile, the slowest `GET runs`", max(waits))


def ten_times(programs: Path, folder: Path) -> None:
    nbrail = programs / "nbrail"
    print_heading("Usual size", "Seconds", "At ten times", "Service's peak, MB", "At ten times")
    for title, cells in _GROWTH.items():
        times, peaks = [], []
        for factor in (1, 10):
            stop_service(nbrail)
            write_notebook(folder / "grown.ipynb", cells(factor))
            times.append(median(partial(seconds, [nbrail, "run", "grown.ipynb"], folder), 1))
            status = Path(f"/proc/{service_of(nbrail).pid}/status").read_text()
            peaks.append(int(status.partition("VmHWM:")[2].split()[0]) // 1000)
        print_row(title, *times, *peaks)


def many_runs(programs: Path, folder: Path) -> None:
    print_heading("After runs", "Service, MB", "Open files", "Threads", "Processes", "Their MB", "Temporary files")
    write_notebook(folder / "fails.ipynb", ["1 / 0"])
    batch = "import nbrail\nfor n in range(500): nbrail.run('small.ipynb' if n % 10 else 'fails.ipynb', check=False)"
    (temporary := folder / "tmp").mkdir()
    os.environ["TMPDIR"] = str(temporary)
    for done in range(500, 2001, 500):
        seconds([programs / "python", "-c", batch], folder)
        time.sleep(1)
        service = service_of(programs / "nbrail")
        family = service.children(recursive=True)
        sockets = Path(f"/tmp/nbrail-{os.getuid()}").glob(f"*.{service.pid}/**/*")
        print_row(
            f"{done:,}",
            *(service.memory_info().rss // 10**6, service.num_fds(), service.num_threads(), len(family)),
            sum(map(_share_of_memory, family)) // 10**6,
            len([*temporary.rglob("*"), *sockets]),
        )
    del os.environ["TMPDIR"]


def _share_of_memory(process: psutil.Process) -> int:
    return int(process.memory_full_info().pss)


def main() -> None:
    parts = {each.__name__: each for each in (long_history, large_files, ten_times, many_runs)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts, action="append")
    chosen = parser.parse_args().only or parts
    programs = environment("nbrail", str(REPOSITORY))
    for name in chosen:
        with workspace(programs / "nbrail") as folder:
            write_notebook(folder / "small.ipynb", NOTEBOOKS["3 small cells"])
            parts[name](programs, folder)


if __name__ == "__main__":
    main()
