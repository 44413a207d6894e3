"""`carril balance` and `carril node drain`, from any node, with good input and bad."""

import json

import pytest

from harness.cluster import Cluster
from harness.metrics import http_get


def test_a_pause_is_seen_on_every_node_and_outlives_a_restart_of_all(nodes):
    cluster = Cluster(nodes).form()
    assert cluster.ask("balance", "pause", via=2) == {"paused": True}
    for node in cluster:
        node.kill()
    cluster.start(*cluster)

    for node in cluster:
        status = cluster.ask("balance", "status", via=node.node_id)
        assert (status["mode"], status["paused"]) == ("auto", True)
        assert [each["node_id"] for each in status["nodes"]] == [1, 2, 3]
    assert "The balancer is paused" in cluster.command("balance", "status").out
    assert cluster.ask("balance", "resume", via=3) == {"paused": False}
    assert not cluster.ask("balance", "status", via=1)["paused"]


def test_a_drain_is_followed_to_its_end_explained_and_called_off(nodes):
    cluster = Cluster(nodes, {"carril.balance.interval.ms": 200}).form()
    cluster.create_on("t", [3])
    cluster.write("t", b"kept")

    left = cluster.ask("node", "drain", 3, "--wait")
    assert left == {"node_id": 3, "draining": True, "leaders": 0, "replicas": 0}
    assert cluster.values("t") == [b"kept"]
    decisions = cluster.ask("balance", "history", via=2)["decisions"]
    moves = [move for decision in decisions for move in decision["moves"]]
    assert [(move["kind"], move["topic"], move["from"]) for move in moves] == [
        ("replica", "t", "3")
    ]
    assert "- replica of t-0 from 3 to " in cluster.command("balance", "history").out
    assert cluster.ask("balance", "history", "--group", "a&b=c")["decisions"] == []
    assert not cluster.ask("node", "drain", 3, "--cancel")["draining"]


def test_a_lone_node_has_a_plan_and_says_which_nodes_exist(nodes):
    cluster = Cluster(nodes).alone()
    (decision,) = cluster.ask("balance", "plan")["decisions"]
    assert (decision["verdict"], decision["moves"]) == ("abstain", [])
    assert decision["reason"] in cluster.command("balance", "plan").out

    outcome = cluster.command("node", "drain", 9)
    assert outcome.status == 1
    assert "the cluster has no node 9" in outcome.err


@pytest.mark.parametrize(
    "path", ["balance/history?limit=-1", "balance/history?limt=1", "nodes/one/drain"]
)
def test_a_malformed_request_is_refused_in_json(nodes, path):
    page = http_get(nodes.start().http_address, f"/api/v1/{path}")
    assert (page.status, json.loads(page.text)["error"]["code"]) == (400, "invalid_request")
