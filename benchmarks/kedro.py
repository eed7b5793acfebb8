"""Times a Kedro project, whole command, against `kedro run`. It is meant for the spaceflights-pandas starter."""

import argparse
import importlib.metadata
import os
import shutil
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

_LIBRARIES = ("kedro", "kedro-datasets", "openpyxl", "plotly", "pyarrow", "seaborn", "sqlalchemy")
_ONE_NODE = "split_data_node"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("project", type=Path, help="the starter, made by `kedro new`, with its data")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--own-requirements", action="store_true", help="not just the libraries that its code imports")
    arguments = parser.parse_args()
    os.environ["KEDRO_DISABLE_TELEMETRY"] = "true"
    # One environment for both, since the project runs on the same libraries either way.
    if arguments.own_requirements:
        requirements = f"--requirement={arguments.project / 'requirements.txt'}"
        programs = environment("kedro-starter", str(REPOSITORY), requirements, shared=())
    else:
        pins = (f"{name}=={importlib.metadata.version(name)}" for name in _LIBRARIES)
        programs = environment("kedro", str(REPOSITORY), *pins)
    nbrail, kedro = programs / "nbrail", programs / "kedro"
    with workspace(nbrail) as folder:
        project = shutil.copytree(arguments.project, folder / "project")
        nodes = next(project.glob("src/*/pipelines/data_science/nodes.py"))

        def after_an_edit(command: Command) -> float:
            nodes.write_text(f"{nodes.read_text()}\n# Edited.\n")
            return seconds(command, project)

        def from_cold(command: Command) -> float:
            stop_service(nbrail)
            return seconds(command, project)

        again = partial(seconds, folder=project)
        one, one_by_kedro = ["--only", _ONE_NODE], ["--nodes", _ONE_NODE]
        print_heading("Seconds", "nbrail", "kedro run", "Ratio")
        for title, measure, ours, theirs in (
            ("All nodes, second run onward", again, [], []),
            ("One node", again, one, one_by_kedro),
            (
                "One node, its pipeline named",
                again,
                [*one, "--pipeline", "data_science"],
                [*one_by_kedro, "--pipelines", "data_science"],
            ),
            ("One node, after an edit", after_an_edit, one, one_by_kedro),
            ("--changed, with nothing changed", again, ["--changed"], []),
            ("All nodes, first run", from_cold, [], []),
        ):
            own = median(partial(measure, [nbrail, "run", ".", *ours]), arguments.repeats)
            peer = median(partial(measure, [kedro, "run", *theirs]), arguments.repeats)
            print_row(title, own, peer, f"{peer / own:.2f}x")


if __name__ == "__main__":
    main()
