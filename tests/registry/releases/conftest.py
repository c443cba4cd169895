import pytest

from tests.support.releases import Pair


@pytest.fixture
def pair(http, name):
    return Pair(http, name)
