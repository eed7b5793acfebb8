"""Code of nbrail's own, for a kernel to run between the user's cells."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nbrail.runtime import boot
from nbrail.runtime.usage_errors import ERROR_PAYLOAD_SOURCE

# The ids of these requests start with this.
OWN_REQUEST = "nbrail-"

# IRkernel binds `quit` and `q` to a method of its executor that discards `status` and lets the cell continue.
# The payload reports the status even if the caller catches the error.
R_QUIT_HOOK = """local({
  executor <- environment(base::quit)
  if (exists("payload", executor, inherits = FALSE) && is.null(attr(executor$quit, "nbrail"))) {
    original_quit <- executor$quit
    unlockBinding("quit", executor)
    executor$quit <- structure(function(save = "default", status = 0, runLast = TRUE) {
      original_quit(save, status, runLast)
      if (status != 0) {
        error <- list(source = "SOURCE", ename = "SystemExit", evalue = as.character(status))
        executor$payload <- c(executor$payload, list(error))
        stop("quit() was called with status ", status, call. = FALSE)
      }
    }, nbrail = TRUE)
  }
})""".replace("SOURCE", ERROR_PAYLOAD_SOURCE)

# jsonlite keeps 15 digits of a double, which has 17.
_R_RETURNS = """local({
  exact <- function(x) {
    if (is.list(x) && !is.object(x)) return(lapply(x, exact))
    if (!is.double(x) || is.object(x) || is.array(x)) return(x)
    text <- paste(ifelse(is.finite(x), sprintf("%%.17g", x), "null"), collapse = ",")
    structure(if (length(x) == 1) text else paste0("[", text, "]"), class = "json")
  }
  values <- exact(mget(intersect(c(%s), ls(globalenv())), globalenv()))
  jsonlite::write_json(values, %s, auto_unbox = TRUE, digits = NA, null = "null", na = "null", json_verbatim = TRUE)
})"""
_R_RESUME = """local({
  changes <- jsonlite::fromJSON(%s, simplifyVector = FALSE)
  for (name in names(changes)) {
    values <- lapply(changes[[name]], function(value) if (is.null(value)) NA_character_ else value)
    if (!identical(Sys.getenv(name, NA_character_), values[[1]])) next
    if (is.na(values[[2]])) Sys.unsetenv(name) else do.call(Sys.setenv, structure(values[2], names = name))
  }
})"""


@dataclass(frozen=True)
class DataJob:
    """What `job_input` is made from."""

    folder: str
    arguments: dict[str, Any]
    state_home: str
    run_id: str
    # Where a step with `retries` records its committed rows for the next attempt.
    retry_journal_path: str | None = None


def runtime_call(module: str, function: str, *arguments: object) -> str:
    """A Python expression that calls into `nbrail.runtime`, and defines no name."""
    loaded = f"({boot.PACKAGE!r} in __import__('sys').modules or __import__('runpy').run_path({boot.__file__!a}))"
    found = f"__import__('{boot.PACKAGE}.{module}', fromlist=['_'])"
    return f"{loaded} and {found}.{function}(*__import__('json').loads({json.dumps(arguments)!a}))"


def begin(trace_path: Path, job: DataJob, wrapped: Path | None, *, reset: bool, traces_syscalls: bool) -> str:
    return runtime_call("hooks", "begin", str(trace_path), traces_syscalls, vars(job), wrapped and str(wrapped), reset)


# If `begin` could not load the hooks, there is nothing to end.
END = f"'{boot.PACKAGE}.hooks' in __import__('sys').modules and {runtime_call('hooks', 'end')}"
RUN_STEP = "run_step()"


def pause(*, hold: bool) -> str:
    return runtime_call("hooks", "pause", hold)


def resume(language: str, trace_path: Path, changes: dict[str, list[str | None]], typed_path: Path) -> str:
    """`changes` holds the old and new value of each variable that differs in the resumed run. None is unset."""
    if language == "python":
        return runtime_call("hooks", "resume", str(trace_path), changes, str(typed_path))
    return _R_RESUME % json.dumps(json.dumps(changes)) if language == "r" else "NULL"


def write_returns(language: str, path: Path, names: list[str]) -> str | None:
    """None for a language whose variables cannot be read. Its notebooks can write to $NBRAIL_RETURNS."""
    if language == "python":
        return runtime_call("returns", "write", str(path), names)
    if language == "r":
        return _R_RETURNS % (", ".join(map(json.dumps, names)), json.dumps(str(path)))
    return None
