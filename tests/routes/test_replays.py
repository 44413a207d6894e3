"""What a route does when its checkpoints lie, or a log has lost its end."""

import os

import pytest
from confluent_kafka import Producer

from harness.batch import batch
from harness.client import ok
from harness.routes import PATIENCE, Route
from harness.wait import wait_until_equal
from routes.writing import orders, write


@pytest.fixture
def copying(lone):
    """A route on a node of its own, which has copied and committed 300 records."""
    lone.create_topic("orders", 1)
    route = Route(lone, "orders")
    route.create("fanout", lanes=3)
    advance(route, range(300))
    return route


def advance(route, numbers):
    write(route, orders(numbers))
    with route.cluster.admin() as admin:
        end = admin.end_offset(route.source)
        wait_until_equal("the commit", lambda: admin.committed(group(route), route.source), end)


def group(route):
    return f"carril.route.{route.name}"


def lose_next_records(route, topic):
    """Has 300 more copied, and then takes them from partition 0 as a power cut would."""
    node = route.cluster[1]
    [segment] = node.segments(topic)
    size = segment.stat().st_size
    advance(route, range(300, 600))
    node.kill()
    os.truncate(segment, size)
    node.start()


@pytest.mark.parametrize("offset", [0, 450, 10**9])
def test_a_foreign_commit_makes_it_neither_skip_nor_repeat(copying, offset):
    copying.run("pause")
    write(copying, orders(range(300, 600)))
    with copying.cluster.admin() as admin:
        ok(admin.commit(group(copying), copying.source, offset))
    copying.cluster[1].restart()
    copying.run("resume")
    assert len(copying.check()) == 600


def test_a_target_that_lost_its_end_is_filled_again(copying):
    lose_next_records(copying, copying.target)
    copying.cluster[1].wait_for_event("a target lost records; routing them again")
    assert len(copying.check()) == 600


def test_a_source_that_lost_its_end_pauses_the_route_and_then_routes_its_new_records(copying):
    lose_next_records(copying, copying.source)
    write(copying, orders(range(600, 1000)))

    assert copying.wait_paused()["cause"] == "source_lost_records"
    assert "offsets 300 to 599" in copying.refusal("resume")
    before = [copy.original for copy in copying.copies()]
    copying.run("resume", "--skip-gap")
    copying.wait_caught_up()

    after = [copy.original for copy in copying.copies()]
    assert (len(before), len(after)) == (600, 1000)
    assert set(after) == {*before, *copying.originals()}


def test_damage_ahead_of_a_route_pauses_it_until_the_gap_is_accepted(copying):
    copying.run("pause")
    node = copying.cluster[1]
    with copying.cluster.admin() as admin:
        for value in (b"before", b"damaged", b"after"):
            ok(admin.produce(copying.source, batch(value)))
    node.stop()
    [segment] = node.segments(copying.source)
    segment.write_bytes(segment.read_bytes().replace(b"damaged", b"DAMAGED"))
    node.start()

    copying.run("resume")

    pause = copying.wait_paused()
    assert (pause["cause"], "offsets 301 to 301" in pause["reason"]) == ("gap", True)
    assert len(copying.copies()) == 301
    copying.run("resume", "--skip-gap")
    assert len(copying.check()) == 302


def test_batches_that_inflate_enormously_are_copied_in_bounded_memory(lone):
    lone.create_topic("orders", 6)
    config = {"bootstrap.servers": lone.bootstrap, "compression.type": "zstd", "linger.ms": 5000}
    producer = Producer({**config, "batch.size": 1 << 26, "message.max.bytes": 1 << 26})
    for partition in range(6):
        for _ in range(50):
            producer.produce("orders", bytes(1_000_000), partition=partition)
        assert producer.flush(PATIENCE) == 0
    route, peaks = Route(lone, "orders"), [lone[1].memory()]

    route.create("fanout", lanes=2)
    with lone.admin() as admin:

        def copied():
            peaks.append(lone[1].memory())
            return sum(admin.end_offset(route.target, lane) for lane in range(2))

        wait_until_equal("the copies", copied, 300, PATIENCE)

    assert max(peaks) - peaks[0] < 150 << 20
