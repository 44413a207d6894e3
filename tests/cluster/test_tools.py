"""Kafka's own tools for elections, reassignments, the quorum and leaving nodes."""

import json
import re

import pytest

from harness.cluster import Cluster, stored_bytes, stored_values
from harness.wait import wait_for, wait_until_equal

BALLAST = [bytes(10_000)] * 5


@pytest.fixture
def cluster(nodes):
    """Three voters and a learner. Leaderships return only when a tool asks."""
    return Cluster(nodes, {"auto.leader.rebalance.enable": "false"}).form(4)


@pytest.fixture
def kafka(cluster, tools):
    return lambda tool, *args: tools.run(tool, "--bootstrap-server", cluster[1].address, *args)


@pytest.fixture
def reassign(kafka, tmp_path):
    def run(replicas, *args):
        plan = tmp_path / "plan.json"
        partitions = [{"topic": "t", "partition": 0, "replicas": replicas}]
        plan.write_text(json.dumps({"version": 1, "partitions": partitions}))
        return kafka("reassign-partitions", "--reassignment-json-file", plan, *args)

    return run


def elect(kafka, kind):
    return kafka("leader-election", "--election-type", kind, "--topic", "t", "--partition", 0)


def wait_assigned(cluster, replicas):
    wait_until_equal("the replicas", lambda: cluster.placement("t").replicas, replicas)


def test_a_preferred_election_moves_the_leader_back(cluster, kafka):
    cluster.create_on("t", [2, 3, 1])
    cluster[2].restart()
    assert cluster.settle().placement("t").leader == 3

    assert "Successfully completed" in elect(kafka, "preferred")
    assert cluster.placement("t").leader == 2
    assert "already elected" in elect(kafka, "preferred")


def test_a_stale_replica_leads_only_after_an_unclean_election(cluster, kafka):
    cluster.create_on("t", [4, 3], {"min.insync.replicas": 1})
    cluster.write("t", b"on both")
    cluster[3].stop()
    cluster.write("t", b"on node 4")
    cluster[4].kill()
    wait_until_equal("the leader", lambda: cluster.placement("t").leader, -1)
    cluster[3].start()
    listed = kafka("topics", "--describe", "--unavailable-partitions")
    assert re.search(r"Topic: t\s+Partition: 0\s+Leader: none.*Elr: 4", listed)

    assert "Successfully completed" in elect(kafka, "unclean")
    cluster.write("t", b"after")
    cluster[4].start()
    cluster.settle()
    assert stored_values(cluster[4], "t") == [b"on both", b"after"]


def test_topic_describe_shows_replicas_and_what_is_under_replicated(cluster, kafka):
    cluster.create_on("t", [2, 3, 4])
    described = kafka("topics", "--describe", "--topic", "t")
    assert re.search(r"Leader: 2\s+Replicas: 2,3,4\s+Isr: 2,3,4", described)
    assert not kafka("topics", "--describe", "--under-replicated-partitions").strip()

    cluster[4].stop()
    for flag in ("--under-replicated-partitions", "--at-min-isr-partitions"):
        assert re.search(r"Replicas: 2,3,4\s+Isr: 2,3\s", kafka("topics", "--describe", flag))


def test_a_reassignment_moves_the_records_and_changes_the_replication_factor(cluster, reassign):
    cluster.create_on("t", [1, 2])
    cluster.write("t", b"a", b"b")

    for replicas in ([3, 4], [3, 4, 1, 2], [2]):
        assert "Successfully started" in reassign(replicas, "--execute")
        wait_assigned(cluster, replicas)
        # A move that only adds replicas lists its target from the start.
        wait_for("its end", lambda to=replicas: "t-0 is completed" in reassign(to, "--verify"))
        assert cluster.values("t") == [b"a", b"b"]
        holders = {node: [b"a", b"b"] for node in replicas}
        wait_until_equal("the copies", lambda: copies(cluster), holders)


def copies(cluster):
    return {n.node_id: stored_values(n, "t") for n in cluster if (n.data_dir / "t-0").exists()}


def test_a_throttled_reassignment_is_listed_cancelled_and_sped_up(cluster, kafka, reassign):
    cluster.create_on("t", [1, 2, 3])
    for _ in range(40):
        cluster.write("t", *BALLAST)

    reassign([1, 2, 4], "--execute", "--throttle", 1000)
    wait_for("a first batch", lambda: stored_bytes(cluster[4], "t"))
    assert re.search(r"t-0: .*adding: 4\. removing: 3", kafka("reassign-partitions", "--list"))
    assert "still in progress" in reassign([1, 2, 4], "--verify")
    cluster.write("t", b"in-sync replicas are not throttled")
    assert len(stored_bytes(cluster[4], "t")) < len(stored_bytes(cluster[1], "t")) / 4

    assert "Successfully cancelled" in reassign([1, 2, 4], "--cancel")
    assert set(cluster.placement("t").replicas) == {1, 2, 3}
    assert "No partition reassignments" in kafka("reassign-partitions", "--list")
    wait_for("the partial copy to go", lambda: not (cluster[4].data_dir / "t-0").exists())

    reassign([1, 2, 4], "--execute", "--throttle", 1000)
    reassign([1, 2, 4], "--execute", "--additional", "--throttle", 50_000_000)
    wait_assigned(cluster, [1, 2, 4])
    assert "Clearing topic-level throttles" in reassign([1, 2, 4], "--verify")
    with cluster.admin() as admin:
        assert admin.setting("t", "leader.replication.throttled.replicas") == ""
    cluster.check_replicas_agree()


def test_the_quorum_is_described(cluster, kafka):
    status = kafka("metadata-quorum", "describe", "--status")
    assert re.search(rf"LeaderId:\s+{cluster.quorum().leader}\n", status)
    members = dict(re.findall(r"Current(Voters|Observers):\s+(.*)", status))
    ids = {kind: [member["id"] for member in json.loads(text)] for kind, text in members.items()}
    assert ids == {"Voters": [1, 2, 3], "Observers": [4]}

    rows = kafka("metadata-quorum", "describe", "--replication").splitlines()[1:]
    assert sorted(row.split()[-1] for row in rows) == ["Follower", "Follower", "Leader", "Observer"]


def test_a_controller_is_removed_and_added(cluster, kafka, tmp_path):
    identity = (cluster[3].data_dir / "node.properties").read_text()
    directory = re.search(r"directory\.id=(.*)", identity)[1]
    who = ["--controller-id", 3, f"--controller-directory-id={directory}"]
    assert "Removed" in kafka("metadata-quorum", "remove-controller", *who)
    assert cluster.quorum().voters == {1, 2}

    # The tool reads these from the files of a Kafka controller.
    identity = (cluster[4].data_dir / "node.properties").read_text()
    (tmp_path / "meta.properties").write_text(f"version=1\n{identity}")
    config = tmp_path / "controller.properties"
    config.write_text(
        f"node.id=4\nprocess.roles=controller\nlog.dirs={tmp_path}\n"
        f"controller.listener.names=CONTROLLER\nlisteners=CONTROLLER://{cluster.peer_address(4)}\n"
    )
    assert "Added" in kafka("metadata-quorum", "--command-config", config, "add-controller")
    assert cluster.quorum().voters == {1, 2, 4}


def test_only_a_stopped_node_without_a_last_copy_is_unregistered(cluster, tools):
    def unregister():
        server = cluster[1].address
        return tools.attempt("cluster", "unregister", "--bootstrap-server", server, "--id", 4)

    cluster.create_on("t", [4])
    assert "Node 4 is running" in unregister().err
    cluster[4].stop()
    assert "only up-to-date copy" in unregister().err

    cluster[4].start()
    with cluster.admin() as admin:
        admin.reassign("t", 0, [1])
    wait_assigned(cluster, [1])
    cluster[4].stop()
    assert "no longer registered" in unregister().out
    wait_until_equal("the learners", lambda: cluster.quorum().learners, set())
