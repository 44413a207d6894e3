from contextlib import closing

import pytest

from cli.commands import Carril
from harness.fixtures import Nodes

SETTINGS = {"offsets.topic.num.partitions": 1, "group.initial.rebalance.delay.ms": 0}


@pytest.fixture(scope="session")
def node(tmp_path_factory):
    """For tests that do not stop it."""
    with closing(Nodes(tmp_path_factory.mktemp("shared"))) as made:
        yield made.start(settings=SETTINGS)


@pytest.fixture
def carril(node):
    return Carril(node.http_address)
