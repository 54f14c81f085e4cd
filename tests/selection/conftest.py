import pytest

from benchmarks import oracle


@pytest.fixture
def weka(tool):
    tool("weka")
    return oracle
