"""Nodes and voters come and go."""

import json

from harness.admin import Resource
from harness.client import ok
from harness.cluster import OFFSETS, Cluster
from harness.wait import wait_for, wait_until_equal
from harness.workload import traffic

ENTRIES_PER_SNAPSHOT = 1000


def voter(cluster, *args, via=None):
    outcome = cluster.command("voter", *args, via=via)
    assert outcome.status == 0, outcome
    return outcome.out


def test_a_node_that_is_not_among_its_voters_joins_as_a_learner(cluster):
    cluster.create_topic("old")
    cluster.join(4)
    cluster.settle().create_topic("new", replicas=4)
    cluster.write("new", b"x")

    assert (cluster.quorum().voters, cluster.quorum().learners) == ({1, 2, 3}, {4})
    cluster.check_replicas_agree()


def test_voters_are_added_removed_and_replaced_by_command(cluster):
    cluster.join(4)
    cluster.join(5)
    voter(cluster, "add", 4, via=5)
    assert cluster.quorum().voters == {1, 2, 3, 4}

    controller = cluster.quorum().leader
    voter(cluster, "remove", controller)
    staying = {1, 2, 3, 4} - {controller}
    cluster.wait_voters(staying)

    dead = min(staying)
    cluster[dead].kill()
    voter(cluster, "replace", dead, 5)
    cluster.wait_voters(staying - {dead} | {5})
    listed = json.loads(voter(cluster, "list", "--json"))
    assert {member["node_id"] for member in listed["voters"]} == staying - {dead} | {5}

    cluster[min(staying - {dead})].kill()
    wait_for("a change without two of the first voters", lambda: try_change(cluster, 1) == 0)


def try_change(cluster, number):
    with cluster.admin() as admin:
        return admin.try_configure(Resource.BROKER, "", {"num.partitions": number}).error_code


def test_a_removed_voter_stays_removed_whatever_its_flags_say(cluster):
    voter(cluster, "remove", 3)
    cluster[3].restart()
    assert cluster.settle().quorum().learners == {3}


def test_a_change_of_voters_that_cannot_work_is_refused_with_the_reason(cluster):
    cluster[3].stop()
    refusals = {
        ("add", 9): "not in the cluster",
        ("add", 2): "a voter already",
        ("remove", 9): "not a voter",
        ("remove", 2): "no running majority",
    }
    for args, reason in refusals.items():
        outcome = cluster.command("voter", *args)
        assert outcome.status != 0
        assert reason in outcome.err
    assert cluster.quorum().voters == {1, 2, 3}


def test_one_node_with_data_grows_into_three(nodes):
    cluster = Cluster(nodes)
    cluster.add(1).start()
    # Clients get all three addresses now, or they might know only node 1 when it is wiped.
    for node_id in (2, 3):
        cluster.add(node_id)
    with traffic(cluster, "t") as workload:
        cluster.point(1, [1, 2, 3]).restart()
        cluster.start(cluster.point(2, [1, 2, 3]), cluster.point(3, [1, 2, 3]))
        cluster.wait_voters({1, 2, 3})
        with cluster.admin() as admin:
            for partition in workload.partitions:
                admin.reassign("t", partition, [1, 2, 3])

        def widths():
            return {(topic, len(p.isr)) for (topic, _), p in cluster.placements().items()}

        wait_until_equal("the in-sync counts", widths, {("t", 3), (OFFSETS, 3)})
        cluster.wipe(1)
        workload.wait_for_progress()
        cluster[1].start()


def test_the_metadata_log_is_trimmed_and_other_nodes_catch_up_from_a_snapshot(nodes):
    cluster = Cluster(nodes)
    cluster.add(1)
    cluster.point(1, [1]).start()
    cluster.join(2, voters=[1]).stop()
    cluster.create_topic("t", configs={"retention.ms": 7654321}, replicas=1)

    def log_size():
        return len((cluster[1].data_dir / "metadata/log").read_bytes().rstrip(b"\0"))

    def change(numbers):
        with cluster.admin(1) as admin:
            for number in numbers:
                ok(admin.try_configure(Resource.TOPIC, "t", {"segment.ms": 10**9 + number}))

    change(range(ENTRIES_PER_SNAPSHOT // 2))
    half_full = log_size()
    change(range(ENTRIES_PER_SNAPSHOT // 2, ENTRIES_PER_SNAPSHOT + 1))
    wait_for("a shorter log", lambda: log_size() < half_full)

    cluster[2].start()
    cluster.join(3, voters=[1])
    cluster[1].restart()
    for node in cluster.settle():
        assert (node.data_dir / "metadata/snapshot").exists()
        with cluster.admin(node.node_id) as admin:
            assert admin.setting("t", "retention.ms") == "7654321"
            assert admin.setting("t", "segment.ms") == str(10**9 + ENTRIES_PER_SNAPSHOT)
