"""Cold reads, copying and compaction beside live traffic, where they go in pieces and rest."""

import random
from contextlib import contextmanager

import pytest

from harness.admin import Admin, Resource
from harness.batch import Record, batch
from harness.client import ok
from harness.cluster import Cluster
from harness.stream import streaming
from harness.wait import wait_for, wait_until_equal

SHARE = "carril.bulk.cpu.percent"
SETTINGS = {SHARE: 10, "num.network.threads": 1, "log.cleaner.backoff.ms": 20}
# On both sides of a piece, and of the size from which records are sent from their file.
VALUES = [random.Random(kib).randbytes(kib << 10) for kib in (900, 1, 300, 100, 100, 100, 700) * 3]


def rested(node):
    return node.metrics().value("carril_bulk_rest_seconds_total")


def fill(admin):
    for value in VALUES:
        ok(admin.produce("old", batch(Record(value, b"key"))))


@contextmanager
def live_traffic(cluster):
    with cluster.leader("live") as leader:
        end = leader.end_offset("live")
        with streaming(cluster.bootstrap, "live", lambda _: (0, None), config={"linger.ms": "5"}):
            wait_for("live records", lambda: leader.end_offset("live") > end)
            yield


@pytest.fixture
def lone(nodes):
    cluster = Cluster(nodes, SETTINGS).alone()
    with cluster.admin() as admin:
        admin.create_topic("live")
        admin.create_topic("old", configs={"segment.bytes": 4 << 20})
        fill(admin)
    return cluster


def read_cold(node):
    with Admin(node.address) as admin:
        assert admin.values("old") == VALUES


def test_a_cold_reader_rests_only_beside_live_traffic(lone):
    node = lone[1]
    node.restart()
    read_cold(node)
    assert rested(node) == 0

    node.restart()
    with live_traffic(lone):
        read_cold(node)
    assert rested(node) > 0


def test_a_share_of_100_ends_the_rests_without_a_restart(lone):
    node = lone[1]
    node.restart()
    with lone.admin() as admin, live_traffic(lone):
        ok(admin.try_configure(Resource.BROKER, "", {SHARE: 100}))
        read_cold(node)
    assert rested(node) == 0


def test_compaction_rests_and_finishes(lone):
    policy = {"cleanup.policy": "compact", "max.compaction.lag.ms": 50}
    with lone.admin() as admin, live_traffic(lone):
        ok(admin.try_configure(Resource.TOPIC, "old", policy))
        wait_for("a pass", lambda: lone[1].metrics().value("carril_cleaner_runs_total"))
        assert rested(lone[1]) > 0
        wait_until_equal("the table", lambda: admin.values("old") == VALUES[-1:], True)


def test_a_move_rests_at_both_ends_and_its_old_files_go(nodes):
    cluster = Cluster(nodes, SETTINGS).form()
    cluster.create_topic("live")
    cluster.create_on("old", [1], {"carril.balance.pinned": "true"})
    with cluster.leader("old") as admin:
        fill(admin)

    with cluster.admin() as admin, live_traffic(cluster):
        admin.reassign("old", 0, [2])
        wait_until_equal("the replicas", lambda: cluster.placement("old").replicas, [2])

        def remains():
            names = (path.name for path in cluster[1].data_dir.iterdir())
            return [name for name in names if name.startswith(("old-", ".deleted-"))]

        wait_until_equal("the old folders", remains, [])

    assert cluster.values("old") == VALUES
    assert [rested(node) > 0 for node in cluster] == [True, True, False]
