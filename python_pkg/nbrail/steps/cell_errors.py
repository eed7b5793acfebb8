"""Determines whether a cell failed, from the kernel's reply and from the errors that the cell displayed."""

import re
from typing import Any

from nbrail.runtime.usage_errors import ERROR_PAYLOAD_SOURCE

# The fields of an error output: `ename`, `evalue` and `traceback`.
CellError = dict[str, Any]

SKIP_REMAINING_STEPS = "SkipRemainingStepsException"

_SUCCESS_EXIT_CODES = ("", "0", "None", "False")
_DEFAULT_ERROR: CellError = {"ename": "Aborted", "evalue": "", "traceback": []}
# `%%script` prints this and returns normally if the program is not installed.
_MISSING_PROGRAM = re.compile(r"Couldn't find program: '.*'\n")


def find_cell_error(reply: dict[str, Any], displayed_errors: list[CellError], cell: dict[str, Any]) -> CellError | None:
    """Return the error that decides the result of the executed `cell`, or None if it ended normally.

    `%run`, `%%capture`, formatters and Output widgets display an exception and suppress it, so `reply` may have the
    status "ok". A failure takes precedence over an exception that ends the notebook successfully.
    """
    # IPython replies with "NoneType" if formatting the cell's value failed. The displayed error has the cause.
    has_reply_error = reply["status"] != "ok" and not (reply.get("ename") == "NoneType" and displayed_errors)
    candidates = [*([reply] if has_reply_error else []), *displayed_errors]
    for payload in reply.get("payload") or ():
        if payload.get("source") == ERROR_PAYLOAD_SOURCE:
            candidates.append(payload)
        elif payload.get("source") == "ask_exit":  # IPython's `exit(code)` passes `code` as `keepkernel`.
            candidates.append({"ename": "SystemExit", "evalue": str(payload.get("keepkernel"))})
    if cell["source"].lstrip().startswith("%%") and len(cell["outputs"]) == 1:
        text = cell["outputs"][0].get("text", "")
        if _MISSING_PROGRAM.fullmatch(text):
            candidates.append({"ename": "FileNotFoundError", "evalue": text.strip()})
    errors = [{key: error.get(key) or default for key, default in _DEFAULT_ERROR.items()} for error in candidates]
    return min(errors, key=is_successful_exit, default=None)


def is_successful_exit(error: CellError) -> bool:
    """Whether `error` ends the notebook without failing it."""
    is_zero_exit = error["ename"] == "SystemExit" and error["evalue"] in _SUCCESS_EXIT_CODES
    return is_zero_exit or error["ename"] == SKIP_REMAINING_STEPS
