import contextlib
import os
import shutil
import signal
import sqlite3
import subprocess
import time

import pytest
from support.clock import Clock, statuses_of, ticks_of
from support.jupyter import jupyter_server
from support.notebooks import parameters
from support.postgres import postgres_server
from support.project import is_gone, wait_for

pytestmark = pytest.mark.private_service

NOTE_DAY = [parameters("day = ''"), "print(day, file=open('days', 'a'), flush=True)"]
WAIT = "import os, time\nwhile not os.path.exists('go'): time.sleep(0.01)"


@pytest.fixture
def clock(project):
    return Clock(project, "2022-10-29T12:00:00Z")


def add(project, name, *options, target="job.ipynb"):
    return project.json("schedule", "add", target, "--name", name, *options)


def days(project):
    return (project / "days").read_text().split()


def test_ticks_across_a_clock_change_a_pause_and_removal(project, clock):
    project.notebook(*NOTE_DAY)
    with clock.service():
        for options in (["--cron", "61 * * * *"], ["--cron", "@daily", "--timezone", "Mars/Base"], []):
            project.refusal("schedule", "add", "job.ipynb", *options)
        for name, value in (("dya", "1"), ("day", "{{ tick.dtae }}")):
            assert "Did you mean" in project.refusal(
                "schedule", "add", "job.ipynb", "--cron", "@daily", "-p", name, value
            )
        assert project.json("schedule", "list") == []
        expected = ["2022-10-29T20:00:00+02:00", "2022-10-30T20:00:00+01:00"]
        assert project.json("schedule", "next", "0 20 * * *", "--timezone", "Europe/Paris", "--count", "2") == expected

        options = ("--cron", "0 20 * * *", "-p", "day", "{{ tick.time }}", "-o", "out/{date}.ipynb")
        schedule = project.json("schedule", "add", "job.ipynb", *options, env=project.env | {"TZ": "Europe/Paris"})
        assert (schedule["next_at"], schedule["when"]) == (expected[0], "At 20:00 every day")
        assert "2022-10-29 20:00+02:00" in project.cli("schedule", "list").stdout
        for count, moment in enumerate(expected, 1):
            clock.set(moment)
            ticks = ticks_of(project, "job", count)
        assert days(project) == expected
        assert sorted(os.listdir(project / "out")) == ["2022-10-29.ipynb", "2022-10-30.ipynb"]
        assert project.show(ticks[0]["run"])["origin"]["schedule"] == schedule["id"]

        twin = project.json("schedule", "add", "job.ipynb", *options, "--timezone", "Europe/Paris")
        assert (twin["name"], twin["notices"]) == ("job-2", ["The schedule job runs the same at the same times."])
        changes = ("--files", "*.csv", "--unset", "day", "--keep-runs", "3", "-e", "A", "1", "--hold")
        twin = project.json("schedule", "edit", "job-2", *changes)
        assert (twin["cron"], twin["files"], twin["request"]["text_params"]) == (None, str(project / "*.csv"), {})
        twin = project.json("schedule", "edit", "job-2", "--unset", "keep-runs", "-p", "day", "x")
        assert (twin["keep_runs"], twin["env"], twin["request"]["hold"]) == (None, {"A": "1"}, True)
        assert twin["request"]["output"] == str(project / "out/{date}.ipynb")
        assert "mask" in project.refusal("schedule", "edit", "job-2", "--notify", "json://****/1")
        project.cli("schedule", "remove", "job-2")

        project.cli("schedule", "pause", schedule["id"][:6])
        clock.set("2022-11-03T12:00:00Z")
        assert project.json("schedule", "run", "job")["status"] == "succeeded"
        assert project.json("schedule", "resume", "job")["next_at"] == "2022-11-03T20:00:00+01:00"
        clock.set("2022-11-03T19:00:00Z")
        assert [tick["cause"] for tick in ticks_of(project, "job", 4)] == ["cron", "cron", "hand", "cron"]
        project.cli("schedule", "remove", "job")
        assert (project.json("schedule", "list"), len(project.json("runs", "list"))) == ([], 4)


def test_ticks_missed_while_down_and_backfill(project, clock):
    project.notebook(*NOTE_DAY)
    with clock.service():
        for policy in ("latest", "all", "none"):
            day = f"{policy}:{{{{ tick.previous_date }}}}"
            add(project, policy, "--cron", "0 6 * * *", "--timezone", "UTC", "--missed", policy, "-p", "day", day)
        add(project, "minutely", "--cron", "* * * * *", "-r", "day", "{{7*7}}")
    clock.set("2022-11-01T12:00:30Z")
    with clock.service():
        for name, expected in {"latest": "mms", "all": "sss", "none": "mmm"}.items():
            assert "".join(tick["status"][0] for tick in ticks_of(project, name, 3)) == expected
        assert [tick["status"] for tick in ticks_of(project, "minutely", 50)] == ["missed"] * 49 + ["succeeded"]
        assert sorted(days(project)) == [
            *(f"all:2022-10-{day}" for day in (29, 30, 31)),
            "latest:2022-10-31",
            "{{7*7}}",
        ]

        (project / "days").unlink()
        dates = ("--from", "2020-02-28", "--to", "2020-03-01")
        assert len(project.json("schedule", "backfill", "none", *dates, "--dry-run")) == 3
        assert "not a range" in project.refusal(
            "schedule", "backfill", "none", "--from", "2020-02-28", "--to", "2020-01-01"
        )
        project.cli("schedule", "backfill", "none", *dates)
        ticks_of(project, "none", 6)
        project.cli("schedule", "run", "none")
        assert days(project) == ["none:2020-02-27", "none:2020-02-28", "none:2020-02-29", "none:2022-10-31"]

        project.notebook(parameters("day = ''"), WAIT)
        project.cli("schedule", "backfill", "none", "--from", "2020-01-01", "--to", "2020-12-31")
        wait_for(lambda: project.json("runs", "list", "--status", "running"))
        project.cli("schedule", "pause", "none")
        with contextlib.closing(sqlite3.connect(project.home / "store.sqlite")) as store:
            assert store.execute("SELECT count(*) FROM nbrail_ticks WHERE status = 'skipped'").fetchone() == (200,)


def test_overlap(project, clock):
    project.notebook(WAIT)
    with clock.service(env=project.env | {"NBRAIL_WORKERS": "8"}):
        for policy in ("queue", "skip", "allow"):
            add(project, policy, "--cron", "* * * * *", "--overlap", policy)
        for minute in (1, 2, 3):
            clock.set(f"2022-10-29T12:0{minute}:00Z")
            wait_for(lambda count=minute: statuses_of(project, "allow") == ["running"] * count)
        wait_for(lambda: statuses_of(project, "queue") == ["running", "skipped", "waiting"])
        assert statuses_of(project, "skip") == ["running", "skipped", "skipped"]
        assert "still under way" in project.refusal("schedule", "run", "skip")
        add(project, "past", "--cron", "@daily", "--overlap", "skip")
        project.cli("schedule", "backfill", "past", "--from", "2020-01-01", "--to", "2020-01-01")
        wait_for(lambda: statuses_of(project, "past") == ["running"])
        assert project.json("schedule", "run", "past")["status"] == "waiting"
        project.write("go", "")
        assert [tick["status"] for tick in ticks_of(project, "queue", 3)] == ["succeeded", "skipped", "succeeded"]


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_two_services_give_one_run_for_each_tick(project, clock, database, request):
    if database == "postgresql":
        project.env["NBRAIL_STORE_URL"] = (server := postgres_server()).__enter__()
        request.addfinalizer(lambda: server.__exit__(None, None, None))
    project.notebook(*NOTE_DAY)
    names = [f"s{number}" for number in range(4)]
    with clock.service(second=True):
        with clock.service():
            for name in names:
                add(project, name, "--cron", "* * * * *", "-p", "day", f"{name}:{{{{ tick.minute }}}}")
            add(
                project,
                "after",
                "--after",
                "job.ipynb",
                "--missed",
                "all",
                target=project.notebook("1", name="b.ipynb"),
            )
            for minute in (1, 2):
                clock.set(f"2022-10-29T12:0{minute}:00Z")
                for name in names:
                    ticks_of(project, name, minute)
        clock.set("2022-10-29T12:03:00Z")  # The other one goes on alone.
        wait_for(lambda: len(days(project)) >= 12)
        with clock.service():
            assert [len(ticks_of(project, name, 3)) for name in names] == [3] * 4
            assert len({tick["after_run"] for tick in ticks_of(project, "after", 12)}) == 12
    assert sorted(days(project)) == [f"{name}:{minute}" for name in names for minute in (1, 2, 3)]


def test_files_that_arrive_and_a_target_that_follows(project):
    # Its own outputs match the glob, and must not trigger it. They are more than a step's record lists.
    write_outputs = "for index in range(250): open(f'in/output{index}.csv', 'w').close()"
    load_cells = ["print([open(file).read() for file in files])", write_outputs]
    project.notebook(parameters("files = []"), *load_cells, name="load.ipynb")
    project.notebook(parameters("after = ''"), "print(after)", name="report.ipynb")
    project.write("in/old.csv", "there before")
    add(
        project,
        "load",
        "--files",
        "in/*.csv",
        "--settle",
        "1.5",
        "-p",
        "files",
        "{{ tick.files }}",
        target="load.ipynb",
    )
    add(project, "report", "--after", "load.ipynb", "-p", "after", "{{ tick.run }}", target="report.ipynb")
    assert "again and again" in project.refusal("schedule", "add", "load.ipynb", "--after", "report.ipynb")

    project.write("in/notes.txt", "no match")
    with (project / "in/{{ 7*7 }} é.csv").open("w") as file:
        for _ in range(15):
            print("x", end="", file=file, flush=True)
            time.sleep(0.2)
    (loaded,) = ticks_of(project, "load", 1)
    assert project.show(loaded["run"]).printed == f"['{'x' * 15}']\n"
    assert project.show(ticks_of(project, "report", 1)[0]["run"]).printed == f"{loaded['run']}\n"

    project.run("load.ipynb", "-p", "files", "[absent]", exit_code=1)
    project.cli("service", "stop")
    project.write("in/later.csv", "while it was down")
    assert ticks_of(project, "load", 2)[1]["files"] == [str(project / "in/later.csv")]
    assert len(ticks_of(project, "report", 2)) == 2

    project.write(".env", "not a setting")
    project.write("in/refused.csv", "not lost")
    assert ticks_of(project, "load", 3)[2]["status"] == "refused"
    (project / ".env").unlink()
    assert project.show(project.json("schedule", "run", "load")["id"]).printed == "['not lost']\n"
    project.cli("runs", "delete", ticks_of(project, "load", 4)[3]["run"])
    assert project.show(project.json("schedule", "run", "load")["id"]).printed == "[]\n"

    project.env["HOME"] = str(project.scratch / "[mine]")
    for typed, meant in (("~/in/*.csv", project.scratch / "[[]mine]/in/*.csv"), ("in", project / "in/*")):
        assert project.json("schedule", "edit", "load", "--files", typed)["files"] == str(meant)


def test_the_environment_is_not_that_of_any_shell(project):
    names = ["FIRST_SHELL", "SECOND_SHELL", "FROM_KERNEL", "FROM_FILE", "DERIVED", "OWN", "TOKEN"]
    argv = ["python", "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    kernel = project.kernelspec("own", argv, env={"FROM_KERNEL": "kernel"})
    project.notebook(
        f"import os\nprint(*map(os.environ.get, {names}), os.getcwd(), os.umask(0) != 0o077)",
        name="etl/job.ipynb",
        kernel=kernel,
    )
    project.write("pyproject.toml", "")
    project.write(
        ".env",
        '\ufeff# Settings\r\n\r\nexport FROM_FILE="é"\r\nBARE\r\nOWN=file\r\nDERIVED=${FROM_FILE}${FIRST_SHELL}\r\n',
    )
    project.cli("runs", "list", env=project.env | {"FIRST_SHELL": "from-a-shell"})
    project.env["SECOND_SHELL"] = "from-a-shell"
    with project.write("secret", "hunter22").open() as stdin:
        project.cli("secrets", "set", "etl", "key", stdin=stdin)
    add(
        project,
        "job",
        "--cron",
        "@yearly",
        "-e",
        "OWN",
        "own",
        "-e",
        "TOKEN",
        "{{ secrets.key }}",
        target="etl/job.ipynb",
    )
    project.cli("schedule", "edit", "job", "--cron", "@monthly", umask=0o077)
    run = project.show(project.json("schedule", "run", "job")["id"])
    assert run.printed == f"None None kernel é é own **** {project / 'etl'} True\n"
    assert not any(
        b"from-a-shell" in path.read_bytes() or b"hunter22" in path.read_bytes()
        for path in project.home.glob("store.*")
    )

    project.write(".env", "A=1\n\nnot a setting\n")
    assert ".env, line 3" in project.refusal("schedule", "run", "job")
    assert statuses_of(project, "job") == ["succeeded", "refused"]


def test_schedules_keep_the_service_and_outlive_it(project):
    project.notebook(WAIT)
    project.env["NBRAIL_IDLE_SECONDS"] = "0.1"
    with Clock(project, "2022-10-29T12:00:00Z").service() as service:
        add(project, "job", "--cron", "@yearly", "--missed", "none")
        project.cli("schedule", "run", "job", "--detach")
        wait_for(lambda: statuses_of(project, "job") == ["running"])
        service.send_signal(signal.SIGKILL)
    with jupyter_server(project):  # As after a reboot.
        first = wait_for(project.service_pid)
    assert ticks_of(project, "job", 1)[0]["status"] == "interrupted"
    time.sleep(1.5)
    assert project.service_pid() == first

    os.unlink(project.python("from nbrail.process.location import socket_path; print(socket_path())").strip())
    wait_for(lambda: is_gone(first))
    successor = project.service_pid()
    project.cli("schedule", "pause", "job")
    wait_for(lambda: is_gone(successor))


def test_the_systemd_unit(project):
    project.env |= {"XDG_CONFIG_HOME": str(project.scratch), "NBRAIL_HOME": str(project.scratch / "100% mine")}
    unit = project.json("service", "install")["unit"]
    link = project.scratch / "systemd/user/default.target.wants/nbrail.service"
    assert '/100%% mine"' in link.read_text()
    assert " -m nbrail service serve\n" in link.read_text()
    if shutil.which("systemd-analyze"):
        checked = subprocess.run(["systemd-analyze", "verify", "--man=no", unit], capture_output=True, text=True)
        assert "nbrail" not in checked.stderr
    project.cli("service", "uninstall")
    assert not os.path.lexists(link)


def test_retention(project):
    project.notebook("print('x' * 100_000)")
    project.notebook("1", name="other.ipynb")
    add(project, "job", "--cron", "@yearly", "--keep-runs", "2")
    by_hand = project.run("job.ipynb")["id"]
    scheduled = [project.json("schedule", "run", "job")["id"] for _ in range(4)]
    wait_for(lambda: [run["id"] for run in project.json("runs", "list")] == [*scheduled[:1:-1], by_hand])
    assert [tick["run"] for tick in ticks_of(project, "job", 2)] == scheduled[2:]

    reused, reusing = (project.run("other.ipynb", "--changed")["id"] for _ in range(2))
    assert "Say what to keep" in project.refusal("runs", "prune")
    assert project.json("runs", "prune", "--keep-days", "1")["runs"] == []
    preview = project.json("runs", "prune", "--keep-runs", "1")
    assert ([run["id"] for run in preview["runs"]], preview["deleted"]) == ([by_hand, scheduled[2]], False)
    assert preview["bytes"] > 400_000
    assert len(project.json("runs", "list")) == 5
    project.cli("runs", "prune", "--keep-runs", "1", "--yes")
    assert not (project.home / "runs" / by_hand).exists()
    assert [run["id"] for run in project.json("runs", "list")] == [reusing, reused, scheduled[3]]
