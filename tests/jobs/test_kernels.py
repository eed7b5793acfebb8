"""In real kernels and processes."""

import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import nbrail
from nbclient import NotebookClient
from support.notebooks import code, notebook, printed

SETUP_CELL = "%reload_ext vdk.plugin.ipython\n%reload_VDK {}\njob_input = VDK.get_initialized_job_input()"
RUNTIME = Path(nbrail.__file__).parent / "runtime"


def execute(folder, *sources):
    document = nbformat.reads(nbformat.writes(nbformat.from_dict(notebook(*map(code, sources)))), 4)
    NotebookClient(document, allow_errors=True, resources={"metadata": {"path": folder}}).execute()
    return document


def python(source, *options):
    done = subprocess.run([sys.executable, *options, "-c", source], capture_output=True, text=True)
    assert not done.returncode, done.stderr
    return done.stdout.split()


def test_a_live_notebook(folder, open_job):
    document = execute(
        folder,
        SETUP_CELL.format("""--arguments '{"db": "main", "who": "O Brien"}'"""),
        "first = job_input\n%load_ext nbrail\nfrom vdk.api.job_input import IJobInput\n"
        "assert job_input is first and isinstance(first, IJobInput)\n"
        "job_input.send_object_for_ingestion({'n': 1}, 't'); job_input.set_all_properties({'live': 1})",
        "%%vdksql\nSELECT n, :who FROM {db}.t",
        "%%vdksql\nSELECT * FROM absent",
        "job_input.send_object_for_ingestion({'n': '007'}, 't')",
        "job_input.skip_remaining_steps()",
    )
    setup, send, query, bad_sql, bad_row, skip = (cell.outputs for cell in document.cells)
    assert setup == send == []
    assert "<td>O Brien</td>" in query[0].data["text/html"]
    assert [(each.ename, len(each.traceback)) for each in bad_sql] == [("SqlError", 1)]
    assert [each.ename for each in bad_row] == ["IngestionError"]
    assert [each.text for each in skip] == ["The remaining steps are skipped, as the job asked.\n"]
    run = open_job()
    assert (run.execute_query("SELECT n FROM t"), run.get_property("live")) == ([(1,)], 1)


def test_a_job_in_a_kernel_without_nbrail(folder, tmp_path):
    shutil.copytree(RUNTIME, tmp_path / "copy" / "other_name")
    document = execute(
        folder,
        f"import sys; sys.modules['nbrail'] = sys.modules['pandas'] = None; sys.path.append('{tmp_path}/copy')\n"
        "from other_name.jobs import entry\n"
        f"entry.begin_notebook(get_ipython(), '{folder}', {{'a': 1}}, '{tmp_path}/home', 'run-1'); first = job_input",
        "del job_input\n%load_ext nbrail\nprint(job_input is first)\n%reload_ext nbrail",
        SETUP_CELL.format("--arguments {}") + "\nprint(job_input is first, job_input.get_arguments())",
        "%%railsql rows <<\nSELECT {a} AS one",
        "print(rows)",
    )
    assert printed(document) == "True\nTrue {'a': 1}\none\n1\n(1 row)\n"
    assert {output.output_type for cell in document.cells for output in cell.outputs} == {"stream"}


def test_a_real_vdk_is_not_shadowed(tmp_path):
    (tmp_path / "site/vdk/api").mkdir(parents=True)
    (tmp_path / "site/vdk/api/job_input.py").write_text("IJobInput = 'real'")
    (tmp_path / "step.py").write_text("from vdk.api.job_input import IJobInput; print(IJobInput)")
    run = "from nbrail.runtime.jobs import entry; entry.run_python_step('step.py', '.', {}, 'home', 'run-1')"
    assert python(f"import sys; sys.path.append('site'); {run}")[0] == "real"


def test_rows_are_stored_at_exit(folder, open_job):
    (folder / "1.py").write_text("def run(job_input): job_input.send_object_for_ingestion({'n': 1}, 't')")
    python("from nbrail.runtime.jobs import entry; entry.run_python_step('job/1.py', 'job', {}, 'home', 'run-1')")
    assert open_job().execute_query("SELECT n FROM t") == [(1,)]


def test_an_unused_job_input_loads_nothing_heavy():
    loaded = python(
        f"import sys, os, importlib.machinery, warnings; sys.path.append('{RUNTIME.parent.parent}')\n"
        "before = set(sys.modules)\n"
        "from nbrail.runtime.jobs import entry, state; entry.end_step(); print(*set(sys.modules) - before)",
        "-S",
    )
    assert {name.partition(".")[0] for name in loaded} == {"nbrail", "__future__"}
