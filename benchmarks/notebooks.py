"""Times one notebook, whole command, under nbrail and its peers."""

import argparse
from functools import partial
from pathlib import Path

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
from .workloads import ANSWER, NOTEBOOKS, write_notebook


def checked_seconds(command: Command, folder: Path) -> float:
    """A peer that loses an output, as nbclient now and then does, is timed again. nbrail gets no second try."""
    output = folder / "out.ipynb"
    for _ in range(1 if Path(command[0]).name == "nbrail" else 3):
        output.unlink(missing_ok=True)
        elapsed = seconds(command, folder)
        if ANSWER in output.read_text():
            return elapsed
    raise SystemExit(f"{command} did not run the whole notebook.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=7)
    repeats = parser.parse_args().repeats

    nbrail = environment("nbrail", str(REPOSITORY)) / "nbrail"
    # Without jupyter_server, which would slow their start.
    peers = environment("runners", "nbclient", "papermill", "ploomber-engine")
    ours: Command = [nbrail, "run", "in.ipynb", "-o", "out.ipynb"]
    nbclient: Command = [peers / "jupyter-execute", "in.ipynb", "--output=out"]
    ploomber: Command = [peers / "ploomber-engine", "in.ipynb", "out.ipynb"]
    papermill: Command = [peers / "papermill", "in.ipynb", "out.ipynb"]

    with workspace(nbrail) as folder:
        print_heading("Second run onward, seconds", "nbrail", "nbclient", "ploomber-engine", "Against the faster peer")
        for title, cells in NOTEBOOKS.items():
            write_notebook(folder / "in.ipynb", cells)
            times = [median(partial(checked_seconds, each, folder), repeats) for each in (ours, nbclient, ploomber)]
            print_row(title, *times, f"{min(times[1:]) / times[0]:.1f}x")

        def cold() -> float:
            stop_service(nbrail)
            return checked_seconds(ours, folder)

        print_heading("First run, nothing warm, seconds", "nbrail", "nbclient", "papermill", "Against papermill")
        for title, cells in list(NOTEBOOKS.items())[:2]:
            write_notebook(folder / "in.ipynb", cells)
            times = [median(cold, repeats)]
            times += [median(partial(checked_seconds, each, folder), repeats) for each in (nbclient, papermill)]
            print_row(title, *times, f"{times[2] / times[0]:.2f}x")


if __name__ == "__main__":
    main()
