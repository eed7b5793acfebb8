"""The arguments of `nbrail schedule`, `nbrail deploy` and `nbrail versions`."""

import argparse

from .arguments import handle, seconds, subcommands
from .request import add_request_arguments

_KEY = "a schedule's name, its id, or the first characters of that"


def define_schedule(parser: argparse.ArgumentParser) -> None:
    add = subcommands(parser)
    _define_add(handle(add("add", help="run a target by the clock, as files arrive, or after another"), "schedule.add"))
    handle(add("list", help="list schedules"), "schedule.list_schedules")
    commands = {
        verb: handle(add(verb, help=summary), f"schedule.{verb}")
        for verb, summary in (
            ("show", "show a schedule and its latest ticks"),
            ("edit", "change a schedule; what is not named stays"),
            ("run", "run a schedule now"),
            ("backfill", "run the ticks of a range of dates, one at a time"),
            ("notify", "send a test notification"),
        )
    }
    for command in commands.values():
        command.add_argument("id", metavar="SCHEDULE", help=_KEY)
    _define_edit(commands["edit"])
    commands["run"].add_argument("--detach", action="store_true", help="return at once")
    option = commands["backfill"].add_argument
    option("--from", "--start", dest="first", metavar="DATE", required=True, help="the first day, or a time")
    option("--to", "--end", dest="last", metavar="DATE", required=True, help="the last day, or a time")
    option("--dry-run", action="store_true", help="list the ticks, and run none")
    for verb, summary in (
        ("pause", "stop schedules from firing, and drop the ticks that wait"),
        ("resume", "let schedules fire again"),
        ("remove", "remove schedules; their runs stay"),
    ):
        handle(add(verb, help=summary), f"schedule.{verb}").add_argument(
            "ids", metavar="SCHEDULE", nargs="+", help=_KEY
        )
    upcoming = handle(add("next", help="print when a cron expression would fire"), "schedule.upcoming")
    upcoming.add_argument("cron", metavar="EXPR")
    upcoming.add_argument("--timezone", metavar="TZ", help="default: yours")
    upcoming.add_argument("--after", metavar="TIME", help="default: now")
    upcoming.add_argument("--count", type=int, default=5, metavar="N", help="default: 5")
    importing = handle(add("import", help="bring over Jupyter Scheduler's definitions, paused"), "schedule.bring_over")
    importing.add_argument(
        "database", metavar="FILE", nargs="?", help="default: scheduler.sqlite in Jupyter's data folder"
    )
    importing.add_argument("--staging", metavar="DIR", help="default: scheduler_staging_area beside FILE")
    mail = handle(
        add("mail", help="set the mail server for config.ini's contacts, from a prompt or stdin"), "schedule.mail"
    )
    mail.add_argument("--off", action="store_true", help="forget it")


def _define_add(parser: argparse.ArgumentParser) -> None:
    add_request_arguments(parser)
    _define_settings(parser)
    parser.add_argument("--paused", action="store_true", help="do not let it fire yet")


def _define_edit(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--target", help="run this instead, as after a move")
    add("-p", "--parameter", nargs=2, metavar=("NAME", "VALUE"), action="append", default=[], help="set a parameter")
    add("-k", "--kernel", help="run on this kernel, not the notebook's own")
    add("--engine", help="local, dask://HOST:PORT or the name of a runtime")
    add("--unset", metavar="NAME", action="append", default=[], help="drop a parameter, a variable or an option")
    _define_settings(parser)


def _define_settings(parser: argparse.ArgumentParser) -> None:
    switch = argparse.BooleanOptionalAction
    add = parser.add_argument_group("trigger", "One of the first three.").add_argument
    add("--cron", metavar="EXPR", help="five fields, as in '0 6 * * MON-FRI', or @daily and the like")
    add("--files", metavar="GLOB", help="when files that match, or any in this folder, arrive; quote it")
    add("--after", metavar="TARGET", help="when this target succeeds")
    add("--timezone", metavar="TZ", help="default: yours")
    add("--settle", type=seconds, metavar="TIME", help="how long a file must stay the same (default: 5s)")
    add("--overlap", choices=("queue", "skip", "allow"), help="if the last run is under way (default: queue one)")
    add("--missed", choices=("latest", "all", "none"), help="which ticks to run after a downtime (default: latest)")
    add = parser.add_argument_group("notifications").add_argument
    add("--notify", metavar="URL", action="append", default=[], help="an Apprise URL, or - to read one from stdin")
    add("--on", choices=("failure", "recovery", "success"), action="append", help="default: failure and recovery")
    add("--slow-after", type=seconds, metavar="TIME", help="also tell of a run that takes longer")
    add("--attach-report", action=switch, help="attach the notebook as HTML")
    add = parser.add_argument
    add("--name", help="default: the target's")
    add("--deployed", action=switch, help="run the current deployed version, not the working files")
    add("-e", "--variable", nargs=2, metavar=("NAME", "VALUE"), action="append", default=[], help="set a variable")
    add("-o", "--output", metavar="OUT", action="append", help="also save as .ipynb or .html; {date} is the tick's")
    add("--hide-code", action=switch, help="hide the code in that copy")
    add("--changed", action=switch, help="reuse the results of steps for which nothing has changed")
    add("--hold", action=switch, help="keep the kernel of a step that fails")
    add("--timeout", type=seconds, metavar="TIME", help="fail a step that takes longer")
    add("--cell-timeout", type=seconds, metavar="TIME", help="fail a cell that takes longer")
    add("--workers", type=int, metavar="N", help="how many steps may run at once")
    add("--keep-runs", type=int, metavar="N", help="delete its runs before the last N")
    add("--keep-days", type=float, metavar="N", help="delete its runs after N days")


def define_deploy(parser: argparse.ArgumentParser) -> None:
    add_request_arguments(parser)
    parser.add_argument("-m", "--reason", default="", help="why, for the list of versions")
    parser.add_argument(
        "--test", action="store_true", help="run it first, with any parameters; deploy if that succeeds"
    )
    handle(parser, "deploy.deploy")


def define_versions(parser: argparse.ArgumentParser) -> None:
    add = subcommands(parser)
    listing = handle(add("list", help="list a target's versions, and what has changed since"), "deploy.list_versions")
    back = handle(add("rollback", help="make another version current"), "deploy.roll_back")
    download = handle(add("download", help="save a version as a zip file"), "deploy.download")
    for command in (listing, back, download):
        command.add_argument("target", metavar="TARGET")
    back.add_argument("number", metavar="VERSION", type=int, nargs="?", help="default: the one before the current")
    download.add_argument("number", metavar="VERSION", type=int, nargs="?", help="default: the current")
    download.add_argument("-o", "--output", metavar="FILE", help="default: NAME-vVERSION.zip")
