"""Run by path, with an order: a JSON file that names a function of this package's parent, and its arguments."""

import importlib
import json
import os
import runpy
import sys

_FOLDER = os.path.dirname(os.path.realpath(__file__))
_RUNTIME = "_nbrail_runtime"

sys.path[:] = [entry for entry in sys.path if entry != _FOLDER]

if __name__ == "__main__":
    importlib.import_module(f"{_RUNTIME}.kedro.channel").carry_out(sys.argv[1])
elif __name__ == "__mp_main__":  # A worker that was spawned rather than forked.
    runpy.run_path(os.path.join(_FOLDER, "..", "boot.py"))
    with open(sys.argv[1], encoding="utf-8") as _file:
        _order = json.load(_file)
    if _order["function"] == "kedro.running.run":
        importlib.import_module(f"{_RUNTIME}.kedro.running").join(**_order["arguments"])
