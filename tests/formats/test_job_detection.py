import pytest
from nbrail.errors import BadInput
from nbrail.formats.notebook import NotebookReader
from nbrail.formats.targets import read_target
from support.notebooks import code, write_notebook

STEP = "def run(job_input):\n    pass\n"
SCRIPT = "print('side effect')\n"
MODULE = "import os\n\nLIMIT = 3\n\ndef load():\n    return os.getcwd()\n"


def write_directory(directory, files):
    """A notebook's content is the tag of its only cell."""
    directory.mkdir()
    for name, content in files.items():
        if name.endswith(".ipynb"):
            write_notebook(directory / name, code("1", *content.split()))
        else:
            (directory / name).write_text(content)
    return directory


@pytest.mark.parametrize(
    "files",
    [
        {"create.sql": "", "load.sql": ""},
        {"load.py": STEP, "utils.py": MODULE, "scratch.ipynb": "", "pyproject.toml": ""},
        {"load.py": f"import settings\n{STEP}", "settings.py": SCRIPT},
        {"10_load.py": SCRIPT, "20_report.sql": "", "scratch.ipynb": ""},
        {"report.ipynb": "job"},
        {"config.ini": "", "anything.py": SCRIPT, "scratch.ipynb": ""},
    ],
)
def test_unambiguous_directory_is_a_data_job(tmp_path, files):
    job = read_target(write_directory(tmp_path / "job", files), NotebookReader())
    assert (job.is_job, job.problems) == (True, [])


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        ({"a.ipynb": "", "utils.py": MODULE}, "it has no .sql file"),
        ({"a.ipynb": "", "b.ipynb": "job"}, "would skip a.ipynb"),
        ({"analysis.ipynb": "", "query.sql": ""}, "would skip analysis.ipynb"),
        ({"1_load.py": SCRIPT, "2_train.ipynb": ""}, "would skip 2_train.ipynb"),
        ({"load.py": STEP, "deploy.py": SCRIPT}, "deploy.py is a script"),
        ({"drop.sql": "", "pyproject.toml": ""}, "root of a project"),
    ],
)
def test_ambiguous_directory_is_rejected(tmp_path, files, reason):
    with pytest.raises(BadInput, match=f"{reason}.*add a config.ini"):
        read_target(write_directory(tmp_path / "directory", files), NotebookReader())


def test_ambiguous_directory_runs_nothing_as_target_or_step(project):
    write_directory(project / "notebooks", {"a.ipynb": "", "utils.py": "open('ran', 'w')"})
    for target in ("notebooks", project.pipeline("steps: {all: notebooks}")):
        assert "is not marked as a data job" in project.refusal("run", target)
    assert not list(project.folder.rglob("ran"))
