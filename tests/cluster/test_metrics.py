"""The metrics that tell an operator how replication and the quorum are doing."""

from harness.batch import batch
from harness.client import ok
from harness.wait import wait_for, wait_until_equal


def wait_metric(node, name, expected, **labels):
    wait_until_equal(name, lambda: node.metrics().total(name, **labels), expected)


def test_a_missing_follower_shows_as_under_replication_lag_and_isr_changes(cluster):
    cluster.create_on("t", [1, 2, 3], {"min.insync.replicas": 3})
    cluster.write("t", b"a")
    leader = cluster[1]
    assert leader.metrics().value("carril_under_replicated_partitions") == 0

    cluster[3].stop()
    with cluster.leader("t") as client:
        ok(client.produce("t", batch(b"b", b"c"), acks=1))
    for name in ("under_replicated_partitions", "under_min_isr_partitions", "isr_shrinks_total"):
        assert leader.metrics().value(f"carril_{name}") == 1
    wait_metric(leader, "carril_partition_follower_lag_records", 2, topic="t", follower=3)
    wait_metric(leader, "carril_partition_follower_lag_records", 0, topic="t", follower=2)

    cluster[3].start()
    wait_metric(leader, "carril_isr_expansions_total", 1)
    wait_metric(leader, "carril_under_replicated_partitions", 0)
    wait_metric(leader, "carril_under_min_isr_partitions", 0)
    wait_metric(leader, "carril_partition_follower_lag_records", 0)


def test_every_node_shows_offline_partitions_and_fenced_nodes(cluster):
    cluster.create_on("t", [3])
    cluster[3].kill()
    for node in cluster.live:
        wait_metric(node, "carril_offline_partitions", 1)
        wait_metric(node, "carril_nodes", 1, state="fenced")

    cluster[3].start()
    for node in cluster:
        wait_metric(node, "carril_offline_partitions", 0)


def test_the_quorums_leader_term_and_lag_are_shown(cluster):
    before = cluster.quorum()
    for node in cluster:
        metrics = node.metrics()
        assert metrics.value("carril_quorum_is_controller") == (node.node_id == before.leader)
        assert metrics.value("carril_quorum_voters") == 3
        assert metrics.value("carril_quorum_term") == before.term

    cluster[before.leader].kill()
    cluster.create_topic("t", replicas=1)
    controller = cluster[cluster.quorum().leader]
    assert controller.metrics().value("carril_quorum_term") > before.term
    lag = "carril_quorum_member_lag_entries"
    wait_for("lag", lambda: controller.metrics().total(lag, member=before.leader))

    (other,) = (node for node in cluster.live if node is not controller)
    controller.kill()
    wait_metric(other, "carril_quorum_has_leader", 0)
