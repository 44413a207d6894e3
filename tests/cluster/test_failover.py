"""Losing a leader, the controller, a coordinator or all of them."""

import os
import signal

import pytest

from harness.batch import batch
from harness.client import error_of, ok
from harness.cluster import Cluster, stored_bytes, stored_values
from harness.node import NO_BACKGROUND_SYNC
from harness.wait import wait_for, wait_until_equal
from harness.workload import traffic


@pytest.mark.parametrize("role", ["leader", "controller", "coordinator"])
def test_clients_carry_on_when_a_node_is_killed(cluster, role):
    with traffic(cluster, "t") as workload:
        holders = {
            "leader": cluster.placement("t").leader,
            "controller": cluster.quorum().leader,
            "coordinator": cluster.coordinator("t"),
        }
        victim = cluster[holders[role]]
        victim.kill()
        workload.wait_for_progress()
        cluster.create_topic("made-meanwhile")
        victim.start()


def test_a_new_leader_knows_a_retried_batch(cluster):
    cluster.create_on("t", [2, 3, 1])
    cluster.write("t", b"first")
    with cluster.leader("t") as leader:
        retried = batch(b"once", producer=leader.new_producer())
        assert ok(leader.produce("t", retried)).base_offset == 1
    cluster[2].kill()

    with cluster.leader("t") as leader:
        assert ok(leader.produce("t", retried)).base_offset == 1
        assert leader.values("t") == [b"first", b"once"]


def test_padded_replicas_agree_after_their_leader_is_killed(nodes):
    cluster = Cluster(nodes, NO_BACKGROUND_SYNC).form()
    cluster.create_on("t", [2, 3, 1])
    values = [b"%0100000d" % number for number in range(24)]
    for value in values[:16]:
        cluster.write("t", value)
    for node in cluster:
        assert node.segments("t")[0].stat().st_size > len(stored_bytes(node, "t"))
    cluster[2].kill()
    for value in values[16:]:
        cluster.write("t", value)
    cluster[2].start()

    cluster.settle().check_replicas_agree("t")
    assert stored_values(cluster[2], "t") == cluster.values("t") == values


def test_a_new_controller_hands_out_no_producer_id_twice(cluster):
    def new_ids():
        for node in cluster.live:
            with cluster.admin(node.node_id) as admin:
                yield admin.new_producer().id

    ids, controller = list(new_ids()), cluster[cluster.quorum().leader]
    controller.kill()
    controller.start()
    ids += new_ids()
    assert len(set(ids)) == 6


def test_a_new_coordinator_has_the_commits(cluster):
    cluster.create_topic("t")
    old = cluster.coordinator("g")
    with cluster.admin(old) as admin:
        admin.committed("g", "t")
        ok(admin.commit("g", "t", 42))
    cluster[old].kill()

    with cluster.admin(cluster.coordinator("g")) as admin:
        assert admin.committed("g", "t") == 42


def test_a_frozen_leader_is_replaced_and_follows_when_it_wakes(cluster):
    cluster.create_on("t", [3, 1, 2])
    cluster.write("t", b"a")
    with cluster.frozen(3):
        cluster.write("t", b"b")
        assert cluster.placement("t").isr == {1, 2}
    cluster.settle()
    assert stored_values(cluster[3], "t") == [b"a", b"b"]


def test_sigterm_hands_everything_over_while_the_node_still_serves(cluster):
    cluster.create_topic("t", partitions=6)
    leaving, term = cluster.quorum().leader, cluster.quorum().term

    with cluster.admin(leaving) as own:
        os.kill(cluster[leaving].pid, signal.SIGTERM)
        wait_for("a handover", lambda: all(p.leader != leaving for p in own.placements().values()))
        assert own.metadata().controller_id != leaving
    assert cluster[leaving].wait_exit() == 0

    assert all(p.leader in p.isr and leaving not in p.isr for p in cluster.placements().values())
    assert cluster.quorum().term == term + 1


def test_a_returning_node_catches_up_and_gets_its_leaderships_back(cluster):
    cluster.create_on("t", [2, 3, 1])
    cluster[2].kill()
    cluster.write("t", b"missed")
    cluster[2].start()

    wait_until_equal("the leader", lambda: cluster.placement("t").leader, 2)
    assert cluster.values("t") == [b"missed"]


def test_after_all_nodes_crash_the_most_complete_log_leads(cluster):
    cluster.create_on("t", [1, 2, 3], {"segment.bytes": 1 << 20})
    values = [b"%d" % number for number in range(10)]
    for value in values:
        cluster.write("t", value)
    for node in cluster:
        node.pause()
    for node in cluster:
        node.kill()
    # As after a power cut, in which only node 3 had written everything back.
    for node_id, kept in {1: 3, 2: 7}.items():
        (segment,) = cluster[node_id].segments("t")
        os.truncate(segment, segment.stat().st_size // len(values) * kept)

    cluster.start(*cluster)
    assert cluster.values("t") == values
    cluster.settle().check_replicas_agree()


def test_too_few_replicas_refuse_writes_with_a_retriable_error(cluster):
    cluster.create_on("t", [1, 2])
    cluster.write("t", b"a")
    cluster[2].stop()

    with cluster.leader("t") as leader:
        assert error_of(leader.produce("t", batch(b"refused"))) == "NOT_ENOUGH_REPLICAS"
        ok(leader.produce("t", batch(b"unreplicated"), acks=1))
        assert leader.values("t") == [b"a"]
    cluster[2].start()
    cluster.write("t", b"b")
    assert cluster.values("t") == [b"a", b"unreplicated", b"b"]
