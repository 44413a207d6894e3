"""Upgrading from a release that has no transactions, compaction or routes."""

import itertools

import pytest
from kafka.protocol.admin import DeleteTopicsRequest
from kafka.protocol.metadata import FindCoordinatorRequest

from harness.batch import Record, batch
from harness.client import Client, error_of, ok
from harness.cluster import Cluster, stored_batches, stored_values
from harness.committed import committed_records, table_of
from harness.paths import BINARY
from harness.routes import Route
from harness.transaction_workload import EAGER_CLEANER, transactions
from harness.wait import wait_for
from harness.workload import traffic
from node.transactor import V2, Transactor, committed_values

STATE = "__transaction_state"
COMPACTED = {"cleanup.policy": "compact", "min.cleanable.dirty.ratio": 0.01, "segment.ms": 1}


class Table:
    """A compacted topic in which every batch makes the one before obsolete."""

    def __init__(self, cluster):
        self._cluster, self._versions, self.written = cluster, itertools.count(), []
        cluster.create_topic("table", configs=COMPACTED)
        self._write(Record(b"first", b"set once"), Record(b"doomed", b"deleted"))
        self._write(Record(None, b"deleted"))

    def overwrite(self):
        for _ in range(5):
            self._write(Record(b"%d" % next(self._versions), b"overwritten"))
        self._cluster.check_replicas_agree("table")

    def copies(self):
        return [stored_values(node, "table") for node in self._cluster]

    def check_meaning(self):
        for node in self._cluster:
            kept = table_of(committed_records(stored_batches(node, "table")))
            assert kept == {b"set once": b"first", b"overwritten": self.written[-1]}

    def _write(self, *records):
        with self._cluster.leader("table") as leader:
            ok(leader.produce("table", batch(*records)))
        self.written += [record.value for record in records]


def check_new_features_are_held_back(cluster, table):
    with cluster.admin(1) as admin:
        answer = admin.call(FindCoordinatorRequest[3](key="writer", key_type=1))
    assert error_of(answer) == "COORDINATOR_NOT_AVAILABLE"
    ends = ["--from", "t", "--to", "lanes", "--mode", "fanout"]
    assert "upgrade" in Route(cluster, "t").refusal("create", *ends)
    assert {topic for topic, _ in cluster.placements()} == {"__consumer_offsets", "t", "table"}
    assert table.copies() == [table.written] * 3


@pytest.mark.timeout(600)
def test_a_rolling_upgrade_loses_nothing_and_new_features_wait_for_the_last_node(nodes, old_binary):
    cluster = Cluster(nodes, EAGER_CLEANER)
    for node_id in (1, 2, 3):
        cluster.add(node_id, binary=old_binary)
    table, route = Table(cluster.form()), Route(cluster, "t")

    with traffic(cluster, "t") as workload:
        for node in cluster:
            table.overwrite()
            node.binary = BINARY
            node.restart()
            # The table's writes are not retried, so its leader must not be about to move back.
            cluster.settle().wait_preferred_leaders()
            workload.wait_for_progress()
            if node.node_id < 3:
                check_new_features_are_held_back(cluster, table)

        with transactions(cluster, "new") as transactional:
            route.create("fanout", "--start", "earliest")
            wait_for("compaction", lambda: all(b"doomed" not in copy for copy in table.copies()))
            for node in cluster:
                node.restart()
                transactional.wait_for_commits()

    route.check()
    table.check_meaning()


def test_a_users_topic_of_the_same_name_holds_transactions_back_until_deleted(nodes, old_binary):
    node = nodes.start(binary=old_binary)
    with Client(node.address) as client:
        client.create_topic(STATE)
        ok(client.produce(STATE, batch(b"mine")))
    node.binary = BINARY
    node.restart()

    with Client(node.address) as client:
        answer = client.call(FindCoordinatorRequest[3](key="writer", key_type=1))
        assert error_of(answer) == "TRANSACTIONAL_ID_AUTHORIZATION_FAILED"
        assert "delete it" in answer.error_message
        assert client.values(STATE) == [b"mine"]
        ok(client.call(DeleteTopicsRequest[5](topic_names=[STATE], timeout_ms=9000)).responses[0])

        client.create_topic("t")
        writer = Transactor(client, "writer", V2).started()
        writer.write("t", b"sale")
        assert (writer.commit(), committed_values(client, "t")) == ("NONE", [b"sale"])
