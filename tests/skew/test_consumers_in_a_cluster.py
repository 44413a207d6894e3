"""Moves of consumers when partitions, coordinator and controller are on different nodes."""

import pytest

from balance.consumers.group import KINDS, PARTITIONS, Group
from harness.cluster import Cluster

pytestmark = pytest.mark.timeout(420)


def heat_one_member(group, kind, request):
    group.start(KINDS[kind].command(request), [100] * 4, KINDS[kind].settings)
    hot = group.ledger.owned_by(0)
    group.heat(hot)
    return hot


@pytest.mark.parametrize("kind", ["confluent-kafka", "confluent-kafka-consumer"])
def test_the_next_coordinator_keeps_the_moves_and_measures_them(nodes, request, kind):
    cluster = Cluster(nodes, {"default.replication.factor": 3}).form()
    with Group(cluster[cluster.coordinator(Group.name)], total_rate=240) as group:
        hot = heat_one_member(group, kind, request)
        group.wait("the hot partitions to be parted", lambda: group.are_apart(hot))
        plan = group.wait("the plan in the history", lambda: group.history("move"))[0]
        owners = dict(group.ledger.owners)

        group.node.kill()
        group.node = cluster[cluster.coordinator(group.name)]

        effect = group.measured(plan)
        assert effect["measured"] < effect["before"]
        assert group.ledger.owners == owners
        group.finish()


def test_a_move_does_not_wait_for_the_controller_and_reaches_the_history_later(nodes, request):
    settings = {"offsets.topic.replication.factor": 1, "carril.balance.mode": "off"}
    cluster = Cluster(nodes, {**settings, "default.replication.factor": 1}).form()
    home = cluster.coordinator(Group.name)
    with Group(cluster[home], total_rate=240) as group:
        with cluster.admin() as admin:
            for partition in range(PARTITIONS):
                admin.reassign(group.name, partition, [home])
        group.wait(
            "the partitions to arrive",
            lambda: all(
                cluster.placement(group.name, p).replicas == [home] for p in range(PARTITIONS)
            ),
        )
        hot = heat_one_member(group, "confluent-kafka", request)

        with cluster.frozen(*(node.node_id for node in cluster if node.node_id != home)):
            group.wait("the hot partitions to be parted", lambda: group.are_apart(hot))
            assert group.history("move") == []

        assert len(group.wait("the plan in the history", lambda: group.history("move"))) == 1
        group.finish()
