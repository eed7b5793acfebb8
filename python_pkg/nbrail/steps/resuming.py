"""Going on from a failed cell, in the kernel that failed."""

import asyncio
import json
import re
from pathlib import Path

from nbrail.formats.notebook import RESUMED_TAG, Cell
from nbrail.kernels.kernel import Kernel
from nbrail.kernels.specs import Launch
from nbrail.model.base import now

from . import in_kernel
from .context import StepContext
from .session import Checkpoint

_BUSY_SECONDS = 1


def what_was_edited(checkpoint: Checkpoint, selected: list[Cell]) -> str | None:
    """Why the cells that have run are no longer the start of the notebook."""
    old, new = [passed.cell for passed in checkpoint.passed], selected
    for index, cell in enumerate(old):
        if index < len(new) and _is_same(cell, new[index]):
            continue
        name = f"cell {cell.position}" if cell.position else "the cell of parameters"
        if any(_is_same(cell, later) for later in new[index:]):
            is_new = not any(_is_same(new[index], each) for each in old)
            return f"a cell was added before {name}" if is_new else f"{name} was moved"
        is_gone = index >= len(new) or (all(each.id != cell.id for each in new) and cell.id_is_original)
        return f"{name} was {'removed' if is_gone else 'edited'} after it had run"
    return None


def _is_same(one: Cell, other: Cell) -> bool:
    return one.source == other.source and ("raises-exception" in one.tags) == ("raises-exception" in other.tags)


async def wake(kernel: Kernel, checkpoint: Checkpoint, launch: Launch, context: StepContext) -> None:
    """Makes a held kernel this step's, and notes in the checkpoint what was typed into it."""
    typed_path = context.folder / "typed.json"
    old_env, new_env = checkpoint.env, launch.env | launch.run_env
    changes = {name: [old_env.get(name), new_env.get(name)] for name in old_env | new_env}
    changes = {name: values for name, values in changes.items() if values[0] != values[1]}
    language = "python" if launch.is_python else "r" if launch.spec and launch.spec.language.lower() == "r" else ""
    code = in_kernel.resume(language, context.trace_path, changes, typed_path)
    answer = kernel.execute(f"{in_kernel.OWN_REQUEST}wake", code, None)
    # Someone may have left it at a debugger's prompt, or in a long cell.
    while not (await asyncio.wait([answer], timeout=_BUSY_SECONDS))[0]:
        kernel.interrupt()
    answer.result()
    checkpoint.notes.setdefault(len(checkpoint.passed), []).append(context.masker.mask(_note(typed_path)))


def _note(typed_path: Path) -> str:
    opening = (
        f"**Resumed here** at {now():%Y-%m-%d %H:%M} UTC, in the kernel that had failed. "
        "The failed cell may have run in part."
    )
    if not typed_path.exists():
        return f"{opening} What was typed into the kernel meanwhile is not known."
    typed = json.loads(typed_path.read_text())
    typed_path.unlink()
    if not typed:
        return f"{opening} Nothing was typed into the kernel meanwhile."
    fence = "`" * (3 + max(map(len, re.findall("`+", "".join(typed))), default=0))
    return "\n\n".join(
        [f"{opening} This was typed into the kernel meanwhile:", *(f"{fence}python\n{each}\n{fence}" for each in typed)]
    )


def with_notes(cells: list[Cell], selected: list[Cell], checkpoint: Checkpoint) -> list[Cell]:
    """Each note stands before the cell that its resume began with."""
    shown = list(cells)
    for count, notes in checkpoint.notes.items():
        place = next((at for at, cell in enumerate(shown) if selected[count : count + 1] == [cell]), len(shown))
        tags = frozenset({RESUMED_TAG})
        shown[place:place] = [
            Cell(None, f"{RESUMED_TAG}-{count}-{number}", "markdown", note, tags, {"tags": [RESUMED_TAG]})
            for number, note in enumerate(notes)
        ]
    return shown
