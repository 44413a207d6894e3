from contextlib import closing

import pytest

from harness.cluster import Cluster
from harness.fixtures import Nodes
from harness.routes import Route


@pytest.fixture(scope="session")
def shared(tmp_path_factory):
    """One node, for tests that neither stop nor reconfigure it."""
    with closing(Nodes(tmp_path_factory.mktemp("shared"))) as made:
        yield Cluster(made).alone()


@pytest.fixture
def lone(nodes):
    return Cluster(nodes).alone()


@pytest.fixture
def route(shared, name):
    """Not created yet, but its source is, with three partitions."""
    shared.create_topic(name, 3)
    return Route(shared, name)
