"""Each fault once under a checked history, and what a node that is cut off may still promise."""

import pytest

from harness.batch import batch
from harness.client import error_of, produce_request
from harness.cluster import Cluster, stored_values
from harness.nemesis import fault_run
from harness.network import Network
from harness.wait import wait_until_equal

pytestmark = pytest.mark.isolated


@pytest.mark.timeout(600)
def test_records_commits_transactions_and_deletions_hold_under_each_fault(nodes):
    with fault_run(nodes, seed=1) as nemesis:
        for fault in nemesis.each_fault():
            nemesis.apply(fault)


def test_a_cut_off_leader_acknowledges_nothing_and_drops_what_it_alone_took(nodes):
    cluster = Cluster(nodes)
    network = Network(cluster, 3)
    cluster.form().create_on("t", [3, 1, 2])
    cluster.write("t", b"before")

    with cluster.admin(3) as stale:
        with network.cut(network.split({3})):
            stale.send(produce_request("t", batch(b"alone")))
            wait_until_equal(
                "its log", lambda: stored_values(cluster[3], "t"), [b"before", b"alone"]
            )
            cluster.wait_isr("t", {1, 2})
            assert cluster.write("t", b"majority") == 1
        answer = stale.receive().responses[0].partition_responses[0]

    assert error_of(answer) in ("NOT_LEADER_FOR_PARTITION", "REQUEST_TIMED_OUT")
    cluster.settle().check_replicas_agree()
    assert stored_values(cluster[3], "t") == [b"before", b"majority"]
