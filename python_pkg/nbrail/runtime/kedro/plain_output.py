"""Kedro dresses its output for a terminal, by way of rich. A log file and a notebook are better off without that."""

from __future__ import annotations

import contextlib
import logging
import re
import sys
import time
import warnings
from collections.abc import Iterator
from typing import Any

_MARKUP = re.compile(r"\[([a-z_ ]+)\](.*?)\[/\1\]")


def ignore_kedros_own_warnings() -> None:
    """OmegaConf tells Kedro of a deprecation whenever configuration is read. Users can do nothing about it."""
    warnings.filterwarnings("ignore", "register_new_resolver", module="kedro")


def log_plainly() -> None:
    with contextlib.suppress(ImportError):  # Without rich, it does so already.
        from kedro.logging import RichHandler

        RichHandler.emit = _emit  # type: ignore[method-assign, assignment]


def _emit(handler: logging.Handler, record: logging.LogRecord) -> None:
    try:
        message = _MARKUP.sub(r"\2", handler.format(record))
        moment = time.strftime("%H:%M:%S", time.localtime(record.created))
        sys.stdout.write(f"{moment} {record.levelname} {message}\n")
    except Exception:
        handler.handleError(record)


@contextlib.contextmanager
def plain_tracebacks() -> Iterator[None]:
    """Kedro's logging has rich draw errors. In a kernel they then arrive as pictures of errors, without a name."""
    hook = sys.excepthook
    shell: Any = getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)()
    before = dict(vars(shell)) if shell else {}
    formatters = dict(shell.display_formatter.formatters) if shell else {}
    try:
        yield
    finally:
        sys.excepthook = hook
        if shell:
            shell.display_formatter.formatters.update(formatters)
            for name in ("_showtraceback", "showtraceback", "showsyntaxerror"):
                vars(shell).pop(name, None)
                vars(shell).update({name: before[name]} if name in before else {})
