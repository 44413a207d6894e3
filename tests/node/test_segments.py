"""Rolling, retention and syncing."""

import time
from contextlib import suppress

import pytest

from harness.admin import Admin, Resource
from harness.batch import Record, batch, now_ms
from harness.client import Client, ok
from harness.node import NO_BACKGROUND_SYNC
from harness.wait import wait_for, wait_until_equal

QUICK_RETENTION = {"log.retention.check.interval.ms": 50}
KIB = b"x" * 1024


def test_segments_roll_by_size_and_are_named_by_their_first_offset(node, client, name):
    client.create_topic(name, configs={"segment.bytes": 4096})
    sent = [b"%03d" % number + KIB for number in range(10)]

    for value in sent:
        ok(client.produce(name, batch(value)))

    assert [file.name for file in node.segments(name)] == [f"{n:020}.log" for n in (0, 3, 6, 9)]
    assert client.values(name) == sent


def test_segments_roll_by_age(node, client, name):
    client.create_topic(name, configs={"segment.ms": 200})

    def rolled():
        ok(client.produce(name, batch(b"v")))
        return len(node.segments(name)) > 1

    wait_for("a second segment", rolled)


def test_retention_by_size_removes_the_oldest_segments(nodes):
    node = nodes.start(settings=QUICK_RETENTION)
    with Client(node.address) as client:
        client.create_topic("orders", configs={"segment.bytes": 4096, "retention.bytes": 8000})
        for _ in range(30):
            ok(client.produce("orders", batch(KIB)))

        wait_until_equal("the start offset", lambda: client.start_offset("orders"), 21)
        wait_until_equal("the number of segments", lambda: len(node.segments("orders")), 3)
        assert client.values("orders") == [KIB] * 9


def test_retention_by_time_removes_old_segments_for_good(nodes):
    node = nodes.start(settings=QUICK_RETENTION)
    hour = 3_600_000
    with Client(node.address) as client:
        client.create_topic("orders", configs={"segment.bytes": 2048, "retention.ms": hour})
        for age in (3 * hour, 2 * hour, hour // 2, 0):
            ok(client.produce("orders", batch(Record(KIB, timestamp=now_ms() - age))))

        wait_until_equal("the start offset", lambda: client.start_offset("orders"), 2)
        wait_until_equal("the number of segments", lambda: len(node.segments("orders")), 2)

    node.kill()
    node.start()
    with Client(node.address) as client:
        assert [record.offset for record in client.read_all("orders")] == [2, 3]


def test_backdated_records_stay_until_the_next_retention_check(nodes):
    interval = "log.retention.check.interval.ms"
    node = nodes.start(
        settings={interval: 3_600_000, "log.flush.offset.checkpoint.interval.ms": 20}
    )
    with Admin(node.address) as admin:
        admin.create_topic("backfill")

        def checkpoints():
            return [file.read_bytes() for file in node.data_dir.glob("backfill-0/checkpoint*")]

        for _ in range(3):
            before = checkpoints()
            ok(admin.produce("backfill", batch(Record(b"old", timestamp=1234))))
            wait_for("a checkpoint", lambda before=before: checkpoints() != before)
        assert admin.values("backfill") == [b"old"] * 3

        ok(admin.try_configure(Resource.BROKER, "1", {interval: 50}))
        wait_until_equal("the start offset", lambda: admin.start_offset("backfill"), 3)


def test_a_deleted_topic_leaves_the_disk(node, admin, client, topic):
    ok(client.produce(topic, batch(b"v")))

    admin.delete_topics([topic])[topic].result(30)

    wait_until_equal("its folders", lambda: list(node.data_dir.glob(f"{topic}-*")), [])


def start_with_syncs(nodes, fault):
    """A node on which strace does `fault` to each sync of the first segment of `orders`."""
    node = nodes.new(settings=NO_BACKGROUND_SYNC)
    segment = node.data_dir / "orders-0" / f"{0:020}.log"
    node.prefix = ["strace", "--daemonize", "--follow-forks", "--seccomp-bpf", "-o", "/dev/null"]
    node.prefix += ["-P", str(segment), "-e", "trace=fsync,fdatasync"]
    node.prefix += ["-e", f"inject=fsync,fdatasync:{fault}"]
    return node.start()


@pytest.mark.parametrize(("configs", "syncs"), [({"flush.messages": 1}, 1), ({}, 0)])
def test_a_write_waits_for_a_sync_only_under_flush_messages(nodes, configs, syncs):
    sync_seconds = 3
    node = start_with_syncs(nodes, f"delay_enter={sync_seconds}s")
    with Client(node.address) as client:
        client.create_topic("orders", configs=configs)
        began = time.monotonic()

        ok(client.produce("orders", batch(b"v")))

        assert min((time.monotonic() - began) // sync_seconds, 1) == syncs


def test_a_failed_sync_stops_the_node_and_is_not_acknowledged(nodes):
    node = start_with_syncs(nodes, "error=EIO")
    with Client(node.address) as client:
        client.create_topic("orders", configs={"flush.messages": 1})

        with suppress(ConnectionError):
            assert client.produce("orders", batch(b"v")).error_code != 0

    assert node.wait_exit() > 0
    assert "Input/output error" in node.log().splitlines()[-1]
