"""What a route puts into its target, on one node."""

from collections import Counter

import pytest
from confluent_kafka import Producer

from harness.admin import Resource
from harness.batch import batch
from harness.client import error_of, ok
from harness.routes import PATIENCE, Route
from harness.stream import streaming
from harness.wait import wait_for, wait_until_equal
from routes.writing import orders, write


@pytest.mark.parametrize("codec", ["none", "gzip", "snappy", "lz4", "zstd"])
def test_fanout_copies_what_was_there_and_what_comes_with_each_key_in_one_lane(route, codec):
    write(route, orders(range(500)), compression_type=codec)
    route.create("fanout")
    write(route, orders(range(500, 1000)), compression_type=codec)

    copies = route.check()

    assert len(copies) == 1000
    assert len({copy.lane for copy in copies}) > 3
    assert {copy.width for copy in copies} == {None}


def test_headers_timestamps_and_nulls_are_kept(route):
    odd = [
        {"key": b"k", "value": None, "timestamp": 4_000_000_000},
        {"key": b"", "value": b"", "timestamp": 1},
        {"key": b"\xff\0", "value": b"v", "headers": [("a", b"1"), ("a", None), ("ñ", b"")]},
    ]
    route.create("fanout")
    write(route, odd)
    assert len(route.check()) == 3


def test_records_without_a_key_are_spread_evenly(route):
    route.create("fanout")
    write(route, [{"value": b"v", "partition": 0}] * 4000)
    counts = Counter(copy.lane for copy in route.check())
    assert [counts[lane] for lane in range(8)] == pytest.approx([500] * 8, abs=100)


def test_starting_at_the_latest_leaves_out_only_what_was_there(route):
    write(route, orders(range(100)))
    before = set(route.originals())
    route.create("fanout", "--start", "latest")
    write(route, orders(range(100, 200)))
    assert len(route.check(list(set(route.originals()) - before))) == 100


def test_a_record_at_the_size_limit_gets_through(route):
    largest = batch(b"x" * 50_000)
    with route.cluster.admin() as admin:
        limit = {"max.message.bytes": len(bytes(largest))}
        ok(admin.try_configure(Resource.TOPIC, route.source, limit))
        route.create("fanout")
        ok(admin.try_configure(Resource.TOPIC, route.target, limit))
        assert error_of(admin.produce(route.source, batch(b"x" * 50_001))) != "NO_ERROR"
        ok(admin.produce(route.source, largest))
    assert len(route.check()) == 1


def test_a_record_waits_for_its_transaction_and_an_aborted_one_never_appears(route):
    route.create("fanout")
    producer = Producer(
        {"bootstrap.servers": route.cluster.bootstrap, "transactional.id": route.name}
    )
    producer.init_transactions(PATIENCE)
    for value, end in [(b"no", producer.abort_transaction), (b"yes", producer.commit_transaction)]:
        producer.begin_transaction()
        producer.produce(route.source, value, b"k", partition=0)
        producer.flush(PATIENCE)
        write(route, [{"key": b"k", "value": b"plain", "partition": 0}])
        assert value not in [copy.original.value for copy in route.copies()]
        end(PATIENCE)

    assert [copy.original.value for copy in route.check()] == [b"plain", b"yes", b"plain"]


def test_a_hot_key_is_spread_more_widely_when_the_hot_rate_is_lowered(route):
    def nine_in_ten(n):
        return 0, b"acme" if n % 10 else b"cold-%d" % (n % 400)

    route.create("spread", "--hot-rate", 150, lanes=16)
    with streaming(route.cluster.bootstrap, route.source, nine_in_ten, 400):
        narrow = wait_for("a spread key", route.widths, PATIENCE)["acme"]
        assert '"acme"' in route.text("describe")
        metrics = route.cluster[1].metrics()
        assert metrics.value("carril_route_spread_keys", route=route.name) == 1
        assert metrics.value("carril_route_records_per_second", route=route.name) > 0
        assert route.run("set", "--hot-rate", 40)["hot_rate"] == 40
        wait_for("a wider spread", lambda: route.widths()["acme"] > narrow, PATIENCE)
        wait_for("its records", lambda: any((c.width or 0) > narrow for c in route.copies()))

    salted = [copy for copy in route.check() if copy.width]
    assert {copy.original.key for copy in salted} == {b"acme"}
    assert 1 < len({copy.lane for copy in salted}) <= max(copy.width for copy in salted)
    assert "acme" not in route.cluster[1].log() + metrics.text


def test_spread_keys_are_shown_as_the_setting_for_hot_keys_allows(lone):
    def shown_under(setting):
        with lone.admin() as admin:
            ok(admin.try_configure(Resource.BROKER, "", {"carril.hot.keys": setting}))
        return list(route.widths())

    lone.create_topic("orders")
    route = Route(lone, "orders")
    route.create("spread", "--hot-rate", 20)
    with streaming(lone.bootstrap, "orders", lambda _: (0, b"acme"), 200):
        wait_for("a spread key", route.widths, PATIENCE)
        assert [key[:6] for key in shown_under("hash")] == ["xxh64:"]
        assert shown_under("off") == [None]


def test_a_pause_holds_records_back_and_shows_as_lag(route):
    def figure(name):
        return route.cluster[1].metrics().value(f"carril_route_{name}", route=route.name)

    route.create("fanout")
    write(route, orders(range(30)))
    route.wait_caught_up()
    assert route.run("pause")["state"] == "paused"
    write(route, orders(range(30, 100)))

    wait_until_equal("the lag", lambda: route.run("describe")["lag_records"], 70)
    assert (figure("paused"), figure("lag_records"), len(route.copies())) == (1, 70, 30)
    assert route.run("resume")["state"] == "running"
    assert len(route.check()) == 100
    assert (figure("paused"), figure("lag_records")) == (0, 0)


def test_lag_tools_see_its_progress_as_a_group(route):
    route.create("fanout")
    write(route, [{"value": b"v", "partition": 1}] * 25)
    with route.cluster.admin() as admin:
        group = f"carril.route.{route.name}"
        wait_until_equal("the commit", lambda: admin.committed(group, route.source, 1), 25)


def test_a_route_goes_on_after_a_kill_and_after_a_clean_stop(lone):
    lone.create_topic("orders", 3)
    route = Route(lone, "orders")
    route.create("spread")
    for turn, stop in enumerate([lone[1].kill, lone[1].stop]):
        write(route, orders(range(turn * 3000, turn * 3000 + 3000)))
        stop()
        lone[1].start()
    write(route, orders(range(6000, 6100)))
    assert len(route.check()) == 6100


def test_a_target_can_be_the_source_of_another_route(route):
    route.create("fanout")
    onward = Route(route.cluster, route.target)
    onward.create("fanout", lanes=16)
    write(route, orders(range(200)))
    route.wait_caught_up()
    onward.wait_caught_up()
    values = [copy.original.value for copy in onward.copies()]
    assert sorted(values) == sorted(record.value for record in route.originals())


def test_deleting_a_route_keeps_both_topics_and_opens_the_target_to_clients(route):
    route.create("fanout")
    write(route, orders(range(50)))
    route.wait_caught_up()
    assert route.name in route.cluster.command("route", "list").out

    assert route.run("delete", "--yes") == {"name": route.name, "deleted": True}

    write(route, orders(range(50, 60)))
    assert route.name not in route.cluster.command("route", "list").out
    assert (len(route.originals()), len(route.copies())) == (60, 50)
    route.cluster.write(route.target, b"mine")
