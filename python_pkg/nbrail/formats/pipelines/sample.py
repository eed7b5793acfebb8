"""The files that `nbrail new pipeline` starts a pipeline with."""

from nbrail.formats.new_notebooks import code_cell, notebook_text

from .yaml_spelling import spell_text

_PIPELINE = """\
name: {name}
params:
  count: 10  # How many numbers to add up
steps:
  total:
    run: {total}
    returns: [total]
  report:
    run: {report}
    needs: [total]
    env:
      TOTAL: "{{{{ steps.total.total }}}}"
    outputs: [report.txt]
"""
_CELLS = [code_cell("count = 3", "parameters"), code_cell("total = sum(range(1, count + 1))\ntotal")]
_REPORT = """\
import os
from pathlib import Path

line = f"The total is {os.environ['TOTAL']}."
Path("report.txt").write_text(line + "\\n")
print(line)
"""


def sample_files(name: str) -> dict[str, str]:
    """By their paths from the pipeline's folder. The pipeline comes first."""
    total, report = f"{name}-steps/total.ipynb", f"{name}-steps/report.py"
    pipeline = _PIPELINE.format(name=spell_text(name), total=spell_text(total), report=spell_text(report))
    return {f"{name}.rail.yaml": pipeline, total: notebook_text(_CELLS), report: _REPORT}
