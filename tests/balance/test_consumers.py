"""Real clients are relieved of load, safely and with an explanation. Timings are shortened."""

from contextlib import ExitStack

import confluent_kafka
import pytest

from balance.consumers.group import KINDS, PARTITIONS, Group
from harness.admin import Admin, Resource
from harness.client import ok

# One member can handle one hot partition of 60 records/s, but not two.
PACES = [100] * 4
RATE = 240
NODE = {
    "carril.assignment.min.lag.ms": 500,
    "group.initial.rebalance.delay.ms": 500,
    "group.consumer.heartbeat.interval.ms": 500,
    "group.consumer.min.heartbeat.interval.ms": 500,
    "offsets.topic.num.partitions": 2,
}


@pytest.fixture
def start(nodes, request):
    def start(kind, assignment="auto"):
        group = groups.enter_context(Group(nodes.start(settings=NODE), RATE))
        # A busy machine may hold a member up, and nothing must move before the test begins.
        group.configure("off")
        settings = {**KINDS[kind].settings, "auto.commit.interval.ms": 250, "max.poll.records": 20}
        if "group.protocol" not in settings:
            settings["heartbeat.interval.ms"] = 250
        group.start(KINDS[kind].command(request), PACES, settings)
        hot = group.ledger.owned_by(0)
        group.heat(hot)
        group.configure(assignment)
        return group, hot

    with ExitStack() as groups:
        yield start


def wait_until_relieved(group, hot):
    group.wait("the hot partitions to be parted", lambda: group.are_apart(hot))
    return group.wait("the plan in the history", lambda: group.history("move"))[0]


def check_nothing_went_wrong(group):
    """The ledger has checked each event for a skipped record and for a second owner."""
    group.finish()
    assert group.failed_commits() == []
    assert group.ledger.losses == 0


@pytest.mark.parametrize(
    ("kind", "assignment"),
    [
        ("kafka-python", "auto"),
        ("confluent-kafka", "auto"),
        ("confluent-kafka-consumer", "auto"),
        ("java", "auto"),
        ("java-consumer", "auto"),
        ("aiokafka", "load"),
    ],
)
def test_a_hot_member_is_relieved(start, kind, assignment):
    group, hot = start(kind, assignment)
    plan = wait_until_relieved(group, hot)

    assert plan["cause"] == "overloaded"
    assert "records/s" in plan["reason"]
    assert {move["partition"] for move in plan["moves"]} & set(hot)
    assert all(move["kind"] == "consumer" and move["reason"] for move in plan["moves"])
    logged = [event for event in group.node.events() if event.get("group") == group.name]
    assert {move["to"] for move in plan["moves"]} <= {event.get("to") for event in logged}
    check_nothing_went_wrong(group)


def test_a_range_group_is_advised_until_it_opts_in_and_is_let_go_when_it_opts_out(start):
    group, hot = start("kafka-python-range")
    advice = group.wait("advice", lambda: group.history("advise"))[0]
    assert advice["cause"] == "not_covered"
    assert "carril.assignment=load" in advice["reason"]
    assert advice["moves"]
    assert not group.status()["covered"]
    assert group.measured(advice)["measured"] > advice["effect"]["before"]
    assert group.ledger.handovers == []

    group.configure("load")
    wait_until_relieved(group, hot)
    check_nothing_went_wrong(group)

    group.configure("off")
    group.wait("the group to be forgotten", lambda: group.status() is None)
    ranges = [list(range(first, first + 3)) for first in range(0, PARTITIONS, 3)]
    with Admin(group.node.address) as admin:
        admin.create_topic("other")
    config = {"bootstrap.servers": group.node.address, "group.id": group.name}
    with confluent_kafka.Consumer(config) as newcomer:
        newcomer.subscribe(["other"])

        def has_ranges():
            newcomer.poll(0)
            return sorted(map(group.ledger.owned_by, range(4))) == ranges

        group.wait("ranges", has_ranges)


def test_nothing_moves_while_the_balancer_is_paused(start):
    def set_paused(is_paused):
        with Admin(group.node.address) as admin:
            ok(admin.try_configure(Resource.BROKER, "", {"carril.balance.paused": is_paused}))

    def plans_only(cause):
        status = group.status()
        return status and status["decision"]["cause"] == cause and status["decision"]["moves"]

    group, hot = start("confluent-kafka", "advise")
    group.wait("advice", lambda: plans_only("advise_only"))
    set_paused("true")
    group.configure("auto")
    group.wait("a paused plan", lambda: plans_only("paused"))
    busiest = max(group.status()["members"], key=lambda member: member["lag_records"])
    assert (busiest["client_id"], busiest["partitions"]) == ("member0", 3)
    assert busiest["arrivals_per_s"] > busiest["consumed_per_s"] > 0
    assert (group.ledger.handovers, group.history("move")) == ([], [])

    set_paused("false")
    wait_until_relieved(group, hot)


@pytest.mark.parametrize("kind", ["confluent-kafka", "confluent-kafka-consumer"])
def test_moves_outlive_their_coordinator_and_the_next_one_measures_them(start, kind):
    group, hot = start(kind)
    plan = wait_until_relieved(group, hot)
    # What is left is so little that no further move can be called for.
    group.traffic.rates = [2] * PARTITIONS
    group.node.kill()
    group.node.start()

    effect = group.measured(plan)
    assert effect["measured"] < effect["before"]
    assert group.are_apart(hot)
    group.finish()
