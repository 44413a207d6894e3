"""Transactions and compacted keys outlive their coordinator, their leader and an absent replica."""

import itertools
from dataclasses import replace

import pytest
from confluent_kafka import Consumer, KafkaException, Producer, TopicPartition
from kafka.protocol.metadata import FindCoordinatorRequest

from harness.batch import batch
from harness.client import error_of, produce_request
from harness.cluster import Cluster
from harness.committed import read_committed
from harness.network import Network
from harness.transaction_workload import EAGER_CLEANER, transactions
from harness.wait import wait_for, wait_until_equal
from harness.workload import CLIENT, PATIENCE
from node.transactor import TRANSACTIONAL, V2, Transactor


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


def id_coordinated_by(cluster, node_ids):
    names = (f"writer-{number}" for number in itertools.count())

    def attempt():
        with cluster.admin() as admin:
            found = admin.call(FindCoordinatorRequest[3](key=(name := next(names)), key_type=1))
        return found.node_id in node_ids and (name, found.node_id)

    return wait_for(f"an id on one of the nodes {node_ids}", attempt)


@pytest.mark.isolated
def test_a_deposed_leader_that_missed_a_marker_has_the_next_transaction_retried(nodes):
    cluster = Cluster(nodes, EAGER_CLEANER)
    network = Network(cluster, 4)
    cluster.form(4).create_on("t", [4, 1, 2])
    controller = cluster.quorum().leader
    name, home = id_coordinated_by(cluster, {1, 2, 3} - {controller})

    with cluster.admin(home) as coordinating, cluster.admin(4) as stale:
        writer = Transactor(coordinating, name, V2).started()
        replace(writer, client=stale).write("t", b"first")
        with network.cut([(4, controller), (controller, 4)]):
            wait_for("another leader", lambda: cluster.placement("t").leader != 4)
            assert writer.commit() == "NONE"
            writer.await_state("CompleteCommit")

            records = replace(batch(b"second", producer=writer.producer), attributes=TRANSACTIONAL)
            request = produce_request("t", records, version=V2.produce)
            request.transactional_id = name
            answer = stale.call(request).responses[0].partition_responses[0]

    assert error_of(answer) == "NOT_ENOUGH_REPLICAS"
    assert "earlier epoch" in answer.error_message


def test_keys_deleted_while_a_replica_is_away_do_not_return_with_it(cluster):
    with transactions(cluster, "t") as workload:
        workload.wait_for_compaction()
        cluster[3].kill()
        workload.wait_for_commits(10)
        # Each round of the cleaner could drop tombstones that the absent replica has not seen.
        for _ in range(2):
            workload.wait_for_compaction()
        cluster[3].start()
