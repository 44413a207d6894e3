"""Transactions and compacted keys outlive their coordinator, their leader and an absent replica."""

import pytest
from confluent_kafka import Consumer, KafkaException, Producer, TopicPartition

from harness.cluster import Cluster
from harness.committed import read_committed
from harness.transaction_workload import EAGER_CLEANER, transactions
from harness.wait import wait_for, wait_until_equal
from harness.workload import CLIENT, PATIENCE


@pytest.fixture
def cluster(nodes):
    return Cluster(nodes, EAGER_CLEANER).form()


def new_producer(cluster, timeout_ms=120_000):
    config = {**CLIENT, "bootstrap.servers": cluster.bootstrap, "transactional.id": "writer"}
    producer = Producer({**config, "transaction.timeout.ms": timeout_ms, "socket.timeout.ms": 4000})
    producer.init_transactions(PATIENCE)
    return producer


def begin(producer, value):
    producer.begin_transaction()
    producer.produce("t", value)
    assert producer.flush(PATIENCE) == 0


def coordinator(cluster):
    def find():
        for node in cluster.live:
            with cluster.admin(node.node_id) as admin:
                if "writer" in admin.open_transactions():
                    return node
        return None

    return wait_for("the open transaction's coordinator", find)


def committed(cluster):
    return [message.value() for message in read_committed(cluster.bootstrap, "t")]


def wait_committed(cluster, values):
    wait_until_equal("what is committed", lambda: committed(cluster), values, PATIENCE)


def test_records_and_offsets_are_committed_by_the_next_coordinator(cluster):
    cluster.create_topic("t")
    group = Consumer({**CLIENT, "bootstrap.servers": cluster.bootstrap, "group.id": "g"})
    producer, position = new_producer(cluster), TopicPartition("t", 0, 7)
    begin(producer, b"before")
    producer.send_offsets_to_transaction([position], group.consumer_group_metadata(), PATIENCE)

    coordinator(cluster).kill()
    producer.produce("t", b"after")
    producer.commit_transaction(PATIENCE)

    wait_committed(cluster, [b"before", b"after"])
    assert group.committed([position], PATIENCE)[0].offset == 7


def test_the_next_coordinator_times_a_transaction_out_and_fences_its_producer(cluster):
    cluster.create_topic("t")
    producer = new_producer(cluster, timeout_ms=6000)
    begin(producer, b"abandoned")

    coordinator(cluster).kill()
    cluster.write("t", b"behind it")

    wait_committed(cluster, [b"behind it"])
    with pytest.raises(KafkaException, match="fenced"):
        producer.commit_transaction(PATIENCE)


def test_the_next_leader_hides_what_was_aborted_and_what_is_open(cluster):
    cluster.create_on("t", [1, 2, 3])
    producer = new_producer(cluster)
    begin(producer, b"aborted")
    producer.abort_transaction(PATIENCE)
    begin(producer, b"committed")
    producer.commit_transaction(PATIENCE)
    begin(producer, b"open")

    cluster[1].kill()
    cluster.write("t", b"behind it")

    assert committed(cluster) == [b"committed"]
    producer.commit_transaction(PATIENCE)
    wait_committed(cluster, [b"committed", b"open", b"behind it"])


def test_keys_deleted_while_a_replica_is_away_do_not_return_with_it(cluster):
    with transactions(cluster, "t") as workload:
        workload.wait_for_compaction()
        cluster[3].kill()
        workload.wait_for_commits(10)
        # Each round of the cleaner could drop tombstones that the absent replica has not seen.
        for _ in range(2):
            workload.wait_for_compaction()
        cluster[3].start()
