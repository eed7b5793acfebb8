"""Routes for Dataiku. The API key stays on this side."""

from .access import permits
from .handler import Handler


class DataikuHandler(Handler):
    @permits("read")
    async def get(self) -> None:
        """The DSS instances that are set up, with the projects and connections of `?instance=`."""
        instance = self.get_query_argument("instance", None)
        self.reply(await self.gateway.call_with_caller("dataiku_choices", instance=instance))

    @permits("execute")
    async def post(self) -> None:
        """Exports `target` to `project`, and gives the changes. Even a `dry_run` imports the project's code."""
        request = self.body()
        if not request.get("git"):
            request["target"] = self.gateway.relative(request.get("target"), "target")
        self.reply(await self.gateway.call_with_caller("export_to_dataiku", request=request))


class ObjectsHandler(Handler):
    @permits("read")
    async def get(self) -> None:
        """What nbrail has made in `?project=`, of `?instance=`."""
        request = {name: self.get_query_argument(name, None) for name in ("project", "instance")}
        self.reply(await self.gateway.call_with_caller("list_in_dataiku", request=request))


class ClearHandler(Handler):
    @permits("execute")
    async def post(self) -> None:
        """Empties the data of the export `name` in `project`. Takes `kinds`, `exclude`, `dry_run`."""
        self.reply(await self.gateway.call_with_caller("clear_in_dataiku", request=self.body()))


class DeleteHandler(Handler):
    @permits("execute")
    async def post(self) -> None:
        """Deletes what an export has made, with its data. It takes the same, and `force`."""
        self.reply(await self.gateway.call_with_caller("delete_in_dataiku", request=self.body()))


class PullHandler(Handler):
    @permits("write")
    async def post(self) -> None:
        """Brings the source that was edited in DSS back to `target`. Takes `name`, `force`, `dry_run`."""
        request = self.body()
        request["target"] = self.gateway.relative(request.get("target"), "target")
        self.reply(await self.gateway.call_with_caller("pull_from_dataiku", request=request))


ROUTES: list[tuple[str, type[Handler]]] = [
    ("/nbrail/api/dataiku", DataikuHandler),
    ("/nbrail/api/dataiku/objects", ObjectsHandler),
    ("/nbrail/api/dataiku/clear", ClearHandler),
    ("/nbrail/api/dataiku/delete", DeleteHandler),
    ("/nbrail/api/dataiku/pull", PullHandler),
]
