"""Opens the database, and brings its schema up to date."""

import fcntl
from pathlib import Path
from typing import Any

import psutil
import sqlalchemy as sa

from nbrail.errors import NbrailError

from .reserve import DiskReserve
from .tables import REVISION, metadata

_MIGRATION_LOCK = 0x6E627261696C  # Any number that other programs are unlikely to use.
_NETWORK_FILE_SYSTEMS = (
    *("nfs", "cifs", "smb", "afs", "9p", "virtiofs", "fuse."),
    *("beegfs", "ceph", "gfs2", "gpfs", "lustre", "ocfs2", "panfs", "wekafs"),
)
# Alembic's own record of the format.
_VERSION = sa.Table("nbrail_version", sa.MetaData(), sa.Column("version_num", sa.String(32), primary_key=True))


def open_database(home: Path, url: str | None) -> sa.Engine:
    try:
        engine = _engine(sa.make_url(url) if url else sa.URL.create("sqlite", database=str(home / "store.sqlite")))
        with (home / "store.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            DiskReserve(home).call(lambda: _migrate(engine))
    except ImportError as error:
        raise NbrailError(f"The store needs {error.name}. For PostgreSQL, install nbrail's 'postgres' extra.") from None
    except sa.exc.SQLAlchemyError as error:
        raise store_error(error) from None
    return engine


def store_error(error: sa.exc.SQLAlchemyError) -> NbrailError:
    # The driver's own message: SQLAlchemy's would quote the statement's values.
    cause = getattr(error, "orig", None) or error
    is_full = getattr(cause, "sqlite_errorname", "") in ("SQLITE_FULL", "SQLITE_IOERR_SHMSIZE")
    hint = ". Free disk space with `nbrail runs prune`, or delete a directory in NBRAIL_HOME/runs." if is_full else ""
    return NbrailError(f"The store cannot be used: {cause}{hint}")


def _engine(url: sa.URL) -> sa.Engine:
    if url.get_backend_name() != "sqlite":
        driver = "postgresql+psycopg" if url.drivername in ("postgresql", "postgres") else url.drivername
        return sa.create_engine(url.set(drivername=driver), pool_pre_ping=True)
    engine = sa.create_engine(url, connect_args={"timeout": 5})

    # WAL rests on shared memory, which two hosts do not share.
    journal, syncing = ("DELETE", "FULL") if _is_on_network(Path(url.database or "")) else ("WAL", "NORMAL")

    @sa.event.listens_for(engine, "connect")
    def tune(connection: Any, _: object) -> None:
        connection.execute(f"PRAGMA journal_mode = {journal}")
        connection.execute(f"PRAGMA synchronous = {syncing}")

    return engine


def _is_on_network(path: Path) -> bool:
    real = path.resolve()
    mounts = {each.mountpoint: each.fstype for each in psutil.disk_partitions(all=True)}
    kind = next((mounts[str(folder)] for folder in real.parents if str(folder) in mounts), "")
    return kind.startswith(_NETWORK_FILE_SYSTEMS)


def _migrate(engine: sa.Engine) -> None:
    with engine.begin() as connection:
        if engine.name == "postgresql":
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
        versioned = sa.inspect(connection).has_table(_VERSION.name)
        found = connection.scalar(sa.select(_VERSION)) if versioned else None
        if found == REVISION:
            return
        if found and found > REVISION:
            raise NbrailError(f"The store has format {found}, from a newer nbrail. Upgrade nbrail to use it.")
        if engine.name == "sqlite":
            # Its driver would commit each schema change alone, and a crash could leave half a migration.
            connection.exec_driver_sql("BEGIN IMMEDIATE")
        if versioned:
            upgrade(connection, REVISION)
        else:  # Loading Alembic would slow the very first run by a third.
            metadata.create_all(connection)
            _VERSION.create(connection)
            connection.execute(_VERSION.insert(), {"version_num": REVISION})


def upgrade(connection: sa.Connection, revision: str) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "nbrail.store:migrations")
    command.upgrade(config, revision)
