"""Without a majority of the voters nothing changes, and nobody is told that it did."""

from kafka import errors
from kafka.protocol.admin import CreateTopicsRequest

from harness.batch import batch
from harness.client import error_of, ok, produce_request
from harness.cluster import Cluster
from harness.metrics import http_get
from harness.wait import wait_until_equal


def is_retriable(answer):
    return answer.error_code != 0 and errors.for_code(answer.error_code).retriable


def test_the_last_node_gives_retriable_errors_and_the_cluster_returns_with_the_others(cluster):
    last = cluster.coordinator("g")
    others = [node for node in cluster if node.node_id != last]
    cluster.create_on("t", [last, *(node.node_id for node in others)])
    cluster.write("t", b"a")
    with cluster.admin(last) as admin:
        admin.committed("g", "t")
        ok(admin.commit("g", "t", 1))
    for node in others:
        node.pause()
    for node in others:
        node.kill()

    with cluster.admin(last) as admin:
        write = produce_request("t", batch(b"unacknowledged"))
        write.timeout_ms = 500
        assert is_retriable(admin.call(write).responses[0].partition_responses[0])
        new = CreateTopicsRequest.CreatableTopic(name="u", num_partitions=1, replication_factor=1)
        creation = admin.call(CreateTopicsRequest[7](topics=[new], timeout_ms=500)).topics[0]
        assert error_of(creation) == "REQUEST_TIMED_OUT"
        assert "majority of the voters" in creation.error_message
        assert is_retriable(admin.commit("g", "t", 2))
        assert admin.values("t") == [b"a"]
    wait_until_equal("/readyz", lambda: http_get(cluster[last].http_address, "/readyz").status, 503)

    others[0].start()
    cluster.write("t", b"b")
    assert cluster.values("t") in ([b"a", b"b"], [b"a", b"unacknowledged", b"b"])


def test_a_partition_whose_replicas_all_run_carries_on_until_one_restarts(nodes):
    cluster = Cluster(nodes).form(4)
    cluster.create_on("t", [1, 4])
    for node_id in (2, 3):
        cluster[node_id].kill()
    wait_until_equal("/readyz", lambda: http_get(cluster[4].http_address, "/readyz").status, 503)

    with cluster.admin(1) as leader:
        ok(leader.produce("t", batch(b"a")))
        assert leader.values("t") == [b"a"]
    cluster[1].kill()
    cluster[1].launch()
    cluster[1].wait_for_event("listening")
    with cluster.admin(1) as restarted:
        assert is_retriable(restarted.produce("t", batch(b"refused")))

    cluster[2].start()
    assert cluster.values("t") == [b"a"]
