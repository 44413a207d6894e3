from contextlib import closing

import pytest
from confluent_kafka.admin import AdminClient

from harness.fixtures import Nodes
from harness.namespace import Namespace


@pytest.fixture(scope="session")
def node(tmp_path_factory):
    """A node with default settings, for tests that neither stop nor reconfigure it."""
    with closing(Nodes(tmp_path_factory.mktemp("shared"))) as made:
        yield made.start()


@pytest.fixture
def admin(node):
    return AdminClient({"bootstrap.servers": node.address})


@pytest.fixture
def loopback():
    with closing(Namespace.loopback()) as network:
        yield network
