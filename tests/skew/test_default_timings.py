"""Skewed load on clients at their default timings. Each test prints its figures; see them with -rP.

Times are only printed: `make bench-skew` judges them. A starved consumer is a slow one, though, so
on an overloaded machine there can be more moves than these tests allow.
"""

import time
from contextlib import ExitStack

import pytest

from balance.consumers.group import KINDS, PARTITIONS, Group

pytestmark = pytest.mark.timeout(420)
RATE = 1000
PACE = 400
SETTLING = 120
SAMPLING = 20


@pytest.fixture
def start(nodes, request):
    def start(name, paces=(PACE,) * 4):
        group, kind = groups.enter_context(Group(nodes.start(), RATE)), KINDS[name]
        group.start(kind.command(request), paces, kind.settings)
        return group

    with ExitStack() as groups:
        yield start


def watch(group, seconds):
    """Lets time pass. Returns the backlog at each second."""
    backlogs, began = [], time.time()
    while len(backlogs) < seconds:
        time.sleep(max(0, began + len(backlogs) + 1 - time.time()))
        backlogs.append(group.backlog())
    return backlogs


def check_is_cured(group, most_moves):
    """Reports on the two minutes from now and the time after, and demands a safe recovery."""
    shift = time.time()
    backlogs = watch(group, SETTLING + SAMPLING)
    group.wait("the backlog to go", lambda: group.backlog() < RATE / 2)
    group.finish()
    moves, history = group.ledger.handovers, group.history()
    assert moves, history
    p99 = group.ledger.p99(shift + SETTLING, shift + SETTLING + SAMPLING)
    cleared = 1 + max(second for second, backlog in enumerate(backlogs) if backlog > RATE / 2)
    print(
        f"first plan after {group.history('move')[0]['time_ms'] / 1000 - shift:.1f} s, "
        f"first move after {moves[0].at - shift:.1f} s, {len(moves)} moves, "
        f"backlog at most {max(backlogs)}, gone after {cleared} s, then p99 {p99:.3f} s, "
        f"{group.ledger.redelivered} records redelivered"
    )
    for decision in history:
        print(decision["cause"], decision["reason"], decision["effect"])

    assert len(moves) <= most_moves
    assert (group.failed_commits(), group.ledger.losses) == ([], 0)
    effect = group.history("move")[0]["effect"]
    assert effect["measured"] < effect["before"]


@pytest.mark.parametrize(
    "kind", ["kafka-python", "confluent-kafka", "confluent-kafka-consumer", "java", "java-consumer"]
)
def test_three_quarters_of_the_traffic_shift_to_one_member(start, kind):
    group = start(kind)
    watch(group, 15)
    assert (group.history(), group.ledger.handovers) == ([], [])

    group.heat(group.ledger.owned_by(0))
    check_is_cured(group, most_moves=8)


def test_a_member_that_is_three_times_slower_keeps_one_partition(start):
    group = start("kafka-python", paces=[PACE / 3, PACE, PACE, PACE])
    check_is_cured(group, most_moves=2)
    assert len(group.ledger.owned_by(0)) == 1


def test_a_key_that_exceeds_any_member_is_isolated_and_named_as_the_cause(start):
    group = start("confluent-kafka")
    hot = group.ledger.owned_by(0)[0]
    group.traffic.keys[hot] = b"customer-42"
    group.heat([hot], share=0.6)

    verdict = group.wait("an abstention", lambda: group.history("abstain"), timeout=180)[0]
    print(verdict["reason"])
    assert verdict["cause"] == "hot_key"
    assert "only spreading the key will help" in verdict["reason"]
    assert "customer-42" not in f"{group.history()} {group.node.log()}"
    assert (group.ledger.owned_by(0), len(group.ledger.owners)) == ([hot], PARTITIONS)
    assert len(group.ledger.handovers) == 2


def test_short_bursts_move_nothing(start):
    group = start("confluent-kafka")
    even = group.traffic.rates
    for _ in range(3):
        group.heat(group.ledger.owned_by(0))
        watch(group, 8)
        group.traffic.rates = even
        watch(group, 32)
    assert (group.history(), group.ledger.handovers) == ([], [])
