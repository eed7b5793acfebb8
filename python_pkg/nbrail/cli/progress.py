"""Shows a run going by: live lines on a terminal, plain ones in a pipe."""

import os
import re
import sys
import time
lazy from typing import Any

from .output import duration, elapsed, is_terminal, print_notice, step_line, styled, write

_BAR_WIDTH = 20
_UNDER_WAY = ("pending", "queued", "running")


class Progress:
    """A line for each step of a pipeline that ends, or for each cell of a lone notebook."""

    def __init__(self) -> None:
        self._notices_shown = 0
        self._cells_shown = 0
        self._steps_shown: set[int] = set()
        self._partial_lines: dict[int, str] = {}
        self._is_unbuffered = self._is_line_open = False

    def update(self, run: Any) -> None:
        self._is_unbuffered = not (run["is_pipeline"] or self._partial_lines or is_terminal(sys.stderr))
        for step in run["steps"] if self._partial_lines else ():
            if step["id"] in self._partial_lines and step["status"] not in _UNDER_WAY:
                self.log(step["id"], "\n")
        for notice in run["notices"][self._notices_shown :]:
            self.clear()
            print_notice(notice)
        self._notices_shown = len(run["notices"])
        if lines := self._ended_steps(run) if run["is_pipeline"] else self._ended_cells(run["steps"][0]):
            self.clear()
            write(sys.stderr, "\n".join(lines))

    def log(self, step_id: int, text: str) -> None:
        """Show log text of a step. An unterminated line is buffered if other output could interrupt it."""
        if self._is_unbuffered:
            for segment in re.findall(r"[^\r]*\r?", text):
                write(sys.stderr, segment, end="\r" if segment.endswith("\r") else "")
            self._is_line_open = not text.endswith("\n")
            return
        *lines, partial_line = (self._partial_lines.pop(step_id, "") + text).split("\n")
        if partial_line:
            self._partial_lines[step_id] = _drop_overwritten_text(partial_line)
        if lines:
            self.clear()
            write(sys.stderr, "\n".join(map(_drop_overwritten_text, lines)))

    def clear(self) -> None:
        """Move the cursor to the start of an empty line."""
        if self._is_line_open:
            write(sys.stderr, "")
            self._is_line_open = False

    def close(self) -> None:
        for step_id in list(self._partial_lines):
            self.log(step_id, "\n")
        self.clear()

    def _ended_steps(self, run: Any) -> list[str]:
        ended = [
            step for step in run["steps"] if step["status"] not in _UNDER_WAY and step["id"] not in self._steps_shown
        ]
        self._steps_shown.update(step["id"] for step in ended)
        width = min(30, max((len(step["name"]) for step in run["steps"]), default=0))
        rows = map(step_line, sorted(ended, key=lambda step: (step["status"] == "skipped", step["ended_at"] or "")))
        return [f"{status} {name:<{width}}  {took:>7}  {notes}".rstrip() for status, name, took, notes in rows]

    def _ended_cells(self, step: Any) -> list[str]:
        shown, self._cells_shown = self._cells_shown, step["completed_cells"]
        return [
            f"{step['name']}: {count}/{step['total_cells']} cell {cell['cell']} ({duration(cell['seconds'])})"
            for count, cell in enumerate(step["cell_times"][shown : self._cells_shown], shown + 1)
        ]


class LiveProgress(Progress):
    """Below those lines, a bar for each step under way and one for the run."""

    def __init__(self) -> None:
        super().__init__()
        self._lines_drawn = 0

    def update(self, run: Any) -> None:
        super().update(run)
        running = [step for step in run["steps"] if step["status"] == "running"]
        if run["is_pipeline"]:
            room = max(1, (os.get_terminal_size(sys.stderr.fileno()).lines or 24) - 3)
            lines = [_bar(step, "cells", step["name"], _clock(step), _place(step)) for step in running[:room]]
            lines.append(_bar(run, "steps", "steps", *_times(run)))
        else:
            lines = [_bar(run, "cells", *_times(run), *map(_place, running))]
        lines[:0] = ["".join(filter(str.isprintable, line)) for line in list(self._partial_lines.values())[-1:]]
        self.clear()
        # Line wrap is off meanwhile, so that each line stays one line.
        sys.stderr.write("\x1b[?7l" + "\n".join(lines) + "\x1b[?7h")
        sys.stderr.flush()
        self._lines_drawn = len(lines)

    def clear(self) -> None:
        if self._lines_drawn:
            sys.stderr.write("\r" + "\x1b[A" * (self._lines_drawn - 1) + "\x1b[J")
            self._lines_drawn = 0

    def _ended_cells(self, step: Any) -> list[str]:
        return []


def _drop_overwritten_text(line: str) -> str:
    """Return the end of `line`, from the last carriage return that text follows."""
    return line[line.rstrip("\r").rfind("\r") + 1 :]


def _bar(record: Any, unit: str, *notes: str) -> str:
    done, total = record[f"completed_{unit}"], record[f"total_{unit}"]
    filled = _BAR_WIDTH * done // max(total, 1)
    bar = "━" * filled, "─" * (_BAR_WIDTH - filled)
    if not os.environ.get("NO_COLOR"):
        bar = styled(bar[0], "blue"), styled(bar[1], "dim")
    text = "  ".join(filter(None, (f"{done}/{total}" if total else "", *notes)))
    return f"{''.join(bar)} {''.join(filter(str.isprintable, text))}"


def _clock(record: Any) -> str:
    seconds = elapsed(record) or 0
    return time.strftime("%M:%S" if seconds < 3600 else "%H:%M:%S", time.gmtime(seconds))


def _times(run: Any) -> list[str]:
    if (seconds := elapsed(run)) is None:
        return ["waiting for its turn"]
    left = (run["estimated_seconds"] or 0) - seconds
    return [_clock(run), f"about {f'{left:.0f} s' if left < 60 else duration(left)} left" if left >= 1 else ""]


def _place(step: Any) -> str:
    if step["kind"] == "node":
        return "".join(phase["name"] for phase in step["phases"][-1:])
    if current := step["current_cell"]:
        return f"cell {current['cell']}: {current['first_line']}"
    return "starting the kernel" if step["total_cells"] and not step["completed_cells"] else ""


def progress_for_stderr() -> Progress:
    return LiveProgress() if is_terminal(sys.stderr) else Progress()
