"""The reorder buffer's rules, one scene each."""

import random
import tracemalloc

import pytest
from kafka import OffsetAndMetadata

from examples.scene import buffer_of, lane, record, source_headers, times
from reorder import Bookmark, Limits, by_event_time, by_source_offset
from reorder.bookmark import MAX_NOTE_LENGTH
from reorder.buffer import MAX_STREAMS


def feed(buffer, *records):
    return [event for each in records for event in buffer.add(each)] + buffer.release()


def read_to_end(buffer, clock, partition, end):
    buffer.note_end(lane(partition), end, clock.now)
    buffer.note_position(lane(partition), end)


def test_an_event_waits_until_every_partition_is_a_grace_ahead():
    buffer, _ = buffer_of(by_event_time(grace=1), lanes=2)
    assert feed(buffer, record(0, 0, 500), record(0, 1, 100), record(0, 2, 9000)) == []
    assert times(feed(buffer, record(1, 0, 1499))) == [100]
    assert times(feed(buffer, record(1, 1, 1500))) == [500]


def test_an_idle_partition_holds_events_for_the_grace_and_no_longer():
    buffer, clock = buffer_of(by_event_time(grace=1), lanes=2)
    feed(buffer, record(0, 0, 100), record(0, 1, 9000))
    clock.now = 0.9
    read_to_end(buffer, clock, 1, 0)
    assert (buffer.is_overdue(), buffer.release()) == (False, [])
    clock.now = 1.0
    read_to_end(buffer, clock, 1, 0)
    assert (buffer.is_overdue(), times(buffer.release())) == (True, [100])


def test_a_partition_that_has_not_been_fetched_is_not_idle():
    buffer, clock = buffer_of(by_event_time(grace=1), lanes=2)
    feed(buffer, record(0, 0, 100), record(0, 1, 9000))
    clock.now = 3600
    assert buffer.release() == []
    buffer.note_end(lane(1), 1, clock.now)
    buffer.note_position(lane(1), 0)
    assert buffer.release() == []
    assert times(feed(buffer, record(1, 0, 50))) == [50, 100]


def test_a_partition_that_is_never_read_to_its_very_end_lets_events_go():
    buffer, clock = buffer_of(by_source_offset(grace=1), lanes=2)
    feed(buffer, record(0, 0, 7, headers=source_headers(0, 0)))
    clock.now = 1
    read_to_end(buffer, clock, 0, 1)
    released = []
    for offset in range(3):
        buffer.note_end(lane(1), offset + 3, clock.now)
        released += feed(buffer, record(1, offset, 8, headers=source_headers(1, offset)))
    assert times(released) == [7]


def test_only_an_event_behind_its_own_key_is_late():
    buffer, _ = buffer_of(by_event_time(grace=0), lanes=1)
    feed(buffer, record(0, 0, 500, b"a"), record(0, 1, 500, None))
    behind = [record(0, 2, 1, b"a"), record(0, 3, 2, b"b"), record(0, 4, 3, None)]
    events = feed(buffer, *behind, record(0, 5, 500, b"a"))
    assert [event.late for event in events] == [True, False, False, False]


def test_one_time_far_in_the_future_spoils_no_other_key():
    buffer, clock = buffer_of(by_event_time(grace=1), lanes=1, limits=Limits(bytes=64_000))
    feed(buffer, record(0, 0, 10**15, b"wrong clock"))
    clock.now = 1
    read_to_end(buffer, clock, 0, 1)
    assert times(buffer.release()) == [10**15]
    swapped = [record(0, n + 1, (n ^ 1) * 100, b"%d" % (n // 2)) for n in range(400)]
    events = [event for each in swapped for event in feed(buffer, each)]
    assert times(events) == [n * 100 for n in range(390)]
    assert not any(event.late for event in events)


def test_a_limit_releases_the_first_event_in_order_and_says_so():
    buffer, _ = buffer_of(by_event_time(grace=60), lanes=1, limits=Limits(events=2))
    events = feed(buffer, record(0, 0, 3), record(0, 1, 1), record(0, 2, 2))
    assert [(event.record.timestamp, event.early) for event in events] == [(1, True)]


def test_an_event_larger_than_the_limit_gets_through():
    buffer, _ = buffer_of(by_event_time(grace=60), lanes=1, limits=Limits(bytes=10_000))
    assert times(feed(buffer, record(0, 0, 1), record(0, 1, 2, value=bytes(20_000)))) == [1, 2]


@pytest.mark.parametrize(("key_size", "value_size"), [(8, 0), (2000, 10), (8, 5000)])
def test_the_memory_in_use_stays_within_the_limit(key_size, value_size):
    limit = 1 << 20
    tracemalloc.start()
    try:
        buffer, _ = buffer_of(by_source_offset(grace=60), lanes=4, limits=Limits(bytes=limit))
        for n in range(4000):
            key, headers = (b"%d" % n).ljust(key_size), source_headers(n % 3, n)
            for event in buffer.add(record(n % 4, n, 10**12 + n, key, bytes(value_size), headers)):
                buffer.done(event)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert limit / 2 < peak < limit


def test_a_commit_passes_neither_a_held_nor_an_unfinished_event():
    buffer, _ = buffer_of(by_event_time(grace=1), lanes=1)
    first, second = feed(buffer, record(0, 0, 1), record(0, 1, 2), record(0, 2, 5000))
    buffer.done(second)
    assert buffer.bookmarks() == {lane(0): Bookmark((0, 2), 3)}
    buffer.done(first)
    assert buffer.bookmarks() == {lane(0): Bookmark((2,), 3)}


def test_finishing_an_event_from_before_a_rebalance_does_not_finish_its_repeat():
    buffer, _ = buffer_of(by_event_time(grace=0), lanes=1)
    [stale] = feed(buffer, record(0, 0, 1))
    buffer.assign(lane(0), buffer.revoke([lane(0)])[lane(0)])
    assert times(feed(buffer, record(0, 0, 1))) == [1]
    buffer.done(stale)
    assert buffer.bookmarks()[lane(0)].offset == 0


def test_an_inherited_offset_that_retention_took_does_not_hold_commits_back():
    buffer, _ = buffer_of(by_event_time(grace=0), lanes=0)
    buffer.assign(lane(0), Bookmark((3, 8), 10))
    assert feed(buffer, record(0, 6, 1)) == []
    assert buffer.bookmarks() == {lane(0): Bookmark((8,), 10)}


def test_nothing_is_skipped_in_a_log_that_was_cut_back():
    buffer, _ = buffer_of(by_event_time(grace=0), lanes=0)
    buffer.assign(lane(0), Bookmark((3,), 10))
    assert times(feed(buffer, *(record(0, n, n) for n in range(6)))) == list(range(6))


def test_a_long_note_is_cut_and_still_calls_nothing_done_that_is_not():
    unfinished = tuple(sorted(random.Random(1).sample(range(10**6), 50_000)))
    commit = Bookmark(unfinished, 10**6).to_commit()
    read = Bookmark.from_commit(commit)
    assert len(commit.metadata) <= MAX_NOTE_LENGTH
    assert 1000 < len(read.unfinished) < len(unfinished)
    assert (*read.unfinished, read.end) == unfinished[: len(read.unfinished) + 1]


def test_a_note_in_the_first_format_is_understood():
    commit = OffsetAndMetadata(3, "reorder1:eJwzVjBVMAIAApUA2w==")
    assert Bookmark.from_commit(commit) == Bookmark((3, 8), 10)


@pytest.mark.parametrize(
    "note", [None, "", "mine", "reorder1:", "reorder1:é", Bookmark((5,), 9).to_commit().metadata]
)
def test_a_foreign_broken_or_outdated_note_is_ignored(note):
    assert Bookmark.from_commit(OffsetAndMetadata(2, note)) == Bookmark((), 2)


@pytest.mark.parametrize("headers", [[], [("carril.source.partition", b"-1")]])
def test_a_record_without_source_headers_is_named_and_not_passed(headers):
    buffer, _ = buffer_of(by_source_offset(grace=1), lanes=1)
    with pytest.raises(ValueError, match=r"offset 4 of events-0 .* carril.source.partition"):
        buffer.add(record(0, 4, 0, headers=headers))
    assert buffer.bookmarks() == {}


def test_streams_are_bounded():
    buffer, _ = buffer_of(by_source_offset(grace=1), lanes=1)
    feed(buffer, *(record(0, n, 0, headers=source_headers(n, 0)) for n in range(MAX_STREAMS)))
    with pytest.raises(ValueError, match="more than 4096 streams"):
        buffer.add(record(0, MAX_STREAMS, 0, headers=source_headers(MAX_STREAMS, 0)))


@pytest.mark.parametrize(
    "make", [lambda: Limits(events=0), lambda: Limits(bytes=100), lambda: by_event_time(-1)]
)
def test_senseless_settings_are_refused(make):
    with pytest.raises(ValueError, match="must"):
        make()
