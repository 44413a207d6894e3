"""A group with the consumer protocol carries on when its coordinator dies."""

from concurrent.futures import ThreadPoolExecutor

from confluent_kafka import ConsumerGroupType
from confluent_kafka.admin import AdminClient

from harness.cluster import Cluster
from harness.wait import wait_for
from node.readers import CONSUMER, QUICK_BOUNDS, Team, classic

SIZES = {"t": 6}


def heartbeats(cluster, group):
    metrics = cluster[cluster.coordinator(group)].metrics()
    return metrics.total("carril_requests_total", api="ConsumerGroupHeartbeat")


def test_a_migrating_group_does_not_notice_a_new_coordinator(nodes):
    cluster = Cluster(nodes, QUICK_BOUNDS).form()
    cluster.create_topic("t", partitions=SIZES["t"])
    with Team(cluster.bootstrap, "g") as team, team.traffic("t"):
        readers = []
        for config in [classic("cooperative-sticky"), CONSUMER, CONSUMER]:
            readers.append(team.join(["t"], config))
            team.wait_until_shared(SIZES, *readers)
        wait_for("even shares", lambda: all(len(reader.owned) == 2 for reader in readers))
        before = [(reader.owned, list(reader.revoked)) for reader in readers]

        old = cluster.coordinator("g")
        cluster[old].kill()
        wait_for("a new coordinator", lambda: cluster.coordinator("g") != old)
        wait_for("heartbeats to flow again", lambda: heartbeats(cluster, "g") >= 10)
        assert [(reader.owned, reader.revoked) for reader in readers] == before
        coordinator = cluster[cluster.coordinator("g")]
        assert coordinator.metrics().value("carril_group_rebalances_total", group="g") == 0
        admin = AdminClient({"bootstrap.servers": coordinator.address})
        described = admin.describe_consumer_groups(["g"])["g"].result()
        assert (described.type, len(described.members)) == (ConsumerGroupType.CONSUMER, 3)

        readers.pop().leave()
        team.wait_until_shared(SIZES, *readers)


def test_java_members_keep_their_partitions_and_commit_to_a_new_coordinator(nodes, tools):
    cluster = Cluster(nodes, QUICK_BOUNDS).form()
    cluster.create_topic("t", partitions=SIZES["t"])
    old = cluster.coordinator("t")
    cluster.write("t", b"start")
    with ThreadPoolExecutor() as pool:
        story = pool.submit(tools.run, "ProtocolScenes", cluster.bootstrap, "t", "failover")
        with cluster.admin(old) as admin:
            wait_for("a settled group to commit", lambda: admin.committed("t", "t") == 1)
        cluster[old].kill()
        cluster.write("t", b"end")
        assert story.result().splitlines() == ["committed the end, and gave up 0"]
