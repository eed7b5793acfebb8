"""Tracing does not change what a step does."""

import os
import shutil

import psutil
import pytest
from support.project import NBRAIL, is_gone, tracing, wait_for

pytestmark = tracing

PRINT_FILTER_COUNT = "print([line for line in open('/proc/self/status') if 'Seccomp_filters' in line][0].split()[1])"
DAEMON = """
import os, time
open('daemon.pid', 'w').write(str(os.getpid()))
while not os.path.exists('request'): time.sleep(0.01)
open('response', 'w').write(open('request').read())
"""


def test_detached_daemon_keeps_its_file_access_and_leaves_no_process(either_kernel):
    project = either_kernel
    project.write("daemon.py", DAEMON)
    project.notebook(
        "import subprocess, sys; subprocess.Popen([sys.executable, 'daemon.py'], start_new_session=True,\n"
        "  stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)"
    )
    project.run("job.ipynb")
    daemon = psutil.Process(int(project.read_when_written("daemon.pid")))
    listener = daemon.parent()
    wait_for(lambda: "--detached" in listener.cmdline())
    project.write("request.tmp", "ping").rename(project / "request")
    assert project.read_when_written("response") == "ping"
    wait_for(lambda: is_gone(daemon.pid) and is_gone(listener.pid))


def test_signals_do_not_make_file_calls_fail(project):
    loop = (
        "for _ in range(500):\n"
        "  assert os.path.exists('timer.py') and os.access('.', os.R_OK) and list(os.walk('.'))[0][2]\n"
        "  os.mkdir('d'); os.rmdir('d')\n"
        "timer.stop()\n"
    )
    project.write(
        "timer.py",
        "import signal\nsignal.signal(signal.SIGALRM, lambda *_: None)\nsignal.setitimer(0, 0.0005, 0.0005)\n"
        "def stop(): signal.setitimer(0, 0)",
    )
    project.write("hidden.py", f"import os, timer\n{loop}{PRINT_FILTER_COUNT}")
    project.write("visible.py", f"import signal; signal.setitimer(0, 0)\n{PRINT_FILTER_COUNT}")
    # Where the step's own code shows a timer, native code is protected too: no filter is installed.
    assert int(project.run("hidden.py").log) == int(project.run("visible.py").log) + 1


@pytest.mark.skipif(os.geteuid() != 0 or not shutil.which("setpriv"), reason="Needs root and setpriv.")
def test_setuid_program_gains_its_privileges(project):
    program = shutil.copy(shutil.which("id"), project / "id")
    os.chown(program, 65534, -1)
    os.chmod(program, 0o4755)
    project.env["NBRAIL_SERVICE"] = "0"

    def run_without_admin_capability(file, **options):
        arguments = ("--bounding-set", "-sys_admin", NBRAIL, "run", file, "--log-output")
        result = project.cli(*arguments, program="setpriv", **options)
        return result.stdout + result.stderr

    project.write("harmless.sh", "./id -u")
    assert "65534" in run_without_admin_capability("harmless.sh")
    # Repeating this step would repeat its effect, so only its next run is untraced.
    project.write("appending.sh", "echo row >> rows; ./id -u")
    assert "From now on the step runs untraced" in run_without_admin_capability("appending.sh", exit_code=1)
    assert "65534" in run_without_admin_capability("appending.sh")
    project.write("job/config.ini", "")
    project.write("job/1.sql", "SELECT 1")
    project.write("job/2.py", "import os\ndef run(job_input): print(os.popen('./id -u').read())")
    assert "From now on the step runs untraced" in run_without_admin_capability("job", exit_code=1)
    assert "65534" in run_without_admin_capability("job")


def test_nested_run_without_a_service_works_and_is_traced_by_the_outer_step(project):
    project.write("data.txt", "one")
    project.write("inner.sh", "cat data.txt > copy.txt")
    project.write("outer.sh", f"NBRAIL_SERVICE=0 NBRAIL_HOME=$PWD/.inner {NBRAIL} run inner.sh")
    run = project.run("outer.sh")
    assert (project / "copy.txt").read_text() == "one"
    assert "data.txt" in run.step["reads"]
    assert "copy.txt" in run.step["writes"]


def test_step_sees_no_variable_or_descriptor_of_the_tracer(either_kernel):
    project = either_kernel
    project.write(
        "job.py",
        "import os\nlinks = [os.path.realpath(f'/proc/self/fd/{fd}') for fd in os.listdir('/proc/self/fd')]\n"
        "print([name for name in os.environ if 'TRACE_FD' in name], [link for link in links if 'seccomp' in link])",
    )
    assert project.run("job.py").log == "[] []\n"
    project.write("job.sh", "ls -l /proc/$$/fd | grep -c 'socket\\|seccomp' || true")
    assert project.run("job.sh").log == "0\n"


def test_paths_that_are_long_undecodable_or_invalid_do_not_disturb_the_tracer(project):
    project.write(
        "job.py",
        "import ctypes, os\nos.makedirs(directory := '/'.join(['d' * 200] * 10), exist_ok=True)\n"
        "open(directory + '/a', 'w').close(); open(b'\\xff.txt', 'w').close()\n"
        "assert ctypes.CDLL(None).access(None, 0) == -1 and not os.path.exists('x' * 5000)\n"
        "try: os.stat('a', dir_fd=999)\nexcept OSError as error: print(error.errno)",
    )
    run = project.run("job.py")
    assert (run.log, len(run.step["writes"])) == ("9\n", 2)
    assert project.run("job.py", "--changed").ran == []
