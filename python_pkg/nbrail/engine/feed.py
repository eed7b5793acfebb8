"""Carries changes to those who watch. A slow watcher gets fewer, merged events, and holds up nothing."""

import asyncio
import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field

from nbrail.model.run import Run


@dataclass
class Change:
    run: Run
    steps: set[int] = field(default_factory=set)
    deleted: bool = False


class Subscription:
    def __init__(self, run_id: str | None) -> None:
        self.run_id = run_id
        self._changes: dict[str, Change] = {}
        self._woken = asyncio.Event()

    def add(self, change: Change) -> None:
        earlier = self._changes.get(change.run.id)
        steps = change.steps | earlier.steps if earlier else change.steps
        self._changes[change.run.id] = Change(change.run, steps, change.deleted)
        self._woken.set()

    async def next(self, patience: float) -> list[Change]:
        """Empty if nothing changed in time."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(patience):
                await self._woken.wait()
        self._woken.clear()
        changes, self._changes = self._changes, {}
        return list(changes.values())


class Feed:
    def __init__(self) -> None:
        self._subscriptions: set[Subscription] = set()

    @contextlib.contextmanager
    def subscribe(self, run_id: str | None = None) -> Iterator[Subscription]:
        subscription = Subscription(run_id)
        self._subscriptions.add(subscription)
        try:
            yield subscription
        finally:
            self._subscriptions.remove(subscription)

    def publish(self, change: Change) -> None:
        for subscription in self._subscriptions:
            if subscription.run_id in (None, change.run.id):
                subscription.add(change)
