"""The options of `kedro run`, on nbrail's command line and in the `args` of a step. The CLI loads this at its start."""

from __future__ import annotations

import argparse

from nbrail.errors import BadInput

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, NoReturn

_LISTS = {
    "tags": "run the nodes with any of these tags",
    "namespaces": "run the nodes in these namespaces",
    "from_inputs": "run what depends on these datasets",
    "to_outputs": "run what leads to these datasets",
}
_SINGLE = ("pipeline", "env", "conf_source", "runner", "is_async")


def add_kedro_options(parser: argparse.ArgumentParser, *, for_run: bool = True) -> None:
    add = parser.add_argument_group("Kedro projects", "Lists have commas, and may be repeated.").add_argument
    add("--pipeline", metavar="NAME", help="a registered pipeline (default: __default__)")
    add("--env", metavar="NAME", help="the configuration environment")
    add("--conf-source", metavar="PATH", help="where the configuration is, from the project's folder")
    add("--load-versions", metavar="DATASET:VERSION", action="append", help="load these versions, not the latest")
    if for_run:
        for name, text in _LISTS.items():
            add(f"--{name.replace('_', '-')}", metavar="LIST", action="append", help=text)
        add("--runner", metavar="CLASS", help="SequentialRunner, ThreadRunner, ParallelRunner, or a class's full name")
        add("--async", action="store_true", dest="is_async", help="load and save a node's datasets in threads")


def kedro_options_from(arguments: argparse.Namespace) -> dict[str, Any]:
    """The fields of KedroOptions that were given."""
    given = vars(arguments)
    options = {name: given.get(name) for name in _SINGLE} | {name: _items(given.get(name)) for name in _LISTS}
    versions = [item.rpartition(":") for item in _items(arguments.load_versions)]
    if not all(name and version for name, _, version in versions):
        raise BadInput("--load-versions takes DATASET:VERSION, as in model:2027-01-31T12.00.00.000Z.")
    options["load_versions"] = {name: version for name, _, version in versions}
    return {name: value for name, value in options.items() if value}


def parse_kedro_options(words: list[str]) -> dict[str, Any]:
    class Parser(argparse.ArgumentParser):
        def error(self, message: str) -> NoReturn:
            raise BadInput(f"Its `args` are not options for a Kedro project: {message}.")

    parser = Parser(add_help=False, allow_abbrev=False)
    add_kedro_options(parser)
    return kedro_options_from(parser.parse_args(words))


def _items(texts: list[str] | None) -> list[str]:
    return [item.strip() for text in texts or () for item in text.split(",") if item.strip()]
