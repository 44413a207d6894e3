"""Decides when an event is released. It does no I/O, and is given its clock."""

import hashlib
import heapq
import itertools
import math
from collections import OrderedDict, deque
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from kafka import TopicPartition
from kafka.consumer.fetcher import ConsumerRecord

from .bookmark import Bookmark
from .order import Order

# What CPython spends on an event beyond its payload, on each of its headers, and on a known key.
EVENT_BYTES = 1000
HEADER_BYTES = 200
KEY_BYTES = 250
MAX_STREAMS = 4096


@dataclass(frozen=True)
class Limits:
    events: int = 100_000
    bytes: int = 128 << 20

    def __post_init__(self) -> None:
        if self.events < 1 or self.keys < 1:
            raise ValueError(f"the limits must allow 1 event and {8 * KEY_BYTES} bytes or more")

    @property
    def keys(self) -> int:
        """An eighth of the bytes is set aside for remembering keys."""
        return self.bytes // 8 // KEY_BYTES


class Event(NamedTuple):
    record: ConsumerRecord
    # An event that should follow this one, of the same key, has been released already.
    late: bool
    # A limit or `flush` released it before the watermark had passed.
    early: bool
    ticket: int


class _Lane:
    """One assigned partition: how far it has been read, and what of that is unfinished."""

    def __init__(self, start: Bookmark | None) -> None:
        self.unfinished: dict[int, int] = {}  # offsets, by ticket
        self.latest: dict[Hashable, int] = {}  # ranks, by stream
        # Everything that was written to the partition before this time has been read.
        self.complete_at = -math.inf
        self._goal: tuple[int, float] | None = None
        self._position = start.offset if start else None
        self._inherited = deque(start.unfinished if start else ())
        self._inherited_end = start.end if start else 0

    def read(self, offset: int) -> bool:
        """Moves past the offset, and tells whether the previous owner left it to be done."""
        self.move_to(offset)
        wanted = offset >= self._inherited_end or self._inherited_next() == offset
        self.move_to(offset + 1)
        return wanted

    def move_to(self, position: int) -> None:
        if self._position is not None and position < self._position:
            # The log was cut back, so the same offsets may name other records now.
            self._inherited.clear()
            self._inherited_end = 0
        self._position = position
        while self._inherited_next() < position:
            self._inherited.popleft()
        if self._goal and position >= self._goal[0]:
            self.complete_at, self._goal = self._goal[1], None

    def aim_at(self, end: int, asked_at: float) -> None:
        # A busy partition would never reach a goal that kept moving away.
        if self._goal is None or end <= self._goal[0]:
            self._goal = (end, asked_at)

    def bookmark(self) -> Bookmark | None:
        if self._position is None:
            return None
        own = {offset for offset in self.unfinished.values() if offset < self._position}
        return Bookmark((*sorted(own), *self._inherited), max(self._position, self._inherited_end))

    def _inherited_next(self) -> float:
        return self._inherited[0] if self._inherited else math.inf


class _Held(NamedTuple):
    rank: int
    ticket: int
    key: bytes | None
    size: int
    record: ConsumerRecord


class _Stream:
    """The held events whose ranks can be compared, and the highest rank released for each key."""

    def __init__(self) -> None:
        self.heap: list[_Held] = []
        self.arrivals: OrderedDict[int, float] = OrderedDict()  # times, by ticket
        self.released: dict[bytes, int] = {}
        # Stands in for the keys that were forgotten, so that no late event goes unflagged.
        self.floor = -math.inf

    def waiting_since(self) -> float:
        return next(iter(self.arrivals.values()), math.inf)

    def forget_older_keys(self) -> None:
        ranks = sorted(self.released.values())
        if ranks:
            self.floor = ranks[len(ranks) // 2]
            self.released = {key: rank for key, rank in self.released.items() if rank > self.floor}


class ReorderBuffer:
    """Holds an event until no partition can still bring one that belongs before it.

    A partition is past an event when its latest rank is `slack` ahead, or when it has been read up
    to the end that it had `grace` after the event arrived. Silence alone proves nothing.
    """

    def __init__(self, order: Order, limits: Limits, clock: Callable[[], float]) -> None:
        self._order, self._limits, self._clock = order, limits, clock
        self._lanes: dict[TopicPartition, _Lane] = {}
        self._streams: dict[Hashable, _Stream] = {}
        self._tickets = itertools.count()
        self.held_events = self.held_bytes = self.known_keys = 0

    def assign(self, partition: TopicPartition, start: Bookmark | None = None) -> None:
        self._lanes[partition] = _Lane(start)

    def revoke(self, partitions: Iterable[TopicPartition]) -> dict[TopicPartition, Bookmark]:
        """Drops the partitions' held events. The bookmarks make the next owner read them again."""
        gone = set(partitions)
        bookmarks = {each: mark for each, mark in self.bookmarks().items() if each in gone}
        self._lanes = {each: lane for each, lane in self._lanes.items() if each not in gone}
        for stream in self._streams.values():
            for held in stream.heap:
                if _partition_of(held.record) in gone:
                    self._let_go(stream, held)
            stream.heap = sorted(held for held in stream.heap if held.ticket in stream.arrivals)
        return bookmarks

    def add(self, record: ConsumerRecord) -> list[Event]:
        """Takes a partition's next record, and returns the events that had to make room for it."""
        lane, place = self._lanes[_partition_of(record)], self._order.place(record)
        held = _Held(place.rank, next(self._tickets), _digest(place.key), _size_of(record), record)
        stream = self._stream(place.stream)
        lane.latest[place.stream] = place.rank
        if lane.read(record.offset):
            lane.unfinished[held.ticket] = record.offset
            self._hold(stream, held)
        return self._make_room()

    def note_end(self, partition: TopicPartition, end: int, asked_at: float) -> None:
        """Takes the partition's end offset, and the clock's reading from before it was asked."""
        self._lanes[partition].aim_at(end, asked_at)

    def note_position(self, partition: TopicPartition, position: int) -> None:
        """All records below `position` have been added. Offsets have gaps, so add cannot tell."""
        self._lanes[partition].move_to(position)

    def is_overdue(self) -> bool:
        """Whether an event has had its grace, so that news of the ends could release it."""
        cutoff = self._clock() - self._order.grace
        return any(stream.waiting_since() <= cutoff for stream in self._streams.values())

    def release(self) -> list[Event]:
        events = []
        for name, stream in self._streams.items():
            while stream.heap and self._all_are_past(name, stream):
                events.append(self._pop(stream))
        return events

    def flush(self) -> list[Event]:
        events = self.release()
        for stream in self._streams.values():
            events += [self._pop(stream)._replace(early=True) for _ in range(len(stream.heap))]
        return events

    def done(self, event: Event) -> None:
        if lane := self._lanes.get(_partition_of(event.record)):
            lane.unfinished.pop(event.ticket, None)

    def in_progress(self) -> int:
        """How many events are released and not done."""
        return sum(len(lane.unfinished) for lane in self._lanes.values()) - self.held_events

    def bookmarks(self) -> dict[TopicPartition, Bookmark]:
        return {each: mark for each, lane in self._lanes.items() if (mark := lane.bookmark())}

    def _stream(self, name: Hashable) -> _Stream:
        if name not in self._streams:
            if len(self._streams) >= MAX_STREAMS:
                raise ValueError(f"the events belong to more than {MAX_STREAMS} streams")
            self._streams[name] = _Stream()
        return self._streams[name]

    def _all_are_past(self, name: Hashable, stream: _Stream) -> bool:
        # What sorts before the event that has waited longest need wait no longer than that one.
        due = stream.waiting_since() + self._order.grace
        rank = stream.heap[0].rank + self._order.slack
        return all(
            lane.complete_at >= due or lane.latest.get(name, -math.inf) >= rank
            for lane in self._lanes.values()
        )

    def _make_room(self) -> list[Event]:
        events = self.release() if self._is_overfull() else []
        while self._is_overfull():
            stream = min(self._streams.values(), key=_Stream.waiting_since)
            events.append(self._pop(stream)._replace(early=True))
        return events

    def _is_overfull(self) -> bool:
        room = self._limits.bytes - self._limits.keys * KEY_BYTES
        return self.held_events > self._limits.events or self.held_bytes > room

    def _hold(self, stream: _Stream, held: _Held) -> None:
        heapq.heappush(stream.heap, held)
        stream.arrivals[held.ticket] = self._clock()
        self.held_events += 1
        self.held_bytes += held.size

    def _let_go(self, stream: _Stream, held: _Held) -> None:
        del stream.arrivals[held.ticket]
        self.held_events -= 1
        self.held_bytes -= held.size

    def _pop(self, stream: _Stream) -> Event:
        held = heapq.heappop(stream.heap)
        self._let_go(stream, held)
        late = held.key is not None and held.rank < stream.released.get(held.key, stream.floor)
        if held.key is not None and not late:
            self._remember(stream, held.key, held.rank)
        return Event(held.record, late, early=False, ticket=held.ticket)

    def _remember(self, stream: _Stream, key: bytes, rank: int) -> None:
        self.known_keys += key not in stream.released
        stream.released[key] = rank
        if self.known_keys > self._limits.keys:
            for each in self._streams.values():
                each.forget_older_keys()
            self.known_keys = sum(len(each.released) for each in self._streams.values())


def _partition_of(record: ConsumerRecord) -> TopicPartition:
    return TopicPartition(record.topic, record.partition)


def _digest(key: bytes | None) -> bytes | None:
    """A long key then costs no more to remember than a short one."""
    return None if key is None else hashlib.blake2b(key, digest_size=16).digest()


def _size_of(record: ConsumerRecord) -> int:
    parts = (record.serialized_key_size, record.serialized_value_size)
    payload: int = sum(max(size, 0) for size in (*parts, record.serialized_header_size))
    return payload + EVENT_BYTES + HEADER_BYTES * len(record.headers)
