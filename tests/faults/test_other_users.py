import json
import os
import subprocess
import tempfile
from pathlib import Path

import psutil
import pytest

pytestmark = pytest.mark.private_service

TRY_ALL = """
for path; do
  if ls "$path/." || cat "$path" || [ -w "$path" ]; then echo "open: $path"; fi 2>/dev/null
done
"""


@pytest.mark.skipif(os.geteuid() != 0, reason="Only root can act as another user.")
def test_another_user_reaches_neither_the_service_nor_its_kernels_nor_its_files(either_kernel):
    project = either_kernel
    with tempfile.TemporaryDirectory(dir="/tmp") as public:
        os.chmod(public, 0o755)
        home = Path(public, "home")
        home.mkdir(mode=0o755)  # Made by hand, with the usual permissions.
        project.env |= {"NBRAIL_HOME": str(home), "TOKEN": "hunter2"}
        project.cli("properties", "set", ".", "name", "value", umask=0)
        project.cli(
            "deploy", project.notebook("import ipykernel; print(ipykernel.get_connection_file())", "1 / 0"), umask=0
        )
        connection = Path(project.run("job.ipynb", "--hold", exit_code=1, umask=0).printed.strip())
        service = psutil.Process(project.service_pid())
        family = [service, *service.children(recursive=True)]
        sockets = [each.laddr for process in family for each in process.net_connections("unix") if each.laddr]
        assert len(sockets) > 5
        assert all(path.startswith("/") for path in sockets)

        private = [*home.rglob("*"), connection, *sockets, *(f"/proc/{each.pid}/environ" for each in family)]
        control = Path(public, "readable")
        control.touch(0o644)
        tried = subprocess.run(
            ["sh", "-c", TRY_ALL, "-", control, *private],
            user="nobody",
            group=65534,
            extra_groups=[],
            cwd="/",
            capture_output=True,
            text=True,
        )
        assert [line for line in tried.stdout.splitlines() if line.startswith("open: ")] == [f"open: {control}"]
        assert json.loads(connection.read_text())["transport"] == "ipc"
        assert not any("hunter2" in " ".join(each.cmdline()) for each in family)
        # ipykernel takes the prints of its forked children on one port, and drops what lacks its random key.
        ports = [
            [each.laddr.ip for each in process.net_connections("tcp") if each.status == "LISTEN"] for process in family
        ]
        assert ports[0] == []
        assert all(each in ([], ["127.0.0.1"]) for each in ports)
        project.cli("service", "stop", "--force")
