"""The reordering consumer against a real node."""

import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest
from kafka import KafkaProducer
from kafka.coordinator.assignors.cooperative_sticky import CooperativeStickyAssignor
from kafka.coordinator.assignors.range import RangePartitionAssignor

from examples.scene import KEEP_FOREVER, source_headers, times
from harness.wait import PATIENCE, wait_for, wait_until_equal
from reorder import Limits, ReorderingConsumer, by_event_time, by_source_offset

# Longer than any test, so that only later events release earlier ones.
HOUR = 3600
HOUR_MS = HOUR * 1000


@pytest.fixture
def send(node, client, name):
    """Creates a topic of four partitions, and writes (partition, time) pairs to it."""
    client.create_topic(name, 4, KEEP_FOREVER)
    with closing(KafkaProducer(bootstrap_servers=node.address)) as producer:

        def write(events, headers=None):
            sent = [producer.send(name, b"", b"%d" % n, headers, n, at) for n, at in events]
            for each in sent:
                each.get(30)

        yield write


@pytest.fixture
def join(node, name, send):
    with ExitStack() as closers:

        def member(order, **config):
            config |= {"bootstrap_servers": node.address, "heartbeat_interval_ms": 200}
            consumer = ReorderingConsumer(name, order=order, group_id=name, **config)
            return closers.enter_context(closing(consumer))

        yield member


def take(consumer, count):
    """Does not pause between polls, since a poll may bring a single record."""
    events, deadline = [], time.monotonic() + PATIENCE
    while len(events) < count:
        assert time.monotonic() < deadline, f"only {len(events)} of {count} events came"
        events += consumer.poll()
    return events


def poll_until(what, consumer, condition):
    """Demands that nothing is released meanwhile."""

    def probe():
        assert consumer.poll() == []
        return condition()

    wait_for(what, probe)


def test_a_backlog_comes_out_sorted_in_spite_of_small_fetches_and_an_idle_partition(send, join):
    for start in range(0, 300, 30):
        send([(n % 3, 1000 + n) for n in range(start, start + 30)])
    order = by_event_time(grace=0, key=lambda _: b"one key")
    consumer = join(order, max_poll_records=7, max_partition_fetch_bytes=1)
    events = take(consumer, 300)
    assert times(events) == list(range(1000, 1300))
    assert not any(event.late or event.early for event in events)

    send([(3, 5)])
    assert [(event.record.timestamp, event.late) for event in take(consumer, 1)] == [(5, True)]


def test_commits_wait_for_done_and_a_successor_repeats_only_the_rest(send, join, client, name):
    send([(0, at) for at in range(1, 6)])
    first = join(by_event_time(grace=0))
    for event in take(first, 5):
        if event.record.offset not in (1, 3):
            first.done(event)
    poll_until("a commit", first, lambda: client.committed(name, name) == 1)
    first.close()

    send([(0, 6)])
    assert [event.record.offset for event in take(join(by_event_time(grace=0)), 3)] == [1, 3, 5]


def test_fetching_stops_while_too_much_is_unfinished(send, join):
    send([(0, at) for at in range(1, 31)])
    consumer = join(by_event_time(grace=0), limits=Limits(events=5), max_poll_records=5)
    events = take(consumer, 5) + [event for _ in range(10) for event in consumer.poll(20)]
    # Under the limit of unfinished events, it may hold as many again and fetch once more.
    assert len(events) + consumer.held_events < 15
    unfinished = events
    while len(events) < 30:
        for event in unfinished:
            consumer.done(event)
        events = events + (unfinished := take(consumer, 1))
    assert times(events) == list(range(1, 31))


def test_a_record_that_cannot_be_placed_stops_the_consumer_at_that_record(send, join, client, name):
    send([(0, 1)], source_headers(0, 0))
    send([(0, 2)])
    send([(0, 3)], source_headers(0, 1))
    consumer = join(by_source_offset(grace=HOUR))
    for _ in range(2):
        with pytest.raises(ValueError, match=f"offset 1 of {name}-0"):
            take(consumer, 1)
    for event in consumer.flush():
        consumer.done(event)
    consumer.close()
    assert client.committed(name, name) == 1


@pytest.mark.parametrize("setting", [{"enable_auto_commit": True}, {"key_deserializer": str}])
def test_settings_that_would_break_it_are_refused(join, setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        join(by_event_time(grace=0), **setting)


def test_an_evicted_member_drops_what_it_held_and_commits_nothing(send, join, client, name):
    send([(0, 1), (0, 2)])
    evicted = join(by_event_time(HOUR), max_poll_interval_ms=2000)
    poll_until("two held events", evicted, lambda: evicted.held_events == 2)

    successor = join(by_event_time(grace=0))
    for event in take(successor, 2):
        successor.done(event)
    successor.close()

    send([(0, 3)])
    poll_until("only the new event", evicted, lambda: evicted.held_events == 1)
    assert times(evicted.flush()) == [3]
    assert client.committed(name, name) == 2


class Member:
    """Polls on a thread of its own, and notes each event that it finishes."""

    def __init__(self, consumer, finished):
        self.consumer, self._finished = consumer, finished
        self._stop, self._thread = threading.Event(), ThreadPoolExecutor(1)
        self._running = self._thread.submit(self._run)

    def _run(self):
        with closing(self.consumer):
            while not self._stop.is_set():
                for event in self.consumer.poll():
                    self._finished.append(event)
                    self.consumer.done(event)

    def state(self):
        return len(self.consumer.assignment()), self.consumer.held_events

    def close(self):
        self._stop.set()
        self._thread.shutdown()
        self._running.result()


@pytest.mark.parametrize("assignor", [RangePartitionAssignor, CooperativeStickyAssignor])
def test_members_come_and_go_and_each_event_is_released_once_in_order(send, join, assignor):
    def member():
        consumer = join(by_event_time(HOUR), partition_assignment_strategy=[assignor])
        return closing(Member(consumer, finished))

    def everywhere(moments):
        return [(partition, at) for at in moments for partition in range(4)]

    # The last event releases 1 to 50, which lie among 51 to 100 in each partition.
    finished, last = [], 50 + HOUR_MS
    send(everywhere([*random.Random(7).sample(range(1, 101), 100), last]))
    with ExitStack() as later:
        with member() as first:
            wait_until_equal("finished events", lambda: len(finished), 200)
            second = later.enter_context(member())
            wait_until_equal("the shares", lambda: [first.state(), second.state()], [(2, 102)] * 2)
        wait_until_equal("the survivor's share", second.state, (4, 204))
        assert len(finished) == 200
        send(everywhere([last + HOUR_MS]))
        wait_until_equal("finished events", lambda: len(finished), 404)

    for partition in range(4):
        own = [event for event in finished if event.record.partition == partition]
        assert times(own) == [*range(1, 101), last]
    assert not any(event.late or event.early for event in finished)


def test_closing_in_the_middle_of_a_rebalance_still_commits(send, join, client, name):
    cooperative = {"partition_assignment_strategy": [CooperativeStickyAssignor]}
    send([(partition, 1) for partition in range(4)])
    leaver, repeated = join(by_event_time(grace=0), **cooperative), []
    events = take(leaver, 4)

    def is_rejoining():
        leaver.poll(0)
        return leaver.is_rebalancing()

    with closing(Member(join(by_event_time(grace=0), **cooperative), repeated)):
        wait_for("a rebalance", is_rejoining)
        for event in events:
            leaver.done(event)
        leaver.close()
        assert [client.committed(name, name, partition) for partition in range(4)] == [1] * 4
    assert repeated == []
