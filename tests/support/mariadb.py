"""A temporary MariaDB server for tests."""

import contextlib
import os
import shutil
import socket
import subprocess
import tempfile
import time

import pytest

_START_TIMEOUT_SECONDS = 60


@contextlib.contextmanager
def run_mariadb_server():
    """Yield the path of the server's Unix socket. It opens no TCP port, and accepts any user name."""
    executable = shutil.which("mariadbd") or shutil.which("mariadbd", path="/usr/sbin")
    if not executable:
        pytest.skip("MariaDB is not installed (Debian package mariadb-server-core).")

    with tempfile.TemporaryDirectory(dir="/tmp") as directory:
        socket_path, log_path = f"{directory}/socket", f"{directory}/log"
        os.mkdir(f"{directory}/data")
        # Without grant tables the server needs no system tables, so mariadb-install-db can be skipped.
        options = ["--no-defaults", "--skip-grant-tables", "--skip-networking", f"--socket={socket_path}"]
        options += [f"--datadir={directory}/data", f"--tmpdir={directory}", "--character-set-server=utf8mb4"]
        options += ["--innodb-log-file-size=4M", "--innodb-buffer-pool-size=16M", "--innodb-flush-log-at-trx-commit=0"]
        options += ["--debug-no-sync", *(["--user=root"] if os.geteuid() == 0 else [])]
        with open(log_path, "w+") as log, subprocess.Popen([executable, *options], stdout=log, stderr=log) as server:
            try:
                deadline = time.monotonic() + _START_TIMEOUT_SECONDS
                while not _is_listening(socket_path):
                    if server.poll() is not None or time.monotonic() > deadline:
                        log.seek(0)
                        pytest.fail(f"MariaDB did not start:\n{log.read()}")
                    time.sleep(0.05)
                yield socket_path
            finally:
                server.kill()


def _is_listening(socket_path):
    with socket.socket(socket.AF_UNIX) as client:
        return client.connect_ex(socket_path) == 0
