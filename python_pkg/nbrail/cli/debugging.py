"""`nbrail runs resume`, `debug`, `release` and `diff`."""

import sys
from argparse import Namespace
from typing import Any
lazy import difflib

from nbrail.errors import BadInput
from nbrail.process.caller import current_umask, this_caller
from nbrail.service.client import Client

from .kedro import save_node
from .output import (
    answer,
    confirmed,
    duration,
    failure_lines,
    plain,
    print_json,
    print_out,
    print_table,
    short_path,
    styled,
)
from .run import report, run_to_end
from .runs import latest_id
lazy from .console import open_console

_OUTPUT_LINES = 12


def resume(arguments: Namespace) -> int:
    with Client() as client:
        run_id = arguments.id or latest_id(client)
        options = {"id": run_id, "trust_unobserved": arguments.trust_unobserved or _confirm_trust(client, run_id)}
        return report(run_to_end(client, "resume", options, arguments.log_output), arguments.json)


def _confirm_trust(client: Client, run_id: str) -> bool:
    """Ask whether to reuse the steps whose file access was not traced. Without a terminal they run again."""
    if not sys.stdin.isatty():
        return False
    steps = client.call("preview_resume", id=run_id, caller=this_caller())["steps"]
    names = ", ".join(step["name"] for step in steps if step["untrusted"])
    return bool(names) and confirmed(f"nbrail could not trace the files of {names}. Reuse that work anyway?")


def release(arguments: Namespace) -> int:
    with Client() as client:
        counts = {run_id: client.call("release", id=run_id) for run_id in arguments.ids}
    lines = (f"{run_id}: {count or 'no'} kernel{'s' * (count != 1)} released" for run_id, count in counts.items())
    return answer(arguments, counts, "\n".join(lines))


def debug(arguments: Namespace) -> int:
    with Client() as client:
        run = client.call("get_run", id=arguments.id or latest_id(client))
        step = _chosen_step(run, arguments.step)
        where = {"id": run["id"], "step": step["id"]}
        if not any(hold["step"] == step["id"] for hold in run["holds"]):
            if step["kind"] == "node":
                path = str(save_node(client.call("notebook_of_step", **where, caller=this_caller())))
            else:
                path = client.call("reproduce", **where, umask=current_umask(), root=None)
            print_out(
                "No kernel is held; `nbrail run --hold` keeps one. "
                f"This notebook sets up the run again:\n  {short_path(path)}"
            )
            return 0
        connection_file = client.call("held_kernel", **where)["connection_file"]
        print_out("\n".join(failure_lines({**run, "steps": [step]})))
        banner = "This is the kernel that failed. %debug opens the traceback. Ctrl-D leaves it held.\n"
        banner += f"Then: nbrail runs resume {run['id']}\n"
        if not sys.stdin.isatty():
            raise BadInput(f"The console needs a terminal. Any Jupyter client can connect with {connection_file}")
        open_console(connection_file, banner, lambda: client.call("interrupt_held", **where))
    return 0


def _chosen_step(run: Any, name: str | None) -> Any:
    held = {hold["step"] for hold in run["holds"]}
    steps = [
        step
        for step in run["steps"]
        if (step["name"] == name if name else step["status"] in ("failed", "stopped", "interrupted"))
    ]
    if not steps:
        raise BadInput(f"Run {run['id']} has no step {name!r}." if name else f"No step of run {run['id']} has failed.")
    return next((step for step in steps if step["id"] in held), steps[0])


def diff(arguments: Namespace) -> int:
    *first, second = arguments.ids
    if len(first) > 1:
        raise BadInput("Give two runs, or one to compare with the last success before it.")
    with Client() as client:
        comparison = client.call("compare", first=next(iter(first), None), second=second)
    if arguments.json:
        print_json(comparison)
        return 0
    print_table(
        [
            [mark, run["id"], run["name"], run["status"]]
            for mark, run in (("-", comparison["first"]), ("+", comparison["second"]))
        ]
    )
    _print_differences("Parameters", comparison["params"])
    _print_differences("Packages", comparison["packages"])
    for step in comparison["steps"]:
        print_out(
            f"\n{styled(step['name'], 'bold')}  {_change(step['first_status'], step['second_status'])}  {_times(step)}"
        )
        if comparison["second"]["is_pipeline"]:
            _print_differences("Parameters", step["params"])
        _print_differences("Returned", step["returns"])
        _print_diff(step["code_diff"])
        for cell in step["cells"]:
            print_out(
                f"  cell {cell['second'] or cell['first']}  {_times(cell)}  {styled(cell['first_line'][:60], 'dim')}"
            )
            _print_diff(cell["code_diff"])
            if cell["first_outputs"] or cell["second_outputs"]:
                _print_diff(["@@ outputs @@", *_output_diff(cell["first_outputs"], cell["second_outputs"])])
    return 0


def _change(first: str | None, second: str | None, absent: str = "none") -> str:
    return str(first or "") if first == second else f"{first or absent} → {second or absent}"


def _times(record: Any) -> str:
    first, second = (
        None if record[key] is None else duration(record[key]) for key in ("first_seconds", "second_seconds")
    )
    return _change(first, second)


def _print_differences(title: str, differences: list[Any]) -> None:
    if differences:
        print_out(title)
        absent = "default" if title == "Parameters" else "none"
        print_table([[each["name"], _change(each["first"], each["second"], absent)] for each in differences], "  ")


def _print_diff(lines: list[str]) -> None:
    for line in lines:
        print_out("    " + styled(line, {"-": "red", "+": "green"}.get(line[:1], "dim")))


def _output_diff(first: list[Any], second: list[Any]) -> list[str]:
    lines = [
        line for line in difflib.unified_diff(_as_text(first), _as_text(second), n=0, lineterm="") if line[:2] != "@@"
    ][2:]
    more = [f"and {len(lines) - _OUTPUT_LINES} more lines"] if len(lines) > _OUTPUT_LINES else []
    return lines[:_OUTPUT_LINES] + more or ["A picture or other rich output differs."]


def _as_text(outputs: list[Any]) -> list[str]:
    texts = (
        each.get("text")
        or each.get("data", {}).get("text/plain")
        or f"{each.get('ename', '')}: {each.get('evalue', '')}"
        for each in outputs
    )
    return [line for text in texts for line in plain(text).splitlines()]
