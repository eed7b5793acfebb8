"""Starts a function of `nbrail.runtime` in a project's interpreter, and hears what it sends."""

import asyncio
import dataclasses
import json
import os
import secrets
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from nbrail.errors import BadInput
from nbrail.kernels.pool import KernelPool
from nbrail.kernels.process import describe_ending
from nbrail.kernels.scripts import ScriptProcess
from nbrail.kernels.specs import Launch
from nbrail.kernels.templates import Template
from nbrail.runtime import kedro as runtime
from nbrail.runtime.kedro.channel import Receiver
from nbrail.runtime.kedro.project import SCRATCH
from nbrail.tracing.policy import allows_syscall_tracing
from nbrail.tracing.summary import summarize

from .launching import libraries_of

_QUIET_LOGGING = os.path.join(os.path.dirname(runtime.__file__), "quiet_logging.yml")
_ANSWER_SECONDS = 300

_warm: tuple[KernelPool, asyncio.AbstractEventLoop] | None = None


class ProjectProcess(ScriptProcess):
    def __init__(
        self,
        launch: Launch,
        template: Template | None,
        order: Path,
        on_message: Callable[[str | None, str, Any], None],
        connection_file: Path | None,
        traces_syscalls: bool,
    ) -> None:
        receiver = Receiver()
        # The in-memory datasets that it offers once it is held.
        self.offered: list[str] = []

        def on_output(_: str, text: str) -> None:
            for message in receiver.feed(text):
                on_message(*message)

        launch = dataclasses.replace(launch, argv=[*launch.argv, str(order)])
        super().__init__(launch, template, os.devnull, traces_syscalls, connection_file, on_output)


def hand_over_address(connection_file: Path) -> str:
    return str(connection_file.with_name("memory"))


def write_order(path: Path, function: str, arguments: dict[str, Any]) -> Path:
    path.write_text(json.dumps({"function": function, "arguments": arguments}))
    return path


async def template_for(kernels: KernelPool, launch: Launch) -> Template | None:
    return await kernels.template_with(launch, await asyncio.to_thread(libraries_of, launch))


def answer_warm(kernels: KernelPool) -> None:
    """From now on, `ask` forks from these templates. Call it on their event loop."""
    global _warm
    _warm = kernels, asyncio.get_running_loop()


def ask(launch: Launch, function: str, **arguments: Any) -> Any:
    """What `function`, as in "kedro.preview.preview", returns. It blocks, so it is not for the event loop's thread."""
    run_env = {"NBRAIL_RUN_ID": f"question-{secrets.token_hex(4)}", "KEDRO_LOGGING_CONFIG": _QUIET_LOGGING}
    question = _ask(dataclasses.replace(launch, run_env=run_env | {"PWD": launch.cwd}), function, arguments)
    return asyncio.run_coroutine_threadsafe(question, _warm[1]).result() if _warm else asyncio.run(question)


async def _ask(launch: Launch, function: str, arguments: dict[str, Any]) -> Any:
    answer: asyncio.Future[Any] = asyncio.get_running_loop().create_future()
    said = []

    def on_message(_: str | None, kind: str, value: Any) -> None:
        if kind == "answer":
            answer.set_result(value)
        elif kind == "text":
            said.append(value)

    template = await template_for(_warm[0], launch) if _warm else None
    with tempfile.TemporaryDirectory() as folder:
        launch = dataclasses.replace(launch, run_env=launch.run_env | {SCRATCH: folder})
        traces_syscalls = allows_syscall_tracing([], launch.env) and function == "kedro.inspection.inspect"
        script = ProjectProcess(
            launch, template, write_order(Path(folder, "order"), function, arguments), on_message, None, traces_syscalls
        )
        endings: list[asyncio.Future[Any]] = [answer, script.process.ended]
        try:
            in_time, _ = await asyncio.wait(endings, timeout=_ANSWER_SECONDS, return_when=asyncio.FIRST_COMPLETED)
            if answer.done() and isinstance(result := answer.result(), dict) and result.get("trace"):
                await script.process.collect_syscall_events()
                script.process.events.add_python_report(result["trace"])
                result["trace"] = summarize(script.process.events, [folder], is_python=True)
        finally:
            await script.close(spare_daemons=False)
    if answer.done():
        return answer.result()
    how = describe_ending(script.process.ended.result()) if in_time else f"gave no answer in {_ANSWER_SECONDS} s"
    last_words = "".join(said).strip().rpartition("\n")[2]
    raise BadInput(f"{launch.argv[0]} {how} while it read {launch.cwd}. {last_words}".strip())
