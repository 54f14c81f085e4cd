import pytest

from testing import oracle


@pytest.fixture
def weka(tool):
    tool("weka")
    return oracle
