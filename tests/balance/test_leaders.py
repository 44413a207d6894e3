"""Leaders move to even out traffic, unless a setting or a missing report says otherwise."""

from collections import Counter
from contextlib import contextmanager

import pytest

from harness.admin import Resource
from harness.balancer import SENSITIVE, Balancer
from harness.client import error_of, ok
from harness.cluster import Cluster
from harness.stream import streaming
from harness.wait import wait_for, wait_until_equal
from harness.workload import traffic


@contextmanager
def skew(cluster, topic):
    """Writes 90% to the partitions that node 1 leads. Gives each partition's share."""
    leaders = {index: p.leader for (of, index), p in cluster.placements().items() if of == topic}
    hot = [index for index, leader in leaders.items() if leader == 1]
    cold = [index for index, leader in leaders.items() if leader != 1]

    def pattern(number):
        tens, rest = divmod(number, 10)
        return (hot[(number - tens) % len(hot)] if rest else cold[tens % len(cold)]), None

    with streaming(cluster.bootstrap, topic, pattern, rate=1000):
        yield {**dict.fromkeys(hot, 0.9 / len(hot)), **dict.fromkeys(cold, 0.1 / len(cold))}


def test_a_node_that_leads_most_of_the_traffic_is_relieved_and_then_nothing_moves(nodes):
    cluster = Cluster(nodes, {**SENSITIVE, "carril.balance.interval.ms": 1000}).form()
    balancer = Balancer(cluster)
    cluster.create_topic("t", 18)
    with skew(cluster, "t") as shares:
        (decision,) = balancer.wait_measured()
        balancer.wait_plan("abstain", "balanced")

    load = Counter()
    for (_, index), placement in cluster.placements().items():
        assert placement.leader == placement.replicas[0]
        load[placement.leader] += shares[index]
    assert max(load.values()) <= 1.1 / 3
    assert balancer.moves() == decision["moves"]
    assert len(decision["moves"]) <= 10
    assert all(move["kind"] == "leader" and move["reason"] for move in decision["moves"])
    effect = decision["effect"]
    assert effect["before"] > 2 > 1.3 > max(effect["predicted"], effect["measured"])
    logged = [e for node in cluster for e in node.events() if e["message"] == "a partition moves"]
    assert len(logged) == len(decision["moves"])


def test_off_advise_a_pause_and_a_pin_each_hold_moves_back(nodes):
    cluster = Cluster(nodes, {**SENSITIVE, "carril.balance.mode": "off"}).form()
    balancer = Balancer(cluster)

    def pin(value):
        with cluster.admin() as admin:
            ok(admin.try_configure(Resource.TOPIC, "t", {"carril.balance.pinned": value}))

    with traffic(cluster, "t"):
        with cluster.admin() as admin:
            for partition in range(3):
                admin.reassign("t", partition, [1, 2, 3])
        wait_until_equal("the leaders", lambda: balancer.leaders("t"), {1: 3})
        balancer.wait_plan("abstain", "off")

        balancer.set({"mode": "advise"})
        assert len(balancer.wait_written("advise", "leader_traffic")["moves"]) == 2
        cluster.ask("balance", "pause")
        balancer.set({"mode": "auto"})
        assert "paused" in balancer.wait_plan("advise", "leader_traffic")["reason"]
        pin("true")
        cluster.ask("balance", "resume")
        balancer.wait_written("abstain", "pinned")
        assert (balancer.leaders("t"), balancer.moves()) == ({1: 3}, [])

        pin("false")
        wait_until_equal("the leaders", lambda: balancer.leaders("t"), {1: 1, 2: 1, 3: 1})
        cluster.ask("balance", "pause")


def test_nothing_moves_while_a_report_is_missing(nodes):
    cluster = Cluster(nodes, {**SENSITIVE, "broker.session.timeout.ms": 120_000}).form(4)
    balancer = Balancer(cluster)
    for topic in ("t", "u"):
        cluster.create_on(topic, [1, 2, 3])

    def writing(topic):
        return streaming(cluster[1].address, topic, lambda _: (0, None), rate=200)

    def is_measured():
        return balancer.history("abstain")[0]["effect"]["measured"] is not None

    with writing("t"), writing("u"):
        with cluster.frozen(4):
            assert "node 4" in balancer.wait_written("abstain", "missing_reports")["reason"]
            wait_for("as many rounds as a move needs", is_measured)
            assert balancer.moves() == []
        balancer.wait_written("move", "leader_traffic")


@pytest.mark.parametrize(
    ("setting", "value", "allowed"),
    [
        ("mode", "sometimes", ["auto", "advise", "off"]),
        ("tolerance.percent", 0, ["1", "1000"]),
        ("max.disk.percent", 101, ["1", "100"]),
        ("throttled.rate", 0, ["-1"]),
    ],
)
def test_a_bad_setting_is_refused_with_the_allowed_values(nodes, setting, value, allowed):
    cluster = Cluster(nodes).alone()
    with cluster.admin() as admin:
        answer = admin.try_configure(Resource.BROKER, "", {f"carril.balance.{setting}": value})
    assert error_of(answer) == "INVALID_CONFIG"
    assert all(word in answer.error_message for word in [setting, *allowed])
