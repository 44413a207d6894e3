from contextlib import closing

import pytest
from confluent_kafka.admin import AdminClient

from harness.client import Client
from harness.fixtures import Nodes
from harness.namespace import Namespace


@pytest.fixture(scope="session")
def node(tmp_path_factory):
    """A node with default settings, for tests that neither stop nor reconfigure it."""
    with closing(Nodes(tmp_path_factory.mktemp("shared"))) as made:
        yield made.start()


@pytest.fixture
def client(node):
    with Client(node.address) as connected:
        yield connected


@pytest.fixture
def topic(client, name):
    """A new topic with one partition on the shared node."""
    client.create_topic(name)
    return name


@pytest.fixture
def admin(node):
    return AdminClient({"bootstrap.servers": node.address})


@pytest.fixture
def loopback():
    with closing(Namespace.loopback()) as network:
        yield network
