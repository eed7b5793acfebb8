import pytest
from nbrail.kernels.preloading import FORK_SAFE, has_global_lazy_imports, leading_imports
from support.project import forking


@pytest.mark.parametrize(
    ("cells", "modules"),
    [
        (["import os, numpy as np", "from scipy import stats"], ["numpy", "scipy", "scipy.stats"]),
        (["'Doc'\nn: int = 3\nm = [n * 2]\nprint(f'{m}')", "import pandas"], ["pandas"]),
        (["%matplotlib inline\n%load_ext autoreload\nimport numpy"], ["matplotlib.pyplot", "numpy"]),
        (["import numpy\n%pip install x\nimport pandas", "import scipy"], ["numpy"]),
        (["import os\nos.environ['A'] = '1'", "import numpy"], []),
        (["%env A=1", "import numpy"], []),
        (["import numpy, helpers, pandas"], ["numpy"]),
        (["import matplotlib\nmatplotlib.use('svg')\nimport matplotlib.pyplot"], ["matplotlib"]),
        (["import sys\nprint('pandas' in sys.modules)\nimport pandas"], []),
        (["from sklearn.experimental import enable_iterative_imputer\nimport sklearn.impute"], []),
        (["if False:\n    import numpy"], []),
        (["lazy import json\nimport numpy\nlazy import pandas\nimport scipy"], ["numpy"]),
        (["lazy from scipy import stats"], []),
        (["__lazy_modules__ = ['numpy']", "import numpy"], []),
        (["%%bash\nimport numpy"], []),
    ],
)
def test_only_imports_that_nothing_could_have_affected_are_preloaded(cells, modules):
    assert leading_imports(cells) == modules


def test_global_lazy_imports_are_detected_in_command_and_environment():
    assert has_global_lazy_imports(["python", "-X", "lazy_imports=all"], {})
    assert has_global_lazy_imports(["python"], {"PYTHON_LAZY_IMPORTS": "all"})
    assert not has_global_lazy_imports(["python"], {"PYTHON_LAZY_IMPORTS": "normal"})


def test_global_lazy_imports_stay_lazy_in_a_run(project):
    project.env["PYTHON_LAZY_IMPORTS"] = "all"
    assert project.run(project.notebook("import numpy, sys", "print('numpy' in sys.modules)")).printed == "False\n"


USES = {
    "IPython": ("from IPython.display import Markdown", "Markdown('*a*')"),
    "PIL": ("from PIL import Image", "Image.new('RGB', (2, 2), 'red')"),
    "dateutil": ("from dateutil import parser", "parser.parse('3 May 2020')"),
    "ipywidgets": ("import ipywidgets", "ipywidgets.IntSlider(3)"),
    "joblib": ("import joblib", "joblib.Parallel(2)(joblib.delayed(abs)(n) for n in (-1, -2))"),
    "matplotlib": ("import matplotlib.pyplot as plt", "plt.plot([1, 2]);"),
    "mpl_toolkits": ("from mpl_toolkits.mplot3d import Axes3D", "Axes3D.name"),
    "numpy": ("import numpy as np", "(np.ones((400, 400)) @ np.ones((400, 400))).sum()"),
    "pandas": ("import pandas as pd", "pd.DataFrame({n: range(70) for n in range(30)})"),
    "plotly": (
        "import plotly.express as px\nimport plotly.io",
        "plotly.io.renderers.default, px.bar(y=[1]).data[0].type",
    ),
    "pyarrow": ("import pyarrow.compute as pc", "pc.sum(list(range(100_000)))"),
    "requests": ("import requests", "requests.Request('GET', 'http://127.0.0.1', params={'a': 1}).prepare().url"),
    "scipy": ("from scipy import fft, linalg", "linalg.det([[1, 2], [3, 4]]), fft.fft([1, 2], workers=2)"),
    "seaborn": ("import seaborn as sns", "sns.histplot([1, 2, 2]);"),
    "sklearn": (
        "from sklearn.cluster import KMeans",
        "KMeans(2, random_state=0).fit_predict([[n] for n in range(600)])",
    ),
    "sqlalchemy": ("import sqlalchemy as sa", "sa.create_engine('sqlite://').connect().scalar(sa.text('SELECT 1'))"),
    "statsmodels": ("import statsmodels.api as sm", "sm.OLS([1, 2, 4], [1, 2, 3]).fit().params.round(6)"),
    "tqdm": ("from tqdm.auto import tqdm", "[base.__module__ for base in tqdm.__mro__]"),
}


@forking
def test_each_preloaded_library_gives_what_it_gives_in_a_fresh_kernel(project):
    assert set(USES) == FORK_SAFE
    imports, uses = zip(*USES.values(), strict=True)
    run = project.run_like_fresh(project.notebook("\n".join(imports), *uses))
    assert {module.partition(".")[0] for module in run.step["preloaded"]} == FORK_SAFE
