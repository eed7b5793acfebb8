"""Builds and reads an exported flow through the vendor's client, on the stand-in or on a real DSS."""

import json
import multiprocessing
import os
import sys
import time

from dataikuapi import DSSClient
from nbrail.cli.main import main

# Each command has a process of its own, which is forked from one that has done the slow imports.
_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(
    [
        "dataikuapi",
        "nbrail.cli.dataiku_commands",
        "nbrail.exports.dataiku.native_flow",
        "nbrail.exports.dataiku.kedro_flow",
    ]
)


def _nbrail(arguments, project):
    os.chdir(project.folder)
    os.environ.clear()
    os.environ.update(project.env)
    for number in (1, 2):
        os.dup2(os.open(project.scratch / f"fd{number}", os.O_WRONLY | os.O_CREAT | os.O_TRUNC), number)
    sys.argv = ["nbrail", *map(str, arguments)]
    main()


class Flow:
    def __init__(self, project, url, key, project_key):
        self.project, self.key = project, project_key
        self.api = DSSClient(url, key).get_project(project_key)
        project.env |= {"DKU_DSS_URL": url, "DKU_API_KEY": key, "HOME": str(project.scratch)}

    def cli(self, *arguments, exit_code=0):
        """Gives stdout and stderr."""
        process = _FORKS.Process(target=_nbrail, args=([*arguments, "--project", self.key], self.project), daemon=True)
        process.start()
        process.join()
        stdout, stderr = ((self.project.scratch / f"fd{number}").read_text() for number in (1, 2))
        assert (process.exitcode, "Traceback" in stderr) == (exit_code, False), stdout + stderr
        return stdout, stderr

    def call(self, *arguments):
        """The changes that a command reports, other than those of library files that went as planned."""
        report = json.loads(self.cli(*arguments, "--json")[0])
        self.notices = "\n".join(report["notices"])
        return {
            (each["kind"], each["name"]): each["action"] for each in report["changes"] if each["action"] != "unchanged"
        }

    def export(self, *arguments):
        return self.call("export", "dataiku", *arguments)

    def refusal(self, *arguments):
        return self.cli(*arguments, exit_code=2)[1]

    def folder(self, name):
        id = next(each["id"] for each in self.api.list_managed_folders() if each["name"] == name)
        return self.api.get_managed_folder(id)

    def files(self, name):
        folder = self.folder(name)
        paths = sorted(item["path"].lstrip("/") for item in folder.list_contents()["items"])
        return {path: folder.get_file(path).content for path in paths}

    def build(self, *names, alone=False, state="DONE"):
        """Gives the log."""
        datasets = [each["name"] for each in self.api.list_datasets()]
        builder = self.api.new_job("NON_RECURSIVE_FORCED_BUILD" if alone else "RECURSIVE_FORCED_BUILD")
        for name in names:
            builder.with_output(*((name, "DATASET") if name in datasets else (self.folder(name).id, "MANAGED_FOLDER")))
        job = builder.start()
        while (ended := job.get_status()["baseStatus"]["state"]) not in ("DONE", "FAILED", "ABORTED"):
            time.sleep(1)
        assert ended == state, job.get_log()
        return job.get_log()


def reports_in(log):
    """What the shop's `announce` nodes printed."""
    return [json.loads(line.partition("REPORT ")[2]) for line in log.splitlines() if "REPORT {" in line]
