"""Replicas that compact at their own pace never bring a deleted key back."""

import pytest

from harness.batch import Record, batch
from harness.client import ok
from harness.cluster import Cluster, stored_batches
from harness.wait import wait_for, wait_until_equal

BRISK = {"log.cleaner.backoff.ms": 20}
EAGER = {"cleanup.policy": "compact", "max.compaction.lag.ms": 50, "delete.retention.ms": 0}


@pytest.fixture
def cluster(nodes):
    return Cluster(nodes, BRISK).form()


def write(cluster, **values):
    with cluster.leader("table") as leader:
        for key, value in values.items():
            ok(leader.produce("table", batch(Record(value, key.encode()))))


def stored(node):
    batches = stored_batches(node, "table")
    return [(record.key.decode(), record.value) for found in batches for record in found]


def wait_stored(nodes, **expected):
    everywhere = [list(expected.items())] * len(nodes)
    wait_until_equal("what the replicas hold", lambda: list(map(stored, nodes)), everywhere)


def reassign(cluster, replicas):
    def is_done():
        return list(cluster.placement("table").replicas) == replicas

    with cluster.admin() as admin:
        admin.reassign("table", 0, replicas)
    return is_done


def test_a_tombstone_waits_for_a_replica_that_is_away(cluster):
    cluster.create_on("table", [1, 2, 3], EAGER)
    write(cluster, deleted=b"old", kept=b"0")
    cluster[3].stop()
    cluster.wait_isr("table", {1, 2})

    write(cluster, deleted=None)
    for value in (b"1", b"2", b"3"):
        write(cluster, kept=value)
        wait_stored(cluster.live, deleted=None, kept=value)
    cluster[3].start()

    wait_stored(cluster.live, kept=b"3")


def test_replicas_with_no_reason_of_their_own_compact_so_that_tombstones_can_go(nodes):
    cluster = Cluster(nodes, BRISK)
    cluster.add(2, {"log.cleaner.max.compaction.lag.ms": 50})
    cluster.form()
    cluster.create_on("table", [1, 2, 3], {"cleanup.policy": "compact", "delete.retention.ms": 0})

    write(cluster, deleted=b"old", kept=b"0")
    write(cluster, deleted=None, later=b"1")

    wait_stored(cluster.live, kept=b"0", later=b"1")


def test_a_replica_that_was_removed_and_added_while_away_copies_anew(cluster):
    cluster.create_on("table", [1, 2, 3], EAGER)
    write(cluster, deleted=b"old", kept=b"0")
    cluster[3].stop()
    wait_for("the removal of node 3", reassign(cluster, [1, 2]))
    write(cluster, deleted=None, later=b"1")
    wait_stored(cluster.live, kept=b"0", later=b"1")

    is_added = reassign(cluster, [1, 2, 3])
    cluster[3].start()

    wait_for("the return of node 3", is_added)
    cluster.wait_isr("table", {1, 2, 3})
    assert stored(cluster[3]) == [("kept", b"0"), ("later", b"1")]


def test_a_wiped_replica_copies_a_compacted_log_and_leads_with_its_producers(cluster):
    cluster.create_on("table", [1, 2, 3], EAGER)
    with cluster.leader("table") as leader:
        first = batch(Record(b"0", b"kept"), producer=leader.new_producer())
        ok(leader.produce("table", first))
    write(cluster, deleted=b"old")
    write(cluster, deleted=None, kept=b"1")
    wait_stored(cluster.live, kept=b"1")

    cluster.wipe(3)
    cluster.wait_isr("table", {1, 2})
    cluster[3].start()
    wait_for("node 3 as the only replica", reassign(cluster, [3]))

    with cluster.leader("table") as leader:
        assert ok(leader.produce("table", first)).base_offset == 0
        assert (leader.values("table"), leader.end_offset("table")) == ([b"1"], 4)
