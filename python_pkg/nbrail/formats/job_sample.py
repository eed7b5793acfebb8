"""The data job that `nbrail new job` and Create Job write."""

import os
import re
from pathlib import Path

from nbrail.errors import BadInput, Conflict
from nbrail.runtime.jobs.state import JobState

from .new_notebooks import LOAD_EXTENSION, code_cell, notebook_text

_README = """# {name}

A data job. Its `.sql`, `.py` and tagged `.ipynb` files run in name order, in one process.

- Run it with **Jobs → Run…**, or `nbrail run {name} --arguments '{{"city": "Oslo"}}'`.
- Open `20_load.ipynb` to work on it. Only the cells tagged for the job run in one.
- The job has a SQLite database of its own. `config.ini` can name another.
"""
_CONFIG = """[owner]
team =

[vdk]
; Without these, queries and ingestion go to a SQLite file that belongs to this job.
; db_default_type = postgres
; postgres_host = localhost
; postgres_dbname = postgres
; postgres_user = postgres
; The password is a secret: nbrail secrets set . postgres_password
"""
_CREATE = """DROP TABLE IF EXISTS readings;
CREATE TABLE readings (city TEXT, day INTEGER, celsius REAL);
"""
_LOAD = """city = job_input.get_arguments().get("city", "Lisbon")
rows = [(city, day, 12 + day / 2) for day in range(1, 8)]
job_input.send_tabular_data_for_ingestion(rows, ["city", "day", "celsius"], "readings")"""
_SUMMARIZE = "%%railsql\nSELECT city, COUNT(*) AS days, AVG(celsius) AS celsius FROM readings GROUP BY city"


def create_job(folder: Path, home: str) -> Path:
    """Gives the path of its notebook."""
    if not re.fullmatch(r"\w[\w.-]*", folder.name):
        raise BadInput(f"{folder.name!r} cannot name a job. Use letters, digits, '-' and '_', as in 'daily-sales'.")
    if os.path.lexists(folder):
        raise Conflict(f"{folder} exists already. Choose another name.")
    texts = {"README.md": _README.format(name=folder.name), "config.ini": _CONFIG, "10_create.sql": _CREATE}
    texts["20_load.ipynb"] = notebook_text(
        [code_cell(LOAD_EXTENSION), code_cell(_LOAD, "job"), code_cell(_SUMMARIZE, "job")]
    )
    try:
        folder.mkdir(parents=True)
        for name, text in texts.items():
            (folder / name).write_text(text, encoding="utf-8")
        JobState(home, folder, is_new_job=True)
    except OSError as error:
        raise BadInput(f"Cannot write {folder}: {error.strerror}.") from None
    return folder / "20_load.ipynb"
