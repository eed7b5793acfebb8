"""ipykernel's start-up, cut in three so that the process can fork in the middle.

`prepare` builds the kernel and its shell without sockets or threads. Libraries that are preloaded after it find the
same shell and streams as in a cell. `connect` adds sockets and threads in a fork, and `enter` gives it to a step.
"""

from __future__ import annotations

import atexit
import contextlib
import glob
import os
import sys
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from ipykernel.ipkernel import IPythonKernel
from ipykernel.kernelapp import IPKernelApp
from IPython.core.application import ENV_CONFIG_DIRS, SYSTEM_CONFIG_DIRS, BaseIPythonApplication
from jupyter_client.session import new_id_bytes
from traitlets import default
from zmq.eventloop.zmqstream import ZMQStream

from . import shutdown
from .channel import Channel, ChannelSession
from .driver import drive
from .host import become_step
from .streamlining import streamline
from .streams import DirectStream

# With any of these changed, the kernel is not the one that these methods know how to build.
_FIXED_SETTINGS = (
    *("capture_fd_output", "displayhook_class", "no_stderr", "no_stdout"),
    *("outstream_class", "quiet", "trio_loop"),
)
_STARTUP_SETTINGS = (
    *("code_to_run", "exec_files", "exec_lines", "extensions", "extra_extensions"),
    *("file_to_run", "gui", "matplotlib", "module_to_run", "pylab"),
)


class ForkableApp(IPKernelApp):
    channel: Channel
    streams: list[DirectStream]

    @default("session")
    def _default_session(self) -> ChannelSession:
        session = ChannelSession(parent=self)
        session.channel = self.channel = Channel()
        return session

    def prepare(self) -> str | None:
        """Gives up, and names the setting, if the user's configuration rules out forking."""
        BaseIPythonApplication.initialize(self, sys.argv[1:])
        changed = [name for name in _FIXED_SETTINGS if getattr(self, name) != self.trait_defaults(name)]
        if changed or self.kernel_class is not IPythonKernel:
            return changed[0] if changed else "kernel_class"
        self.init_pdb()
        self.streams = [DirectStream(self.session, "stdout"), DirectStream(self.session, "stderr")]
        sys.stdout, sys.stderr = self.streams
        shutdown.register([stream.hand_back for stream in self.streams])
        self.outstream_class = None  # type: ignore[assignment]
        self.init_io()
        self.kernel = IPythonKernel.instance(
            parent=self, session=self.session, log=self.log, profile_dir=self.profile_dir, user_ns=self.user_ns
        )
        streamline(self.kernel)
        self.displayhook.get_execution_count = lambda: self.kernel.execution_count
        self.init_path()
        self.init_shell()
        if not os.environ.get("MPLBACKEND"):
            os.environ["MPLBACKEND"] = "module://matplotlib_inline.backend_inline"
        return None

    def configuration_paths(self) -> list[str]:
        names = [f"{stem}.{kind}" for stem in ("ipython_config", "ipython_kernel_config") for kind in ("py", "json")]
        files = [os.path.join(folder, name) for folder in self.config_file_paths for name in names]
        return [*files, *self.loaded_config_files, *self._startup_folders()]

    def _startup_folders(self) -> list[str]:
        shared = [os.path.join(folder, "startup") for folder in (*ENV_CONFIG_DIRS, *SYSTEM_CONFIG_DIRS)]
        assert self.profile_dir
        return [self.profile_dir.startup_dir, *shared]

    def has_startup_code(self) -> bool:
        return bool(
            any(getattr(self, name) for name in _STARTUP_SETTINGS)
            or (self.exec_PYTHONSTARTUP and os.environ.get("PYTHONSTARTUP"))
            or any(glob.glob(os.path.join(glob.escape(folder), "*.*py")) for folder in self._startup_folders())
        )

    @contextlib.contextmanager
    def importing(self) -> Iterator[Callable[[], object]]:
        before = self.channel.messages_sent
        # As while a cell runs. pandas, for one, looks for the builtin `get_ipython`.
        with self.kernel.shell.builtin_trap, self.kernel.shell.display_trap:
            yield lambda: self.channel.messages_sent > before

    def serve_step(self, request: dict[str, str], fds: list[int]) -> None:
        drive(self, request["connection_file"], *fds)

    def connect(self, connection_file: str) -> None:
        self.session.key = new_id_bytes()
        self.session.session = self.kernel.ident = str(uuid.uuid4())
        self.session.pid = os.getpid()
        self.transport, self.ip = "ipc", connection_file.removesuffix(".json")
        self.connection_file = connection_file
        self.shell_port, self.iopub_port, self.stdin_port, self.control_port, self.hb_port = range(1, 6)
        sys.argv[:] = [argument.replace("{connection_file}", connection_file) for argument in sys.argv]
        self.init_sockets()
        self.init_heartbeat()
        self.write_connection_file()
        self.init_signal()
        self._attach_sockets()
        # The sockets end with the process, and the service removes their files. Closing them in turn is slow.
        atexit.unregister(self.close)
        atexit.unregister(self.iopub_thread.stop)

    def _attach_sockets(self) -> None:
        kernel, control, shell_channel = self.kernel, self.control_thread, self.shell_channel_thread
        kernel.shell_stream = shell_channel.shell_stream = ZMQStream(self.shell_socket, shell_channel.io_loop)
        kernel.control_stream = ZMQStream(self.control_socket, control.io_loop)
        kernel.debugpy_stream = ZMQStream(self.debugpy_socket, control.io_loop)
        for name in ("control_thread", "shell_channel_thread", "iopub_thread", "iopub_socket", "stdin_socket"):
            setattr(kernel, name, getattr(self, name))
        for publisher in (self.displayhook, kernel.shell.displayhook, kernel.shell.display_pub):
            publisher.pub_socket = self.iopub_socket
        if debugger := getattr(kernel, "debugger", None):
            debugger.debugpy_client.debugpy_stream = kernel.debugpy_stream
            kernel.debug_shell_socket = debugger.shell_socket = self.debug_shell_socket
        control.start()
        shell_channel.start()

    def enter(self, folder: str, variables: dict[str, Any]) -> None:
        """The part of start-up that depends on the step, or runs the user's code."""
        become_step(folder, variables)
        shell = self.kernel.shell
        shell.starting_dir = os.getcwd()
        shell.history_manager.dir_hist[:] = [Path.cwd()]
        self.init_gui_pylab()
        self.init_extensions()
        self.init_code()
