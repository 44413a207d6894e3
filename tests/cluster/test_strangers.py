"""What does not belong in a cluster is refused with the reason, and changes nothing."""

import random
import socket
import struct
from contextlib import contextmanager, suppress

import pytest

from harness.cluster import Cluster, stored_values
from harness.wait import PATIENCE


@contextmanager
def unchanged(cluster):
    cluster.create_topic("t")
    cluster.write("t", b"a")
    before = (cluster.settle().quorum(), cluster.placements())
    yield
    assert (cluster.settle().quorum(), cluster.placements()) == before
    cluster.write("t", b"b")
    assert cluster.values("t") == [b"a", b"b"]


def refusal(node):
    node.launch()
    assert node.wait_exit() != 0
    return node.log().splitlines()[-1]


def exchange(cluster, data):
    """Sends bytes to node 1's peer port, and returns all that comes back."""
    address = (cluster[1].host, cluster.peer_ports[1])
    answer = b""
    with socket.create_connection(address, PATIENCE) as peer, suppress(ConnectionError):
        peer.sendall(data)
        while chunk := peer.recv(4096):
            answer += chunk
    return answer


def hello(oldest, newest, head=b"\0"):
    return b"CRRL" + struct.pack(">HHII", oldest, newest, len(head), 0) + head


@pytest.mark.parametrize("node_id", [3, 4])
def test_a_node_with_another_clusters_data_is_refused_and_keeps_that_data(cluster, nodes, node_id):
    other = Cluster(nodes)
    stranger = other.add(node_id).start()
    other.create_topic("theirs")
    other.write("theirs", b"precious")
    stranger.stop()

    with unchanged(cluster):
        voters = cluster.voters_flag([1, 2]) + f",{node_id}@{other.peer_address(node_id)}"
        stranger.flags = ["--peer-listen", other.peer_address(node_id), "--voters", voters]
        assert "most of --voters belong to cluster" in refusal(stranger)
    assert stored_values(stranger, "theirs") == [b"precious"]


@pytest.mark.parametrize("node_id", [1, 3])
def test_a_second_node_with_an_id_in_use_is_refused(cluster, nodes, node_id):
    other = Cluster(nodes)
    twin = other.add(node_id)
    twin.flags = ["--peer-listen", other.peer_address(node_id)]
    twin.flags += ["--voters", cluster.voters_flag([1, 2, 3])]

    with unchanged(cluster):
        assert f"node {node_id} is already running" in refusal(twin)


def test_a_peer_with_an_unknown_protocol_version_is_told_so(cluster):
    with unchanged(cluster):
        assert b"speaks peer protocol 900 to 999" in exchange(cluster, hello(900, 999))
        cluster[1].wait_for_text("speaks peer protocol 900 to 999")


def test_garbage_on_the_peer_port_costs_only_its_connection(cluster):
    rng = random.Random(7)
    with unchanged(cluster):
        assert b"for Carril nodes only" in exchange(cluster, b"GET ")
        huge = b"CRRL" + struct.pack(">HHII", 1, 1, 2**32 - 1, 2**32 - 1)
        assert b"exceeds the limit" in exchange(cluster, huge)
        assert b"malformed" in exchange(cluster, hello(1, 1, b"\xff" * 40))
        for _ in range(100):
            exchange(cluster, rng.randbytes(rng.randint(4, 5000)))
            exchange(cluster, hello(1, 1, rng.randbytes(rng.randint(0, 60))))
        assert exchange(cluster, b"CR") == b""
        cluster[1].wait_for_text("for Carril nodes only")
