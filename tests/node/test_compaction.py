"""Compacted topics on one node."""

import re
from contextlib import closing

import pytest
from confluent_kafka import Producer

from harness.admin import Admin, Resource
from harness.batch import Codec, Record, batch, now_ms
from harness.client import Client, error_of, ok
from harness.cluster import stored_batches, stored_bytes
from harness.committed import read_committed, table_of
from harness.fixtures import Nodes
from harness.wait import PATIENCE, wait_for, wait_until_equal
from node.libraries import DRIVERS, LIBRARIES, consume, driver_of, produce

BRISK = {"log.cleaner.backoff.ms": 20, "log.retention.check.interval.ms": 50}
# The maximum lag closes the active segment, so everything that is written gets compacted.
EAGER = {"cleanup.policy": "compact", "max.compaction.lag.ms": 50}
FILLING = b"x" * 200


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    with closing(Nodes(tmp_path_factory.mktemp("compacting"))) as made:
        yield made.start(settings=BRISK)


def keyed(keys):
    """A record for each letter. A capital one is the tombstone of the small one."""
    return [Record(FILLING if key.islower() else None, key.lower().encode()) for key in keys]


def write(client, topic, words, codec=Codec.NONE):
    for keys in words.split():
        ok(client.produce(topic, batch(*keyed(keys), codec=codec)))


def table(client, topic):
    def show(record):
        key = record.key.decode()
        return f"{key if record.value else key.upper()}{record.offset}"

    return " ".join(map(show, client.read_all(topic)))


def wait_table(client, topic, expected):
    wait_until_equal(f"what is left of {topic}", lambda: table(client, topic), expected)


@pytest.mark.parametrize("codec", Codec, ids=lambda codec: codec.name)
def test_each_key_keeps_its_last_record_in_the_codec_it_came_in(node, client, name, codec):
    client.create_topic(name, configs=EAGER)

    write(client, name, "abc de d bf e", codec)

    wait_table(client, name, "a0 c2 d5 b6 f7 e8")
    assert {found.compression_type for found in client.batches(name) if list(found)} == {codec}
    offsets = [message.offset() for message in read_committed(node.address, name)]
    assert offsets == [0, 2, 5, 6, 7, 8]


@pytest.mark.parametrize("library", LIBRARIES)
def test_every_client_reads_across_what_was_removed(request, node, client, name, library):
    client.create_topic(name, configs={**EAGER, "segment.bytes": 1024})
    for number, codec in enumerate(Codec):
        records = [("gone", "0"), (f"kept-{number}", "señal " * 300), ("gone", "1")]
        produce(DRIVERS["kcat"], node, name, records, codec=codec)
        produce(DRIVERS["kcat"], node, name, [("gone", "2" * 2000)] * 2)
    wait_until_equal("the number of records", lambda: len(client.read_all(name)), 6)

    read = consume(driver_of(library, request), node, name, 6)

    assert [key for key, _ in read] == [*(f"kept-{number}" for number in range(5)), "gone"]


def test_a_tombstone_stays_for_its_retention_and_then_goes(node, client, name):
    client.create_topic(name, configs=EAGER)
    write(client, name, "ab c AC d")
    wait_table(client, name, "b1 A3 C4 d5")

    with Admin(node.address) as admin:
        ok(admin.try_configure(Resource.TOPIC, name, {"delete.retention.ms": 100}))

    wait_table(client, name, "b1 d5")
    assert [message.offset() for message in read_committed(node.address, name)] == [1, 5]
    assert (client.start_offset(name), client.end_offset(name)) == (0, 6)


def test_a_client_that_needs_a_record_in_each_answer_reads_an_emptied_table(node, client, name):
    client.create_topic(name, configs={**EAGER, "delete.retention.ms": 0})
    produce(DRIVERS["kcat"], node, name, [("a", "0"), ("b", "1"), ("a", None), ("b", None)])
    wait_for("the removal", lambda: len(client.read_all(name)) < 2)

    assert consume(DRIVERS["kafka-python-2.0.2"], node, name, 1) == [("b", None)]


def test_records_younger_than_the_minimum_lag_stay(client, name):
    hour = 3_600_000
    configs = {"segment.bytes": 1024, "min.compaction.lag.ms": hour, "min.cleanable.dirty.ratio": 0}
    client.create_topic(name, configs={"cleanup.policy": "compact", **configs})

    for age in (3 * hour, 2 * hour, 0, 0, 0):
        ok(client.produce(name, batch(Record(4 * FILLING, b"a", now_ms() - age))))

    wait_table(client, name, "a1 a2 a3 a4")
    assert client.list_offset(name, 0).offset == 1


def test_compact_and_delete_applies_both(client, name):
    configs = {**EAGER, "cleanup.policy": "compact,delete", "retention.ms": 3_600_000}
    client.create_topic(name, configs=configs)
    ok(client.produce(name, batch(Record(FILLING, b"a", timestamp=1))))
    wait_until_equal("the start offset", lambda: client.start_offset(name), 1)

    write(client, name, "bc b")

    wait_table(client, name, "c2 b3")


@pytest.mark.parametrize(
    ("setting", "holding", "freeing"),
    [("log.cleaner.enable", "false", "true"), ("log.cleaner.io.max.bytes.per.second", 1, 0)],
)
def test_a_cleaner_that_is_held_back_shows_its_backlog(nodes, setting, holding, freeing):
    node = nodes.start(settings=BRISK)

    def backlog():
        return node.metrics().value("carril_cleaner_backlog_bytes")

    with Admin(node.address) as admin:
        ok(admin.try_configure(Resource.BROKER, "", {setting: holding}))
        admin.create_topic("table", configs={"cleanup.policy": "compact", "segment.bytes": 1024})
        write(admin, "table", "aaaa aaaa aaaa")
        assert backlog() > 0
        assert len(admin.read_all("table")) == 12

        ok(admin.try_configure(Resource.BROKER, "", {setting: freeing}))

        wait_until_equal("the backlog", backlog, 0)
        assert table(admin, "table").endswith("a7 a8 a9 a10 a11")


def test_a_keyless_record_is_refused_with_its_batch(client, name):
    client.create_topic(name, configs=EAGER)

    answer = client.produce(name, batch(*keyed("a"), b"no key"))

    assert (error_of(answer), client.end_offset(name)) == ("INVALID_RECORD", 0)


def test_aborted_records_go_and_open_ones_replace_nothing(node, client, name):
    client.create_topic(name, configs={**EAGER, "delete.retention.ms": 0})
    producer = Producer({"bootstrap.servers": node.address, "transactional.id": name})
    producer.init_transactions(PATIENCE)

    def transact(keys, value):
        producer.begin_transaction()
        for key in keys:
            producer.produce(name, value, key)
        assert producer.flush(PATIENCE) == 0

    def stored():
        data = (found for found in stored_batches(node, name) if not found.is_control_batch)
        return [record.value for found in data for record in found]

    def committed():
        return [(message.key(), message.value()) for message in read_committed(node.address, name)]

    def markers():
        return sum(found.is_control_batch for found in client.batches(name))

    transact("ab", b"first")
    producer.commit_transaction(PATIENCE)
    transact("ab", b"aborted")
    producer.abort_transaction(PATIENCE)
    wait_until_equal("the stored values", stored, [b"first"] * 2)
    transact("b", b"last")
    assert committed() == [(b"a", b"first"), (b"b", b"first")]
    producer.commit_transaction(PATIENCE)

    wait_until_equal("what is committed", committed, [(b"a", b"first"), (b"b", b"last")])
    wait_until_equal("the number of markers", markers, 1)


def test_kafka_s_tool_reads_a_compacted_segment(node, client, tools, name):
    client.create_topic(name, configs=EAGER)
    write(client, name, "abc d d b", Codec.LZ4)
    wait_table(client, name, "a0 c2 d4 b5")
    wait_until_equal("the number of segments", lambda: len(node.segments(name)), 2)

    dump = tools.run("dump-log", "--files", node.segments(name)[0], "--print-data-log")

    assert re.findall(r"\| offset: (\d+)", dump) == ["0", "2", "4", "5"]
    assert set(re.findall(r"isvalid: (\w+)", dump)) == {"true"}


def test_kills_during_many_small_passes_lose_nothing_and_readers_see_no_error(nodes):
    node = nodes.start(settings={**BRISK, "log.cleaner.dedupe.buffer.size": 4096})
    expected: dict[bytes, bytes] = {}
    with Client(node.address) as client:
        client.create_topic("table", configs={**EAGER, "segment.bytes": 20_000})

    for run in range(4):
        with Client(node.address) as client:
            for step in range(30):
                keys = [b"%d" % ((step * 37 + run + 7 * index) % 600) for index in range(50)]
                records = [Record(b"%d-%d" % (run, step), key) for key in keys]
                ok(client.produce("table", batch(*records, codec=Codec(step % 5))))
                expected |= table_of(records)
                if step % 5 == 4:
                    assert table_of(client.read_all("table")) == expected
        node.kill()
        node.start()

    with Client(node.address) as client:
        wait_until_equal("the records", lambda: len(client.read_all("table")), len(expected))
        assert table_of(client.read_all("table")) == expected


def test_the_offsets_topic_stays_small_with_its_large_segments(nodes):
    node = nodes.start(settings={**BRISK, "offsets.topic.num.partitions": 1})

    def is_small():
        return len(stored_bytes(node, "__consumer_offsets")) < 300_000

    with Client(node.address) as client:
        client.create_topic("orders")
        client.committed("readers", "orders")
        for offset in range(500):
            ok(client.commit("readers", "orders", offset, metadata="m" * 4000))
    wait_for("a small offsets topic", is_small)

    node.restart()
    with Client(node.address) as client:
        assert client.committed("readers", "orders") == 499
