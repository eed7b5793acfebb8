"""Times a job of the /scheduler API against Jupyter Scheduler, and a service that holds 1,000 schedules."""

import argparse
import time
from datetime import datetime
from functools import partial
from pathlib import Path

from .harness import REPOSITORY, environment, median, print_heading, print_row, service_of, workspace
from .jupyter import Server, jupyter_server
from .workloads import NOTEBOOKS, write_notebook

_SCHEDULES = 1000
_IDLE_SECONDS = 20


def job_seconds(server: Server) -> float:
    job = {"input_uri": "in.ipynb", "name": "small", "runtime_environment_name": "any", "output_formats": ["ipynb"]}
    started = time.perf_counter()
    job_id = server.call("POST", "scheduler/jobs", job)["job_id"]
    while (status := server.call("GET", f"scheduler/jobs/{job_id}")["status"]) != "COMPLETED":
        if status == "FAILED":
            raise SystemExit("The job failed.")
        time.sleep(max(0.01, (time.perf_counter() - started) / 50))  # Asking too often would slow a long job.
    return time.perf_counter() - started


def many_schedules(server: Server, nbrail: Path) -> None:
    for number in range(_SCHEDULES - 1):
        cron = f"{number % 60} {number % 24} 29 2 *"
        server.call("POST", "nbrail/api/schedules", {"request": {"target": "in.ipynb"}, "cron": cron})
    service = service_of(nbrail)
    service.cpu_percent()
    time.sleep(_IDLE_SECONDS)
    print_row("CPU of the idle service, % of a core", f"{service.cpu_percent():.1f}")

    minutely = server.call("POST", "nbrail/api/schedules", {"request": {"target": "in.ipynb"}, "cron": "* * * * *"})
    due = datetime.fromisoformat(minutely["next_at"])
    time.sleep(due.timestamp() - time.time() + 3)
    (tick,) = server.call("GET", f"nbrail/api/schedules/{minutely['id']}")["ticks"]
    run = server.call("GET", f"nbrail/api/runs/{tick['run']}")
    print_row(
        "From a tick's time until its step starts, s", (datetime.fromisoformat(run["started_at"]) - due).total_seconds()
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=7)
    repeats = parser.parse_args().repeats

    ours = environment("nbrail", str(REPOSITORY))
    theirs = environment("scheduler", "jupyter-scheduler==2.12.1")
    with workspace(ours / "nbrail") as folder:
        write_notebook(folder / "in.ipynb", NOTEBOOKS["3 small cells"])
        with jupyter_server(theirs, folder) as server:
            peer = median(partial(job_seconds, server), repeats)
        with jupyter_server(ours, folder) as server:
            own = median(partial(job_seconds, server), repeats)
            print_heading("From POST to COMPLETED, seconds", "nbrail", "Jupyter Scheduler", "Ratio")
            print_row("3 small cells", own, peer, f"{peer / own:.1f}x")
            print_heading(f"With {_SCHEDULES:,} schedules", "")
            many_schedules(server, ours / "nbrail")


if __name__ == "__main__":
    main()
