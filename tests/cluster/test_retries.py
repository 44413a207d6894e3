"""What an idempotent producer has in flight while a partition begins to take writes again."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from confluent_kafka import Producer

from harness.admin import Resource
from harness.batch import batch
from harness.client import error_of, ok
from harness.cluster import Cluster, stored_values
from harness.wait import PATIENCE, wait_until_equal

MINIMUM = "min.insync.replicas"


@pytest.mark.parametrize("stored", [0, 1], ids=["new producer", "known producer"])
def test_the_batches_behind_a_refused_one_are_to_be_retried_and_not_out_of_order(cluster, stored):
    few = "NOT_ENOUGH_REPLICAS"
    cluster.create_on("t", [1, 2])
    with cluster.admin(1) as leader:
        producer, values = leader.new_producer(), [b"%d" % n for n in range(stored + 3)]
        batches = [batch(v, producer=replace(producer, sequence=n)) for n, v in enumerate(values)]
        cluster.settle()
        for each in batches[:stored]:
            ok(leader.produce("t", each))
        cluster[2].stop()
        assert error_of(leader.produce("t", batches[stored])) == few
        cluster[2].start()
        # Its commit shows that the leader takes writes again.
        cluster.write("t", b"other")

        assert [error_of(leader.produce("t", each)) for each in batches[stored + 1 :]] == [few] * 2
        for each in batches[stored:]:
            ok(leader.produce("t", each))
        assert [value for value in leader.values("t") if value != b"other"] == values


def test_librdkafka_doubles_nothing_when_one_batch_is_refused_and_the_next_would_not_be(nodes):
    cluster = Cluster(nodes).form(4)
    frozen = next(node for node in (2, 3) if node != cluster.quorum().leader)
    for topic, replicas in {"waiting": [1, frozen], "refusing": [1, 4], "mark": [1]}.items():
        cluster.create_on(topic, replicas)
    config = {"bootstrap.servers": cluster[1].address, "enable.idempotence": True, "linger.ms": 0}
    producer, sent = Producer(config), {"waiting": [], "refusing": [], "mark": []}

    def send(topic):
        sent[topic].append(b"%d" % len(sent[topic]))
        producer.produce(topic, sent[topic][-1])

    def store(topic):
        send(topic)
        wait_until_equal(topic, lambda: stored_values(cluster[1], topic), sent[topic])

    for topic in sent:
        send(topic)
    assert producer.flush(PATIENCE) == 0
    cluster[4].stop()

    with cluster.frozen(frozen), cluster.admin(1) as admin, ThreadPoolExecutor() as aside:
        # The replies to all that follows wait behind this one's, so the client sends on.
        store("waiting")
        send("refusing")
        store("mark")
        # Its answer waits for the frozen node.
        aside.submit(admin.try_configure, Resource.TOPIC, "refusing", {MINIMUM: 1})
        with cluster.admin(1) as other:
            wait_until_equal(MINIMUM, lambda: other.setting("refusing", MINIMUM), "1")
        send("refusing")
        cluster.wait_isr("waiting", {1})

    assert producer.flush(PATIENCE) == 0
    assert {topic: cluster.values(topic) for topic in sent} == sent
