"""Transactions across a crash, the expiry of their ids, and what an operator does with them."""

from dataclasses import replace

import pytest

from harness.client import Client
from harness.wait import wait_for, wait_until_equal
from node.transactor import V1, V2, Transactor, committed_values, name_of, stable_offset

TRANSACTIONS = "org.apache.kafka.tools.TransactionsCommand"
FEATURES = "org.apache.kafka.tools.FeatureCommand"


@pytest.mark.parametrize("dialect", [V1, V2], ids=["v1", "v2"])
def test_open_transactions_survive_a_crash(nodes, dialect):
    node = nodes.start()
    with Client(node.address) as client:
        client.create_topic("orders")
        writers = [Transactor(client, name, dialect).started() for name in ["kept", "dropped"]]
        for writer in writers:
            writer.write("orders", writer.name.encode())
            assert writer.send_offset(writer.name, "orders", 7) == "NONE"
    node.kill()
    with Client(node.start().address) as client:
        kept, dropped = (replace(writer, client=client) for writer in writers)
        assert stable_offset(client, "kept", "orders") == "UNSTABLE_OFFSET_COMMIT"
        assert kept.produce("orders", b"more") == "NONE"
        assert [kept.commit(), dropped.abort()] == ["NONE", "NONE"]
    node.kill()
    with Client(node.start().address) as client:
        assert committed_values(client, "orders") == [b"kept", b"more"]
        wait_until_equal(
            "the offsets",
            lambda: [stable_offset(client, writer.name, "orders") for writer in writers],
            [7, -1],
        )


def test_an_idle_id_expires_but_not_one_with_an_open_transaction(nodes):
    node = nodes.start(settings={"transactional.id.expiration.ms": 3000})
    with Client(node.address) as client:
        client.create_topic("orders")
        busy = Transactor(client, "busy", V2).started()
        busy.write("orders", b"a")
        idle = Transactor(client, "idle", V2).started()
        wait_for("the id to expire", lambda: idle.describe().error_code)
        assert name_of(idle.describe().error_code) == "TRANSACTIONAL_ID_NOT_FOUND"
        assert idle.produce("orders", b"b") == "INVALID_PRODUCER_ID_MAPPING"
        assert Transactor(client, "idle", V2).started().producer.id != idle.producer.id
        assert (busy.commit(), committed_values(client, "orders")) == ("NONE", [b"a"])


@pytest.fixture
def table(tools, node):
    def run(*args):
        printed = tools.run(TRANSACTIONS, "--bootstrap-server", node.address, *args)
        head, *rows = ([cell.strip() for cell in line.split("\t")] for line in printed.splitlines())
        return [dict(zip(head, row, strict=True)) for row in rows]

    return run


def test_kafkas_tool_shows_an_open_transaction(node, client, topic, name, tools, table):
    writer = Transactor(client, name, V2).started(900_000)
    writer.write(topic, b"a")
    [listed] = table("list", "--transactional-id-pattern", name)
    assert (listed["ProducerId"], listed["TransactionState"]) == (
        str(writer.producer.id),
        "Ongoing",
    )
    [described] = table("describe", "--transactional-id", name)
    assert described["TopicPartitions"] == f"{topic}-0"
    [producer] = table("describe-producers", "--topic", topic, "--partition", 0)
    assert producer["CurrentTransactionStartOffset"] == "0"
    assert table("find-hanging", "--topic", topic, "--max-transaction-timeout", 0) == []
    terminate = ["forceTerminateTransaction", "--transactionalId", name]
    tools.run(TRANSACTIONS, "--bootstrap-server", node.address, *terminate)
    assert committed_values(client, topic) == []


def test_kafkas_tool_finds_and_aborts_a_hung_transaction(nodes, tools):
    node = nodes.start()
    with Client(node.address) as client:
        client.create_topic("orders")
        Transactor(client, "lost", V2).started(900_000).write("orders", b"hung")
    node.stop()
    # Only the loss of the coordinator's records can leave a transaction behind.
    for segment in node.data_dir.glob("__transaction_state-*/*"):
        segment.unlink()
    command = [TRANSACTIONS, "--bootstrap-server", node.start().address]
    place = ["--topic", "orders", "--partition", 0]
    found = tools.run(*command, "find-hanging", *place, "--max-transaction-timeout", 0)
    assert [line.split()[:2] for line in found.splitlines()[1:]] == [["orders", "0"]]
    tools.run(*command, "abort", *place, "--start-offset", 0)
    with Client(node.address) as client:
        assert (committed_values(client, "orders"), client.end_offset("orders")) == ([], 2)


def test_kafkas_tool_shows_the_feature_levels(node, tools):
    printed = tools.run(FEATURES, "--bootstrap-server", node.address, "describe")
    levels = {words[1]: words[7] for words in map(str.split, printed.splitlines())}
    assert levels == {"group.version": "1", "transaction.version": "2"}
