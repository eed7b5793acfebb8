"""For the browser test: prints its address, key and library, and serves until stdin closes."""

import sys
import tempfile
from pathlib import Path

from . import API_KEY, StandIn

with tempfile.TemporaryDirectory() as folder, StandIn(Path(folder)) as dss:
    print(dss.url, API_KEY, dss.projects["FLIGHTS"].library, flush=True)
    sys.stdin.read()
