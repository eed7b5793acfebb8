"""The commands and their arguments."""

import argparse
import importlib
lazy from collections.abc import Callable

from nbrail import __version__
lazy from nbrail.formats.pipelines import units

from .request import add_request_arguments


def build_parser(chosen: list[str]) -> argparse.ArgumentParser:
    """With the `chosen` commands alone, which saves start-up time. If none is known, it lists them all."""
    parser = argparse.ArgumentParser(prog="nbrail", description="Run Jupyter notebooks as jobs and pipelines.")
    parser.add_argument("--version", action="version", version=f"nbrail {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, (summary, define) in ({each: COMMANDS[each] for each in chosen if each in COMMANDS} or COMMANDS).items():
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if name in chosen:
            define(command)
    return parser


def handle(parser: argparse.ArgumentParser, handler: str, *, json: bool = True) -> argparse.ArgumentParser:
    parser.set_defaults(handler=handler)
    if json:
        parser.add_argument("--json", action="store_true", help="print one JSON document, and nothing else, on stdout")
    return parser


def subcommands(parser: argparse.ArgumentParser) -> Callable[..., argparse.ArgumentParser]:
    return parser.add_subparsers(title="commands", metavar="COMMAND", required=True).add_parser


def _from(module: str, function: str = "define") -> Callable[[argparse.ArgumentParser], None]:
    """For a command that defines its own arguments, and is loaded only when chosen."""
    return lambda parser: getattr(importlib.import_module(f"nbrail.cli.{module}"), function)(parser)


def seconds(text: str) -> float:
    if (amount := units.seconds(text)) is None:
        raise argparse.ArgumentTypeError(f"{text!r} is not a duration, such as 90, 90s, 10m or 2h")
    return amount


def _define_run(parser: argparse.ArgumentParser) -> None:
    add_request_arguments(parser)
    add = parser.add_argument
    add(
        "-o",
        "--output",
        metavar="OUT",
        action="append",
        help="also save as .ipynb or .html; may hold {param}, {step}, {date} and {run_id}, and may be repeated",
    )
    add("--hide-code", action="store_true", help="hide the code in that copy")
    add("--in-place", action="store_true", help="write the outputs back into the notebook")
    add("--changed", action="store_true", help="reuse the results of steps for which nothing has changed")
    add("--hold", action="store_true", help="keep the kernel of a step that fails, to debug and resume it")
    add("--dry-run", action="store_true", help="show which steps would run, and why")
    add("--name", help="the run's name in the history")
    add("--timeout", type=seconds, metavar="TIME", help="fail a step that takes longer, as in 90s, 10m or 2h")
    add("--cell-timeout", type=seconds, metavar="TIME", help="fail a cell that takes longer")
    add("--workers", type=int, metavar="N", help="how many steps may run at once")
    add("--log-output", action="store_true", help="show what the cells print")
    add("--detach", action="store_true", help="print the run and return; it goes on in the background")
    handle(parser, "run.run")


def _define_describe(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("target", metavar="TARGET")
    handle(parser, "targets.describe")


def _define_validate(parser: argparse.ArgumentParser) -> None:
    add_request_arguments(parser)
    handle(parser, "targets.validate")


def _define_convert(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="SOURCE", help="a .pipeline or .rail.yaml file, or a data job's folder")
    parser.add_argument(
        "destination", metavar="DESTINATION", help="the file to write, in the other format; for a job, a new folder"
    )
    parser.add_argument("--force", action="store_true", help="replace the destination if it exists")
    handle(parser, "files.convert")


def _define_new(parser: argparse.ArgumentParser) -> None:
    add = subcommands(parser)
    pipeline = handle(add("pipeline", help="write NAME.rail.yaml, with two sample steps"), "files.new_pipeline")
    job = handle(add("job", help="write a data job's folder, with a sample"), "files.new_job")
    for command in (pipeline, job):
        command.add_argument("name", metavar="NAME", help="may start with a folder")


def _define_job_settings(kind: str, parser: argparse.ArgumentParser) -> None:
    add = subcommands(parser)
    setting = "set one; the value is read from a prompt or from stdin" if kind == "secrets" else "set one"
    for verb, summary in (("list", "list them"), ("set", setting), ("delete", "delete one")):
        command = handle(add(verb, help=summary), f"job_settings.{verb}_setting{'s' * (verb == 'list')}")
        command.set_defaults(kind=kind)
        command.add_argument("folder", metavar="FOLDER", help="a data job, or the folder of a notebook or pipeline")
        if verb != "list":
            command.add_argument("name", metavar="NAME")
        if verb == "set" and kind == "properties":
            command.add_argument("value", metavar="VALUE")
            command.add_argument("--typed", action="store_true", help="read the value as JSON, not as text")


def _define_runs(parser: argparse.ArgumentParser) -> None:
    add = subcommands(parser)
    listing = handle(add("list", help="list runs, newest first"), "runs.list_runs")
    listing.add_argument("--status", action="append", default=[], help="only runs in this state; may be repeated")
    listing.add_argument("--search", metavar="TEXT", help="only runs whose name, target or id holds this text")
    listing.add_argument("-n", "--limit", type=int, help="how many (default: 20, or all with --json)")
    latest = "an id, or its first characters (default: the latest run)"
    handle(add("show", help="show a run"), "runs.show").add_argument("ids", metavar="ID", nargs="*", help=latest)
    logs = handle(add("logs", help="print a run's log"), "runs.logs")
    logs.add_argument("id", metavar="ID", nargs="?", help=latest)
    logs.add_argument("-f", "--follow", action="store_true", help="keep printing until the run ends")
    logs.add_argument("-n", "--tail", type=int, metavar="N", help="only the last N lines of each step")
    resume = handle(add("resume", help="go on from where a run failed or was stopped"), "debugging.resume")
    resume.add_argument("--log-output", action="store_true", help="show what the cells print")
    resume.add_argument(
        "--trust-unobserved", action="store_true", help="also reuse steps whose file access could not be traced"
    )
    debug = handle(add("debug", help="open a console on the kernel that failed"), "debugging.debug", json=False)
    debug.add_argument("--step", help="which step, if several have failed")
    for command in (resume, debug):
        command.add_argument("id", metavar="ID", nargs="?", help=latest)
    prune = handle(add("prune", help="show which old runs would go, and then delete them"), "runs.prune").add_argument
    prune("--keep-runs", "--keep", type=int, metavar="N", help="keep the last N runs of each target")
    prune("--keep-days", type=float, metavar="N", help="keep the runs of the last N days")
    prune("--target", help="only runs of this target")
    prune("--status", action="append", default=[], help="only runs in this state; may be repeated")
    prune("-y", "--yes", action="store_true", help="delete without asking")
    for verb, summary, handler in (
        ("diff", "compare two runs, or one with the last success before it", "debugging.diff"),
        ("stop", "stop runs, and all that they started", "runs.stop"),
        ("release", "end the kernels that are held for runs", "debugging.release"),
        ("delete", "delete runs and their files", "runs.delete"),
    ):
        handle(add(verb, help=summary), handler).add_argument("ids", metavar="ID", nargs="+")


def _define_service(parser: argparse.ArgumentParser) -> None:
    add = subcommands(parser)
    handle(add("status", help="say whether the service is running"), "service.status")
    stop = handle(add("stop", help="stop the service, and wait until it has gone"), "service.stop")
    stop.add_argument("--force", action="store_true", help="stop runs that are under way, without asking")
    handle(add("serve", help="run the service in the foreground"), "service.serve")
    handle(add("install", help="have systemd start the service, so that schedules survive a reboot"), "systemd.install")
    handle(add("uninstall", help="undo that"), "systemd.uninstall")


def _define_demo(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="FOLDER", nargs="?", default="nbrail-demo", help="default: nbrail-demo")
    parser.add_argument("--no-lab", action="store_true", help="do not open JupyterLab")
    handle(parser, "demo.demo", json=False)


COMMANDS = {
    "run": ("run a notebook, a script, a pipeline or a data job", _define_run),
    "describe": ("show a target's parameters and steps", _define_describe),
    "validate": ("check that a target could run, without running it", _define_validate),
    "convert": ("convert a pipeline from Elyra's format, or to it", _define_convert),
    "new": ("start a pipeline or a data job from a sample", _define_new),
    "runs": ("list, show, stop, debug, resume and compare runs", _define_runs),
    "schedule": ("run targets by the clock, or on other triggers", _from("schedule_arguments", "define_schedule")),
    "deploy": ("freeze a target's code as a version for schedules", _from("schedule_arguments", "define_deploy")),
    "versions": ("list, roll back and download deployed versions", _from("schedule_arguments", "define_versions")),
    "export": ("hand a pipeline to Airflow, Kubeflow or Dataiku", _from("export")),
    "runtimes": ("keep the addresses of Dask, Airflow and Kubeflow", _from("runtimes")),
    "load-node": ("write a Kedro node as a notebook", _from("kedro", "define_load_node")),
    "kedro": ("set a Kedro project up for notebooks", _from("kedro", "define_kedro")),
    "dataiku": ("list, clear, delete or pull back what was exported", _from("dataiku")),
    "secrets": ("keep a folder's secrets", lambda parser: _define_job_settings("secrets", parser)),
    "properties": ("keep a folder's properties", lambda parser: _define_job_settings("properties", parser)),
    "service": ("manage the background service", _define_service),
    "demo": ("copy a sample project, run it, and open it in JupyterLab", _define_demo),
}
