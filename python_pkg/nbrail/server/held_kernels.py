"""Shows the service's held kernels to Jupyter as kernels of its own, so that a console can open on one."""

import os
import uuid
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime
from typing import Any

from jupyter_core.utils import ensure_async
from jupyter_server.serverapp import ServerApp
from jupyter_server.services.kernels.kernelmanager import ServerKernelManager
from tornado import web


class _Borrowed(ServerKernelManager):
    """Shutting it down only lets go of it. The service decides when the kernel ends."""

    request_interrupt: Callable[[], Awaitable[object]]

    async def is_alive(self) -> bool:  # type: ignore[override]
        return os.path.exists(self.connection_file)

    async def interrupt_kernel(self) -> None:  # type: ignore[override]
        await self.request_interrupt()

    async def restart_kernel(self, *args: Any, **kwargs: Any) -> None:  # type: ignore[override]
        raise web.HTTPError(409, "A held kernel cannot be restarted. Resume its run, or run it again.")

    async def shutdown_kernel(self, *args: Any, **kwargs: Any) -> None:  # type: ignore[override]
        pass


class HeldKernels:
    def __init__(self, server: ServerApp) -> None:
        self._server = server
        self._ids: dict[str, str] = {}  # By connection file.

    def attach(self, connection_file: str, kernel_name: str, interrupt: Callable[[], Awaitable[object]]) -> str:
        """Gives the kernel's id in this server."""
        kernels: Any = self._server.kernel_manager
        if self._ids.get(connection_file) not in kernels:
            kernel_id = self._ids[connection_file] = str(uuid.uuid4())
            manager = _Borrowed(parent=kernels, log=kernels.log, owns_kernel=False, context=kernels.context)
            manager.load_connection_file(connection_file)
            manager.connection_file, manager.request_interrupt = connection_file, interrupt
            manager.kernel_id, manager.kernel_name = kernel_id, kernel_name
            manager.last_activity, manager.execution_state = datetime.now(UTC), "idle"
            manager.ready.set_result(None)
            # Jupyter has no public way to add a kernel that is already running.
            kernels._kernels[kernel_id], kernels._kernel_connections[kernel_id] = manager, 0
            kernels._kernel_ports[kernel_id] = manager.ports
            kernels.start_watching_activity(kernel_id)
        return self._ids[connection_file]

    async def drop_ended(self) -> None:
        kernels: Any = self._server.kernel_manager
        for connection_file in [path for path in self._ids if not os.path.exists(path)]:
            if (kernel_id := self._ids.pop(connection_file)) in kernels:
                await ensure_async(kernels.shutdown_kernel(kernel_id))
