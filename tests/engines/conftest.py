import contextlib

import pytest
from support.engines import Dask


@pytest.fixture(scope="session")
def dask(tmp_path_factory):
    """Two workers, of which one has a GPU and a secret."""
    with contextlib.closing(Dask(tmp_path_factory.mktemp("dask"))) as cluster:
        cluster.add_workers("plain")
        cluster.add_workers("strong", options=("--resources", "GPU=1"), env={"NBRAIL_SECRET_TOKEN": "on-the-worker"})
        yield cluster
