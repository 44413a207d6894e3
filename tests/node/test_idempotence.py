"""A retried batch is stored once."""

from dataclasses import replace

import pytest

from harness.batch import batch
from harness.client import Client, error_of, ok, produce_request
from harness.node import Node
from harness.wait import wait_for


def numbered(producer, count):
    """Batches of one record each, in sequence."""
    return [batch(b"%d" % n, producer=replace(producer, sequence=n)) for n in range(count)]


def offsets_given(client, topic, batches):
    """Sends all before it reads any answer."""
    for each in batches:
        client.send(produce_request(topic, each))
    answers = [client.receive().responses[0].partition_responses[0] for _ in batches]
    return [ok(answer).base_offset for answer in answers]


def test_five_batches_in_flight_can_all_be_retried(client, topic):
    batches = numbered(client.new_producer(), 5)

    assert offsets_given(client, topic, batches + batches) == [0, 1, 2, 3, 4] * 2
    assert client.values(topic) == [b"0", b"1", b"2", b"3", b"4"]


@pytest.mark.parametrize("end", [Node.stop, Node.kill])
def test_a_retry_is_recognized_after_a_restart(nodes, end):
    node = nodes.start()
    with Client(node.address) as client:
        client.create_topic("orders")
        producer = client.new_producer()
        batches = numbered(producer, 6)
        offsets_given(client, "orders", batches[:5])

    end(node)
    node.start()

    with Client(node.address) as client:
        assert offsets_given(client, "orders", batches) == [0, 1, 2, 3, 4, 5]
        assert client.values("orders") == [b"0", b"1", b"2", b"3", b"4", b"5"]
        assert client.new_producer().id != producer.id


def test_a_gap_in_the_sequence_is_refused(client, topic):
    first, _, third = numbered(client.new_producer(), 3)
    ok(client.produce(topic, first))

    assert error_of(client.produce(topic, third)) == "OUT_OF_ORDER_SEQUENCE_NUMBER"
    assert client.values(topic) == [b"0"]


def test_an_older_epoch_is_refused(client, topic):
    old = client.new_producer()
    ok(client.produce(topic, batch(b"new", producer=replace(old, epoch=old.epoch + 1))))

    assert error_of(client.produce(topic, batch(b"old", producer=old))) == "INVALID_PRODUCER_EPOCH"


def test_a_producer_is_remembered_after_retention_removed_its_records(nodes):
    node = nodes.start(settings={"log.retention.check.interval.ms": 50})
    with Client(node.address) as client:
        client.create_topic("orders", configs={"retention.ms": 1})
        first, second = numbered(client.new_producer(), 2)
        ok(client.produce("orders", first))
        wait_for("the record to expire", lambda: client.start_offset("orders") == 1)

    node.kill()
    node.start()

    with Client(node.address) as client:
        assert offsets_given(client, "orders", [first, second]) == [0, 1]
        assert client.end_offset("orders") == 2
