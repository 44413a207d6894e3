"""`carril cluster` and `carril node`, and what is said when a node cannot be reached."""

import json

from cli.commands import DENIED, FAILED, FAULTY, NOT_FOUND, UNAVAILABLE, USAGE, Carril, table
from harness.cluster import Cluster
from harness.ports import free_port
from harness.security import Secured
from harness.wait import wait_for


def test_the_status_names_a_dead_node_and_check_fails_on_it(nodes):
    cluster = Cluster(nodes).form()
    carril = Carril(cluster[1].http_address)
    carril.text("topic create orders --partitions 3 --replicas 3")
    wait_for("health", lambda: carril.run("cluster status --check --probe").status == 0)
    listed = table(carril.text("node list"), "NODE")
    assert [row["ADDRESS"] for row in listed] == [node.address for node in cluster]
    assert sorted(row["ROLE"] for row in listed) == ["controller", "voter", "voter"]

    cluster[3].kill()

    wait_for("the fence", lambda: "fenced" in carril.run("node describe 3").out)
    wait_for("new leaders", lambda: "3 under-replicated" in carril.run("topic list").out)
    checked = carril.run("cluster status --check")
    assert (checked.status, checked.err.count("\n")) == (FAULTY, 1)
    assert "Node 3" in "".join(row["NEEDS ATTENTION"] for row in table(checked.out, "SEVERITY"))
    assert carril.json("cluster status")["health"] != "healthy"
    assert "`carril node list`" in carril.complaint(NOT_FOUND, "node describe 9")


def test_a_nodes_setting_beats_the_clusters(nodes):
    def backoff():
        setting = carril.json(f"node settings 1 {name}")
        return setting["value"], setting["source"]

    carril, name = Carril(nodes.start().http_address), "log.cleaner.backoff.ms"
    carril.text(f"cluster settings --set {name}=5000")
    carril.text(f"node settings 1 --set {name}=7000")
    assert backoff() == ("7000", "node")
    carril.text(f"node settings 1 --unset {name}")
    assert backoff() == ("5000", "cluster")


def test_a_wrong_advertised_address_is_named_with_its_flag(nodes):
    wrong = f"127.0.0.1:{free_port()}"
    carril = Carril(nodes.start(flags=["--advertise", wrong]).http_address)
    probed = carril.run("cluster status --probe --json")
    assert (probed.status, probed.err.count("\n")) == (FAULTY, 1)
    assert f"node 1 sends clients to {wrong}" in probed.err
    assert "--advertise" in probed.err
    assert "refused" in json.loads(probed.out)["probes"][0]["problem"]


def test_a_wrong_address_gives_one_line_and_older_commands_keep_their_status(node):
    nobody = Carril(f"127.0.0.1:{free_port()}")
    for family in ["topic", "group", "node", "route", "user", "acl"]:
        assert "start the node" in nobody.complaint(UNAVAILABLE, f"{family} list")
    for line in ["health", "hot", "balance status", "voter list", "node drain 1"]:
        assert "start the node" in nobody.complaint(FAILED, line)
    assert "HTTP port" in Carril(node.address).complaint(FAILED, "cluster status")
    assert "HOST:PORT" in Carril("localhost").complaint(USAGE, "cluster status")


def test_a_missing_login_has_its_own_status(nodes):
    carril = Carril(Secured(nodes, ["SASL_PLAINTEXT"]).start().node.http_address)
    assert "--user" in carril.complaint(DENIED, "topic list")


def test_a_terminal_is_told_what_a_slow_command_waits_for(nodes):
    node = nodes.start()
    node.pause()
    with Carril(node.http_address).on_terminal("topic list") as terminal:
        terminal.read_until(f"Waiting for {node.http_address}")
        node.resume()
        terminal.read_until(" \rThere is no topic")
        assert terminal.status() == 0
