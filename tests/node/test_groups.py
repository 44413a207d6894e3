"""Rebalancing, as real consumers see it."""

import time

import pytest
from kafka import KafkaConsumer

from harness.batch import batch
from harness.client import Client, ok
from harness.wait import wait_for
from node.members import (
    ConfluentMember,
    KafkaPythonMember,
    Members,
    Seat,
    wait_until_shared,
)

PARTITIONS = 12
each_library = pytest.mark.parametrize("kind", [KafkaPythonMember, ConfluentMember])


@pytest.fixture
def topic(client, name):
    client.create_topic(name, PARTITIONS)
    return name


@pytest.fixture
def members():
    with Members() as joined:
        yield joined


@each_library
def test_an_eager_rebalance_revokes_everything_and_shares_it_again(members, kind, node, topic):
    first = members.join(kind, Seat(node.address, topic))
    wait_until_shared(PARTITIONS, first)

    second = members.join(kind, Seat(node.address, topic))
    wait_until_shared(PARTITIONS, first, second)
    assert set(first.revoked) == set(range(PARTITIONS))

    second.leave()
    wait_until_shared(PARTITIONS, first)


@each_library
def test_a_cooperative_rebalance_revokes_only_what_moves(members, kind, node, topic):
    seat = Seat(node.address, topic, "cooperative")
    first = members.join(kind, seat)
    wait_until_shared(PARTITIONS, first)

    second = members.join(kind, seat)
    wait_until_shared(PARTITIONS, first, second)
    moved = sorted(second.owned)
    assert len(moved) == PARTITIONS // 2
    assert (sorted(first.revoked), second.revoked) == (moved, [])

    second.leave()
    wait_until_shared(PARTITIONS, first)
    assert sorted(first.revoked) == moved


def test_java_s_cooperative_rebalance_revokes_only_what_moves(tools, node, topic):
    story = tools.run("CooperativePair", node.address, topic).split("settled")[0].splitlines()

    def partitions(change):
        return sorted(int(line.split()[2]) for line in story if line.startswith(change))

    assert partitions("first gained") == list(range(PARTITIONS))
    assert len(partitions("second gained")) == PARTITIONS // 2
    assert partitions("first lost") == partitions("second gained")
    assert partitions("second lost") == []


def test_two_libraries_share_one_group(members, node, topic):
    seat = Seat(node.address, topic)
    pair = [members.join(kind, seat) for kind in (KafkaPythonMember, ConfluentMember)]
    wait_until_shared(PARTITIONS, *pair)
    assert [len(member.owned) for member in pair] == [PARTITIONS // 2] * 2


@each_library
def test_a_static_member_restarts_without_a_rebalance(members, kind, node, topic):
    steady = members.join(kind, Seat(node.address, topic, instance_id="steady"))
    wait_until_shared(PARTITIONS, steady)
    seat = Seat(node.address, topic, instance_id="restarting")
    before = members.join(kind, seat)
    wait_until_shared(PARTITIONS, steady, before)
    share, revoked = before.owned, list(steady.revoked)

    before.leave()
    after = members.join(kind, seat)

    wait_until_shared(PARTITIONS, steady, after)
    assert (after.owned, steady.revoked) == (share, revoked)


def test_a_static_member_is_fenced_by_its_successor(members, node, topic):
    seat = Seat(node.address, topic, instance_id="twin")
    old = members.join(ConfluentMember, seat)
    wait_until_shared(PARTITIONS, old)

    wait_until_shared(PARTITIONS, members.join(ConfluentMember, seat))

    assert "fenced" in str(wait_for("the old member to fail", lambda: old.failure))


def test_a_silent_member_loses_its_partitions_after_its_session(members, node, topic):
    steady = members.join(ConfluentMember, Seat(node.address, topic))
    # A static member says no goodbye, so only its silence tells.
    silent = members.join(ConfluentMember, Seat(node.address, topic, instance_id="silent"))
    wait_until_shared(PARTITIONS, steady, silent)

    silent.leave()

    assert len(steady.owned) == PARTITIONS // 2
    wait_until_shared(PARTITIONS, steady)


def test_kafka_python_starts_though_its_polls_are_shorter_than_a_join(node, client, topic):
    ok(client.produce(topic, batch(b"first")))
    assert client.committed(topic, topic) == -1
    config = {"bootstrap_servers": node.address, "auto_offset_reset": "earliest"}

    with KafkaConsumer(topic, group_id=topic, **config) as consumer:
        [records] = wait_for("a record", lambda: consumer.poll(timeout_ms=10)).values()

    assert [record.value for record in records] == [b"first"]


def test_a_crowd_settles_in_few_generations(members, node, topic):
    crowd = []
    for _ in range(PARTITIONS):
        crowd.append(members.join(ConfluentMember, Seat(node.address, topic)))
        # Arriving one by one is what makes a naive coordinator rebalance for each.
        time.sleep(0.3)

    wait_until_shared(PARTITIONS, *crowd)

    assert node.metrics().value("carril_group_rebalances_total", group=topic) <= 3


def test_a_stable_group_outlives_a_crash_without_a_rebalance(nodes, members, name):
    node = nodes.start()
    with Client(node.address) as client:
        client.create_topic(name, PARTITIONS)
    pair = [members.join(ConfluentMember, Seat(node.address, name)) for _ in range(2)]
    wait_until_shared(PARTITIONS, *pair)
    before = [(member.owned, list(member.revoked)) for member in pair]

    node.kill()
    node.start()

    def heartbeats():
        return node.metrics().total("carril_requests_total", api="Heartbeat")

    wait_for("heartbeats to flow again", lambda: heartbeats() >= 20)
    assert [(member.owned, member.revoked) for member in pair] == before
