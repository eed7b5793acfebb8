"""Times the same runs through the shell, Python and REST, and what every command and server start costs."""

import argparse
import time
from functools import partial
from pathlib import Path

from .harness import REPOSITORY, environment, median, print_heading, print_row, printed_number, seconds, workspace
from .jupyter import Server, jupyter_server
from .workloads import NOTEBOOKS, write_notebook

_FROM_PYTHON = """
import statistics, sys, timeit, nbrail
print(statistics.median(timeit.repeat(lambda: nbrail.run(sys.argv[1]), number=1, repeat=int(sys.argv[2]) + 1)[1:]))
"""
# The least that any warm runner can take: a fork of a process with IPython loaded, which runs the cells and exits.
_BARE_FORK = """
import json, os, statistics, sys, timeit
from IPython.core.interactiveshell import InteractiveShell
shell, cells = InteractiveShell.instance(), [cell["source"] for cell in json.load(open(sys.argv[1]))["cells"]]
os.environ["MPLBACKEND"] = "agg"
shell.run_cell(cells[0], silent=True)
def run():
    if not os.fork():
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        for cell in cells:
            shell.run_cell(cell).raise_error()
        if pyplot := sys.modules.get("matplotlib.pyplot"):
            pyplot.savefig(os.devnull, format="png", bbox_inches="tight")
        os._exit(0)
    assert os.wait()[1] == 0
print(statistics.median(timeit.repeat(run, number=1, repeat=int(sys.argv[2]))))
"""
_LOAD_EXTENSION = """
import time, jupyter_server.extension.application
from jupyter_server.serverapp import ServerApp
from jupyter_server.extension.manager import ExtensionPackage
import jupyterlab
server = ServerApp(port=0, ip="127.0.0.1", jpserver_extensions={"nbrail": False})
server.initialize([], find_extensions=False, new_httpserver=False)
started = time.perf_counter()
package = ExtensionPackage(name="nbrail", enabled=True)
package.link_all_points(server)
package.load_all_points(server)
print(time.perf_counter() - started)
"""


def through_rest(server: Server, target: str) -> float:
    started = time.perf_counter()
    run = server.call("POST", "nbrail/api/runs", {"target": target})
    while not run["ended_at"]:
        time.sleep(max(0.005, (time.perf_counter() - started) / 20))
        run = server.call("GET", f"nbrail/api/runs/{run['id']}")
    if run["status"] != "succeeded":
        raise SystemExit(f"{target} failed.")
    return time.perf_counter() - started


def runs(programs: Path, folder: Path, repeats: int) -> None:
    python = programs / "python"
    print_heading("Seconds", "nbrail run", "nbrail.run()", "REST", "A bare fork")
    with jupyter_server(programs, folder) as server:
        for title, cells in list(NOTEBOOKS.items())[:3]:
            write_notebook(folder / "in.ipynb", cells)
            print_row(
                title,
                median(partial(seconds, [programs / "nbrail", "run", "in.ipynb"], folder), repeats),
                printed_number([python, "-c", _FROM_PYTHON, "in.ipynb", str(repeats)], folder),
                median(partial(through_rest, server, "in.ipynb"), repeats),
                printed_number([python, "-c", _BARE_FORK, "in.ipynb", str(repeats)], folder),
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=7)
    repeats = parser.parse_args().repeats
    programs = environment("nbrail", str(REPOSITORY))
    with workspace(programs / "nbrail") as folder:
        runs(programs, folder, repeats)
        print_heading("Command", "Seconds")
        for command in (
            *("python -c pass", "nbrail --help", "nbrail runs list", "nbrail runs show", "nbrail describe in.ipynb"),
            *("nbrail deploy in.ipynb", "nbrail schedule add in.ipynb --cron @yearly", "nbrail schedule list"),
        ):
            program, *arguments = command.split()
            print_row(f"`{command}`", median(partial(seconds, [programs / program, *arguments], folder), repeats))
        loading = partial(printed_number, [programs / "python", "-c", _LOAD_EXTENSION], folder)
        print_row("Importing and loading the server extension", median(loading, repeats))


if __name__ == "__main__":
    main()
