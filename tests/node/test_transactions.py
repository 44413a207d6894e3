"""Transactions, request by request. Apache Kafka gives the same answers, except where noted."""

from dataclasses import replace

import pytest
from kafka.protocol.admin import ListTransactionsRequest

from harness.batch import Producer, batch
from harness.client import ok
from harness.wait import wait_until_equal
from node.transactor import (
    ABORTABLE,
    OLDEST,
    V1,
    V2,
    Transactor,
    committed_values,
    fetch_committed,
    name_of,
    producers,
    stable_offset,
)


@pytest.fixture(params=[OLDEST, V1, ABORTABLE, V2], ids=["oldest", "v1", "abortable", "v2"])
def dialect(request):
    return request.param


@pytest.fixture
def writer(client, name, dialect):
    return Transactor(client, name, dialect).started()


def fenced(dialect):
    return "INVALID_PRODUCER_EPOCH" if dialect == OLDEST else "PRODUCER_FENCED"


def test_only_committed_records_are_read(client, topic, writer):
    for value, end in [(b"a", writer.commit), (b"b", writer.abort), (b"c", writer.commit)]:
        writer.write(topic, value)
        assert end() == "NONE"
    assert committed_values(client, topic) == [b"a", b"c"]
    assert client.end_offset(topic) == 6
    assert writer.producer.epoch == (3 if writer.dialect.is_v2 else 0)


def test_an_open_transaction_holds_back_what_follows(client, topic, writer):
    ok(client.produce(topic, batch(b"before")))
    writer.write(topic, b"open")
    ok(client.produce(topic, batch(b"after")))
    held = fetch_committed(client, topic, 1)
    assert (held.last_stable_offset, held.high_watermark, held.records) == (1, 3, b"")
    [state] = producers(client, topic)
    assert (state.producer_id, state.current_txn_start_offset) == (writer.producer.id, 1)
    assert (state.producer_epoch, state.last_sequence, state.coordinator_epoch) == (0, 0, -1)
    assert writer.commit() == "NONE"
    assert committed_values(client, topic) == [b"before", b"open", b"after"]


def test_offsets_are_unstable_until_their_transaction_ends(client, topic, writer):
    for offset, end in [(5, writer.commit), (9, writer.abort)]:
        assert writer.send_offset(topic, topic, offset) == "NONE"
        assert stable_offset(client, topic, topic) == "UNSTABLE_OFFSET_COMMIT"
        assert client.committed(topic, topic) != offset
        assert end() == "NONE"
        wait_until_equal("the offset", lambda: stable_offset(client, topic, topic), 5)


def test_a_zombie_changes_nothing(client, topic, writer):
    writer.write(topic, b"zombie")
    successor = Transactor(client, writer.name, writer.dialect).started()
    assert committed_values(client, topic) == []
    end = client.end_offset(topic)
    assert writer.produce(topic, b"late") == "INVALID_PRODUCER_EPOCH"
    assert writer.commit_offset(topic, topic, 1) == "INVALID_PRODUCER_EPOCH"
    refusals = [*writer.add(topic), writer.add_offsets(topic), writer.commit(), writer.abort()]
    assert refusals == [fenced(writer.dialect)] * 4
    assert (client.end_offset(topic), stable_offset(client, topic, topic)) == (end, -1)
    successor.write(topic, b"alive")
    assert successor.commit() == "NONE"
    assert committed_values(client, topic) == [b"alive"]


def test_a_late_write_opens_no_transaction(client, topic, writer):
    writer.write(topic, b"a")
    delayed = replace(writer)
    assert writer.commit() == "NONE"
    writer.await_state("CompleteCommit")
    expected = {ABORTABLE: "TRANSACTION_ABORTABLE", V2: "INVALID_PRODUCER_EPOCH"}
    code = expected.get(writer.dialect, "INVALID_TXN_STATE")
    assert [delayed.produce(topic, b"late"), delayed.commit_offset(topic, topic, 1)] == [code] * 2
    assert (committed_values(client, topic), client.end_offset(topic)) == ([b"a"], 2)
    assert stable_offset(client, topic, topic) == -1


def test_an_end_can_be_repeated_but_not_reversed(client, topic, writer):
    writer.write(topic, b"a")
    again, contrary = replace(writer), replace(writer)
    assert [writer.commit(), again.commit()] == ["NONE", "NONE"]
    assert again.producer == writer.producer
    assert contrary.abort() == "INVALID_TXN_STATE"
    assert (committed_values(client, topic), client.end_offset(topic)) == ([b"a"], 2)


def test_there_is_nothing_to_commit_before_a_write(writer):
    assert writer.commit() == "INVALID_TXN_STATE"
    assert writer.describe().transaction_state == "Empty"
    assert writer.abort() == ("NONE" if writer.dialect.is_v2 else "INVALID_TXN_STATE")


def test_a_producer_id_must_be_that_of_the_transactional_id(client, topic, writer):
    stranger = replace(writer, producer=replace(writer.producer, id=writer.producer.id + 10**9))
    for wrong in [stranger, replace(writer, name=f"{writer.name}-unknown")]:
        codes = [*wrong.add(topic), wrong.produce(topic, b"a"), wrong.commit()]
        assert codes == ["INVALID_PRODUCER_ID_MAPPING"] * 3
    nameless = replace(writer, name="")
    assert nameless.produce(topic, b"a") == "TRANSACTIONAL_ID_AUTHORIZATION_FAILED"
    assert client.end_offset(topic) == 0


@pytest.mark.parametrize("timeout_ms", [900_001, 0, -1])
def test_a_timeout_out_of_range_fences_nobody(client, topic, name, timeout_ms):
    writer = Transactor(client, name, V2).started()
    writer.write(topic, b"a")
    assert Transactor(client, name, V2).init(timeout_ms) == "INVALID_TRANSACTION_TIMEOUT"
    assert writer.commit() == "NONE"


def test_a_producer_can_ask_for_its_next_epoch(client, name):
    writer = Transactor(client, name, V1).started()
    retry, stale = replace(writer), replace(writer)
    assert [writer.init(), retry.init()] == ["NONE", "NONE"]
    assert writer.producer == retry.producer == replace(stale.producer, epoch=1)
    assert [writer.init(), stale.init()] == ["NONE", "PRODUCER_FENCED"]
    assert replace(writer, producer=Producer(writer.producer.id)).init() == "INVALID_REQUEST"


def test_partitions_are_added_all_or_none(client, topic, name):
    writer = Transactor(client, name, V1).started()
    client.find_coordinator(name)
    assert writer.add(topic, f"{topic}-missing", "__consumer_offsets") == [
        "OPERATION_NOT_ATTEMPTED",
        "UNKNOWN_TOPIC_OR_PARTITION",
        "TOPIC_AUTHORIZATION_FAILED",
    ]
    assert writer.describe().transaction_state == "Empty"


def test_offsets_of_a_consumer_that_is_not_in_its_group_are_refused(client, topic, name):
    writer = Transactor(client, name, V2).started()
    ghost = {"generation_id": 3, "member_id": "ghost"}
    assert writer.send_offset(name, topic, 5, **ghost) == "ILLEGAL_GENERATION"
    ok(client.commit(name, topic, 1))
    assert writer.send_offset(name, topic, 5, **ghost) == "UNKNOWN_MEMBER_ID"
    assert (writer.commit(), stable_offset(client, name, topic)) == ("NONE", 1)


def test_transactions_are_described_and_listed(client, topic, name):
    busy, idle = (Transactor(client, f"{name}-{n}", V2).started(70_000) for n in "ab")
    busy.write(topic, b"a")
    found = busy.describe()
    assert (found.transaction_state, found.transaction_timeout_ms) == ("Ongoing", 70_000)
    assert [(it.topic, it.partitions) for it in found.topics] == [(topic, [0])]
    assert name_of(replace(busy, name=name).describe().error_code) == "TRANSACTIONAL_ID_NOT_FOUND"

    def listed(**filters):
        request = ListTransactionsRequest[2](transactional_id_pattern=f"{name}-.", **filters)
        return sorted(it.transactional_id for it in ok(client.call(request)).transaction_states)

    wait_until_equal("the ids", listed, [busy.name, idle.name])
    assert listed(state_filters=["Ongoing", "Unheard"]) == [busy.name]
    assert listed(state_filters=["Unheard"]) == []
    assert listed(producer_id_filters=[idle.producer.id]) == [idle.name]
    assert busy.name not in listed(duration_filter=3_600_000)
    assert busy.abort() == "NONE"


@pytest.mark.parametrize("dialect", [V1, V2], ids=["v1", "v2"])
def test_a_transaction_that_times_out_is_aborted_and_cannot_commit(client, topic, name, dialect):
    writer = Transactor(client, name, dialect).started(timeout_ms=1000)
    # On a slow machine the timeout may come first.
    assert dialect.is_v2 or writer.add(topic) == ["NONE"]
    assert writer.produce(topic, b"slow") in {"NONE", "INVALID_PRODUCER_EPOCH"}
    writer.await_state("CompleteAbort")
    # Under v2 Kafka answers INVALID_TXN_STATE.
    assert writer.commit() == "PRODUCER_FENCED"
    assert committed_values(client, topic) == []
