"""The arguments of `nbrail export dataiku` and `nbrail dataiku`."""

import argparse

from nbrail.formats.kedro_options import add_kedro_options

from .arguments import handle, subcommands

_STAGES = ("library", "datasets", "recipes", "zones", "data")
_KINDS = ("recipe", "dataset", "folder", "zone", "file")


def define_export(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("target", metavar="TARGET", help="a Kedro project or a pipeline; with --git, its path in the repository")
    _add_project(parser)
    add("--git", metavar="URL", help="take the source from this repository")
    add("--ref", help="its branch, tag or commit (default: HEAD)")
    add("--stage", action="append", default=[], choices=_STAGES, help="do only this stage; may be repeated")
    add("--upload", action="store_true", help="upload the raw inputs too")
    add("--dry-run", action="store_true", help="show what would change")
    add("--force", action="store_true", help="overwrite edits made in DSS, and drop data that has to move")
    add("--prefix", default="", metavar="TEXT", help="put this before each name in DSS")
    add("-p", "--parameter", nargs=2, action="append", default=[], metavar=("NAME", "VALUE"), help="for the recipes")
    add("-k", "--kernel", help="the kernel whose Python reads a Kedro project")

    add = parser.add_argument_group("storage", "The first four stay as they were at the last export.").add_argument
    add("--connection", metavar="NAME", help="for datasets (at first: filesystem_managed)")
    add("--folder-connection", metavar="NAME", help="for folders (at first: filesystem_folders)")
    add("--format", type=str.lower, choices=("csv", "parquet"), help="of datasets (at first: csv)")
    add("--code-env", metavar="NAME", help="for the recipes (at first: the project's)")
    add(
        "--recipe-type",
        type=str.lower,
        choices=("python", "pyspark"),
        help="default: pyspark where a dataset is Spark's",
    )
    for option, text in (
        ("--folder", "keep this Kedro dataset in a folder"),
        ("--table", "keep this Kedro dataset in a dataset"),
        ("--zone", "make a zone of this Kedro pipeline (default: of each)"),
    ):
        add(option, metavar="NAME", action="append", default=[], help=f"{text}; may be repeated")
    add_kedro_options(parser, for_run=False)
    handle(parser, "dataiku_commands.export")


def define(parser: argparse.ArgumentParser) -> None:
    add = subcommands(parser)
    for verb, summary in (
        ("list", "list what nbrail has made in a project"),
        ("clear", "empty the datasets and folders that nbrail has made"),
        ("delete", "delete what nbrail has made, with its data"),
        ("pull", "bring back the source that was edited in the project library"),
    ):
        command = handle(add(verb, help=summary, description=summary), f"dataiku_commands.{verb}_export")
        option = command.add_argument
        _add_project(command)
        option("--name", help="which export, if the project has several")
        if verb == "pull":
            option("target", metavar="TARGET", help="what was exported, or a new folder for a copy")
        else:
            kinds = ("dataset", "folder") if verb == "clear" else _KINDS
            option("--kind", action="append", default=[], choices=kinds, help="only these; may be repeated")
            option("--exclude", metavar="GLOB", action="append", default=[], help="spare these; may be repeated")
        if verb != "list":
            option("--dry-run", action="store_true", help="show what would change")
        if verb in ("delete", "pull"):
            option(
                "--force", action="store_true", help=f"even what was edited {'here' if verb == 'pull' else 'in DSS'}"
            )


def _add_project(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--project", metavar="KEY", required=True, help="the DSS project")
    parser.add_argument(
        "--instance", metavar="NAME", help="from ~/.dataiku/config.json (default: $DKU_DSS_URL with $DKU_API_KEY)"
    )
