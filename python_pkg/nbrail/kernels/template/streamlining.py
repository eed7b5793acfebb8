"""Drops work that serves only a person at the keyboard, or whose answer is known. No result changes."""

from __future__ import annotations

import contextlib
import functools
import re
from typing import Any

from ipykernel import ipkernel

# Every piece of IPython's own syntax holds one of these.
_IPYTHON_SYNTAX = re.compile(r"[%!?]|^\s*[,;/]")


def streamline(kernel: Any) -> None:
    kernel._execute_sleep = 0  # It waits for ZeroMQ to deliver output; the channel keeps order.
    # A GUI loop fills the idle time between cells, of which a job has none, and would never see the channel.
    kernel.enter_eventloop = lambda: None
    # IPython would keep all printed text in memory, for `%notebook` alone. Such notebooks are not forked.
    kernel.shell._tee = lambda channel: contextlib.nullcontext()
    _skip_needless_tokenising(kernel.shell.input_transformer_manager)
    _transform_once(kernel.shell.input_transformer_manager)
    _skip_needless_compiling(kernel.shell)
    # Showing a first value compiles the tokeniser's patterns, which every fork would otherwise do again.
    kernel.shell.displayhook.semicolon_at_end_of_expression("0")
    # Its handlers drop debug records, but only after each has been made.
    kernel.log.setLevel(min((handler.level for handler in kernel.log.handlers), default=kernel.log.level))
    accepts = functools.cache(vars(ipkernel)["_accepts_parameters"])
    vars(ipkernel)["_accepts_parameters"] = lambda method, names: accepts(method, tuple(names))


def _skip_needless_tokenising(manager: Any) -> None:
    transform, usual_rules = manager.do_token_transforms, list(manager.token_transformers)

    def do_token_transforms(lines: list[str]) -> Any:
        is_plain = manager.token_transformers == usual_rules and not any(map(_IPYTHON_SYNTAX.search, lines))
        return lines if is_plain else transform(lines)

    manager.do_token_transforms = do_token_transforms


def _transform_once(manager: Any) -> None:
    """ipykernel and IPython each transform every cell. Rules that a user has added are still asked twice."""
    transform = manager.transform_cell
    usual_rules = manager.cleanup_transforms + manager.line_transforms + manager.token_transformers
    remembered = functools.lru_cache(maxsize=1)(transform)

    def transform_cell(cell: str) -> Any:
        is_usual = manager.cleanup_transforms + manager.line_transforms + manager.token_transformers == usual_rules
        return remembered(cell) if is_usual else transform(cell)

    manager.transform_cell = transform_cell


def _skip_needless_compiling(shell: Any) -> None:
    decide = shell.should_run_async

    def should_run_async(raw_cell: str, **prepared: Any) -> bool:
        code = prepared.get("transformed_cell")
        return (code is None or "await" in code or "async" in code) and decide(raw_cell, **prepared)

    shell.should_run_async = should_run_async
