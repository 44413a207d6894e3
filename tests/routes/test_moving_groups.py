"""`carril route move-group` skips no record, counts the repeats, and refuses what is unsafe."""

import random
from contextlib import closing

import pytest
from confluent_kafka import Consumer, TopicPartition

from harness.admin import Resource
from harness.client import ok
from harness.cluster import Cluster
from harness.routes import Copy, Route, read_topic
from harness.wait import wait_for
from routes.writing import orders, trim, write


def consumer_of(route, group, **config):
    servers = {"bootstrap.servers": route.cluster.bootstrap, "enable.auto.commit": False}
    return closing(Consumer({**servers, "group.id": group, **config}))


def commit(route, positions):
    """The group has the route's name."""
    with consumer_of(route, route.name) as consumer:
        offsets = [TopicPartition(route.source, p, offset) for p, offset in positions.items()]
        consumer.commit(offsets=offsets, asynchronous=False)


def committed(route, group):
    with consumer_of(route, group) as consumer:
        found = consumer.committed([TopicPartition(route.target, lane) for lane in range(8)])
    return {each.partition: each.offset for each in found if each.offset >= 0}


def ends(route):
    return {record.partition: record.offset + 1 for record in route.originals()}


def check_move(route, positions, moved):
    """Returns how many records the group reads again."""

    def is_unread(record):
        return record.offset >= positions.get(record.partition, 0)

    starts = committed(route, moved["to_group"])
    assert starts == {each["partition"]: each["offset"] for each in moved["offsets"]}
    ahead = [Copy.of(r) for r in read_topic(route.cluster, route.target, "read_committed", starts)]
    unread = {copy.original for copy in ahead if is_unread(copy.original)}
    assert unread == set(filter(is_unread, route.originals()))
    assert all(copy.original in unread for copy in ahead if copy.offset == starts[copy.lane])
    assert len(ahead) - len(unread) == moved["repeated_at_most"]
    return moved["repeated_at_most"]


def fill(route, rounds=10):
    """Each round waits for the route, so that lanes interleave the source's partitions."""
    route.create("fanout")
    for turn in range(rounds):
        write(route, [{**order, "partition": turn % 3} for order in orders(range(200))])
        route.wait_caught_up()


def test_a_group_that_has_read_everything_goes_on_without_a_repeat(route):
    fill(route, 3)
    positions = ends(route)
    commit(route, positions)
    write(route, orders(range(100)))
    route.wait_caught_up()
    assert check_move(route, positions, route.run("move-group", "--group", route.name)) == 0


def test_a_partition_without_a_commit_is_read_from_its_start(route):
    fill(route, 6)
    commit(route, {0: 400, 2: 123})
    assert check_move(route, {0: 400, 2: 123}, route.run("move-group", "--group", route.name)) > 0


def test_lanes_of_many_segments_are_searched(route):
    with route.cluster.admin() as admin:
        ok(admin.try_configure(Resource.TOPIC, route.source, {"segment.bytes": 256 << 10}))
    route.create("fanout")
    write(route, [{"value": b"v" * 1000, "partition": n % 3} for n in range(15_000)])
    route.wait_caught_up()
    assert len(route.cluster[1].segments(route.target)) > 4
    commit(route, positions := {0: 3001, 1: 4500, 2: 3333})
    check_move(route, positions, route.run("move-group", "--group", route.name))


def test_a_dry_run_commits_nothing_and_a_second_move_is_refused(route):
    fill(route, 3)
    commit(route, {0: 10, 1: 200, 2: 200})
    assert "Nothing was committed" in route.text("move-group", "--group", route.name, "--dry-run")
    assert committed(route, route.name) == {}
    assert "may be read again" in route.text("move-group", "--group", route.name)
    assert "already has offsets" in route.refusal("move-group", "--group", route.name)


def test_any_node_moves_a_group_from_any_position(nodes):
    cluster, rng = Cluster(nodes).form(), random.Random(1)
    cluster.create_topic("orders", 3)
    route = Route(cluster, "orders")
    fill(route)
    for node in cluster:
        positions = {partition: rng.randint(0, end) for partition, end in ends(route).items()}
        commit(route, positions)
        groups = ["--group", route.name, "--to-group", f"new/{node.node_id} & co"]
        check_move(route, positions, route.run("move-group", *groups, via=node.node_id))
    assert committed(route, route.name) == {}


@pytest.mark.parametrize("protocol", ["classic", "consumer"])
def test_a_group_with_members_is_not_moved(route, protocol):
    fill(route, 1)
    commit(route, {0: 1})
    with consumer_of(route, route.name, **{"group.protocol": protocol}) as member:
        member.subscribe([route.source])
        wait_for("a record", lambda: member.poll(0.1) is not None)
        for flags in [[], ["--to-group", f"{route.name}-2"]]:
            assert "has active members" in route.refusal(
                "move-group", "--group", route.name, *flags
            )
    assert committed(route, route.name) == {}


def test_a_group_that_never_read_the_source_is_not_moved(route):
    route.create("fanout")
    assert "has no committed offset" in route.refusal("move-group", "--group", "stranger")
    assert "belongs to a route" in route.refusal("move-group", "--group", "carril.route.other")


def test_a_group_is_moved_only_once_it_has_reached_the_routes_start(route):
    write(route, [{"value": b"old", "partition": 0}] * 20)
    route.create("fanout", "--start", "latest")
    write(route, orders(range(50)))
    route.wait_caught_up()
    commit(route, {0: 19})
    assert "only from offset 20" in route.refusal("move-group", "--group", route.name)
    commit(route, {0: 20})
    check_move(route, {0: 20}, route.run("move-group", "--group", route.name))


def test_a_group_that_is_ahead_of_the_route_is_not_moved(route):
    route.create("fanout")
    route.run("pause")
    write(route, orders(range(50)))
    commit(route, ends(route))
    assert "is ahead of the route" in route.refusal("move-group", "--group", route.name)


def test_a_group_whose_unread_records_the_target_has_deleted_is_not_moved(route):
    fill(route, 6)
    copies = route.copies()
    lane = copies[0].lane
    trim(route.cluster, route.target, {lane: sum(copy.lane == lane for copy in copies) // 2})
    commit(route, {0: 0})
    assert "has deleted records" in route.refusal("move-group", "--group", route.name)
    commit(route, positions := {0: 399, 1: 399, 2: 399})
    check_move(route, positions, route.run("move-group", "--group", route.name))
