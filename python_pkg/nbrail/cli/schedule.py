"""`nbrail schedule`."""

import os
from datetime import UTC, datetime
lazy from argparse import Namespace
lazy from typing import Any

lazy from jupyter_core.paths import jupyter_data_dir

from nbrail.errors import BadInput
from nbrail.process import location
from nbrail.process.caller import this_caller
from nbrail.service.client import Client

from .output import (
    answer,
    local_time,
    one_or_all,
    print_facts,
    print_json,
    print_notice,
    print_out,
    print_table,
    read_secret,
    short_path,
    status_mark,
    styled,
)
from .request import request_from
from .runs import call_for_each
from .schedule_settings import edited, facts_of, with_options
lazy from .progress import progress_for_stderr
lazy from .run import report


def add(arguments: Namespace) -> int:
    blank = {"request": request_from(arguments), "notify": {}, "env": {}}
    with Client() as client:
        code = _put(client, with_options(blank, arguments), arguments)
        asked = {"target": arguments.target, "caller": this_caller()}
        if arguments.deployed is None and client.call("deployments", **asked)["versions"]:
            print_notice("It runs the working files. To run the deployed version, edit it with --deployed.")
    return code


def edit(arguments: Namespace) -> int:
    with Client() as client:
        schedule = client.call("get_schedule", id=arguments.id)
        return _put(client, edited(schedule, arguments), arguments, id=schedule["id"])


def _put(client: Client, settings: Any, arguments: Namespace, **which: str) -> int:
    schedule = client.call("put_schedule", settings=settings, caller=this_caller(), **which)
    if location.is_embedded():
        schedule["notices"].append("It fires only while a service runs, and NBRAIL_SERVICE=0 starts none.")
    return _show(schedule, arguments)


def list_schedules(arguments: Namespace) -> int:
    with Client() as client:
        schedules = client.call("list_schedules", wanted={})
    if arguments.json:
        print_json(schedules)
    elif schedules:
        heading = [styled(title, "dim") for title in ("ID", "NAME", "WHEN", "NEXT", "RUNS", "RECENT")]
        rows = [
            [each["id"], each["name"], _when(each), _next(each), _follows(each), _strip(each)] for each in schedules
        ]
        print_table([heading, *rows])
    else:
        print_out("No schedules yet. Add one with `nbrail schedule add TARGET --cron '0 6 * * *'`.")
    return 0


def show(arguments: Namespace) -> int:
    with Client() as client:
        return _show(client.call("get_schedule", id=arguments.id), arguments)


def pause(arguments: Namespace) -> int:
    return _for_each(arguments, "Paused", "pause_schedule", paused=True)


def resume(arguments: Namespace) -> int:
    return _for_each(arguments, "Resumed", "pause_schedule", paused=False)


def remove(arguments: Namespace) -> int:
    return _for_each(arguments, "Removed", "remove_schedule")


def run(arguments: Namespace) -> int:
    _need_service()
    with Client() as client:
        tick = client.call("run_schedule", id=arguments.id)
        if tick["run"] and not arguments.detach:
            progress = progress_for_stderr()
            try:
                ended = client.wait(tick["run"], progress.update)
            finally:
                progress.clear()
            return report(ended, arguments.json)
    return answer(arguments, tick, tick["run"] or "It will start once the run under way has ended.")


def backfill(arguments: Namespace) -> int:
    _need_service()
    with Client() as client:
        ticks = client.call(
            "backfill", id=arguments.id, first=arguments.first, last=arguments.last, dry_run=arguments.dry_run
        )
    if early := sum(datetime.fromisoformat(tick["time"]) > datetime.now(UTC) for tick in ticks):
        print_notice(f"Ticks that are still to come, and will run again at their time: {early}.")
    queued = f"Ticks queued: {len(ticks)}. Follow them with `nbrail schedule show`; pausing drops those that wait."
    return answer(arguments, ticks, "\n".join(tick["time"] for tick in ticks) if arguments.dry_run else queued)


def notify(arguments: Namespace) -> int:
    with Client() as client:
        client.call("test_notifications", id=arguments.id)
    return _say("Sent.", arguments)


def mail(arguments: Namespace) -> int:
    with Client() as client:
        client.call(
            "set_mail", url=None if arguments.off else read_secret("URL, as in mailtos://user:password@example.org")
        )
    return _say(f"The contacts in config.ini get {'no ' * arguments.off}mail from now on.", arguments)


def upcoming(arguments: Namespace) -> int:
    with Client() as client:
        asked = {name: getattr(arguments, name) for name in ("cron", "after", "count")}
        preview = client.call("preview_cron", **asked, timezone=arguments.timezone, tz_variable=os.environ.get("TZ"))
    times = [datetime.fromisoformat(each) for each in preview["times"]]
    lines = [f"{preview['words']} ({preview['timezone']})", *(f"  {each:%a} {each}" for each in times)]
    return answer(arguments, [each.isoformat() for each in times], "\n".join(lines))


def bring_over(arguments: Namespace) -> int:
    database = os.path.abspath(arguments.database or os.path.join(jupyter_data_dir(), "scheduler.sqlite"))
    staging = os.path.abspath(arguments.staging or os.path.join(os.path.dirname(database), "scheduler_staging_area"))
    with Client() as client:
        outcome = client.call("import_definitions", database=database, staging=staging, caller=this_caller())
    for problem in outcome["left"]:
        print_notice(f"Not imported: {problem}")
    if arguments.json:
        print_json(outcome)
    else:
        print_table([[each["id"], each["name"], _when(each)] for each in outcome["imported"]])
        print_out(f"Imported, paused: {len(outcome['imported'])}. Start each with `nbrail schedule resume`.")
    return 0


def _for_each(arguments: Namespace, done: str, method: str, **more: object) -> int:
    schedules = call_for_each(arguments.ids, "get_schedule", method, **more)
    return answer(arguments, one_or_all(schedules), "\n".join(f"{done} {each['name']}" for each in schedules))


def _show(schedule: Any, arguments: Namespace) -> int:
    print_notice(*schedule["notices"])
    if arguments.json:
        print_json(schedule)
        return 0
    request = schedule["request"]
    print_out(styled(schedule["name"], "bold"))
    facts = [("Schedule", schedule["id"]), ("Target", short_path(request["target"])), ("Runs", _follows(schedule))]
    facts += [("When", _when(schedule)), ("Next", _next(schedule))]
    print_facts([*facts, *facts_of(schedule)])
    if schedule["ticks"]:
        print_out("")
        print_table([_tick_line(tick) for tick in reversed(schedule["ticks"])], "  ")
    return 0


def _tick_line(tick: Any) -> list[str]:
    notes = " ".join([*map(short_path, tick["files"][:3]), *tick["notes"]])
    return [
        status_mark(tick["status"], tick["status"]),
        local_time(tick["time"]),
        tick["cause"],
        tick["run"] or "",
        notes,
    ]


def _when(schedule: Any) -> str:
    return f"{schedule['when']} ({schedule['timezone']})" if schedule["cron"] else str(schedule["when"])


def _next(schedule: Any) -> str:
    """On the schedule's own clock, as its cron expression is."""
    if schedule["paused"]:
        return "paused"
    return datetime.fromisoformat(schedule["next_at"]).isoformat(" ", "minutes") if schedule["next_at"] else ""


def _follows(schedule: Any) -> str:
    if schedule["definition"]:
        return "a staged copy"
    return f"version {schedule['version']}" if schedule["deployed"] else "the working files"


def _strip(schedule: Any) -> str:
    return "".join(status_mark(tick["status"]) for tick in schedule["ticks"])


def _say(text: str, arguments: Namespace) -> int:
    return answer(arguments, {"message": text}, text)


def _need_service() -> None:
    if location.is_embedded():
        raise BadInput("Schedules run in the background service, which NBRAIL_SERVICE=0 turns off.")
