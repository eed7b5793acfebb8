"""Notebooks from other projects, against nbclient. NBRAIL_TEST_NOTEBOOKS holds them, as OWNER/REPOSITORY/PATH."""

import csv
import os
import re
import shutil
from pathlib import Path

import pytest
from support.notebooks import comparable

CASES = Path(__file__).parents[3] / "shared/cases/notebooks.tsv"
ROWS = list(csv.DictReader(CASES.read_text().splitlines(), delimiter="\t")) if CASES.exists() else []


def steady(document):
    """Less timings, and the dates and random ids in SVG."""
    varying = r"(CPU times|Wall time):.*?(?=\\n)|<dc:date>[^<]*|\b[mp][0-9a-f]{10}\b|\d\d:\d\d:\d\d,\d+"
    return [re.sub(varying, "", line) for line in comparable(document)]


@pytest.mark.skipif("NBRAIL_TEST_NOTEBOOKS" not in os.environ, reason="NBRAIL_TEST_NOTEBOOKS is not set.")
@pytest.mark.parametrize("row", ROWS, ids=lambda row: Path(row["path"]).stem)
def test_outputs_are_nbclients_cold_and_warm(project, row):
    path = Path(shutil.copy(Path(os.environ["NBRAIL_TEST_NOTEBOOKS"], row["repo"], row["path"]), project.folder))
    fails = row["nbclient_outcome"] == "error" and path.name != "sysexit0.ipynb"
    expected = steady(project.fresh(path, kernel="python3"))
    for env in (project.env, project.env, project.env | {"NBRAIL_WARM": "0"}):
        run = project.run(path, exit_code=int(fails), env=env)
        assert steady(run.notebook) == expected
        assert (run.step["error"] or {}).get("name") == (row["error"] if fails else None)
