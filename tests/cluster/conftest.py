import pytest

from harness.cluster import Cluster


@pytest.fixture
def cluster(nodes):
    """Three voters with nothing in them."""
    return Cluster(nodes).form()
