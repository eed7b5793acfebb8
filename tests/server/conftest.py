import pytest
from support.jupyter import jupyter_server


@pytest.fixture
def server(project):
    with jupyter_server(project) as server:
        yield server
