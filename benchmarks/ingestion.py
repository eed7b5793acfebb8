"""Times ingestion: a small job against VDK, whole command, and a million rows against each bare driver."""

import argparse
import contextlib
import importlib
import itertools
import multiprocessing
import os
import resource
import sqlite3
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from nbrail.runtime.jobs.context import Context
from nbrail.runtime.jobs.job_input import JobInput

from .harness import REPOSITORY, Command, environment, median, print_heading, print_row, seconds, workspace

_SMALL_JOB_ROWS = 10_000
_STEP = f"""
def run(job_input):
    rows = ((n, f"customer {{n}}", n / 4) for n in range({_SMALL_JOB_ROWS}))
    job_input.send_tabular_data_for_ingestion(rows, ["id", "name", "amount"], "sales")
"""
_CONFIG = "[vdk]\ndb_default_type = sqlite\ningest_method_default = sqlite\nsqlite_file = sales.db\n"
_VDK_SETTINGS = {
    "VDK_VERSION_CHECK_DISABLED": "true",
    "VDK_NOTIFICATION_ENABLED": "false",
    "VDK_TERMINATION_MESSAGE_WRITER_ENABLED": "false",
    # With more it loses rows.
    "VDK_INGESTER_NUMBER_OF_WORKER_THREADS": "1",
}
_NAMES = ["id", "name", "amount", "paid"]
_CREATE = "CREATE TABLE sales (id BIGINT, name TEXT, amount DOUBLE PRECISION, paid BOOLEAN)"
_COUNT = "SELECT COUNT(*) FROM sales"
_LIBRARIES = {"sqlite": [], "duckdb": ["duckdb", "pyarrow", "pandas"], "postgres": ["psycopg"]}


def checked_seconds(command: Command, folder: Path) -> float:
    (folder / "sales.db").unlink(missing_ok=True)
    elapsed = seconds(command, folder)
    with contextlib.closing(sqlite3.connect(folder / "sales.db")) as database:
        if database.execute(_COUNT).fetchone() != (_SMALL_JOB_ROWS,):
            raise SystemExit(f"{command} lost rows.")
    return elapsed


def compare_with_vdk(repeats: int) -> None:
    nbrail = environment("nbrail", str(REPOSITORY)) / "nbrail"
    with workspace(nbrail) as folder:
        # VDK needs pkg_resources, both to build and to run.
        (folder / "build.txt").write_text("setuptools<80")
        vdk = environment("vdk", f"--build-constraint={folder}/build.txt", "vdk-core", "vdk-sqlite", "setuptools<80")
        os.environ.update(_VDK_SETTINGS)
        (folder / "job").mkdir()
        (folder / "job/10_send.py").write_text(_STEP)
        (folder / "job/config.ini").write_text(_CONFIG)
        commands: list[Command] = [[program, "run", "job"] for program in (nbrail, vdk / "vdk")]
        ours, theirs = (median(partial(checked_seconds, command, folder), repeats) for command in commands)
    print_heading("Whole command, seconds", "nbrail", "VDK", "Against VDK")
    print_row(f"{_SMALL_JOB_ROWS:,} rows into SQLite", ours, theirs, f"{theirs / ours:.1f}x")


def sales(count: int) -> Iterator[tuple[int, str, float, bool]]:
    return ((n, f"customer {n}", n / 4, n % 3 == 0) for n in range(count))


def bare_sqlite(connection: Any, rows: Any) -> None:
    connection.execute("BEGIN")
    connection.executemany("INSERT INTO sales VALUES (?, ?, ?, ?)", rows)
    connection.execute("COMMIT")


def bare_duckdb(connection: Any, rows: Any) -> None:
    """A DataFrame at once. Rows go through Arrow, since executemany takes minutes."""
    arrow = importlib.import_module("pyarrow")
    parts = iter(lambda: list(itertools.islice(rows, 122_880)), [])
    tables = (arrow.table([[row[at] for row in part] for at in range(len(_NAMES))], names=_NAMES) for part in parts)
    for table in tables if isinstance(rows, Iterator) else [rows]:
        connection.register("part", table)
        connection.execute("INSERT INTO sales SELECT * FROM part")


def bare_postgres(connection: Any, rows: Any) -> None:
    with connection.cursor().copy("COPY sales FROM STDIN") as copy:
        for row in rows:
            copy.write_row(row)


_BARE = {"sqlite": bare_sqlite, "duckdb": bare_duckdb, "postgres": bare_postgres}


def load(kind: str, dsn: str, count: int, as_frame: bool, bare: bool) -> tuple[float, float, float]:
    """Seconds, this process's CPU seconds, and its peak memory in MB. Libraries are loaded beforehand."""
    for library in _LIBRARIES[kind]:
        importlib.import_module(library)
    rows: Any = sales(count)
    if as_frame:
        rows = importlib.import_module("pandas").DataFrame(rows, columns=_NAMES)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "config.ini").write_text(f"[vdk]\ndb_default_type = {kind}\npostgres_dsn = {dsn}")
        context = Context(folder, {}, folder, "benchmark")
        job_input = JobInput(context)
        job_input.execute_query(f"DROP TABLE IF EXISTS sales; {_CREATE}")
        started, cpu = time.perf_counter(), time.process_time()
        if not bare:
            job_input.send_tabular_data_for_ingestion(rows, _NAMES, "sales")
        else:
            if as_frame and kind != "duckdb":
                rows = zip(*[rows[name].tolist() for name in _NAMES], strict=True)
            _BARE[kind](context.job.databases.get().connection, rows)
        spent = time.perf_counter() - started, time.process_time() - cpu
        if job_input.execute_query(_COUNT) != [(count,)]:
            raise SystemExit(f"Rows were lost on {kind}.")
        context.restart()
    return *spent, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def in_new_processes(measure: Callable[[], tuple[float, ...]], repeats: int) -> list[float]:
    """The median of each figure."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        runs = [pool.submit(measure).result() for _ in range(repeats)]
    return [statistics.median(figures) for figures in zip(*runs, strict=True)]


def compare_with_drivers(count: int, repeats: int) -> None:
    sys.path.append(str(REPOSITORY / "tests"))
    with importlib.import_module("support.postgres").postgres_server() as server:
        dsn = str(server)
        titles = ("job_input, s", "Bare driver, s", "Ratio", "Ratio of CPU time", "Peak MB", "Peak MB, 4x the rows")
        print_heading(f"{count:,} rows", *titles)
        for kind, as_frame in itertools.product(_BARE, (False, True)):
            ours, bare = (
                in_new_processes(partial(load, kind, dsn, count, as_frame, each), repeats) for each in (False, True)
            )
            # A DataFrame is in memory already, so only a generator shows whether memory stays flat.
            peaks = (
                [] if as_frame else [ours[2], in_new_processes(partial(load, kind, dsn, 4 * count, False, False), 1)[2]]
            )
            ratios = [f"{ours[at] / bare[at]:.2f}x" for at in (0, 1)]
            title = f"{kind}, {'DataFrame' if as_frame else 'generator'}"
            print_row(title, ours[0], bare[0], *ratios, *([f"{peak:.0f}" for peak in peaks] or ["", ""]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--only", choices=["vdk", "drivers"])
    options = parser.parse_args()
    if options.only != "drivers":
        compare_with_vdk(options.repeats)
    if options.only != "vdk":
        compare_with_drivers(options.rows, options.repeats)


if __name__ == "__main__":
    main()
