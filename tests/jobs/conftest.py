import itertools
import os
import socket
import subprocess
import sys
import time
import urllib.request
import uuid

import pytest
from nbrail.runtime.jobs import entry
from nbrail.runtime.jobs.context import Context
from nbrail.runtime.jobs.job_input import JobInput
from support.mariadb import run_mariadb_server
from support.postgres import postgres_server
lazy import pymysql

TRINO = os.environ.get("NBRAIL_TEST_TRINO")


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """No setting of the caller's reaches a test, and no job outlives one."""
    for name in list(os.environ):
        if name.upper().startswith(("VDK_", "POSTGRES_", "PG", "TRINO_", "DB_DEFAULT", "INGEST", "SQLITE_", "DUCKDB_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("NBRAIL_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "meta_path", list(sys.meta_path))
    monkeypatch.setattr(entry, "_current", None)
    yield
    entry.close()


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "job").mkdir()
    return tmp_path / "job"


@pytest.fixture
def open_job(tmp_path, folder):
    """Gives the job_input of a new run of the job, after writing its config.ini."""
    contexts = []

    def open_job(config=None, **arguments):
        if config is not None:
            (folder / "config.ini").write_text(config)
        contexts.append(Context(str(folder), arguments, str(tmp_path / "home"), "run-1"))
        return JobInput(contexts[-1])

    yield open_job
    for context in contexts:
        context.restart()


@pytest.fixture(scope="session")
def postgres():
    with postgres_server() as url:
        yield url


@pytest.fixture(scope="session")
def mariadb():
    with run_mariadb_server() as socket_path:
        yield socket_path


@pytest.fixture(scope="session")
def trino(tmp_path_factory):
    """The port of a server with an Iceberg catalog on local files."""
    if not TRINO:
        pytest.skip("NBRAIL_TEST_TRINO does not name an environment with conda-forge's trino-server.")
    folder = tmp_path_factory.mktemp("trino")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    (folder / "etc/catalog").mkdir(parents=True)
    (folder / "etc/catalog/lake.properties").write_text(
        f"connector.name=iceberg\niceberg.catalog.type=TESTING_FILE_METASTORE\nhive.metastore.catalog.dir={folder}/lake"
    )
    (folder / "etc/config.properties").write_text(
        f"node.environment=test\nnode.bind-ip=127.0.0.1\nnode.internal-address=127.0.0.1\n"
        f"http-server.http.port={port}\ndiscovery.uri=http://127.0.0.1:{port}\n"
        f"plugin.dir={folder}/plugin\nweb-ui.enabled=false\n"
    )
    (folder / "plugin").mkdir()
    (folder / "plugin/iceberg").symlink_to(f"{TRINO}/opt/trino-server/plugin/iceberg")
    options = ["-Xmx1500m", "-XX:TieredStopAtLevel=1", "-Djdk.attach.allowAttachSelf=true"]
    options += ["-Dconfig=etc/config.properties", "-cp", f"{TRINO}/opt/trino-server/lib/*"]
    with open(folder / "log", "w") as log:
        command = [f"{TRINO}/lib/jvm/bin/java", *options, "io.trino.server.TrinoServer"]
        server = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
    try:
        while "SERVER STARTED" not in (folder / "log").read_text():
            assert server.poll() is None, (folder / "log").read_text()[-4000:]
            time.sleep(0.5)
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        while b'"starting":false' not in direct.open(f"http://127.0.0.1:{port}/v1/info").read():
            time.sleep(0.5)
        yield port
    finally:
        server.kill()
        server.wait()


@pytest.fixture(params=["sqlite", "duckdb", "postgres"])
def kind(request):
    return request.param


@pytest.fixture
def job(kind, request, open_job):
    """A job_input whose default database is an empty one of that kind."""
    schema = f"test_{uuid.uuid4().hex[:8]}"
    settings = {"db_default_type": kind}
    if kind in ("postgres", "sqlalchemy"):
        url = f"{request.getfixturevalue('postgres')}&options=-csearch_path%3D{schema}"
        settings.update(postgres_dsn=url, sqlalchemy_url=url.replace("postgresql:", "postgresql+psycopg:"))
    elif kind == "mariadb":
        socket_path = request.getfixturevalue("mariadb")
        with pymysql.connect(unix_socket=socket_path, user="test") as connection:
            connection.query(f"CREATE DATABASE {schema}")
        return open_job(f"[vdk]\nsqlalchemy_url = mysql+pymysql://test@/{schema}?unix_socket={socket_path}")
    elif kind == "trino":
        port = request.getfixturevalue("trino")
        settings.update(trino_host="127.0.0.1", trino_port=port, trino_use_ssl=False, trino_user="test")
        settings.update(trino_catalog="lake", trino_schema=schema)
    job = open_job("\n".join(["[vdk]", *itertools.starmap("{} = {}".format, settings.items())]))
    if len(settings) > 1:
        job.execute_query(f"CREATE SCHEMA {schema}")
    return job


@pytest.fixture
def small_batches(job, monkeypatch):
    monkeypatch.setattr(type(job._context.job.databases.get()), "batch_rows", 4)
