"""Saves and announces a run's changes, a batch at a time."""

import asyncio
import contextlib
import json
import logging

from nbrail.errors import NbrailError
from nbrail.files import write_atomically
from nbrail.model.base import now
from nbrail.model.result import StepResult
from nbrail.model.run import Run, RunStatus, StepRun
from nbrail.steps.masking.masker import Masker
from nbrail.store.store import AsyncStore, Snapshot, Store
from nbrail.store.vault import Vault

from .comparing import PACKAGES_FILE
from .feed import Change, Feed
from .redaction import mask_run, mask_step

_BATCH_SECONDS = 0.05
_RETRY_SECONDS = 1
_MAX_NOTICES = 100

log = logging.getLogger(__name__)


def storable(text: str) -> str:
    """A file's name may hold bytes that are not text, and a record must not."""
    return text.encode(errors="replace").decode()


class Recorder:
    def __init__(self, run: Run, store: AsyncStore, feed: Feed, masker: Masker) -> None:
        self.run = run
        self.folder = store.runs_folder / run.id
        self.vault = Vault(self.folder, masker.replace_secrets)
        self._masker = masker
        self._packages: dict[str, str] = {}
        self._store = store
        self._unsaved_results: dict[str, StepResult | None] = {}
        self._feed = feed
        self._changed_steps: set[int] = set()
        self._unsaved_steps: set[int] = set()
        self._timer: asyncio.TimerHandle | None = None
        self._saving: asyncio.Task[bool] | None = None

    def note_packages(self, versions: dict[str, str]) -> None:
        if not versions.items() <= self._packages.items():
            self._packages |= versions
            self.folder.mkdir(exist_ok=True)
            write_atomically(self.folder / PACKAGES_FILE, json.dumps(self._packages).encode())

    def set_result(self, step: str, result: StepResult | None) -> None:
        self._unsaved_results[step] = result

    def changed(self, step: StepRun | None = None) -> None:
        if step is not None:
            self._changed_steps.add(step.id)
            if step.status != "running":  # A running step masks what it records.
                mask_step(step, self._masker)
        self._timer = self._timer or asyncio.get_running_loop().call_later(_BATCH_SECONDS, self._flush)

    def notice(self, text: str) -> None:
        if (text := storable(self._masker.mask(text))) not in self.run.notices and len(self.run.notices) < _MAX_NOTICES:
            self.run.notices.append(text)
            self.changed()

    async def finish(self, status: RunStatus) -> None:
        """Nobody hears of the end before it is stored, unless the store fails. Then this keeps trying."""
        if self._timer:
            self._timer.cancel()
        self.run.count_progress()
        mask_run(self.run, self._masker)
        ended = self.run.model_copy(update={"status": status, "ended_at": now()})
        self._unsaved_steps |= self._changed_steps
        if self._saving:
            await self._saving
        saved = await self._save(ended)
        self.run.status, self.run.ended_at = ended.status, ended.ended_at
        if not saved:
            self.run.notices.append("The store cannot be written, so this result is not in the history yet.")
        self._feed.publish(Change(self.run, self._changed_steps))
        while not saved:
            await asyncio.sleep(_RETRY_SECONDS)
            saved = await self._save(ended)

    def _flush(self) -> None:
        self._timer = None
        self.run.count_progress()
        mask_run(self.run, self._masker)
        steps, self._changed_steps = self._changed_steps, set()
        self._unsaved_steps |= steps
        self._feed.publish(Change(self.run, steps))
        if self._saving and not self._saving.done():
            self.changed()
        else:
            self._saving = asyncio.create_task(self._save(self.run))

    async def _save(self, run: Run) -> bool:
        steps, self._unsaved_steps = self._unsaved_steps, set()
        results, self._unsaved_results = self._unsaved_results, {}
        try:
            snapshot = Snapshot.of(run, steps, results, self.vault)
            with contextlib.suppress(OSError):  # A result whose secrets are not saved is not reused.
                self.vault.save()
            await self._store.call(Store.update, snapshot)
        except NbrailError as error:
            log.warning("Run %s: %s", run.id, error)
            self._unsaved_steps |= steps
            self._unsaved_results = results | self._unsaved_results
            return False
        return True
