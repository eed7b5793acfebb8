"""`nbrail runs`."""

import json
import mmap
import os
import shutil
import sys
lazy from argparse import Namespace
lazy from typing import Any

from nbrail.errors import BadInput, NotFound
from nbrail.process.caller import this_caller
from nbrail.service.client import Client

from .output import (
    answer,
    confirmed,
    duration,
    elapsed,
    failure_lines,
    local_time,
    one_or_all,
    print_facts,
    print_json,
    print_out,
    print_table,
    short_path,
    status_mark,
    step_line,
    styled,
)

_ALL = 1_000_000
_PREVIEWED = 50


def list_runs(arguments: Namespace) -> int:
    limit = arguments.limit if arguments.limit is not None else _ALL if arguments.json else 20
    with Client() as client:
        runs = client.call("list_runs", wanted={"status": arguments.status, "search": arguments.search, "limit": limit})
    if arguments.json:
        print_json(runs)
    elif runs:
        heading = [styled(title, "dim") for title in ("ID", "STATUS", "NAME", "DONE", "STARTED", "TIME")]
        rows = [[run["id"], _status(run), run["name"], _cells(run), _started(run), _took(run)] for run in runs]
        print_table([heading, *rows])
    else:
        filtered = arguments.status or arguments.search
        print_out("No run matches." if filtered else "No runs yet. Start one with `nbrail run NOTEBOOK`.")
    return 0


def show(arguments: Namespace) -> int:
    with Client() as client:
        runs = [client.call("get_run", id=run_id) for run_id in arguments.ids or [latest_id(client)]]
    if arguments.json:
        print_json(one_or_all(runs))
    for run in () if arguments.json else runs:
        _show_run(run)
    return 0


def logs(arguments: Namespace) -> int:
    if arguments.follow and arguments.json:
        raise BadInput("--follow cannot give one JSON document. Leave out --json.")
    if arguments.tail is not None and (arguments.follow or arguments.tail < 1):
        raise BadInput("--tail takes a number above zero, and does not go with --follow.")
    with Client() as client:
        run = client.call("get_run", id=arguments.id or latest_id(client))
        if arguments.follow:
            client.wait(run["id"], on_log=lambda _, text: print(text, end="", flush=True))
            return 0
    paths = {step["name"]: step["log"] for step in run["steps"] if step["log"] and os.path.exists(step["log"])}
    texts = {}
    for name, path in paths.items():
        with open(path, encoding="utf-8", errors="replace", newline="") as log:
            log.seek(_start_of_tail(path, arguments.tail) if arguments.tail else 0)
            if arguments.json:
                texts[name] = log.read()
            else:
                if run["is_pipeline"]:
                    print_out(styled(f"══ {name} ══", "bold"))
                shutil.copyfileobj(log, sys.stdout)
    if arguments.json:
        print_json(texts)
    return 0


def _start_of_tail(path: str, lines: int) -> int:
    if not (position := os.path.getsize(path)):
        return 0
    with open(path, "rb") as file, mmap.mmap(file.fileno(), position, access=mmap.ACCESS_READ) as content:
        while lines and position:
            position, lines = content.rfind(b"\n", 0, position - 1) + 1, lines - 1
    return position


def stop(arguments: Namespace) -> int:
    runs = call_for_each(arguments.ids, "get_run", "change_run", change={"status": "stopped"})
    lines = (f"{status_mark(run['status'])} {run['id']} {run['status']}" for run in runs)
    return answer(arguments, one_or_all(runs), "\n".join(lines))


def delete(arguments: Namespace) -> int:
    runs = call_for_each(arguments.ids, "get_run", "delete_run")
    return answer(arguments, one_or_all(runs), "\n".join(f"Deleted {run['id']}" for run in runs))


def prune(arguments: Namespace) -> int:
    rule = {name: getattr(arguments, name) for name in ("keep_runs", "keep_days", "target", "status")}
    with Client() as client:
        found = client.call("prunable", rule=rule, caller=this_caller())
        runs = found["runs"]
        amount = f"{len(runs):,} run{'s' * (len(runs) != 1)}, {found['bytes'] / 1e6:,.1f} MB"
        if not arguments.json:
            print_table([[run["id"], _status(run), run["name"], _started(run)] for run in runs[-_PREVIEWED:]])
            if len(runs) > _PREVIEWED:
                print_out(f"Those are the latest {_PREVIEWED}. --json lists them all.")
        found["deleted"] = bool(runs) and (arguments.yes or confirmed(f"Delete {amount}?"))
        if found["deleted"]:
            client.call("delete_runs", ids=[run["id"] for run in runs])
    spared = f"That is {amount}. Nothing was deleted; --yes does it." if runs else "There is nothing to delete."
    return answer(arguments, found, f"Deleted {amount}." if found["deleted"] else spared)


def call_for_each(keys: list[str], lookup: str, method: str, **arguments: object) -> list[Any]:
    with Client() as client:
        # All are looked up first, so that a mistyped id changes nothing.
        ids = dict.fromkeys(client.call(lookup, id=key)["id"] for key in keys)
        return [client.call(method, id=each, **arguments) for each in ids]


def latest_id(client: Client) -> str:
    if not (runs := client.call("list_runs", wanted={"limit": 1})):
        raise NotFound("There are no runs yet.")
    return str(runs[0]["id"])


def _show_run(run: Any) -> None:
    print_out(f"{styled(run['name'], 'bold')}  {_status(run)}")
    facts = [("Run", run["id"]), ("Target", short_path(run["target"])), ("Started", _started(run))]
    facts += [("Time", _took(run)), ("Done", _cells(run)), *(("Output", path) for path in run["outputs"])]
    facts += [
        ("Parameter", f"{name} = {json.dumps(value, ensure_ascii=False)}") for name, value in run["params"].items()
    ]
    origin = run["origin"] or {}
    facts += [("Schedule", origin.get("schedule")), ("Tick", origin.get("tick") and local_time(origin["tick"]))]
    facts += [("Version", str(origin.get("version") or ""))]
    facts += [("Resumes", run["resumed_from"]), *(("Held", hold["name"]) for hold in run["holds"])]
    facts += [("Notice", notice) for notice in run["notices"]]
    print_facts(facts)
    if run["is_pipeline"]:
        print_out("")
        print_table([step_line(step) for step in run["steps"]], "  ")
    for step in () if run["is_pipeline"] else run["steps"]:
        print_out(f"\n{styled(step['name'], 'bold')}  {_status(step)}")
        slowest = sorted(step["cell_times"], key=lambda cell: -cell["seconds"])[:3]
        current = step["current_cell"]
        print_facts(
            [
                ("Kernel", step["kernel"] and f"{step['kernel']}{', warm' if step['warm'] else ''}"),
                ("Preloaded", ", ".join(step["preloaded"])),
                ("At", current and f"cell {current['cell']}: {current['first_line']}"),
                ("Slowest", ", ".join(f"cell {cell['cell']} ({duration(cell['seconds'])})" for cell in slowest)),
                ("Peak memory", step["peak_memory"] and f"{step['peak_memory'] / 1e6:,.0f} MB"),
                ("Notebook", step["notebook"]),
                ("Log", step["log"]),
            ]
        )
    if failure := failure_lines(run):
        print_out("\n".join(failure))


def _status(record: Any) -> str:
    return status_mark(record["status"], record["status"])


def _cells(run: Any) -> str:
    unit = "steps" if run["is_pipeline"] else "cells"
    return f"{run[f'completed_{unit}']}/{run[f'total_{unit}']} {unit}"


def _started(run: Any) -> str:
    return local_time(run["started_at"] or run["created_at"])


def _took(run: Any) -> str:
    return "" if (seconds := elapsed(run)) is None else duration(seconds)
