"""The calls that read and set a folder's properties and secrets."""

import asyncio
import os

from nbrail.engine.engine import Engine
from nbrail.errors import BadInput, NotFound
from nbrail.model.reports import JobSettings
from nbrail.model.request import JobSettingsChange, Text
from nbrail.runtime.jobs.errors import JobError
from nbrail.runtime.jobs.state import JobState
from nbrail.steps.masking.masker import Masker


class JobSettingsApi:
    engine: Engine

    async def job_settings(self, folder: Text, change: JobSettingsChange) -> JobSettings:
        """Makes the change, which may be empty, and gives what then holds."""
        if not os.path.isdir(folder):
            raise NotFound(f"There is no folder {folder}. Properties and secrets belong to a folder.")
        try:
            return await asyncio.to_thread(_changed, JobState(self.engine.home, folder), change)
        except JobError as error:
            raise BadInput(str(error)) from None


def _changed(state: JobState, change: JobSettingsChange) -> JobSettings:
    state.update_values(change.properties, change.secrets)
    return JobSettings(properties=Masker([state]).mask(state.properties()), secret_names=sorted(state.secrets()))
