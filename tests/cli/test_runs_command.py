import os

WAITING = "import os, time\nprint('waiting')\nwhile not os.path.exists('go'): time.sleep(0.01)\nprint('done')"


def test_list_show_logs_and_delete(project):
    assert "No runs yet" in project.cli("runs", "list").stdout
    good = project.run(project.notebook("print('hello')"), "--name", "100% good")
    bad = project.run(project.notebook("1 / 0", name="bad.ipynb"), exit_code=1)

    def listed(*arguments):
        return [run["id"] for run in project.json("runs", "list", *arguments)]

    assert listed() == [bad["id"], good["id"]]
    assert listed("--status", "failed") == listed("-n", "1") == listed("--search", "BAD.ipynb") == [bad["id"]]
    assert listed("--search", "%") == [good["id"]]
    assert "✓ succeeded  100% good  1/1 cells" in project.cli("runs", "list").stdout
    assert project.show(good["id"][:8]) == good
    assert "ZeroDivisionError" in project.cli("runs", "show").stdout
    assert project.cli("runs", "logs", good["id"]).stdout == "── cell 1 ──\nhello\n"

    assert "no run 'nonsense'" in project.refusal("runs", "delete", good["id"], "nonsense")
    project.cli("runs", "delete", good["id"])
    assert listed() == os.listdir(project.home / "runs") == [bad["id"]]
    assert "status" in project.refusal("runs", "list", "--status", "fine")


def test_a_run_under_way_can_be_followed_but_not_deleted(project):
    run_id = project.start(project.notebook(WAITING))
    follower = project.popen("runs", "logs", run_id, "--follow")
    assert [follower.stdout.readline() for _ in range(2)] == ["── cell 1 ──\n", "waiting\n"]
    assert "Stop it before" in project.refusal("runs", "delete", run_id)
    project.write("go", "")
    assert follower.communicate(timeout=30)[0] == "done\n"


def test_stopping_an_ended_run_changes_nothing(project):
    run = project.run(project.notebook("1"))
    assert project.json("runs", "stop", run["id"]) == run
