"""Gives a reused step its own executed notebook and log, so that it does not depend on the earlier run's directory."""

from pathlib import Path

from nbrail.files import write_atomically
from nbrail.formats.reused_notebook import apply_current_cells
from nbrail.model.run import CellTime, StepRun
from nbrail.steps.context import Job
from nbrail.steps.masking.masker import Masker
from nbrail.steps.notebook import NotebookJob
from nbrail.store.step_files import link_step_files


def copy_reused_files(record: StepRun, job: Job, run_directory: Path, masker: Masker) -> None:
    """Point the cached `record` at copies in `run_directory`. The notebook gets the current cells of `job`. Blocks."""
    link_step_files(record, run_directory)
    if not isinstance(job, NotebookJob) or not record.notebook or not (path := Path(record.notebook)).exists():
        return
    current = {
        "cells": [masker.mask_fields(cell.blank(), skip=("cell_type", "id")) for cell in job.cells],
        "metadata": masker.mask(job.notebook.metadata),
    }
    if content := apply_current_cells(path.read_bytes(), current, [index for index, _ in job.selected]):
        write_atomically(path, content)  # Replaces the hard link, so the earlier run's notebook is unchanged.
    timed_cells = [(cell.position, cell.id) for _, cell in job.selected if cell.position and cell.counts]
    record.cell_times = [
        CellTime(cell=position, id=cell_id, seconds=cell_time.seconds)
        for (position, cell_id), cell_time in zip(timed_cells, record.cell_times, strict=False)
    ]
