"""The notebooks that are timed. Each prints ANSWER last, so that a run that did not finish cannot count."""

import json
from pathlib import Path

ANSWER = "answer: 42"
_LAST_CELL = 'print("answer:", 6 * 7)'

_PANDAS_CELLS = [
    "import matplotlib.pyplot as plt\nimport numpy as np\nimport pandas as pd\n"
    "from sklearn.linear_model import LinearRegression",
    "random = np.random.default_rng(0)\n"
    "frame = pd.DataFrame({'x': random.normal(size=2000), 'group': random.integers(5, size=2000)})\n"
    "frame['y'] = 3 * frame.x + frame.group + random.normal(size=2000)\n"
    "frame.groupby('group').mean()",
    "model = LinearRegression().fit(frame[['x']], frame.y)\nmodel.score(frame[['x']], frame.y)",
    "plt.scatter(frame.x, frame.y, s=4)\nplt.plot(frame.x, model.predict(frame[['x']]), 'k');",
]

NOTEBOOKS = {
    "3 small cells": ["numbers = list(range(100))", "sum(numbers)", _LAST_CELL],
    "pandas, scikit-learn, a plot": [*_PANDAS_CELLS, _LAST_CELL],
    "500 small cells": [*(f"value = {number} * 2\nprint(value)" for number in range(499)), _LAST_CELL],
    "200,000 printed lines": ["for number in range(200_000):\n    print(number)", _LAST_CELL],
    "2,000 displays": ["for number in range(2000):\n    display({'row': number})", _LAST_CELL],
}


def write_notebook(path: Path, sources: list[str], *, first_holds_parameters: bool = False) -> Path:
    blank: dict[str, object] = {"cell_type": "code", "metadata": {}, "outputs": [], "execution_count": None}
    cells = [{**blank, "id": f"c{index}", "source": source} for index, source in enumerate(sources)]
    if first_holds_parameters:
        cells[0]["metadata"] = {"tags": ["parameters"]}
    kernelspec = {"name": "python3", "display_name": "Python 3", "language": "python"}
    path.write_text(
        json.dumps({"nbformat": 4, "nbformat_minor": 5, "metadata": {"kernelspec": kernelspec}, "cells": cells})
    )
    return path
