"""Deploys a target, and moves between its versions."""

import asyncio
import os
import shutil

from nbrail.engine.engine import Engine
from nbrail.engine.plan import with_absolute_paths
from nbrail.errors import BadInput, Conflict, NotFound
from nbrail.model.deployment import Deployments, Version
from nbrail.model.request import Caller, Origin, RunRequest
from nbrail.model.run import Run
from nbrail.model.schedule import ScheduleSettings
from nbrail.runtime.frozen import copy_folder
from nbrail.runtime.jobs.config import read_config
from nbrail.runtime.jobs.errors import JobError
from nbrail.store import versions

from . import clock, freezing, notifications
from .code_manifest import build_code_manifest
from .cron import read_cron
from .environment import circumstances_of, folder_of, scheduled_caller
from .timetable import Timetable


class Deployer:
    def __init__(self, engine: Engine, timetable: Timetable) -> None:
        self._engine = engine
        self._store = engine.store
        self._home = engine.home
        self._timetable = timetable

    async def start_test(self, request: RunRequest, reason: str, caller: Caller) -> Run:
        """Runs a frozen copy as a schedule would, and deploys that very code if it succeeds, whoever is watching."""
        request = with_absolute_paths(request, caller)
        version, contents = await asyncio.to_thread(self._draft, request.target, reason, caller)
        request.origin = Origin(frozen=await asyncio.to_thread(freezing.freeze, contents, self._home))
        request.name = request.name or f"Test of {os.path.basename(request.target)[:150]}"

        async def conclude(run: Run) -> None:
            version.test_run = run.id
            await self._publish(version, contents, caller)
            run.notices += version.notices

        try:
            scheduled = await asyncio.to_thread(self._as_scheduled, request, caller)
            return await self._engine.start(request, scheduled, conclude=conclude)
        except BaseException:
            self._discard(request.origin.frozen)
            raise

    async def deploy(self, target: str, reason: str, caller: Caller) -> Version:
        target = with_absolute_paths(RunRequest(target=target), caller).target
        version, contents = await asyncio.to_thread(self._draft, target, reason, caller)
        await self._publish(version, contents, caller)
        return version

    async def roll_back(self, target: str, number: int | None, caller: Caller) -> Version:
        """Without a number, to the version before the current one."""
        version = await self.version(target, number)
        if number is None:
            if version.number == 1:
                raise Conflict(f"Version 1 of {os.path.basename(target)} is current, and none came before it.")
            version = await self.version(target, version.number - 1)
        await self._store.call(versions.make_current, version)
        version.current = True
        await self._follow_config(version, caller)
        return version

    async def version(self, target: str, number: int | None) -> Version:
        """Without a number, the current one."""
        known = await self._store.call(versions.of_target, target)
        if not (found := [each for each in known if (each.current if number is None else each.number == number)]):
            lack = f"version {number}. The latest is {known[0].number}" if known else "deployed version"
            raise NotFound(f"{os.path.basename(target)} has no {lack}.")
        return found[0]

    async def overview(self, target: str, caller: Caller) -> Deployments:
        await self._timetable.refresh()
        found = Deployments(versions=await self._store.call(versions.of_target, target))
        schedules = (entry.schedule for entry in self._timetable.entries.values())
        found.schedules = [each.name for each in schedules if each.deployed and each.request.target == target]
        if current := next((each for each in found.versions if each.current), None):
            try:
                working = (await asyncio.to_thread(freezing.gather, target, caller, self._home)).digests
                found.moved_on = sorted({path for path, _ in working.items() ^ current.files.items()})
            except BadInput as error:
                found.problem = str(error)
        return found

    def _draft(self, target: str, reason: str, caller: Caller) -> tuple[Version, freezing.Contents]:
        """The working files as they are now, in a version that has neither a number nor a copy yet. It blocks."""
        contents = freezing.gather(target, caller, self._home)
        contents.code_manifest = build_code_manifest(folder_of(target), contents.started_scripts)
        commit, uncommitted = freezing.git_state(list(contents.files), folder_of(target), caller.env)
        version = Version(
            target=target,
            number=0,
            reason=reason.strip(),
            created_at=clock.now(),
            frozen="",
            files=contents.digests,
            commit=commit,
            uncommitted=uncommitted,
            cron=_cron_of(target),
            notices=contents.notices,
        )
        return version, contents

    async def _publish(self, version: Version, contents: freezing.Contents, caller: Caller) -> None:
        version.frozen, version.created_at = await asyncio.to_thread(freezing.freeze, contents, self._home), clock.now()
        request = RunRequest(target=version.target, origin=Origin(frozen=version.frozen))
        try:
            await self._engine.prepare(request, await asyncio.to_thread(self._as_scheduled, request, caller))
            await self._store.call(versions.add, version)
        except BaseException:
            self._discard(version.frozen)
            raise
        await self._follow_config(version, caller)
        version.notices += await self._tell_contacts(version, caller)

    async def _follow_config(self, version: Version, caller: Caller) -> None:
        """The schedule that config.ini asks for keeps whatever else has been set on it, such as a pause."""
        await self._timetable.refresh()
        entries = self._timetable.entries.values()
        earlier = next(
            (e for e in entries if e.schedule.from_config and e.schedule.request.target == version.target), None
        )
        if version.cron:
            fresh = ScheduleSettings(request=RunRequest(target=version.target), timezone="UTC", deployed=True)
            trigger = {"cron": version.cron, "files": None, "after": None}
            settings = (earlier.schedule if earlier else fresh).model_copy(update=trigger)
            record = await asyncio.to_thread(self._timetable.record_of, settings, caller, earlier)
            record.schedule.from_config = True
            schedule = (await self._timetable.save(record, earlier)).schedule
            if schedule.paused:
                version.notices.append(f"The schedule {schedule.name} is paused, and stays so until you resume it.")
            if schedule.timezone != "UTC":
                version.notices.append(f"The schedule {schedule.name} keeps its time zone, {schedule.timezone}.")
        elif earlier and not earlier.schedule.paused:
            await self._timetable.set_paused(earlier, True)
            version.notices.append(
                f"This version has no schedule_cron, so the schedule {earlier.schedule.name} is paused."
            )

    async def _tell_contacts(self, version: Version, caller: Caller) -> list[str]:
        contacts = notifications.contacts_of(version.target, "deploy")
        title = f"{os.path.basename(version.target)} was deployed as version {version.number}"
        message = notifications.Message("info", title, version.reason or "No reason was given.")
        return await asyncio.to_thread(
            notifications.send, self._timetable.addresses.mail_to(contacts), message, caller.env
        )

    def _as_scheduled(self, request: RunRequest, caller: Caller) -> Caller:
        return scheduled_caller(circumstances_of(caller, self._home), request.target, {}, caller.today)

    def _discard(self, frozen: str | None) -> None:
        shutil.rmtree(copy_folder(self._home, frozen or ""), ignore_errors=True)


def _cron_of(target: str) -> str | None:
    try:
        cron = read_config(target).schedule_cron if os.path.isdir(target) else None
        if cron:
            read_cron(cron, "UTC")
    except (BadInput, JobError) as error:
        raise BadInput(f"config.ini, schedule_cron: {error}") from None
    return cron
