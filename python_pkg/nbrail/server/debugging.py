"""Routes for a failed run: its held kernels, resuming it, and comparing it with another."""

import os
from functools import partial

from nbrail.errors import BadInput
from nbrail.process.caller import current_umask

from .access import permits
from .handler import Handler


class KernelHandler(Handler):
    @permits("execute")
    async def post(self, run_id: str, step: str) -> None:
        """Makes the held kernel one of this server's, and gives its `id`."""
        where = {"id": await self.gateway.visible_id(run_id), "step": int(step)}
        held = await self.gateway.call("held_kernel", **where)
        interrupt = partial(self.gateway.call, "interrupt_held", **where)
        kernel_id = self.settings["nbrail_held_kernels"].attach(held["connection_file"], held["kernel"], interrupt)
        self.reply({"id": kernel_id, "name": held["kernel"]})


class HoldsHandler(Handler):
    @permits("write")
    async def delete(self, run_id: str) -> None:
        """Releases the run's held kernels."""
        await self.gateway.call("release", id=await self.gateway.visible_id(run_id))
        await self.settings["nbrail_held_kernels"].drop_ended()
        self.reply_nothing()


class ResumeHandler(Handler):
    @permits("read")
    async def get(self, run_id: str) -> None:
        """What resuming would do."""
        run_id = await self.gateway.visible_id(run_id)
        plan = await self.gateway.call("preview_resume", id=run_id, caller=await self.reader())
        self.reply(self.gateway.with_paths(plan))

    @permits("execute")
    async def post(self, run_id: str) -> None:
        """Resumes it, and answers 201 with the new run. `{"trust_unobserved": true}` also reuses untraced steps."""
        trust_unobserved = bool(self.request.body) and self.body().get("trust_unobserved", False)
        await self.start("resume", id=await self.gateway.visible_id(run_id), trust_unobserved=trust_unobserved)


class ReproduceHandler(Handler):
    @permits("write")
    async def post(self, run_id: str, step: str) -> None:
        """Writes a notebook that sets the step up as it ran, and gives its `path`."""
        run_id = await self.gateway.visible_id(run_id)
        path = await self.gateway.call(
            "reproduce", id=run_id, step=int(step), umask=current_umask(), root=self.gateway.root
        )
        self.reply({"path": os.path.relpath(path, self.gateway.root)}, 201)


class CompareHandler(Handler):
    @permits("read")
    async def get(self, run_id: str) -> None:
        """The differences from the earlier run `?with=`, by default the last success."""
        second, first = await self.gateway.visible_run(run_id), self.get_query_argument("with", None)
        if first == "":
            raise BadInput("`with` must be the id of a run.")
        first = first and await self.gateway.visible_id(first)
        comparison = await self.gateway.call("compare", first=first, second=second["id"])
        for side in ("first", "second"):
            self.gateway.with_paths(comparison[side])
        self.reply(comparison)


class HistoryHandler(Handler):
    @permits("read")
    async def get(self) -> None:
        """The duration and returned numbers of the last 100 runs of `?target=`."""
        target = self.gateway.absolute(self.get_query_argument("target", None, strip=False), "target")
        self.reply(await self.gateway.call("history", target=target))
