"""Routes for schedules, deployments and disk use."""

import glob
import os
import tempfile
from pathlib import Path
from typing import Any

from .access import permits
from .handler import Handler


class ScheduleRoute(Handler):
    async def answer(self, method: str, status: int = 200, **arguments: object) -> None:
        self.reply(self.from_root(await self.gateway.call(method, **arguments)), status)

    async def put_schedule(self, status: int, **arguments: object) -> None:
        settings = self.body() | {"request": self.run_request("request")}
        for field in ("files", "after"):
            if settings.get(field) is not None:
                settings[field] = self.gateway.relative(settings[field], field)
        await self.answer("put_schedule", status, settings=settings, caller=await self.gateway.caller(), **arguments)

    def from_root(self, schedule: Any) -> Any:
        """Its paths as requests give them, so that a reply can be edited and sent back."""
        request, root = schedule["request"], self.gateway.root
        for holder, field in ((request, "target"), (request, "cwd"), (request, "output"), (schedule, "after")):
            if isinstance(holder[field], list):
                holder[field] = [os.path.relpath(path, root) for path in holder[field]]
            else:
                holder[field] = holder[field] and os.path.relpath(holder[field], root)
        schedule["files"] = schedule["files"] and os.path.relpath(schedule["files"], glob.escape(root))
        for tick in schedule["ticks"]:
            tick["files"] = [os.path.relpath(path, root) for path in tick["files"]]
            tick["notes"] = [self.gateway.without_root(note) for note in tick["notes"]]
        return schedule


class SchedulesHandler(ScheduleRoute):
    @permits("read")
    async def get(self) -> None:
        """Lists schedules by name, with their latest ticks. Takes `search`, `target` and `limit`."""
        wanted = {name: text for name in ("search", "limit") if (text := self.get_query_argument(name, ""))}
        if target := self.get_query_argument("target", ""):
            wanted["target"] = self.gateway.absolute(target, "target")
        found = await self.gateway.call("list_schedules", wanted={**wanted, "root": self.gateway.root})
        self.reply([self.from_root(schedule) for schedule in found])

    @permits("execute")
    async def post(self) -> None:
        """Adds a schedule from its settings: a `request`, and one of `cron`, `files` and `after`."""
        await self.put_schedule(201)


class ScheduleHandler(ScheduleRoute):
    @permits("read")
    async def get(self, schedule_id: str) -> None:
        """The schedule, with its next time and latest ticks."""
        await self.answer("get_schedule", id=schedule_id, root=self.gateway.root)

    @permits("execute")
    async def put(self, schedule_id: str) -> None:
        """Replaces its settings. A masked notification URL stands for the one that is stored."""
        await self.put_schedule(200, id=schedule_id)

    @permits("execute")
    async def patch(self, schedule_id: str) -> None:
        """Takes `paused`, true or false."""
        await self.answer("pause_schedule", id=schedule_id, paused=self.body().get("paused"), root=self.gateway.root)

    @permits("write")
    async def delete(self, schedule_id: str) -> None:
        """Removes it. Its runs stay."""
        await self.gateway.call("remove_schedule", id=schedule_id, root=self.gateway.root)
        self.reply_nothing()


class RunNowHandler(Handler):
    @permits("execute")
    async def post(self, schedule_id: str) -> None:
        """Runs it now, paused or not, and gives the tick, which has no `run` while it waits."""
        self.reply(await self.gateway.call("run_schedule", id=schedule_id, root=self.gateway.root), 201)


class BackfillHandler(Handler):
    @permits("execute")
    async def post(self, schedule_id: str) -> None:
        """Queues the ticks of the days `from` and `to`, and gives them. Takes `dry_run`."""
        body = self.body()
        asked = {"first": body.get("from"), "last": body.get("to"), "dry_run": body.get("dry_run", False)}
        self.reply(await self.gateway.call("backfill", id=schedule_id, root=self.gateway.root, **asked))


class CronHandler(Handler):
    @permits("read")
    async def get(self) -> None:
        """`?cron=` in words, and its next times. Takes `timezone`, `after` and `count`."""
        asked = {name: self.get_query_argument(name, None) for name in ("cron", "timezone", "after")}
        self.reply(await self.gateway.call("preview_cron", **asked, count=self.get_query_argument("count", "5")))


class DeploymentRoute(Handler):
    async def about_target(self, method: str, **arguments: object) -> Any:
        target = self.gateway.relative(self.get_query_argument("target", None, strip=False), "target")
        return await self.gateway.call_with_caller(method, target=target, **arguments)

    def from_root(self, version: Any) -> Any:
        version["target"] = os.path.relpath(version["target"], self.gateway.root)
        version["files"] = {os.path.relpath(path, self.gateway.root): each for path, each in version["files"].items()}
        return version


class DeploymentsHandler(DeploymentRoute):
    @permits("read")
    async def get(self) -> None:
        """The versions of `?target=`, newest first, and the working files that have changed since."""
        found = await self.about_target("deployments")
        found["versions"] = [self.from_root(version) for version in found["versions"]]
        found["moved_on"] = [os.path.relpath(path, self.gateway.root) for path in found["moved_on"]]
        found["problem"] = found["problem"] and self.gateway.without_root(found["problem"])
        self.reply(found)

    @permits("execute")
    async def post(self) -> None:
        """Deploys `?target=`, and gives the version. Takes `reason`."""
        self.reply(self.from_root(await self.about_target("deploy", reason=self.body().get("reason", ""))), 201)

    @permits("execute")
    async def patch(self) -> None:
        """Makes the version with the number `current` current for `?target=`; without it, the one before."""
        self.reply(self.from_root(await self.about_target("roll_back", number=self.body().get("current"))))


class TestRunHandler(Handler):
    @permits("execute")
    async def post(self) -> None:
        """Starts `run`, a body of `POST runs`, from a frozen copy, and deploys that if it succeeds. Takes `reason`."""
        await self.start("test_deployment", request=self.run_request("run"), reason=self.body().get("reason", ""))


class ArchiveHandler(DeploymentRoute):
    @permits("read")
    async def get(self) -> None:
        """A zip of the current version of `?target=`, or of `version`."""
        with tempfile.TemporaryDirectory() as folder:
            path, number = Path(folder, "version.zip"), self.get_query_argument("version", None)
            version = await self.about_target("archive_version", number=number, path=str(path))
            await self.download(path, f"{Path(version['target']).name.partition('.')[0]}-v{version['number']}.zip")


class DiskHandler(Handler):
    @permits("read")
    async def get(self) -> None:
        """The number of `runs` that have ended, and their `bytes`."""
        self.reply(await self.gateway.call("disk_use"))


_SCHEDULE = r"/nbrail/api/schedules/(?P<schedule_id>[^/]+)"
ROUTES: list[tuple[str, type[Handler]]] = [
    (r"/nbrail/api/cron", CronHandler),
    (r"/nbrail/api/schedules/?", SchedulesHandler),
    (_SCHEDULE, ScheduleHandler),
    (_SCHEDULE + "/run", RunNowHandler),
    (_SCHEDULE + "/backfill", BackfillHandler),
    (r"/nbrail/api/deployments", DeploymentsHandler),
    (r"/nbrail/api/deployments/test", TestRunHandler),
    (r"/nbrail/api/deployments/download", ArchiveHandler),
    (r"/nbrail/api/disk", DiskHandler),
]
