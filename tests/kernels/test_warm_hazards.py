"""A warm run must give what a fresh kernel gives. The numbers are those of docs/architecture.md."""

import gzip
import importlib.metadata
import os
import signal
import subprocess
import sys
import zipfile

import psutil
import pytest
from support.notebooks import printed
from support.project import forking, is_gone, wait_for

pytestmark = forking

LAUNCHER = ["-m", "ipykernel_launcher", "-f", "{connection_file}"]


@pytest.fixture
def library(project):
    """Writes a stand-in for `requests`, which templates preload, where the kernel finds it first."""
    folder = project.scratch / "libraries"
    folder.mkdir()
    project.env["PYTHONPATH"] = str(folder)
    return (folder / "requests.py").write_text


def test_1_libraries_that_look_for_a_shell_find_one(project):
    path = project.notebook(
        "import matplotlib.pyplot as plt, pandas as pd, ipywidgets\nfrom tqdm.auto import tqdm",
        "plt.plot([1, 3, 2])",
        "plt.figure(); plt.get_backend(), plt.isinteractive()",
        "pd.get_option('display.max_columns'), pd.Series(range(99))",
        "tqdm.__mro__[1].__name__, ipywidgets.Button()",
    )
    project.run(path)
    run = project.run_like_fresh(path)
    assert run.step["preloaded"] == ["ipywidgets", "matplotlib.pyplot", "pandas", "tqdm.auto"]
    assert "image/png" in run.notebook["cells"][1]["outputs"][1]["data"]


def test_1_a_library_keeps_the_streams_and_shell_that_it_saw_at_import(project, library):
    library("import sys, IPython\nout, shell = sys.stdout, IPython.get_ipython()")
    path = project.notebook("import requests", "print(requests.shell is get_ipython(), file=requests.out)")
    run = project.run_like_fresh(path)
    assert (run.printed, run.step["preloaded"]) == ("True\n", ["requests"])


def test_1_the_process_looks_like_a_kernel_in_its_folder(project):
    path = project.notebook(
        "import sys, os, asyncio, signal, multiprocessing.process as p, ipykernel, numpy",
        "type(get_ipython()), type(get_ipython().kernel), isinstance(sys.stdout, ipykernel.iostream.OutStream)",
        "sys.path, sys.argv[:2], __name__, sorted(set(globals()) - {'__session__', 'job_input'})",
        "os.getcwd(), _dh, get_ipython().starting_dir, p.ORIGINAL_DIR",
        "os.path.exists(ipykernel.get_connection_file()), asyncio.get_running_loop().is_running()",
        "[signal.getsignal(n) for n in (signal.SIGINT, signal.SIGCHLD, signal.SIGTERM, signal.SIGPIPE)]",
        "import gc\ngc.isenabled(), gc.get_threshold()",
        "numpy.set_printoptions(precision=2)",
        "await asyncio.sleep(0)\nnumpy.array([1 / 3])",
        "x = !echo a\nx, 7 % 4, _i1, In[2], Out[2]",
        ",print a b",
        "sys.stdin.read()",
    )
    project.run_like_fresh(path)


def test_2_random_state_differs_between_runs(project):
    path = project.notebook(
        "import numpy.random, random, uuid, tempfile, pandas\nfrom scipy import stats",
        "print(numpy.random.rand(), random.random(), stats.norm.rvs(), uuid.uuid4(), tempfile.mktemp())",
    )
    values = [value for _ in range(3) for value in project.run(path).printed.split()]
    assert len(set(values)) == 15


THREADS = "from threadpoolctl import threadpool_info\nprint({pool['num_threads'] for pool in threadpool_info()})"


def test_3_variables_set_by_the_caller(project):
    path = project.notebook("import time, numpy, matplotlib.pyplot as plt", THREADS, "time.tzname, plt.get_backend()")
    project.run(path)
    project.env |= {"OMP_NUM_THREADS": "1", "TZ": "XYZ-9", "MPLBACKEND": "svg"}
    run = project.run_like_fresh(path)
    assert "{1}\n(('XYZ', 'XYZ'), 'svg')" in run.log.replace("── cell 3 ──\n", "")


@pytest.mark.parametrize("setting", ["import os\nos.environ['OMP_NUM_THREADS'] = '1'", "%env OMP_NUM_THREADS=1"])
def test_3_variables_set_by_the_first_cell(project, setting):
    project.run(project.notebook("import numpy", THREADS))
    assert project.run_like_fresh(project.notebook(setting, "import numpy", THREADS)).printed.endswith("{1}\n")


def test_4_a_local_module_edited_between_runs(project):
    path = project.notebook("import numpy, helpers", "print(helpers.value)")
    project.write("helpers.py", "value = 1")
    assert project.run(path).printed == "1\n"
    project.write("helpers.py", "value = 22")
    assert project.run_like_fresh(path).printed == "22\n"


def test_4_a_library_edited_in_place_as_an_editable_install_is(project, library):
    path = project.notebook("import requests", "print(requests.value)")
    library("value = 1")
    assert project.run(path).step["preloaded"] == ["requests"]
    library("value = 22")
    assert project.run_like_fresh(path).printed == "22\n"


@pytest.mark.parametrize("shadow", ["pandas.py", "pandas/__init__.py", "pyarrow.py"])
def test_4_a_local_file_that_shadows_a_library(project, shadow):
    path = project.notebook("import pandas")
    assert project.run(path).step["preloaded"] == ["pandas"]
    project.write(shadow, "print('local')\nraise SystemError")
    assert project.run_like_fresh(path, exit_code=1).printed == "local\n"


@pytest.mark.parametrize("place", ["project/matplotlibrc", "mpl/matplotlibrc"])
def test_4_a_matplotlibrc_that_appears(project, place):
    project.env["MPLCONFIGDIR"] = str(project.scratch / "mpl")
    path = project.notebook("import matplotlib", "print(matplotlib.rcParams['lines.linewidth'])")
    assert project.run(path).printed == "1.5\n"
    (project.scratch / place).write_text("lines.linewidth: 9")
    assert project.run_like_fresh(path).printed == "9.0\n"


def test_4_a_relative_pythonpath_follows_the_notebooks_folder(project):
    project.env["PYTHONPATH"] = "lib"
    for name in ("a", "b"):
        project.write(f"{name}/lib/requests.py", f"name = {name!r}")
        path = project.notebook("import requests", "print(requests.name)", name=f"{name}/job.ipynb")
        assert project.run(path).printed == f"{name}\n"


def test_5_packages_installed_or_upgraded(project, make_environment):
    python = make_environment(f"ipykernel=={importlib.metadata.version('ipykernel')}", "pip", "tqdm==4.66.0")
    kernel = project.kernelspec("other", [python, *LAUNCHER])
    path = project.notebook("import tqdm", "print(tqdm.__version__)", kernel=kernel)
    first = project.run(path)
    assert (first.printed, first.step["preloaded"]) == ("4.66.0\n", ["tqdm"])

    subprocess.run(["uv", "pip", "install", "--quiet", "--python", python, "tqdm==4.66.1"], check=True, cwd="/")
    assert project.run_like_fresh(path).printed == "4.66.1\n"

    during = project.notebook(
        "%pip install -q tqdm==4.66.2", "import tqdm", "print(tqdm.__version__)", name="pip.ipynb", kernel=kernel
    )
    assert project.run(during).printed.endswith("4.66.2\n")
    assert project.run_like_fresh(path).printed == "4.66.2\n"


@pytest.mark.parametrize(
    "source",
    [
        "print('hello')",
        "import os; os.write(1, b'hello'); import time; time.sleep(0.1)",
        "import warnings; warnings.warn('hello')",
        "import warnings; warnings.warn('hello', DeprecationWarning, stacklevel=2)",
    ],
)
def test_6_output_and_warnings_at_import(project, library, source):
    library(source)
    path = project.notebook("import dateutil, requests")
    project.run(path)
    run = project.run_like_fresh(path)
    assert "hello" in run.log
    assert run.step["preloaded"] == ["dateutil"]


def test_6_startup_files_and_configuration(project):
    path = project.notebook("import numpy", THREADS, "globals().get('greeting')", "1; 2")
    project.run(path)
    profile = project.scratch / "ipython/profile_default"
    (profile / "startup/00.py").write_text("import os\nos.environ['OMP_NUM_THREADS'] = '1'\ngreeting = os.getcwd()")
    run = project.run_like_fresh(path)
    assert run.printed == "{1}\n"
    assert str(project.folder) in run.log
    (profile / "ipython_config.py").write_text("c.InteractiveShell.ast_node_interactivity = 'all'")
    assert len(project.run_like_fresh(path).notebook["cells"][3]["outputs"]) == 2


def test_6_the_kernelspecs_arguments_and_environment(project):
    argv = [sys.executable, "-X", "utf8", *LAUNCHER, "--IPKernelApp.exec_lines=answer = 42"]
    kernel = project.kernelspec("custom", argv, env={"GREETING": "hello ${WHO}"})
    project.env["WHO"] = "you"
    path = project.notebook("import os, sys; print(answer, os.environ['GREETING'], sys.flags.utf8_mode)", kernel=kernel)
    assert project.run_like_fresh(path).printed == "42 hello you 1\n"


def test_6_a_kernel_class_of_the_users_own_starts_fresh(project):
    project.write("mine.py", "from ipykernel.ipkernel import IPythonKernel\nclass Mine(IPythonKernel): pass")
    argv = [sys.executable, *LAUNCHER, "--IPKernelApp.kernel_class=mine.Mine"]
    kernel = project.kernelspec("mine", argv, env={"PYTHONPATH": str(project.folder)})
    run = project.run(project.notebook("print(type(get_ipython().kernel).__name__)", kernel=kernel))
    assert (run.printed, run.step["warm"]) == ("Mine\n", False)


def test_7_threads_processes_and_c_output(project):
    path = project.notebook(
        "import ctypes, multiprocessing, os, subprocess, threading, time, numpy",
        "thread = threading.Thread(target=print, args=['thread']); thread.start(); thread.join()",
        "def twice(n): return 2 * n",
        "with multiprocessing.get_context('fork').Pool(2) as p: print(p.map(twice, [1, 2]))",
        "with multiprocessing.get_context('spawn').Pool(1) as p: print(p.map(abs, [-3]))",
        "print('first'); subprocess.run(['echo', 'child']); time.sleep(0.3)",
        "ctypes.CDLL(None).write(2, b'from C\\n', 7); time.sleep(0.3)",
        "!echo shell",
        "subprocess.run(['sh', '-c', 'exit 3']).returncode",
    )
    run = project.run_like_fresh(path)
    assert run.printed.split() == ["thread", "[2,", "4]", "[3]", "first", "child", "shell"]
    assert printed(run.notebook, "stderr") == "from C\n"


def test_7_what_is_handed_the_kernels_own_stdout_reaches_the_log(either_kernel):
    path = either_kernel.notebook(
        "import os, subprocess, sys, time",
        "subprocess.run(['echo', 'raw'], stdout=sys.stdout);",
        "os.system('echo once'); time.sleep(0.3)",
    )
    lines = either_kernel.run(path).log.splitlines()
    assert (lines.count("raw"), lines.count("once")) == (1, 1)


def test_7_exit_handlers_run_and_open_files_are_written(either_kernel):
    project = either_kernel
    project.write(
        "helpers.py", "import zipfile\narchive = zipfile.ZipFile('a.zip', 'w')\nlog = open('module.txt', 'w')"
    )
    path = project.notebook(
        "import atexit, ctypes, gzip, pathlib, threading, time, warnings, pandas, helpers",
        "plain = open('plain.txt', 'w'); plain.write('plain')",
        "packed = gzip.open('packed.gz', 'wt'); packed.write('packed')",
        "helpers.archive.writestr('name', 'zipped'); helpers.log.write('module')",
        "warnings.kept = open('kept.txt', 'w'); warnings.kept.write('kept')",
        "c = ctypes.CDLL(None); c.fopen.restype = ctypes.c_void_p",
        "c.fputs(b'c', ctypes.c_void_p(c.fopen(b'c.txt', b'w')))",
        "atexit.register(pathlib.Path('exit.txt').write_text, 'exit'); atexit.register(print, 'goodbye')",
        "threading.Timer(0.3, pathlib.Path('thread.txt').write_text, ['thread']).start()",
    )
    run = project.run(path)
    for name in ("plain", "module", "kept", "c", "exit", "thread"):
        assert (project / f"{name}.txt").read_text() == name
    assert gzip.decompress((project / "packed.gz").read_bytes()) == b"packed"
    assert zipfile.ZipFile(project / "a.zip").read("name") == b"zipped"
    assert "goodbye" in run.log or not run.step["warm"]  # ipykernel itself has closed its streams by then.
    assert run["notices"] == []


def test_8_output_is_live_during_a_long_cell(either_kernel):
    project = either_kernel
    run_id = project.start(
        project.notebook("import os, time\nprint('so far')\nwhile not os.path.exists('go'): time.sleep(0.01)")
    )
    project.wait(run_id, lambda run: os.path.exists(run.step["log"]) and "so far" in run.log)
    project.write("go", "")
    assert project.wait(run_id)["status"] == "succeeded"


@forking
def test_8_output_stays_live_after_a_cell_has_faked_the_clock(project):
    path = project.notebook(
        "import os, time\nfrom unittest import mock\nwith mock.patch('time.monotonic', lambda: 2e9): print('early')",
        "print('late')\nwhile not os.path.exists('go'): time.sleep(0.01)",
    )
    run_id = project.start(path)
    project.wait(run_id, lambda run: os.path.exists(run.step["log"]) and "late" in run.log)
    project.write("go", "")
    assert project.wait(run_id)["status"] == "succeeded"


def test_8_neither_stream_overtakes_the_other_during_a_busy_cell(project):
    busy = "deadline = time.time() + 0.3\nwhile time.time() < deadline: pass"
    rounds = [f"print(1)\nprint(2, file=sys.stderr)\n{busy}\ntime.sleep(0.2)"] * 6
    run = project.run(project.notebook("import sys, time", *rounds))
    assert [[each["name"] for each in cell["outputs"]] for cell in run.notebook["cells"][1:]] == [
        ["stdout", "stderr"]
    ] * 6


def test_8_an_output_widget_gets_its_reply(either_kernel):
    path = either_kernel.notebook(
        "import asyncio, ipywidgets\nfirst, second = ipywidgets.Output(), ipywidgets.Output()",
        "with first: print('a')",
        "print(first.outputs[0]['text'], end='')",
        "with second: print('b')\nwhile not second.outputs: await asyncio.sleep(0.01)",
        "print(second.outputs[0]['text'], end='')",
    )
    assert either_kernel.run(path, "--timeout", "60").printed == "a\nb\n"


def test_8_prints_from_forked_children(project):
    path = project.notebook(
        "import multiprocessing, time\nfork = multiprocessing.get_context('fork')",
        "child = fork.Process(target=print, args=['child']); child.start(); child.join(); time.sleep(0.3)",
    )
    assert project.run_like_fresh(path).printed == "child\n"
    flood = project.notebook(
        "import multiprocessing, sys\ndef shout(letter): sys.stdout.write(letter * 200_000 + '\\n')",
        "with multiprocessing.get_context('fork').Pool(4) as pool: pool.map(shout, 'abcd')",
    )
    assert sorted(project.run(flood).printed.split()) == [letter * 200_000 for letter in "abcd"]


def test_8_an_interrupt_raises_in_the_cell(project):
    path = project.notebook(
        "import os, signal, time",
        "try:\n    os.kill(os.getpid(), signal.SIGINT); time.sleep(60)\nexcept KeyboardInterrupt:\n    print('caught')",
    )
    assert project.run_like_fresh(path).printed == "caught\n"


def test_nothing_carries_over_from_one_run_to_the_next(project):
    project.run(project.notebook("import pandas, os", "pandas.mark = x = os.environ['MARK'] = 'set'"))
    path = project.notebook("import pandas, os", "print(hasattr(pandas, 'mark'), 'x' in dir(), 'MARK' in os.environ)")
    assert project.run(path).printed == "False False False\n"


def test_a_client_can_attach_to_a_forked_kernel(project):
    from jupyter_client import BlockingKernelClient

    waiting = "while not globals().get('attached'): await asyncio.sleep(0.01)"
    announce = "import asyncio, ipykernel, pathlib\npathlib.Path('file').write_text(ipykernel.get_connection_file())"
    run_id = project.start(project.notebook(announce, waiting))
    client = BlockingKernelClient(connection_file=project.read_when_written("file"))
    client.load_connection_file()
    client.start_channels()
    try:
        client.control_channel.send(client.session.msg("create_subshell_request", {}))
        subshell = client.get_control_msg(timeout=30)["content"]["subshell_id"]
        request = client.session.msg("execute_request", {"code": "attached = True"})
        request["header"]["subshell_id"] = subshell
        client.shell_channel.send(request)
        assert project.wait(run_id)["status"] == "succeeded"
    finally:
        client.stop_channels()


def test_a_killed_template_costs_no_run(project):
    path = project.notebook(
        "import os, pathlib, psutil, time\npathlib.Path('pid').write_text(str(psutil.Process().parent().ppid()))",
        "while not os.path.exists('go'): time.sleep(0.01)",
    )
    run_id = project.start(path)
    template = int(project.read_when_written("pid"))
    assert psutil.Process(template).ppid() == project.service_pid()
    os.kill(template, signal.SIGKILL)
    project.write("go", "")
    assert project.wait(run_id)["status"] == "succeeded"
    assert project.run(path).step["warm"]


def test_templates_are_bounded_in_number(project):
    path = project.notebook("import os; print(os.environ['N'])")
    for number in range(10):
        assert project.run(path, env=project.env | {"N": str(number)}).printed == f"{number}\n"
    assert project.json("service", "status")["templates"] == 8


def test_templates_are_bounded_in_memory(project):
    project.env["NBRAIL_TEMPLATE_MB"] = "300"
    path = project.notebook("1")
    for number in range(4):
        assert project.run(path, env=project.env | {"N": str(number)}).step["warm"]
    processes = psutil.Process(project.service_pid()).children(recursive=True)
    wait_for(lambda: sum(each.memory_full_info().pss for each in processes if not is_gone(each.pid)) < 300e6)
    assert 1 < project.json("service", "status")["templates"] < 4


@pytest.mark.parametrize("name", ["job.ipynb", "job.py"])
def test_the_next_step_takes_a_fork_that_has_copied_its_memory_and_survives_the_loss_of_one(project, name):
    code = "import os; print(os.getpid())"
    path = project.notebook(code) if name.endswith(".ipynb") else project.write(name, code)
    project.run(path)

    def ready_fork():
        (template,) = psutil.Process(project.service_pid()).children()
        forks = [fork for keeper in template.children() for fork in keeper.children()]
        return len(forks) == 1 and forks[0].memory_full_info().uss > template.memory_full_info().uss and forks[0]

    ready = wait_for(ready_fork)
    assert int(project.run(path).log.split()[-1]) == ready.pid
    lost = wait_for(ready_fork)
    lost.kill()
    wait_for(lambda: is_gone(lost.pid))
    assert int(project.run(path).log.split()[-1]) != lost.pid
