"""Routes for runtimes and exports. A runtime says where code and credentials go, so changing one counts as running."""

from .access import permits
from .handler import Handler


class RuntimesHandler(Handler):
    @permits("read")
    async def get(self) -> None:
        """Lists the runtimes."""
        self.reply(await self.gateway.call("list_runtimes"))

    @permits("execute")
    async def post(self) -> None:
        """Takes a new runtime, and gives it as it is saved."""
        self.reply(await self.gateway.call_with_caller("put_runtime", fields=self.body(), is_new=True), 201)


class RuntimeHandler(Handler):
    @permits("execute")
    async def put(self, name: str) -> None:
        """Takes all settings of that runtime, and gives it as it is saved."""
        fields = self.body() | {"name": name}
        self.reply(await self.gateway.call_with_caller("put_runtime", fields=fields, is_new=False))

    @permits("execute")
    async def delete(self, name: str) -> None:
        """Removes the runtime."""
        await self.gateway.call("remove_runtime", name=name)
        self.reply_nothing()


class ConnectionHandler(Handler):
    @permits("execute")
    async def post(self) -> None:
        """Takes a runtime, which need not be saved, and gives what a test of its engine and storage found."""
        self.reply(await self.gateway.call_with_caller("test_runtime", fields=self.body()))


class ExportHandler(Handler):
    @permits("execute")
    async def post(self) -> None:
        """Takes a request as `run`, the engine as `to`, and a `runtime` or `settings`, and gives the file's text."""
        request = self.body() | {"run": self.run_request("run")}
        self.reply(await self.gateway.call_with_caller("export", request=request))


ROUTES: list[tuple[str, type[Handler]]] = [
    (r"/nbrail/api/runtimes/?", RuntimesHandler),
    (r"/nbrail/api/runtimes/(?P<name>[^/]+)", RuntimeHandler),
    (r"/nbrail/api/runtime-test", ConnectionHandler),
    (r"/nbrail/api/export", ExportHandler),
]
