import pytest
from dataiku_stand_in import API_KEY, StandIn
from support.dataiku import Flow


@pytest.fixture
def dss(tmp_path):
    with StandIn(tmp_path / "dss") as stand_in:
        yield stand_in


@pytest.fixture
def flow(project, dss):
    return Flow(project, dss.url, API_KEY, "FLIGHTS")
