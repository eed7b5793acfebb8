"""A PostgreSQL server of the test's own."""

import contextlib
import glob
import os
import shutil
import subprocess
import tempfile

import pytest


@contextlib.contextmanager
def postgres_server():
    """Gives its URL. It listens on a Unix socket only."""
    initdb = shutil.which("initdb") or max(glob.glob("/usr/lib/postgresql/*/bin/initdb"), default=None)
    if not initdb:
        pytest.skip("PostgreSQL is not installed.")
    user = "nobody" if os.geteuid() == 0 else None  # It refuses to run as root.

    with tempfile.TemporaryDirectory(dir="/tmp") as folder:

        def call(program, *arguments):
            command = [os.path.join(os.path.dirname(initdb), program), "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        if user:
            shutil.chown(folder, user)
        call("initdb", "-U", "test", "-A", "trust", "-E", "UTF8", "--locale=C", "--no-sync")
        start = ("pg_ctl", "-w", "-l", f"{folder}/log", "-o", f"-h '' -k {folder} -c fsync=off", "start")
        stop = ("pg_ctl", "-m", "immediate", "stop")

        class Url(str):
            @contextlib.contextmanager
            def stopped(self):
                call(*stop)
                try:
                    yield
                finally:
                    call(*start)

        call(*start)
        try:
            yield Url(f"postgresql://test@/postgres?host={folder}")
        finally:
            call(*stop)
