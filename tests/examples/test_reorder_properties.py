"""The reorder buffer on seeded random traffic, against a sort and against a ledger."""

import math
import random
from collections import Counter

import pytest

from examples.scene import Clock, Reader, Topic, lane, name_of, record, source_headers
from reorder import Bookmark, Limits, ReorderBuffer, by_event_time, by_source_offset

GRACE = 1.0
EVENTS = 150
ORDERS = {
    "event time": by_event_time(GRACE),
    "source offset": by_source_offset(GRACE),
    "source offset, ordered lanes": by_source_offset(GRACE, slack=0),
}


def traffic(rng, order, delay):
    """Events numbered by their times, each written up to `delay` late. Some lanes stay idle."""
    topic = Topic(rng, rng.randint(1, 5))
    busy = rng.sample(range(len(topic.logs)), rng.randint(1, len(topic.logs)))
    keys, writes, lane_time, time_ms = rng.choice([1, 5, 100]), [], {}, 0
    for number in range(EVENTS):
        time_ms += rng.choice([1, 5, 40, 40, 1500])
        key, partition = rng.randrange(keys), rng.choice(busy)
        at = time_ms / 1000 + rng.random() * delay
        if order.slack == 0:
            at = lane_time[partition] = max(at, lane_time.get(partition, 0))
        parts = (b"%d" % key, bytes(rng.choice([0, 3000])), source_headers(key % 3, number))
        writes.append((at, record(partition, 0, time_ms, *parts)))
    for at, each in sorted(writes, key=lambda write: write[0]):
        topic.append(at, each)
    return topic


def each_seed(scene, *arguments):
    for seed in range(60):
        try:
            scene(random.Random(seed), *arguments)
        except AssertionError as error:
            error.add_note(f"seed {seed}")
            raise


def steps_of_one_reader(rng, topic, order, limits):
    """Yields the buffer and what it released, until it has released everything unforced."""
    clock = Clock()
    reader = Reader(rng, topic, ReorderBuffer(order, limits, clock))
    for partition in range(len(topic.logs)):
        reader.buffer.assign(lane(partition))
        reader.positions[partition] = 0
    released = 0
    while released < EVENTS:
        clock.now += rng.choice([0, 0.01, 0.3, 3])
        assert clock.now < 2000, "the buffer is stuck"
        events = reader.step(clock.now)
        released += len(events)
        yield reader.buffer, events


def by_key(records):
    grouped = {}
    for each in records:
        grouped.setdefault(each.key, []).append(each.timestamp)
    return grouped


def sorts(rng, order):
    topic = traffic(rng, order, delay=GRACE)
    events = [e for _, some in steps_of_one_reader(rng, topic, order, Limits()) for e in some]
    expected = sorted(topic.records(), key=lambda each: each.timestamp)
    assert by_key(event.record for event in events) == by_key(expected)
    assert not any(event.late or event.early for event in events)


@pytest.mark.parametrize("order", ORDERS.values(), ids=ORDERS)
def test_disorder_within_the_grace_comes_out_as_a_sort_would_have_it(order):
    each_seed(sorts, order)


def flags(rng, order, seen):
    topic = traffic(rng, order, delay=20 * GRACE)
    limits = Limits(rng.choice([1, 10, 1000]), rng.choice([8000, 50_000, 1 << 20]))
    events, highest = [], {}
    for buffer, some in steps_of_one_reader(rng, topic, order, limits):
        events += some
        assert buffer.held_events <= limits.events
        assert buffer.held_bytes <= limits.bytes
        assert buffer.known_keys <= limits.keys
    assert sorted(name_of(e.record) for e in events) == sorted(map(name_of, topic.records()))
    remembers_all = len(by_key(topic.records())) <= limits.keys
    for event in events:
        key, time_ms = event.record.key, event.record.timestamp
        behind = time_ms < highest.get(key, 0)
        assert event.late == behind if remembers_all else event.late >= behind
        highest[key] = max(time_ms, highest.get(key, 0))
        seen.update(late=event.late, early=event.early, forgetful=behind and not remembers_all)


@pytest.mark.parametrize("order", ORDERS.values(), ids=ORDERS)
def test_beyond_grace_and_limits_nothing_is_dropped_and_all_disorder_is_flagged(order):
    seen = Counter()
    each_seed(flags, order, seen)
    assert min(seen["late"], seen["early"], seen["forgetful"]) > 100


class Group:
    """Three members that finish events out of turn, and whose commits are all checked."""

    def __init__(self, rng, order):
        self.rng, self.clock = rng, Clock()
        self.topic = traffic(rng, order, delay=3 * GRACE)
        limits = Limits(events=rng.choice([5, 1000]))
        buffers = [ReorderBuffer(order, limits, self.clock) for _ in range(3)]
        self.working = {Reader(rng, self.topic, buffer): [] for buffer in buffers}
        self.commits, self.finished = {}, Counter()
        for partition in range(len(self.topic.logs)):
            self.assign(partition)

    def assign(self, partition):
        member, commit = self.rng.choice(list(self.working)), self.commits.get(partition)
        member.buffer.assign(lane(partition), Bookmark.from_commit(commit) if commit else None)
        member.positions[partition] = commit.offset if commit else 0

    def finish(self, member, share):
        self.rng.shuffle(working := self.working[member])
        for _ in range(math.ceil(len(working) * share)):
            member.buffer.done(event := working.pop())
            self.finished[name_of(event.record)] += 1

    def commit(self, bookmarks):
        for (_, partition), bookmark in bookmarks.items():
            commit = self.commits[partition] = bookmark.to_commit()
            passed = [e for _, e in self.topic.logs[partition] if e.offset < commit.offset]
            assert all(self.finished[name_of(each)] for each in passed)

    def revoke(self, member, partition):
        self.finish(member, 1)
        self.commit(member.buffer.revoke([lane(partition)]))

    def lose(self, member, partition):
        member.buffer.revoke([lane(partition)])
        self.working[member] = [e for e in self.working[member] if e.record.partition != partition]

    def run(self, take_away):
        ends = {n: end for n in range(len(self.topic.logs)) if (end := self.topic.end(n, math.inf))}
        while ends != {n: commit.offset for n, commit in self.commits.items() if commit.offset}:
            self.clock.now += self.rng.choice([0, 0.1, 1])
            assert self.clock.now < 2000, "the commits are stuck"
            member = self.rng.choice(list(self.working))
            self.working[member] += member.step(self.clock.now)
            self.finish(member, self.rng.choice([0, 0.3, 1]))
            if self.rng.random() < 0.3:
                self.commit(member.buffer.bookmarks())
            if member.positions and self.rng.random() < 0.05:
                partition = self.rng.choice(sorted(member.positions))
                take_away(self, member, partition)
                del member.positions[partition]
                self.assign(partition)
        return self.finished


@pytest.mark.parametrize("order", ORDERS.values(), ids=ORDERS)
def test_through_revocations_each_event_is_finished_exactly_once(order):
    def scene(rng):
        assert list(Group(rng, order).run(Group.revoke).values()) == [1] * EVENTS

    each_seed(scene)


@pytest.mark.parametrize("order", ORDERS.values(), ids=ORDERS)
def test_through_lost_partitions_each_event_is_finished_at_least_once(order):
    def scene(rng):
        assert len(Group(rng, order).run(Group.lose)) == EVENTS

    each_seed(scene)
