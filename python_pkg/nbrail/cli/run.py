"""`nbrail run`."""

import signal
import sys
lazy from argparse import Namespace
lazy from typing import Any

from nbrail.errors import BadInput
from nbrail.process import location
from nbrail.process.caller import this_caller
from nbrail.service.client import Client

from .main import INTERRUPTED
from .output import (
    answer,
    duration,
    elapsed,
    failure_lines,
    print_json,
    print_notice,
    print_out,
    print_table,
    short_path,
    status_mark,
    styled,
    write,
)
from .progress import progress_for_stderr
from .request import request_from

_OPTIONS = ("output", "hide_code", "in_place", "name", "timeout", "cell_timeout", "workers", "changed", "hold")


def run(arguments: Namespace) -> int:
    request = request_from(arguments) | {name: getattr(arguments, name) for name in _OPTIONS}
    if (arguments.detach or arguments.hold) and location.is_embedded():
        option = "--detach" if arguments.detach else "--hold"
        raise BadInput(f"{option} needs the background service, which NBRAIL_SERVICE=0 turns off.")
    if arguments.hold and arguments.engine not in (None, "local"):
        raise BadInput("--hold keeps a kernel of this machine. Run the step here to hold it, without --engine.")
    with Client() as client:
        if arguments.dry_run:
            return _report_plan(client.call("preview", request=request, caller=this_caller()), arguments.json)
        if not arguments.detach:
            return report(run_to_end(client, "start_run", {"request": request}, arguments.log_output), arguments.json)
        started = client.call("start_run", request=request, caller=this_caller())
    print_notice(*started["notices"])
    return answer(arguments, started, started["id"])


def run_to_end(client: Client, method: str, call: dict[str, object], log_output: bool = False) -> Any:
    """Shows progress meanwhile. Ctrl-C and SIGTERM stop the run."""
    progress = progress_for_stderr()
    run_id = None
    stop_wanted = False

    def stop(*_: object) -> None:
        nonlocal stop_wanted
        stop_wanted = True
        signal.signal(signal.SIGINT, signal.default_int_handler)  # A second Ctrl-C leaves without waiting.
        if run_id:
            client.call("change_run", id=run_id, change={"status": "stopped"})

    handlers = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        run_id = client.call(method, **call, caller=this_caller())["id"]
        if stop_wanted:
            stop()
        return client.wait(run_id, progress.update, progress.log if log_output else None)
    finally:
        progress.close()
        for number, handler in handlers.items():
            signal.signal(number, handler)


def _report_plan(run: Any, as_json: bool) -> int:
    print_notice(*run["notices"])
    if as_json:
        print_json(run)
        return 0
    verbs = {"pending": "run", "cached": "reuse", "skipped": "skip", "failed": "fail", "succeeded": "skip"}
    reasons = [(step["error"] or {}).get("message") or step["reason"] or "" for step in run["steps"]]
    rows = zip(run["steps"], reasons, strict=True)
    print_table([[verbs[step["status"]], step["name"], styled(reason, "dim")] for step, reason in rows])
    return 0


def _tally(run: Any) -> str:
    if not run["is_pipeline"]:
        return (
            f"{run['completed_cells']} of {run['total_cells']} cells"
            if run["steps"][0]["kind"] == "notebook"
            else "script"
        )
    statuses = [step["status"] for step in run["steps"]]
    return ", ".join(f"{statuses.count(status)} {status}" for status in dict.fromkeys(statuses)) or "no steps"


def report(run: Any, as_json: bool) -> int:
    if failure := failure_lines(run):
        write(sys.stderr, "\n".join(failure))
    if as_json:
        print_json(run)
    else:
        took = "" if (seconds := elapsed(run)) is None else f" in {duration(seconds)}"
        print_out(f"{status_mark(run['status'])} {run['name']} {run['status']}{took}: {_tally(run)}, run {run['id']}")
        own_file = None if run["is_pipeline"] else run["steps"][0]["notebook"] or run["steps"][0]["log"]
        for path in run["outputs"] or filter(None, [own_file]):
            print_out(f"  {short_path(path)}")
        if run["engine_url"]:
            print_out(f"  {run['engine_url']}")
        if run["holds"]:
            print_out(f"The kernel that failed is held. To look inside:\n  nbrail runs debug {run['id']}")
        if run["holds"] or (run["is_pipeline"] and run["status"] != "succeeded" and not run["missing_links"]):
            print_out(f"To go on after a fix, keeping what has succeeded:\n  nbrail runs resume {run['id']}")
    return {"succeeded": 0, "failed": 1}.get(run["status"], INTERRUPTED)
