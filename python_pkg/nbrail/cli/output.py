"""Text for terminals and pipes."""

import json
import os
import re
import sys
lazy from argparse import Namespace
lazy from datetime import UTC, datetime
lazy from typing import Any, TextIO

lazy from .secret_prompt import prompt_for_secret

_CODES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "blue": 34}
_STATUS_STYLES = {
    "succeeded": ("✓", "green"),
    "cached": ("✓", "green"),
    "failed": ("✗", "red"),
    "stopped": ("■", "yellow"),
    "interrupted": ("!", "yellow"),
    "refused": ("✗", "red"),
    "missed": ("·", "yellow"),
    "running": ("●", "blue"),
}
_FAILURES_SHOWN = 5
_COLOUR = r"\x1b\[[0-9;]*m"


def is_terminal(stream: TextIO) -> bool:
    return stream.isatty() and os.environ.get("TERM") != "dumb"


def styled(text: str, style: str) -> str:
    return f"\x1b[{_CODES[style]}m{text}\x1b[0m"


def status_mark(status: str, text: str = "") -> str:
    mark, style = _STATUS_STYLES.get(status, ("○", "dim"))
    return styled(f"{mark} {text}" if text else mark, style)


def plain(text: str) -> str:
    return re.sub(_COLOUR, "", text)


def write(stream: TextIO, text: str, end: str = "\n") -> None:
    """A line. Colours stay only on a terminal, and no other control character reaches it."""
    coloured = is_terminal(stream) and not os.environ.get("NO_COLOR")
    text = re.sub(r"\x1b(?!\[[0-9;]*m)|[\x00-\x08\x0b-\x1a\x1c-\x1f\x7f-\x9f]", "", text if coloured else plain(text))
    _write_line(stream, text.encode(stream.encoding, "replace").decode(stream.encoding), end)


def _write_line(stream: TextIO, text: str, end: str = "\n") -> None:
    try:
        stream.write(text + end)
        stream.flush()
    except BrokenPipeError:  # As under `| head`. The command goes on, since its exit code still counts.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def print_out(text: str) -> None:
    write(sys.stdout, text)


def print_error(message: str) -> None:
    for line in message.splitlines():
        write(sys.stderr, f"{styled('Error:', 'red')} {line}")


def print_notice(*messages: str) -> None:
    for message in messages:
        write(sys.stderr, f"{styled('Notice:', 'yellow')} {message}")


def print_json(document: Any) -> None:
    _write_line(sys.stdout, json.dumps(document, indent=2 if sys.stdout.isatty() else None))


def answer(arguments: Namespace, document: Any, text: str) -> int:
    """The document under --json, and otherwise the text. Gives the exit code."""
    if arguments.json:
        print_json(document)
    else:
        print_out(text)
    return 0


def one_or_all(documents: list[Any]) -> Any:
    return documents[0] if len(documents) == 1 else documents


def print_facts(facts: list[tuple[str, Any]]) -> None:
    print_table([[styled(label.ljust(11), "dim"), value] for label, value in facts if value], "  ")


def read_secret(prompt: str) -> str:
    """Never an argument, which other users and the shell's history would see."""
    if sys.stdin.isatty():
        return prompt_for_secret(prompt)
    return sys.stdin.read().removesuffix("\n").removesuffix("\r")


def confirmed(question: str) -> bool:
    """False where there is nobody to ask."""
    if not sys.stdin.isatty():
        return False
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def print_table(rows: list[list[str]], indent: str = "") -> None:
    widths = [max(len(plain(cell)) for cell in column) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = (cell + " " * (width - len(plain(cell))) for cell, width in zip(row, widths, strict=True))
        print_out(indent + "  ".join(cells).rstrip())


def duration(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds:.2f} s" if seconds < 10 else f"{seconds:.0f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def local_time(moment: str) -> str:
    return f"{datetime.fromisoformat(moment).astimezone():%Y-%m-%d %H:%M:%S}"


def elapsed(record: Any) -> float | None:
    """How long a run or step took, or has taken so far."""
    if not record["started_at"]:
        return None
    end = datetime.fromisoformat(record["ended_at"]) if record["ended_at"] else datetime.now(UTC)
    return (end - datetime.fromisoformat(record["started_at"])).total_seconds()


def short_path(path: str) -> str:
    here = os.getcwd().rstrip("/") + "/"
    return path.removeprefix(here)


def step_line(step: Any) -> list[str]:
    """The columns that say how a step of a pipeline has ended, or is doing."""
    took = "" if (seconds := elapsed(step)) is None else duration(seconds)
    error = step["error"]
    detail = f"{error['name']}: {error['message']}".partition("\n")[0] if error else step["reason"]
    returned = ", ".join(f"{name} = {json.dumps(value, ensure_ascii=False)}" for name, value in step["returns"].items())
    notes = [f"attempt {step['attempt']}" if step["attempt"] > 1 else "", returned[:80], detail and detail[:160]]
    return [
        status_mark(step["status"], step["status"].ljust(9)),
        step["name"],
        took,
        styled("  ".join(filter(None, notes)), "dim"),
    ]


def failure_lines(run: Any) -> list[str]:
    """For each failed step: the cell, its source and the traceback."""
    lines = []
    failed = [step for step in run["steps"] if step["error"]]
    for step in failed[:_FAILURES_SHOWN]:
        error = step["error"]
        where = f" at cell {error['cell']}" if error["cell"] else ""
        title = f"{step['name']} ({short_path(step['file'])})" if run["is_pipeline"] else short_path(step["file"])
        lines += ["", styled(f"{title} failed{where}", "bold")]
        source = (error["source"] or "").splitlines()
        lines += [f"{styled(f'{number:>4} │', 'dim')} {line}" for number, line in enumerate(source, 1)]
        traceback = "\n".join(error["traceback"]).strip("\n")
        lines += ["", traceback] if traceback else [""]
        if error["name"] not in plain(traceback):
            lines.append(f"{styled(error['name'], 'red')}: {error['message']}")
    if len(failed) > _FAILURES_SHOWN:
        lines += [
            "",
            f"{len(failed) - _FAILURES_SHOWN} more steps failed. See them with `nbrail runs show {run['id']}`.",
        ]
    for error in (run["error"] or "").splitlines():
        lines += ["", f"{styled('Error:', 'red')} {error}"]
    if failed and (version := (run["origin"] or {}).get("version")):
        lines += ["", f"This ran version {version}. A fix to its code must be deployed before you resume."]
    return [*lines, ""] if lines else []
