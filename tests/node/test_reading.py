"""Fetching, and finding offsets."""

import re
import select
from contextlib import closing, suppress
from pathlib import Path

import confluent_kafka
import kafka
import pytest
from kafka.protocol.consumer import FetchRequest, OffsetForLeaderEpochRequest

from harness.batch import Codec, Record, batch, now_ms, read_records
from harness.client import MAX_TIMESTAMP, Client, error_of, fetch_request, ok


def values(partition):
    return [record.value for record in read_records(ok(partition).records)]


def test_a_waiting_fetch_is_answered_when_a_record_arrives(node, client, topic):
    with Client(node.address, timeout=10) as waiting:
        waiting.send(fetch_request(topic, 0, wait_ms=60_000))
        assert select.select([waiting.socket], [], [], 0.2)[0] == []

        ok(client.produce(topic, batch(b"news")))

        assert values(waiting.receive().responses[0].partitions[0]) == [b"news"]


def test_a_fetch_keeps_to_its_byte_limit_but_always_gets_one_batch(client, topic):
    one = batch(b"x" * 1000)
    for _ in range(5):
        ok(client.produce(topic, one))

    assert len(values(client.fetch(topic, 0, max_bytes=3 * len(bytes(one)) + 10))) == 3
    assert len(values(client.fetch(topic, 0, max_bytes=1))) == 1


def test_a_fetch_at_the_end_is_empty_and_one_beyond_is_out_of_range(client, topic):
    ok(client.produce(topic, batch(b"only")))

    assert values(client.fetch(topic, 1)) == []
    assert error_of(client.fetch(topic, 2)) == "OFFSET_OUT_OF_RANGE"


def test_a_catch_up_thread_serves_a_cold_backlog_and_hands_the_reader_back_at_its_end(nodes):
    node, size = nodes.start(), 256 << 10
    written = [bytes([number]) * size for number in range(8)]
    with Client(node.address) as client:
        client.create_topic("t")
        for value in written:
            ok(client.produce("t", batch(value)))
    node.restart()

    aside = []
    for thread in Path(f"/proc/{node.pid}/task").iterdir():
        # Disk threads come and go.
        with suppress(FileNotFoundError, ProcessLookupError):
            if (thread / "comm").read_text().startswith("catch-up"):
                aside.append(thread)

    def records_sent_aside():
        counts = (re.search(r"wchar: (\d+)", (it / "io").read_text())[1] for it in aside)
        return sum(map(int, counts)) // size

    with Client(node.address) as client:
        for offset, value in enumerate(written):
            assert values(client.fetch("t", offset, max_bytes=1)) == [value]
        assert records_sent_aside() == len(written) - 1

        ok(client.produce("t", batch(written[0])))
        assert values(client.fetch("t", len(written))) == [written[0]]
        assert values(client.fetch("t", 1, max_bytes=1)) == [written[1]]
        assert records_sent_aside() == len(written) - 1


def test_a_fetch_session_sends_only_what_changed(client, name):
    client.create_topic(name, 3)
    kind = FetchRequest.FetchTopic
    wanted = [kind.FetchPartition(partition=n, partition_max_bytes=1 << 20) for n in range(3)]
    opening = FetchRequest[12](session_epoch=0, topics=[kind(topic=name, partitions=wanted)])
    session = ok(client.call(opening)).session_id

    ok(client.produce(name, batch(b"news"), partition=2))

    [changed] = ok(client.call(FetchRequest[12](session_id=session, session_epoch=1))).responses
    assert [(p.partition_index, values(p)) for p in changed.partitions] == [(2, [b"news"])]
    repeated = client.call(FetchRequest[12](session_id=session, session_epoch=1))
    assert error_of(repeated) == "INVALID_FETCH_SESSION_EPOCH"


@pytest.mark.parametrize("codec", [Codec.NONE, Codec.ZSTD], ids=lambda codec: codec.name)
def test_a_time_gives_the_first_record_at_or_after_it(node, client, name, codec):
    client.create_topic(name, configs={"retention.ms": -1})
    for times in [(1000, 2000, 3000), (5000, 4000, 9000), (6000, 7000)]:
        ok(client.produce(name, batch(*(Record(b"v", timestamp=t) for t in times), codec=codec)))
    expected = {0: 0, 1000: 0, 1001: 1, 3000: 2, 4000: 3, 5001: 5, 9000: 5, 9001: -1}

    assert {time: ok(client.list_offset(name, time)).offset for time in expected} == expected
    newest = ok(client.list_offset(name, MAX_TIMESTAMP))
    assert (newest.offset, newest.timestamp) == (5, 9000)

    with kafka.KafkaConsumer(bootstrap_servers=node.address) as consumer:
        [found] = consumer.offsets_for_times({kafka.TopicPartition(name, 0): 1500}).values()
        assert (found.offset, found.timestamp) == (1, 2000)
    config = {"bootstrap.servers": node.address, "group.id": name}
    with closing(confluent_kafka.Consumer(config)) as consumer:
        [found] = consumer.offsets_for_times([confluent_kafka.TopicPartition(name, 0, 4500)], 30)
        assert found.offset == 3


def test_log_append_time_replaces_the_producer_s(client, name):
    client.create_topic(name, configs={"message.timestamp.type": "LogAppendTime"})
    before = now_ms()

    stamped = ok(client.produce(name, batch(Record(b"v", timestamp=5)))).log_append_time_ms

    assert before - 1000 <= stamped <= now_ms() + 1000
    assert [record.timestamp for record in client.read_all(name)] == [stamped]


def test_each_leader_epoch_ends_where_the_next_begins(nodes):
    node = nodes.start()
    with Client(node.address) as client:
        client.create_topic("orders")
        ok(client.produce("orders", batch(b"a", b"b")))
        old = client.metadata("orders").topics[0].partitions[0].leader_epoch
    node.kill()
    node.start()

    def end_of(epoch):
        kind = OffsetForLeaderEpochRequest.OffsetForLeaderTopic
        topic = kind(topic="orders", partitions=[kind.OffsetForLeaderPartition(leader_epoch=epoch)])
        answer = client.call(OffsetForLeaderEpochRequest[4](replica_id=-1, topics=[topic]))
        return ok(answer.topics[0].partitions[0]).end_offset

    with Client(node.address) as client:
        ok(client.produce("orders", batch(b"c")))
        new = client.metadata("orders").topics[0].partitions[0].leader_epoch
        assert new > old
        assert [end_of(old), end_of(new), end_of(new + 1)] == [2, 3, -1]
