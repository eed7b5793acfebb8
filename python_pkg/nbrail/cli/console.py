"""A terminal console on a held kernel."""

import time
from collections.abc import Callable
from typing import Any

from jupyter_console.app import ZMQTerminalIPythonApp  # type: ignore[import-untyped]

_OUTPUT_SECONDS = 0.05


def open_console(connection_file: str, banner: str, interrupt: Callable[[], object]) -> None:
    class Console(ZMQTerminalIPythonApp):  # type: ignore[misc]
        def init_shell(self) -> None:
            super().init_shell()
            prompts = self.kernel_client.stdin_channel
            receive = prompts.get_msg

            def get_msg(*args: Any, **kwargs: Any) -> Any:
                # The debugger's prompt can overtake its answer, which comes on another socket.
                prompt = receive(*args, **kwargs)
                time.sleep(_OUTPUT_SECONDS)
                return prompt

            prompts.get_msg = get_msg

        def handle_sigint(self, *_: object) -> None:
            """It would refuse to interrupt a kernel that it has not started."""
            if not self.shell._executing:
                raise KeyboardInterrupt
            interrupt()

    options = ["--no-confirm-exit", f"--ZMQTerminalInteractiveShell.banner={banner}"]
    Console.launch_instance(["--existing", connection_file, *options])
