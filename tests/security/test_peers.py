"""Nodes authenticate each other, by a secret or by certificates."""

import socket
import threading
from contextlib import ExitStack, suppress

import pytest

from harness.cluster import Cluster, stored_values
from harness.security import Authority
from harness.wait import PATIENCE, wait_for

OLD, NEW = "the old secret of this cluster", "the new secret of this cluster"
SECRET, OPTIONAL = "carril.peer.secret", "carril.peer.optional"
REFUSED = "refused a peer connection"


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("authority"))


def with_tls(authority, subject="/CN=node", **fields):
    return {
        "carril.peer.tls": True,
        "carril.peer.principals": "User:CN=node",
        "ssl.keystore.location": authority.issue(subject, **fields).keystore,
        "ssl.truststore.location": authority.cert,
    }


def wait_error(node, message, cause):
    def errors():
        return [event["error"] for event in node.events() if event["message"] == message]

    wait_for(f"node {node.node_id} to say {cause!r}", lambda: any(cause in e for e in errors()))


def founded(nodes, settings):
    """A cluster of node 1, which others may try to join."""
    cluster = Cluster(nodes)
    cluster.add(1, settings)
    cluster.point(1, [1]).start()
    return cluster


def check_refused(cluster, settings, told, logged):
    cluster.add(2, settings)
    stranger = cluster.point(2, [1])
    stranger.launch()
    stranger.wait_for_text(told)
    wait_error(cluster[1], REFUSED, logged)
    stranger.kill()
    with cluster.admin(1) as admin:
        assert admin.brokers() == {1}


def test_a_node_without_the_secret_is_refused_and_both_say_why(nodes, authority):
    cluster = founded(nodes, {SECRET: OLD})
    for settings, told, logged in [
        ({}, "it demands carril.peer.secret", "does not have carril.peer.secret"),
        ({SECRET: NEW}, "another carril.peer.secret", "another carril.peer.secret"),
        (
            {SECRET: OLD, **with_tls(authority)},
            "not have carril.peer.tls",
            "demands carril.peer.tls",
        ),
    ]:
        check_refused(cluster, settings, told, logged)
    assert OLD not in cluster[1].log()


def test_only_a_nodes_certificate_passes(nodes, authority, tmp_path):
    cluster = founded(nodes, with_tls(authority))
    foreign = {
        **with_tls(Authority(tmp_path / "other", "Other")),
        "ssl.truststore.location": authority.cert,
    }
    choosy = {**with_tls(authority), "carril.peer.principals": "User:CN=other"}
    for settings, told, logged in [
        (with_tls(authority, "/CN=alice"), "not in its carril.peer.principals", "User:CN=alice"),
        (with_tls(authority, days=(-2, -1)), "certificate has expired", "certificate expired on"),
        (foreign, "does not trust the authority", "is untrusted"),
        (choosy, "who is not in carril.peer.principals", "not in its carril.peer.principals"),
    ]:
        check_refused(cluster, settings, told, logged)


def test_nodes_that_are_not_listed_need_an_authority_of_their_own(nodes, authority, tmp_path):
    own = Authority(tmp_path / "own", "Nodes")
    mixed = tmp_path / "mixed.pem"
    mixed.write_text(own.cert.read_text() + authority.cert.read_text())
    settings = {
        **with_tls(authority),
        "carril.peer.principals": "",
        "listener.name.peer.ssl.keystore.location": own.issue().keystore,
        "listener.name.peer.ssl.truststore.location": own.cert,
    }
    careless = {"listener.name.peer.ssl.truststore.location": mixed, "ssl.client.auth": "required"}
    node = nodes.new(protocol="SSL", settings={**settings, **careless})
    node.launch()
    assert node.wait_exit() == 1
    assert "the clients of listener SSL could pass as nodes" in node.log()

    cluster = founded(nodes, settings)
    client = {**settings, "listener.name.peer.ssl.keystore.location": authority.issue().keystore}
    check_refused(cluster, client, "does not trust the authority", "is untrusted")
    cluster.add(2, settings)
    cluster.point(2, [1]).start()


def test_a_proof_is_no_good_at_another_address_or_a_second_time(nodes):
    cluster = founded(nodes, {SECRET: OLD})
    port, said = (cluster[1].host, cluster.peer_ports[1]), bytearray()

    def copy(source, sink, kept):
        with suppress(OSError):
            while chunk := source.recv(4096):
                kept += chunk
                sink.sendall(chunk)

    with socket.create_server(("127.0.0.1", 0)) as relay:
        relay.settimeout(PATIENCE)
        caller = cluster.add(2, {SECRET: OLD})
        caller.flags = ["--peer-listen", cluster.peer_address(2)]
        caller.flags += ["--voters", f"1@127.0.0.1:{relay.getsockname()[1]}"]
        caller.launch()
        with relay.accept()[0] as near, socket.create_connection(port, PATIENCE) as far:
            back = threading.Thread(target=copy, args=(far, near, bytearray()))
            back.start()
            copy(near, far, said)
            back.join()
    wait_error(cluster[1], REFUSED, "which is not this node's address")
    assert OLD.encode() not in said

    with socket.create_connection(port, PATIENCE) as again:
        again.sendall(said)
        wait_error(cluster[1], REFUSED, "another carril.peer.secret")


def test_idle_strangers_are_dropped_and_keep_no_node_out(nodes):
    cluster = founded(nodes, {SECRET: OLD})
    port = (cluster[1].host, cluster.peer_ports[1])
    with ExitStack() as stack:
        idle = [stack.enter_context(socket.create_connection(port, PATIENCE)) for _ in range(200)]
        cluster.add(2, {SECRET: OLD})
        cluster.point(2, [1]).start()
        assert {stranger.recv(1) for stranger in idle} == {b""}
    assert sum(event["message"] == REFUSED for event in cluster[1].events()) < 5


def test_a_running_cluster_takes_up_a_secret_replaces_it_and_moves_to_tls(nodes, authority):
    cluster, tls, written = Cluster(nodes).form(), with_tls(authority), []
    cluster.create_topic("t")
    plain = dict(cluster[1].settings)
    for step in [
        {SECRET: OLD, OPTIONAL: "secret"},
        {SECRET: f"{OLD},{NEW}"},
        {SECRET: NEW, **tls, OPTIONAL: "tls"},
        {SECRET: NEW, **tls, OPTIONAL: "secret"},
        tls,
    ]:
        for node in cluster:
            node.settings = {**plain, **step}
            node.restart()
            cluster.wait_isr("t", {1, 2, 3})
            # Larger than what TLS buffers.
            written.append(bytes([len(written)]) * 900_000)
            cluster.write("t", written[-1])

    for node in cluster:
        assert stored_values(node, "t") == written
        assert "carril.peer" not in node.log()
