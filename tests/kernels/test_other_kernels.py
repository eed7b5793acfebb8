import shutil

import pytest
from support.interpreters import find_python
from support.notebooks import PYTHON, parameters

LAUNCHER = ["-m", "ipykernel_launcher", "-f", "{connection_file}"]


@pytest.fixture
def r_kernel(project):
    if not shutil.which("R"):
        pytest.skip("R with IRkernel is not installed.")
    return project.kernelspec(
        "ir", ["R", "--slave", "-e", "IRkernel::main()", "--args", "{connection_file}"], language="R"
    )


def test_an_r_notebook_takes_parameters_and_plots(project, r_kernel):
    text = 'a "b" \\ \n 日本語'
    path = project.notebook(
        parameters('n <- 1\nlabel <- "x"\ntwice <- n * 2\nv <- c(1, 2)\nday <- Sys.Date()'),
        "cat(twice, mean(v), format(day + 1), label)",
        "plot(1:3)",
        kernel=r_kernel,
    )
    run = project.run(path, "-p", "n", "4", "-p", "label", text, "-p", "v", "[3, 5]", "-p", "day", "2024-02-28")
    assert run.printed == f"8 4 2024-02-29 {text}"
    assert "image/png" in run.notebook["cells"][3]["outputs"][0]["data"]
    assert run.notebook["metadata"]["language_info"]["name"] == "R"


def test_an_r_failure_names_its_cell(project, r_kernel):
    run = project.run(project.notebook("1", "stop('no rain')", "2", kernel=r_kernel), exit_code=1)
    assert (run["completed_cells"], run.step["error"]["cell"]) == (1, 2)
    assert "no rain" in run.step["error"]["message"]


def test_r_quit_fails_the_step_only_with_a_nonzero_status(project, r_kernel):
    project.notebook("try(base::q(status = 3), silent = TRUE)", "1", name="three.ipynb", kernel=r_kernel)
    project.notebook("quit(status = 0)", "stop('unreachable')", name="zero.ipynb", kernel=r_kernel)
    run = project.run(project.pipeline("steps: {three: three.ipynb, zero: zero.ipynb}"), exit_code=1)
    assert run.statuses == {"three": "failed", "zero": "succeeded"}
    assert [run.step["error"][key] for key in ("name", "message", "cell")] == ["SystemExit", "3", 1]


def test_an_r_cell_times_out(project, r_kernel):
    run = project.run(project.notebook("Sys.sleep(600)", kernel=r_kernel), "--cell-timeout", "0.5", exit_code=1)
    assert run.step["error"]["name"] == "Timeout"


def test_an_environment_with_an_untested_ipykernel_and_no_nbrail(project, make_environment):
    kernel = project.kernelspec("old", [make_environment("ipykernel==6.29.5", python=find_python("3.11")), *LAUNCHER])
    project.write("requirements.txt", "ipykernel\npydantic  # Here, but not there\n")
    path = project.notebook("import importlib.util as u; print(u.find_spec('nbrail'))", kernel=kernel)
    run = project.run(path)
    assert (run.printed, run.step["warm"]) == ("None\n", False)
    assert run["notices"] == ["The kernel 'old' lacks these from requirements.txt: pydantic."]


@pytest.mark.parametrize("kernel", [{**PYTHON, "name": "python3new"}, None])
def test_a_missing_kernel_falls_back_with_a_notice(project, kernel):
    result = project.cli("run", project.notebook("print(1)", kernel=kernel))
    assert "so it runs on 'python3'" in result.stderr


def test_a_kernel_that_cannot_run_is_refused(project):
    path = project.notebook("1")
    assert "Did you mean 'python3'" in project.refusal("run", path, "-k", "pyhton3")
    project.kernelspec("gone", ["/no/such/python", *LAUNCHER])
    assert "/no/such/python is missing" in project.refusal("run", path, "-k", "gone")
    assert "language 'julia'" in project.refusal(
        "run", project.notebook("1", kernel={"name": "j", "language": "julia"})
    )


def test_a_kernel_that_dies_at_its_start_shows_its_last_words(project):
    kernel = project.kernelspec("broken", ["sh", "-c", "echo no licence >&2; exit 4"])
    error = project.run(project.notebook("1", kernel=kernel), exit_code=1).step["error"]
    assert (error["message"], error["cell"]) == ("The kernel exited with code 4. no licence", None)


def test_kernels_are_those_of_the_caller_not_of_the_service(project):
    path = project.notebook("1")
    project.run(path)
    project.kernelspec("late", ["python", *LAUNCHER])
    (project.scratch / "jupyter").rename(project.scratch / "elsewhere")
    project.env["JUPYTER_PATH"] = str(project.scratch / "elsewhere")
    assert project.run(path, "-k", "late").step["kernel"] == "late"
