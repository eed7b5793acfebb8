"""Converts a large file in a process of its own. No other thread runs while Python decodes, parses or joins 100 MB."""

import contextlib
import functools
import pickle
import subprocess
import sys
from collections.abc import Callable
from typing import Any, Concatenate, ParamSpec, TypeVar, cast

from nbrail.errors import NbrailError

Options = ParamSpec("Options")
Result = TypeVar("Result")
Conversion = Callable[Concatenate[bytes, Options], Result]

LARGE = 10_000_000


def apart_if_large(convert: Conversion[Options, Result]) -> Conversion[Options, Result]:
    """For a function at the top of a module. The less that module imports, the sooner the process is ready."""

    @functools.wraps(convert)
    def wrapper(content: bytes, /, *args: Options.args, **kwargs: Options.kwargs) -> Result:
        if len(content) < LARGE:
            return convert(content, *args, **kwargs)
        result, error = _ask((wrapper, (content, *args), kwargs))
        if error:
            raise error
        return cast("Result", result)

    return wrapper


def _ask(order: object) -> Any:
    """To and from a pipe, pickle moves large bytes without a copy. A process pool would make one."""
    code = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import answer; answer()"
    command = [sys.executable, "-c", code, *sys.path]
    with (
        contextlib.suppress(BrokenPipeError, EOFError, pickle.UnpicklingError),
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child,
    ):
        assert child.stdin
        assert child.stdout
        with child.stdin:
            pickle.dump(order, child.stdin)
        return pickle.load(child.stdout)
    raise NbrailError("The process that converts large notebooks has died. It may have run out of memory.")


def answer() -> None:
    output, sys.stdout = sys.stdout.buffer, sys.stderr
    wrapper, args, kwargs = pickle.load(sys.stdin.buffer)
    outcome: tuple[Any, Exception | None]
    try:
        outcome = wrapper.__wrapped__(*args, **kwargs), None
    except Exception as error:
        outcome = None, error
    pickle.dump(outcome, output)
    output.flush()
