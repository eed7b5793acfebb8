from types import SimpleNamespace

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from nbrail.store.database import open_database, upgrade
from nbrail.store.tables import metadata, runs
from support.postgres import postgres_server

pytestmark = pytest.mark.private_service

FIRST_TABLES = ("nbrail_runs", "nbrail_steps", "nbrail_results")


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request, project):
    project.home.mkdir()
    if request.param == "sqlite":
        yield open_database(project.home, None)
        return
    with postgres_server() as url:
        project.env["NBRAIL_STORE_URL"] = url
        yield open_database(project.home, url)
        project.popen("service", "stop", "--force").communicate()


def test_a_store_of_the_first_format_is_migrated_whole(project, database):
    run = project.run(project.notebook("1"))
    project.cli("service", "stop")
    with database.begin() as connection:
        rows = {table: connection.execute(metadata.tables[table].select()).mappings().all() for table in FIRST_TABLES}
        metadata.drop_all(connection)
        connection.execute(sa.text("DROP TABLE nbrail_version"))
        upgrade(connection, "0001")
        for name in FIRST_TABLES:
            connection.execute(sa.Table(name, sa.MetaData(), autoload_with=connection).insert(), rows[name])

    assert project.show(run["id"]) == run
    assert project.run("job.ipynb", "--changed").step["cached_from"] == run["id"]
    with database.connect() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": "nbrail_version"})
        assert compare_metadata(context, metadata) == []
        migrated = connection.execute(runs.select().where(runs.c.id == run["id"])).mappings().one()
    assert migrated == rows["nbrail_runs"][0]


@pytest.mark.parametrize(("kind", "mode"), [("nfs4", "delete"), ("fuse.sshfs", "delete"), ("ext4", "wal")])
def test_a_home_on_a_network_file_system_gets_no_wal(tmp_path, monkeypatch, kind, mode):
    """The mount table is a stand-in, since a test cannot mount one."""
    open_database(tmp_path, None).dispose()
    mounts = [SimpleNamespace(mountpoint="/", fstype="nfs"), SimpleNamespace(mountpoint=str(tmp_path), fstype=kind)]
    monkeypatch.setattr("psutil.disk_partitions", lambda all: mounts)
    with open_database(tmp_path, None).connect() as connection:
        assert connection.exec_driver_sql("PRAGMA journal_mode").scalar() == mode


def test_runs_outlast_the_service(project, database):
    path = project.notebook("print(text)")
    first = project.run(path, "-y", 'text: "a\\0é"', "--name", "Été")
    second = project.run(path, "-p", "text", "b")
    project.cli("service", "stop")
    assert project.show(first["id"][:8]) == first
    assert second["estimated_seconds"] > 0
    assert [run["id"] for run in project.json("runs", "list", "--search", "té")] == [first["id"]]
    project.cli("runs", "delete", first["id"])
    assert [run["id"] for run in project.json("runs", "list")] == [second["id"]]


def test_a_newer_store_is_refused(project, database):
    with database.begin() as connection:
        connection.execute(sa.text("UPDATE nbrail_version SET version_num = '9999'"))
    assert "from a newer nbrail" in project.cli("runs", "list", exit_code=1).stderr


def test_a_damaged_store_is_reported_and_left_alone(project):
    project.home.mkdir()
    (project.home / "store.sqlite").write_text("Not a database, but long enough to be taken for one.")
    assert "file is not a database" in project.cli("runs", "list", exit_code=1).stderr
    assert (project.home / "store.sqlite").read_text().startswith("Not a database")
