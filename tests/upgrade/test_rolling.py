"""A cluster of an earlier release becomes one of this, a node at a time and under traffic."""

import os
from pathlib import Path

from harness.admin import Resource
from harness.client import error_of
from harness.cluster import Cluster
from harness.paths import BINARY
from harness.wait import wait_until_equal
from harness.workload import traffic


def test_a_rolling_upgrade_loses_nothing_and_new_records_wait_for_the_last_node(nodes):
    cluster = Cluster(nodes)
    for node_id in (1, 2, 3):
        cluster.add(node_id, binary=Path(os.environ["TEST_OLD_BINARY"]))
    cluster.form()

    def configure_group():
        with cluster.admin(1) as admin:
            return error_of(admin.try_configure(Resource.GROUP, "g", {"carril.assignment": "load"}))

    with traffic(cluster, "t") as workload:
        for node in cluster:
            node.binary = BINARY
            node.restart()
            cluster.settle()
            workload.wait_for_progress()
            assert cluster.command("balance", "status", via=1).status == 0
            if node.node_id < 3:
                assert configure_group() == "UNSUPPORTED_VERSION"
        wait_until_equal("the answer", configure_group, "NO_ERROR")

    cluster.settle().check_replicas_agree()
