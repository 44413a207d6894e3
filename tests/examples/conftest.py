from contextlib import closing

import pytest

from harness.client import Client
from harness.fixtures import Nodes


@pytest.fixture(scope="session")
def node(tmp_path_factory):
    with closing(Nodes(tmp_path_factory.mktemp("examples"))) as made:
        yield made.start()


@pytest.fixture
def client(node):
    with Client(node.address) as connected:
        yield connected
