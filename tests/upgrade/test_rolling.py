"""A cluster of an earlier release becomes one of this, a node at a time and under traffic."""

import pytest

from harness.cluster import Cluster
from harness.paths import BINARY
from harness.routes import Route
from harness.transaction_workload import EAGER_CLEANER, transactions
from harness.workload import traffic


@pytest.mark.timeout(600)
def test_records_commits_transactions_and_a_route_carry_on(nodes, old_binary):
    cluster = Cluster(nodes, EAGER_CLEANER)
    for node_id in (1, 2, 3):
        cluster.add(node_id, binary=old_binary)
    route = Route(cluster.form(), "t")

    with traffic(cluster, "t") as workload, transactions(cluster, "both") as transactional:
        route.create("fanout")
        for node in cluster:
            node.binary = BINARY
            node.restart()
            cluster.settle()
            workload.wait_for_progress()
            transactional.wait_for_commits()

    route.check()
