"""The nodes that one Kedro session runs. Kedro's runner orders them, and each node's step follows what it hears."""

import asyncio
import contextlib
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from nbrail.kernels.kernel import new_connection_file
from nbrail.kernels.pool import KernelPool
from nbrail.kernels.process import describe_ending
from nbrail.kernels.specs import Launch

from ..context import INTERRUPT_SECONDS, StepContext
from .inspection import forget_inspections
from .node_traces import NodeTraces
from .process import ProjectProcess, hand_over_address, template_for, write_order

Failure = dict[str, Any]


@dataclass
class Course:
    """What has been heard of one node. Its step may begin to listen only after it has ended."""

    started: asyncio.Event = field(default_factory=asyncio.Event)
    ended: asyncio.Event = field(default_factory=asyncio.Event)
    failure: Failure | None = None
    _unheard: list[tuple[str, Any]] = field(default_factory=list)
    _listener: Callable[[str, Any], None] | None = None

    def tell(self, kind: str, value: Any) -> None:
        if self._listener:
            self._listener(kind, value)
        else:
            self._unheard.append((kind, value))

    def listen(self, listener: Callable[[str, Any], None]) -> None:
        self._listener = listener
        for message in self._unheard:
            listener(*message)
        self._unheard.clear()


class Batch:
    def __init__(self, arguments: dict[str, Any], secrets: list[str]) -> None:
        """`arguments` are those of `runtime.kedro.running.run`."""
        self.courses = {name: Course() for name in arguments["nodes"]}
        # The in-memory datasets that come from a process that failed.
        self.taken_over = sorted(name for names in arguments["handed_over"].values() for name in names)
        # It grows, since hooks may fetch credentials.
        self.secrets = list(secrets)
        # The process has ended, or is held.
        self.over = asyncio.Event()
        self.preloaded: list[str] | None = None
        self.script: ProjectProcess | None = None
        self.traces: NodeTraces
        self._arguments = arguments
        self._starting = asyncio.Lock()
        self._latest: str | None = None
        self._preface: list[str] = []
        self._failure: Failure | None = None
        self._culprit: str | None = None

    async def start(self, kernels: KernelPool, launch: Launch, context: StepContext) -> None:
        """The first step to come starts it for all."""
        async with self._starting:
            if self.script:
                return
            if self.taken_over:
                context.notice(f"The run takes {', '.join(self.taken_over)} from the process that failed.")
            template = await template_for(kernels, launch)
            self.preloaded = sorted(template.preloaded) if template else None
            connection_file = new_connection_file(kernels.sockets_folder) if context.keeps_failed_kernel else None
            arguments = self._arguments | {"hand_over_at": connection_file and hand_over_address(connection_file)}
            order = write_order(context.folder / "kedro.json", "kedro.running.run", arguments)
            traces_syscalls = context.traces_syscalls
            script = ProjectProcess(launch, template, order, self._on_message, connection_file, traces_syscalls)
            self.script, self.traces = script, NodeTraces(script.process.events, launch.module_folder or launch.cwd)
            context.session.leave(script)
            script.process.ended.add_done_callback(self._on_over)
            script.held.add_done_callback(self._on_over)

    async def interrupt(self) -> None:
        if self.script and not self.over.is_set():
            self.script.process.interrupt()
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self.over.wait(), INTERRUPT_SECONDS)
            self.script.process.kill()

    def is_last(self, node: str) -> bool:
        """Whether its step must wait for the session to close, since the project's hooks may yet fail."""
        return self._latest == node and all(course.ended.is_set() for course in self.courses.values())

    def failure_of(self, node: str) -> Failure | None:
        """Once it is over. A failure outside any node goes to the first step that asks."""
        if (own := self.courses[node].failure) or not self._failure or self._culprit:
            return own
        self._culprit = node
        self._release_preface(node)
        return self._failure

    def why_not_reached(self) -> str:
        return (
            f"{self._culprit} failed."
            if self._culprit
            else "The runner left it out, or ran it where it could not be followed."
        )

    def _on_message(self, node: str | None, kind: str, value: Any) -> None:
        if node and node in self.courses:
            self._on_node(node, kind, value)
        elif kind == "text" and self._latest:
            self.courses[self._latest].tell(kind, value)
        elif kind == "text":
            self._preface.append(value)
        elif kind == "conf_directory":
            self.traces.conf_directory = value
        elif kind == "secrets":
            self.secrets += value
        elif kind == "offered" and self.script:
            self.script.offered = value
        elif kind == "failed" and not node:
            self._failure = value
            if value["name"] == "PipelineChanged":
                forget_inspections()

    def _on_node(self, node: str, kind: str, value: Any) -> None:
        course = self.courses[node]
        self._latest = node
        self._release_preface(node)
        course.tell(kind, value)
        course.started.set()
        if kind == "failed":
            course.failure, self._culprit = value[1], self._culprit or node
        if kind in ("ended", "failed"):
            course.ended.set()

    def _release_preface(self, node: str) -> None:
        if self._preface:
            self.courses[node].tell("text", "".join(self._preface))
            self._preface.clear()

    def _on_over(self, _: object) -> None:
        assert self.script
        if self.over.is_set():
            return
        self.script.drain()
        ended = self.script.process.ended
        if ended.done() and ended.result() != 0 and not self._failure:
            last_words = "".join(self._preface).strip().rpartition("\n")[2]
            self._failure = _death(f"Kedro's process {describe_ending(ended.result())}. {last_words}".strip())
        for name, course in self.courses.items():
            if course.started.is_set() and not course.ended.is_set():
                course.failure = self._failure or _death("Kedro's process exited while the node ran.")
                self._culprit = self._culprit or name
            course.started.set()
            course.ended.set()
        self.over.set()


def _death(message: str) -> Failure:
    return {"name": "ProcessDied", "message": message, "traceback": []}
