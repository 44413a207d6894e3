"""A transactional producer that mistakes a route's target for its source."""

import pytest
from confluent_kafka import KafkaException, Producer

from harness.routes import PATIENCE


def test_an_aborted_write_to_a_target_leaves_no_marker_in_its_lane(route):
    route.create("fanout")
    route.cluster.create_topic(other := f"{route.name}-other")
    settings = {"bootstrap.servers": route.cluster.bootstrap, "transactional.id": route.name}
    producer = Producer(settings)
    producer.init_transactions(PATIENCE)

    producer.begin_transaction()
    producer.produce(route.target, b"astray", partition=0)
    with pytest.raises(KafkaException, match="Invalid topic"):
        producer.commit_transaction(PATIENCE)
    producer.abort_transaction(PATIENCE)
    # The next transaction begins only once the last has its markers.
    producer.begin_transaction()
    producer.produce(other, b"at home")
    producer.commit_transaction(PATIENCE)

    with route.cluster.leader(route.target) as leader:
        assert leader.end_offset(route.target) == 0
