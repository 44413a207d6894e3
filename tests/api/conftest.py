from contextlib import closing

import pytest

from harness.fixtures import Nodes

SETTINGS = {
    "log.cleaner.backoff.ms": 50,
    "offsets.topic.num.partitions": 2,
    "transaction.state.log.num.partitions": 1,
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 100,
    "group.consumer.min.heartbeat.interval.ms": 100,
    "group.consumer.heartbeat.interval.ms": 100,
}


@pytest.fixture(scope="session")
def node(tmp_path_factory):
    """For tests that do not stop it."""
    with closing(Nodes(tmp_path_factory.mktemp("shared"))) as made:
        yield made.start(settings=SETTINGS)
