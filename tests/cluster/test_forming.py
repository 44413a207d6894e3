"""How a cluster comes into being, and where it puts replicas."""

from collections import Counter

import pytest
from confluent_kafka import Consumer, TopicPartition
from kafka.protocol.admin import CreatePartitionsRequest, DeleteTopicsRequest

from harness.admin import Resource
from harness.client import error_of, fetch_request, ok
from harness.cluster import OFFSETS, Cluster, stored_values
from harness.metrics import http_get
from harness.wait import wait_for

WAITING = "waiting for every voter to start, to form a cluster"


@pytest.mark.parametrize("order", [(1, 2, 3), (3, 2, 1), (2, 1, 3)])
def test_nodes_start_in_any_order_and_form_one_cluster_once_all_have(nodes, order):
    cluster = Cluster(nodes)
    for node_id in order:
        cluster.add(node_id)
    *early, last = (cluster.point(node_id, [1, 2, 3]) for node_id in order)
    for node in early:
        node.launch()
        node.wait_for_event(WAITING)
        assert http_get(node.http_address, "/readyz").status == 503

    last.start()
    for node in early:
        node.wait_ready()
    cluster.wait_voters({1, 2, 3})
    ids = set()
    for node in cluster.settle():
        with cluster.admin(node.node_id) as admin:
            ids.add(admin.metadata().cluster_id)
    assert len(ids) == 1


def test_topics_default_to_three_replicas_and_a_minimum_of_two(nodes):
    cluster = Cluster(nodes).form(4)
    cluster.create_topic("t", partitions=8)
    cluster.coordinator("g")

    placements = cluster.placements()
    assert {topic for topic, _ in placements} == {"t", OFFSETS}
    assert {len(set(placement.replicas)) for placement in placements.values()} == {3}
    leaders = Counter(placements["t", index].leader for index in range(8))
    assert leaders == {1: 2, 2: 2, 3: 2, 4: 2}
    with cluster.admin() as admin:
        assert admin.setting("t", "min.insync.replicas") == "2"
        assert error_of(admin.try_create_topic("wide", replicas=5)) == "INVALID_REPLICATION_FACTOR"


def test_an_acknowledged_record_is_on_every_in_sync_replica(cluster):
    cluster.create_topic("t")
    for count in range(1, 21):
        cluster.write("t", b"x")
        assert [len(stored_values(node, "t")) for node in cluster] == [count] * 3


def test_the_minimum_is_never_more_than_a_topics_replicas(cluster):
    cluster.create_topic("t", replicas=1, configs={"min.insync.replicas": 3})
    assert cluster.write("t", b"x") == 0


def test_the_default_minimum_lives_in_the_metadata_and_not_in_flags(cluster):
    cluster.create_topic("t")
    cluster[2].settings = {**cluster[2].settings, "min.insync.replicas": 1}
    cluster[2].restart()
    with cluster.admin(2) as admin:
        assert admin.setting("t", "min.insync.replicas") == "2"
        ok(admin.try_configure(Resource.BROKER, "", {"min.insync.replicas": 3}))
        assert admin.setting("t", "min.insync.replicas") == "3"


def test_replicas_are_spread_over_racks(nodes):
    cluster, racks = Cluster(nodes), {1: "a", 2: "a", 3: "a", 4: "b"}
    for node_id, rack in racks.items():
        cluster.add(node_id, {"broker.rack": rack})
    cluster.form(4).create_topic("t", partitions=12, replicas=2)

    for placement in cluster.placements().values():
        assert {racks[node] for node in placement.replicas} == {"a", "b"}


def test_a_consumer_reads_from_the_replica_in_its_rack(nodes):
    cluster = Cluster(nodes)
    for node_id in (1, 2, 3):
        cluster.add(node_id, {"broker.rack": f"rack-{node_id}"})
    cluster.form().create_on("t", [1, 2, 3])
    cluster.write("t", b"a", b"b")

    request = fetch_request("t", 0)
    request.rack_id = "rack-3"
    with cluster.admin(1) as leader:
        assert leader.call(request).responses[0].partitions[0].preferred_read_replica == 3

    config = {"bootstrap.servers": cluster.bootstrap, "group.id": "g", "client.rack": "rack-3"}
    consumer = Consumer(config)
    consumer.assign([TopicPartition("t", 0, 0)])
    assert [message.value() for message in consumer.consume(2, 20)] == [b"a", b"b"]
    consumer.close()
    sent = [
        node.metrics().total("carril_partition_consumed_bytes_total", topic="t") for node in cluster
    ]
    assert [amount > 0 for amount in sent] == [False, False, True]


def test_any_node_takes_any_admin_request_and_all_show_its_result_at_once(nodes):
    cluster = Cluster(nodes).form(4)
    for asked in cluster.members:
        topic, witness_id = f"t{asked}", asked % 4 + 1
        with cluster.admin(asked) as admin, cluster.admin(witness_id) as witness:
            admin.create_topic(topic)
            assert (topic, 0) in witness.placements()

            more = CreatePartitionsRequest.CreatePartitionsTopic(
                name=topic, count=2, assignments=None
            )
            ok(admin.call(CreatePartitionsRequest[3](topics=[more], timeout_ms=9000)).results[0])
            assert (topic, 1) in witness.placements()

            ok(admin.try_configure(Resource.TOPIC, topic, {"retention.ms": 1234567}))
            assert witness.setting(topic, "retention.ms") == "1234567"

            admin.reassign(topic, 0, [asked])
            assert admin.quorum().voters == {1, 2, 3}

            deletion = DeleteTopicsRequest[5](topic_names=[topic], timeout_ms=9000)
            ok(admin.call(deletion).responses[0])
            assert not witness.placements()
    wait_for("the logs to go", lambda: not any(list(n.data_dir.glob("t?-*")) for n in cluster))
