"""Crashes, damaged files and a full disk."""

import errno
import random
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pytest
from confluent_kafka import Producer
from kafka.protocol.admin import CreateTopicsRequest, DeleteTopicsRequest

from harness.batch import batch, without_padding
from harness.client import Client, error_of, ok
from harness.namespace import Namespace
from harness.node import NO_BACKGROUND_SYNC
from harness.ports import free_port
from harness.wait import wait_for, wait_until_equal

PARTITIONS = 3


class Load:
    """Writes rising numbers as records and as commits, and notes those that are acknowledged."""

    def __init__(self, address):
        self.address = address
        self.done = threading.Event()
        self.stored = [[] for _ in range(PARTITIONS)]
        self.committed = -1

    def produce(self):
        producer = Producer(
            {
                "bootstrap.servers": self.address,
                "enable.idempotence": True,
                "reconnect.backoff.ms": 20,
                "reconnect.backoff.max.ms": 100,
                "metadata.recovery.strategy": "none",
                "log_level": 0,
                "on_delivery": self._note,
            }
        )
        number = 0
        while not self.done.is_set():
            while len(producer) < 300:
                producer.produce("orders", b"%0200d" % number, partition=number % PARTITIONS)
                number += 1
            producer.poll(0.01)
        assert producer.flush(30) == 0

    def commit(self):
        while not self.done.wait(0.01):
            with suppress(OSError), Client(self.address) as client:
                while not self.done.is_set():
                    if client.commit("billing", "orders", self.committed + 1).error_code == 0:
                        self.committed += 1

    def wait_for_progress(self, records):
        stored, committed = len(self.stored[0]), self.committed
        wait_for("more records", lambda: len(self.stored[0]) > stored + records)
        wait_for("more commits", lambda: self.committed > committed)

    def _note(self, error, record):
        assert error is None
        self.stored[record.partition()].append((record.offset(), record.value()))


def test_every_acknowledged_record_and_commit_survives_repeated_kills(nodes):
    node = nodes.start(settings={"log.flush.offset.checkpoint.interval.ms": 200})
    with Client(node.address) as client:
        client.create_topic("orders", PARTITIONS, {"segment.bytes": 100_000})
        client.find_coordinator("billing")
    load = Load(node.address)

    with ThreadPoolExecutor() as threads:
        writers = [threads.submit(load.produce), threads.submit(load.commit)]
        try:
            for records in random.Random(1).sample(range(1000), 10):
                load.wait_for_progress(records)
                kill_and_check_commits(node, load)
        finally:
            load.done.set()
    for writer in writers:
        writer.result()

    with Client(node.address) as client:
        for index, acknowledged in enumerate(load.stored):
            assert [(r.offset, r.value) for r in client.read_all("orders", index)] == acknowledged
            numbers = [int(value) for _, value in acknowledged]
            assert numbers == [index + PARTITIONS * n for n in range(len(numbers))]


def kill_and_check_commits(node, load):
    """Looks on another port, where the load cannot cover a lost commit with a later one."""
    node.kill()
    node.port, usual = free_port(), node.port
    with Client(node.start().address) as client:
        assert client.committed("billing", "orders") - load.committed in (0, 1)
    node.kill()
    node.port = usual
    node.start()


def test_kills_during_the_first_start_leave_a_usable_directory(nodes):
    for file in ["node.properties", "metadata", "metadata/*"]:
        node = nodes.new()
        node.launch()
        while node.running and not any(node.data_dir.glob(file)):
            pass
        node.kill()

        with Client(node.start().address) as client:
            client.create_topic("orders")
            ok(client.produce("orders", batch(b"v")))


def node_holding(nodes, *values, **fields):
    """A node whose topic `orders` has one batch for each value."""
    node = nodes.start(**fields)
    with Client(node.address) as client:
        client.create_topic("orders")
        for value in values:
            ok(client.produce("orders", batch(value)))
    return node


def set_aside(node):
    return [file for file in (node.data_dir / "set-aside").rglob("*") if file.is_file()]


def complaints(node):
    return [str(event) for event in node.events() if event["level"] in ("WARN", "ERROR")]


@pytest.mark.parametrize("ending", ["stop", "rest"])
def test_a_busy_segment_s_padding_is_no_torn_tail_and_goes_in_the_end(nodes, ending):
    values = [b"%020000d" % number for number in range(60)]
    node = node_holding(nodes, *values, settings=NO_BACKGROUND_SYNC)
    [segment] = node.segments("orders")
    stored = without_padding(segment.read_bytes())
    assert segment.stat().st_size > len(stored)
    node.kill()
    if ending == "rest":
        node.settings = {"log.flush.offset.checkpoint.interval.ms": 50}
    with Client(node.start().address) as client:
        assert [record.value for record in client.read_all("orders")] == values
    if ending == "stop":
        node.stop()

    wait_until_equal("the file's size", lambda: segment.stat().st_size, len(stored))
    assert segment.read_bytes() == stored
    assert set_aside(node) == []


@pytest.mark.parametrize(
    "tail",
    [bytes(batch(b"torn"))[:7], bytes(batch(b"torn"))[:-1], bytes(4096), b"\xff" * 100],
    ids=["half-a-header", "all-but-a-byte", "zeros", "garbage"],
)
def test_a_torn_tail_is_cut(nodes, tail):
    node = node_holding(nodes, b"one", b"two", settings=NO_BACKGROUND_SYNC)
    node.kill()
    [segment] = node.segments("orders")
    segment.write_bytes(segment.read_bytes() + tail)

    with Client(node.start().address) as client:
        assert ok(client.produce("orders", batch(b"three"))).base_offset == 2
        assert client.values("orders") == [b"one", b"two", b"three"]


def test_damage_to_synced_records_is_set_aside_and_reported_and_spares_the_rest(nodes):
    node = node_holding(nodes, b"first", b"second", b"third")
    node.stop()
    [segment] = node.segments("orders")
    segment.write_bytes(segment.read_bytes().replace(b"second", b"sec0nd"))

    with Client(node.start().address) as client:
        client.fetch("orders", 1)
        wait_for("the damage to be set aside", lambda: set_aside(node))
        wait_for("the partition to serve", lambda: client.fetch("orders", 1).error_code == 0)

        assert [(r.offset, r.value) for r in client.read_all("orders")] == [
            (0, b"first"),
            (2, b"third"),
        ]
        assert ok(client.produce("orders", batch(b"fourth"))).base_offset == 3
    assert any(b"sec0nd" in file.read_bytes() for file in set_aside(node))
    assert any("damaged" in line and "orders-0" in line for line in complaints(node))


def test_indexes_and_snapshots_are_rebuilt(nodes):
    sent = [b"%04d" % number * 300 for number in range(30)]
    node = node_holding(nodes, *sent, settings={"log.segment.bytes": 10_000})
    node.stop()
    derived = [f for f in node.data_dir.glob("orders-0/0*") if f.suffix != ".log"]
    assert len(derived) > 2
    for file in derived[::2]:
        file.write_bytes(b"\xff" * file.stat().st_size)
    for file in derived[1::2]:
        file.unlink()

    with Client(node.start().address) as client:
        assert client.values("orders") == sent
        assert sent[17] in ok(client.fetch("orders", 17, max_bytes=1)).records


def test_an_unknown_folder_is_set_aside_not_deleted(nodes):
    node = node_holding(nodes, b"precious")
    node.stop()
    stranger = node.data_dir / "stranger-0"
    stranger.mkdir()
    shutil.copy(node.segments("orders")[0], stranger)

    node.start()

    wait_for("a report", lambda: any("stranger-0" in line for line in complaints(node)))
    assert not stranger.exists()
    assert [b"precious" in file.read_bytes() for file in set_aside(node)] == [True]
    with Client(node.address) as client:
        assert client.values("orders") == [b"precious"]


@pytest.fixture
def cramped(nodes):
    """A node on a disk of 16 MiB, and the path of a file that can take up the rest of it."""
    node = nodes.new(settings={"log.flush.offset.checkpoint.interval.ms": 100})
    with closing(Namespace.small_disk(node.home / "disk", 16 << 20)) as disk:
        node.prefix, node.flags = disk.prefix, ["--data-dir", str(node.home / "disk/data")]
        yield node.start(), disk.path(node.home / "disk/ballast")


def fill(ballast):
    with pytest.raises(OSError, match=rf"Errno {errno.ENOSPC}"):
        ballast.write_bytes(bytes(16 << 20))


def test_a_full_disk_refuses_writes_serves_reads_and_recovers(cramped):
    node, ballast = cramped
    large = b"x" * 100_000
    with Client(node.address) as client:
        client.create_topic("orders")
        ok(client.produce("orders", batch(b"before")))
        fill(ballast)

        for _ in range(3):
            assert error_of(client.produce("orders", batch(large))) == "KAFKA_STORAGE_ERROR"
            assert client.values("orders") == [b"before"]
        assert any("No space left" in line for line in complaints(node))

        ballast.unlink()
        wait_for("a write", lambda: client.produce("orders", batch(large)).error_code == 0)

    node.kill()
    with Client(node.start().address) as client:
        assert client.values("orders") == [b"before", large]


def test_a_full_disk_refuses_commits_and_topics_and_recovers(cramped):
    node, ballast = cramped
    note = "x" * 4096
    with Client(node.address) as client:
        client.create_topic("orders")
        assert client.committed("billing", "orders") == -1
        ok(client.commit("billing", "orders", 1))
        fill(ballast)

        assert client.commit("billing", "orders", 2, metadata=note).error_code != 0
        assert client.committed("billing", "orders") == 1
        refused = client.call(many_topics()).topics[-1]
        assert (refused.error_code != 0, "full" in refused.error_message) == (True, True), refused
        assert client.end_offset("orders") == 0

        ballast.unlink()
        wait_for("a commit", lambda: client.commit("billing", "orders", 3).error_code == 0)
        wait_for("a new topic", lambda: client.try_create_topic("later").error_code == 0)
        ok(client.produce("later", batch(b"v")))


def many_topics():
    """More metadata than its log has reserved room for."""
    kind = CreateTopicsRequest.CreatableTopic
    topics = [kind(name=f"{n:0200}", num_partitions=1, replication_factor=1) for n in range(500)]
    return CreateTopicsRequest[7](topics=topics, timeout_ms=20_000)


def test_deleting_a_topic_frees_a_disk_that_it_filled(cramped):
    node, _ = cramped
    with Client(node.address) as client:
        client.create_topic("hog")
        client.create_topic("orders")
        for size in (500_000, 10_000, 500):
            while client.produce("hog", batch(b"x" * size)).error_code == 0:
                pass

        ok(client.call(DeleteTopicsRequest[5](topic_names=["hog"], timeout_ms=20_000)).responses[0])

        def write():
            return error_of(client.produce("orders", batch(b"x" * 500_000)))

        wait_until_equal("a write's outcome", write, "NO_ERROR")
