"""Replicas move for load, to a new node, and off one that is drained or dead."""

from harness.balancer import QUICK, SENSITIVE, Balancer
from harness.cluster import OFFSETS, Cluster
from harness.wait import wait_for, wait_until_equal
from harness.workload import traffic


def test_lone_replicas_spread_to_even_out_traffic(nodes):
    cluster = Cluster(nodes, {**SENSITIVE, "carril.balance.paused": "true"}).form()
    balancer = Balancer(cluster)
    with traffic(cluster, "t", replicas=1):
        with cluster.admin() as admin:
            for partition in range(3):
                admin.reassign("t", partition, [1])
        wait_until_equal("the replicas", lambda: balancer.replicas("t"), {1: 3})
        cluster.ask("balance", "resume")

        wait_until_equal("the replicas", lambda: balancer.replicas("t"), {1: 1, 2: 1, 3: 1})
        (decision,) = balancer.wait_measured()
        cluster.ask("balance", "pause")
    assert [move["kind"] for move in decision["moves"]] == ["replica", "replica"]
    assert decision["effect"]["before"] > 2 > decision["effect"]["measured"]


def test_a_new_node_is_filled_and_another_drained_within_their_rack(nodes):
    cluster = Cluster(nodes, QUICK)
    for node_id, rack in enumerate("abc", start=1):
        cluster.add(node_id, {"broker.rack": rack})
    balancer = Balancer(cluster.form())

    def duties():
        return [node["duty"] for node in cluster.ask("balance", "status")["nodes"]]

    with traffic(cluster, "t", partitions=8):
        cluster.add(4, {"broker.rack": "a"})
        cluster.point(4, [1, 2, 3]).start()
        balancer.wait_written("move", "new_node")
        wait_until_equal("the duties", duties, [None] * 4)
        assert balancer.replicas("t") == {1: 4, 2: 8, 3: 8, 4: 4}
        assert balancer.leaders("t")[4] == 2

        cluster.ask("node", "drain", 2)
        assert "rack" in balancer.wait_written("abstain", "cannot_drain")["reason"]
        cluster.ask("node", "drain", 2, "--cancel")

        balancer.set({"mode": "off"})
        assert cluster.ask("node", "drain", 1, "--wait")["replicas"] == 0
        assert balancer.replicas("t") == {2: 8, 3: 8, 4: 8}
        assert balancer.replicas(OFFSETS) == {2: 4, 3: 4, 4: 4}
        assert balancer.wait_measured()[-1]["effect"]["measured"] == 0
    assert cluster[1].segments("t") == []


def test_the_replicas_of_a_node_that_stays_dead_are_rebuilt(nodes):
    cluster = Cluster(nodes, QUICK).form(4)
    balancer = Balancer(cluster)
    with traffic(cluster, "t", partitions=4) as workload:
        balancer.set({"dead.node.timeout.ms": 3000})
        cluster[2].kill()
        wait_until_equal("the replicas", lambda: balancer.replicas("t"), {1: 4, 3: 4, 4: 4})
        assert {decision["cause"] for decision in balancer.wait_measured()} == {"dead_node"}
        workload.wait_for_progress()
        cluster[2].start()
    wait_for("its old replicas to go", lambda: not list(cluster[2].data_dir.glob("t-*")))


def test_a_throttled_move_outlives_its_controller_and_is_measured_by_the_next(nodes):
    cluster = Cluster(nodes, {**QUICK, "carril.balance.throttled.rate": 1}).form(4)
    balancer = Balancer(cluster)

    def moving():
        status = cluster.ask("balance", "status")
        return [each["decision"] for each in status["moving"] if each["topic"] == "t"]

    with traffic(cluster, "t", partitions=4) as workload:
        held = balancer.replicas("t")[4]
        cluster.ask("node", "drain", 4)
        decision = balancer.wait_written("move", "drain")
        workload.wait_for_progress()
        controller = cluster[cluster.quorum().leader]
        controller.kill()
        workload.wait_for_progress()
        controller.start()
        assert moving() == [decision["id"]] * held != []

        balancer.set({"throttled.rate": -1})
        wait_until_equal("the replicas", lambda: balancer.replicas("t"), {1: 4, 2: 4, 3: 4})
        assert balancer.wait_measured()[0]["id"] == decision["id"]
