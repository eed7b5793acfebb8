import shutil
from pathlib import Path

import pytest


@pytest.fixture
def shop(project):
    """The user's folder is a Kedro project, whose hooks keep a diary outside it."""
    shutil.copytree(Path(__file__).parents[1] / "fixtures/kedro_project", project.folder, dirs_exist_ok=True)
    diary = project.scratch / "diary"
    project.env["SHOP_DIARY"] = str(diary)
    # The hooks look for the switch that nbrail sets. The other one stays on, whatever happens.
    project.env.pop("KEDRO_DISABLE_TELEMETRY", None)
    project.env["DO_NOT_TRACK"] = "1"

    def take_diary():
        lines = diary.read_text().splitlines()
        diary.write_text("")
        return lines

    def edit(name, old, new):
        text = (project / name).read_text()
        assert old in text
        project.write(name, text.replace(old, new))

    project.take_diary, project.edit = take_diary, edit
    project.report = lambda: (project / "data/reports/sales.txt").read_text()
    return project
