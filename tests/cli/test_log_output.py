from nbrail.cli.progress import Progress


def start_progress(*, is_pipeline):
    steps = [
        {"id": index, "name": "a", "status": "running", "completed_cells": 0, "cell_times": []} for index in (0, 1)
    ]
    progress = Progress()
    progress.update({"notices": [], "is_pipeline": is_pipeline, "steps": steps})
    return progress


def test_log_output_of_a_notebook_is_written_at_once_without_added_line_breaks(capsys):
    progress = start_progress(is_pipeline=False)
    for text in ("x", "y", "z\r\n", "1%\r", "2%"):
        progress.log(0, text)
    assert capsys.readouterr().err == "xyz\r\n1%\r2%"
    progress.close()
    assert capsys.readouterr().err == "\n"


def test_log_output_of_parallel_steps_keeps_each_line_whole(capsys):
    progress = start_progress(is_pipeline=True)
    for step_id, text in [(0, "x"), (1, "1%\r"), (0, "y\r"), (1, "2%"), (0, "\nz"), (1, "\n")]:
        progress.log(step_id, text)
    progress.close()
    assert capsys.readouterr().err == "xy\n2%\nz\n"
