import os

import pytest
from nbrail.engine.plan import Plan
from nbrail.errors import BadInput
from nbrail.exports.dataiku.native_flow import read_native
from nbrail.model.dataiku import DataikuExport
from nbrail.model.request import Caller, RunRequest
from nbrail.model.run import StepRun
from nbrail.portable.bundle import Packer
from nbrail.portable.missed import check_missed_files
from nbrail.portable.order import Report
from nbrail.process.caller import this_caller
from nbrail.runtime.credentials import is_credential_file
from nbrail.scheduling import freezing
from nbrail.scheduling.staging import copies
from support.notebooks import write_notebook

CREDENTIAL_FILES = {
    **dict.fromkeys(["client.pem", "secrets.json", "token.txt", "credentials.yaml", ".env", "prod.env"], "MADEUP"),
    **dict.fromkeys(["id_rsa", "me_accessKeys.csv", "secrets/db.txt", "conf/local/x.yml", "token.pickle"], "MADEUP"),
    "project-4f2a.json": '{"private_key": "-----BEGIN PRIVATE KEY-----MADEUP"}',
    "lib/credentials.py": "PASSWORD = 'MADEUP'",
    "lib/env.sh": "export API_TOKEN=MADEUP",
}
ORDINARY_FILES = {
    **dict.fromkeys(["ca.crt", "tokenizer.json", "token_counts.csv", "password_resets.csv", "keys.csv"], "data"),
    "lib/get_token.py": "import os\ntoken = os.environ['TOKEN']",
    "lib/__init__.py": "from . import credentials, get_token",
}


@pytest.fixture
def job_directory(tmp_path):
    directory = tmp_path / "secrets" / "job"
    step_files = {"10_step.py": "import lib", "config.ini": "[job]"}
    for name, text in (CREDENTIAL_FILES | ORDINARY_FILES | step_files).items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text)
    (directory / "link.txt").symlink_to("token.txt")
    return directory


@pytest.fixture
def caller():
    return Caller.model_validate(this_caller())


def pack_files(target, caller, home):
    packer = Packer(Plan("", RunRequest(target=str(target)), caller, home), home)
    return {os.path.relpath(path, packer.sources.root) for path in packer.files}


def test_rule_separates_credential_files_from_data_and_code(job_directory):
    names = [*CREDENTIAL_FILES, *ORDINARY_FILES, "link.txt"]
    matches = [name for name in names if is_credential_file(job_directory / name, job_directory)]
    assert matches == [*CREDENTIAL_FILES, "link.txt"]


def test_bundle_and_dataiku_export_exclude_credential_files(job_directory, caller, tmp_path):
    expected = {*ORDINARY_FILES, "10_step.py", "config.ini"}
    assert pack_files(job_directory, caller, tmp_path) == expected
    request = DataikuExport(target=str(job_directory), project="P")
    assert set(read_native(request, caller, tmp_path, tmp_path).source) == expected


def test_inputs_skip_matched_credential_files_and_reject_named_ones(job_directory, caller, tmp_path):
    pipeline = job_directory / "flow.rail.yaml"
    pipeline.write_text("steps: {a: {run: 10_step.py, inputs: ['*.json']}}")
    assert {name for name in pack_files(pipeline, caller, tmp_path) if ".json" in name} == {"tokenizer.json"}
    (job_directory / "load.sh").write_text("source lib/env.sh")
    for step, name in (("{run: 10_step.py, inputs: [client.pem]}", "client.pem"), ("{run: load.sh}", "env.sh")):
        pipeline.write_text(f"steps: {{a: {step}}}")
        with pytest.raises(BadInput, match=f"{name}, which is a credential file"):
            pack_files(pipeline, caller, tmp_path)


def test_deployment_and_staging_copy_hold_no_credentials(job_directory, caller, tmp_path):
    home = tmp_path / "home"
    (job_directory / "passwords.py").write_text("DB_PASSWORD = 'MADEUP'")
    contents = freezing.gather(str(job_directory), caller, home)
    assert "lib/credentials.py is a credential file" in contents.notices[0]
    freezing.freeze(contents, home)
    notebook = write_notebook(job_directory / "report.ipynb", "pass")
    staged = copies.stage(notebook, str(notebook), True, home)
    assert [staged.with_name(name).read_text() for name in (".env", "keys.csv")] == ["MADEUP", "data"]
    copied_files = [path for path in home.rglob("*") if path.is_file() and not path.is_symlink()]
    assert [path.name for path in copied_files if "MADEUP" in path.read_text()] == []


def test_remote_step_fails_after_listing_incomplete_directory():
    report = Report(record=StepRun(name="sum", file="sum.py", status="succeeded"), trace={"listed": {"/p/data": ""}})
    files = ["/p/data/a.csv", "/p/data/b.csv", "/p/data/token.txt"]
    check_missed_files(report, "/p", {files[0]}, lambda _: files, declares_inputs=False)
    assert (report.record.status, report.record.error.name) == ("failed", "UndeclaredInput")
    assert "looked for data/b.csv, which" in report.record.error.message
