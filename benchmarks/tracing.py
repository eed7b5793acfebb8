"""Measures the cost of file tracing, by alternating runs with and without NBRAIL_TRACE=0."""

import argparse
import os
import shutil
import statistics
from collections.abc import Sequence
from pathlib import Path

from .harness import REPOSITORY, environment, print_heading, print_row, seconds, workspace
from .workloads import NOTEBOOKS, write_notebook

_FILE_COUNT = 100_000
_READ_FILES = f"for index in range({_FILE_COUNT}): open(f'files/{{index}}').close()"


def measure_modes(nbrail: Path, arguments: Sequence[str], directory: Path, repeats: int) -> tuple[float, float]:
    """Return the median seconds with tracing and without, after one run of each that is not counted."""
    samples: dict[str, list[float]] = {"1": [], "0": []}
    for index in range(repeats + 1):
        for mode in sorted(samples, reverse=index % 2 == 1):
            os.environ["NBRAIL_TRACE"] = mode
            samples[mode].append(seconds([nbrail, "run", *arguments], directory))
    return statistics.median(samples["1"][1:]), statistics.median(samples["0"][1:])


def print_comparison(title: str, traced_seconds: float, untraced_seconds: float) -> None:
    difference = traced_seconds - untraced_seconds
    cost = f"{difference * 1000:+.1f} ms, {difference / untraced_seconds:+.1%}"
    print_row(title, traced_seconds, untraced_seconds, cost)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--notebooks", type=Path, help="a directory of further notebooks, which are run in a copy")
    parser.add_argument("--repeats", type=int, default=3, help="for the long cases; short ones get ten times as many")
    arguments = parser.parse_args()
    nbrail = environment("tracing", str(REPOSITORY), "seaborn", "statsmodels") / "nbrail"

    with workspace(nbrail) as directory:
        print_heading("Seconds", "Traced", "NBRAIL_TRACE=0", "Cost")
        for title, cells in list(NOTEBOOKS.items())[:3]:
            write_notebook(directory / "in.ipynb", cells)
            print_comparison(title, *measure_modes(nbrail, ["in.ipynb"], directory, 10 * arguments.repeats))

        (directory / "files").mkdir()
        for index in range(_FILE_COUNT):
            (directory / "files" / str(index)).touch()
        (directory / "read.py").write_text(_READ_FILES)
        title = f"A script that opens {_FILE_COUNT:,} files"
        print_comparison(title, *measure_modes(nbrail, ["read.py"], directory, arguments.repeats))

        if arguments.notebooks:
            copy = Path(shutil.copytree(arguments.notebooks, directory / "notebooks"))
            results = []
            for path in sorted(copy.rglob("*.ipynb")):
                results.append(measure_modes(nbrail, [path.name], path.parent, arguments.repeats))
                print_comparison(path.stem, *results[-1])
            print_comparison(f"All {len(results)} notebooks", *map(sum, zip(*results, strict=True)))


if __name__ == "__main__":
    main()
