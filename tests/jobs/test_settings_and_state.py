import os
import sqlite3
import stat
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from nbrail.runtime.jobs.config import Settings, read_config
from nbrail.runtime.jobs.errors import IngestionError, JobError, UserCodeError, VdkConfigurationError
from nbrail.runtime.jobs.state import JobState


def tables(path):
    return [name for (name,) in sqlite3.connect(path).execute("SELECT name FROM sqlite_master")]


def test_config_is_read_as_written(folder):
    text = "[Job]\r\nSchedule_Cron = 15 4 * * *\r\ndb_default_type = DuckDB\r\n[VDK]\r\nshare = 50%\r\n"
    (folder / "config.ini").write_text(
        f"{text}[contacts]\r\nnotified_on_job_success = a@b.test; c@d.test,", "utf-8-sig"
    )
    config = read_config(folder)
    assert config.schedule_cron == "15 4 * * *"
    assert config.contacts == {"notified_on_job_success": ["a@b.test", "c@d.test"]}
    assert [Settings(config, dict).get(key) for key in ("share", "db_default_type")] == ["50%", "DuckDB"]


def test_quotes_and_comments_are_no_part_of_a_value_unless_it_is_a_password(folder):
    lines = ["a = x.db  # Note", "b = x.db ; Note", "c = 'x #1;.db'  # It's so", "d = x#1;.db", "e = # None yet"]
    lines += ['postgres_password = "x" #1', "[contacts]", 'notified_on_x = "a@b.test ; c@d.test"  # Us, and them']
    (folder / "config.ini").write_text("\n".join(["[vdk]", *lines]))
    config = read_config(folder)
    expected = ["x.db", "x.db", "x #1;.db", "x#1;.db", None, '"x" #1']
    assert [config.get("vdk", key) for key in config.sections["vdk"]] == expected
    assert config.contacts == {"notified_on_x": ["a@b.test", "c@d.test"]}
    (folder / "config.ini").write_text("[vdk]\nsqlite_file = run #2.db")
    with pytest.raises(VdkConfigurationError, match="# in sqlite_file"):
        read_config(folder).get("vdk", "sqlite_file")


@pytest.mark.parametrize(
    ("content", "line"),
    [(b"key = hunter2", 1), (b"[vdk]\n\nhunter2", 3), (b"[vdk]\na = 1\nA = hunter2", 3), (b"[vdk]\na = \xe9", 2)],
)
def test_a_broken_config_names_its_line_without_quoting_it(folder, content, line):
    (folder / "config.ini").write_bytes(content)
    with pytest.raises(VdkConfigurationError, match=rf"config\.ini, line {line}: ") as caught:
        read_config(folder)
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize(("database", "prefix"), [("", ""), ("other", "OTHER_")])
def test_the_strongest_source_of_a_setting_wins(folder, monkeypatch, database, prefix):
    (folder / "config.ini").write_text("[vdk]\nsqlite_file = file\n[vdk_other]\nsqlite_file = file")
    secrets = {}
    settings = Settings(read_config(folder), lambda: secrets, database)
    assert settings.get("sqlite_file") == "file"
    secrets[f"{prefix}SQLITE_FILE"] = "secret"
    assert settings.get("sqlite_file") == "secret"
    for variable in (f"{prefix}SQLITE_FILE", f"VDK_{prefix}SQLITE_FILE"):
        monkeypatch.setenv(variable, variable)
        assert settings.get("sqlite_file") == variable


def test_rows_go_to_the_database_that_is_named(open_job, tmp_path, folder):
    job = open_job("[vdk_Other]\nsqlite_file = other.db\n[vdk_url]\nsqlalchemy_url = sqlite:///url.db")
    job.send_object_for_ingestion({"n": 1}, "own")
    job.send_object_for_ingestion({"n": 2}, "named", method="other")
    job.send_object_for_ingestion({"n": 3}, "aimed", target="aimed.db")
    job.send_object_for_ingestion({"n": 4}, "by_url", method="url")
    assert job.execute_query("SELECT n FROM named", "OTHER") == [(2,)]
    files = (JobState(tmp_path / "home", folder).database_path, "other.db", "aimed.db", "url.db")
    assert list(map(tables, files)) == [["own"], ["named"], ["aimed"], ["by_url"]]
    with pytest.raises(VdkConfigurationError, match="no database 'http'"):
        job.send_object_for_ingestion({"n": 1}, "t", method="http")


@pytest.mark.parametrize(
    ("settings", "error", "message"),
    [
        ("sqlite_ingest_auto_create_table_enabled = no", IngestionError, "forbid"),
        ("ingest_payload_preprocess_sequence = anonymize", VdkConfigurationError, "anonymize"),
        ("db_default_type = oracle", VdkConfigurationError, "sqlalchemy_url"),
        ("db_default_type = trino", JobError, "trino_host"),
    ],
)
def test_settings_that_stop_a_send(open_job, settings, error, message):
    with pytest.raises(error, match=message):
        open_job(f"[vdk]\n{settings}").send_tabular_data_for_ingestion([(1,)], ["n"], "t")


@pytest.mark.parametrize(
    "setting",
    [
        "postgres_dsn = password=x hunter2",
        "postgres_dsn = host=FOLDER/hunter2 password=hunter2",
        "sqlalchemy_url = hunter2",
        "sqlalchemy_url = absent://me:hunter2@/name",
    ],
)
def test_a_failure_to_connect_quotes_no_password(open_job, folder, setting):
    job = open_job(f"[vdk_other]\n{setting.replace('FOLDER', str(folder))}")
    with pytest.raises(JobError) as caught:
        job.execute_query("SELECT 1", "other")
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))


def test_state_outlives_a_run_and_belongs_to_one_folder(open_job, tmp_path, folder):
    state = JobState(tmp_path / "home", folder)
    assert (state.secrets(), (tmp_path / "home").exists()) == ({}, False)
    open_job().set_all_properties({"seen": [1, {"a": None}]})
    state.update_secret("token", "abc")
    state.update_secret("gone", "abc")
    state.update_secret("gone", None)
    assert (open_job().get_property("seen"), open_job().get_all_secrets()) == ([1, {"a": None}], {"token": "abc"})
    assert [stat.S_IMODE(os.stat(path).st_mode) for path in (state.secrets_path, state.folder)] == [0o600, 0o700]
    (tmp_path / "link").symlink_to(folder)
    assert JobState(tmp_path / "home", tmp_path / "link").folder == state.folder
    assert JobState(tmp_path / "home", tmp_path / "elsewhere" / "job").secrets() == {}


def test_updates_at_the_same_time_all_count(tmp_path, folder):
    state = JobState(tmp_path / "home", folder)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: state.update_property(f"p{n}", n), range(20)))
    assert len(state.properties()) == 20


@pytest.mark.parametrize("values", [{"two words": 1}, {"a": {1: 2}}, {"a": Path()}, {"a": float("nan")}, ["a"]])
def test_state_that_would_not_come_back_is_refused(open_job, values):
    job = open_job()
    job.set_all_properties({"kept": 1})
    with pytest.raises(UserCodeError):
        job.set_all_properties(values)
    assert job.get_all_properties() == {"kept": 1}
