"""Made-up partitions and a clock, for driving the reorder buffer without a broker."""

import random
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from kafka import TopicPartition
from kafka.consumer.fetcher import ConsumerRecord

from reorder import Event, Limits, Order, ReorderBuffer

TOPIC = "events"
# Made-up times lie in 1970, and retention would take such records at once.
KEEP_FOREVER = {"retention.ms": -1}


@dataclass
class Clock:
    now: float = 0.0

    def __call__(self) -> float:
        return self.now


def lane(number: int) -> TopicPartition:
    return TopicPartition(TOPIC, number)


def record(
    partition: int,
    offset: int,
    time_ms: int,
    key: bytes | None = b"key",
    value: bytes = b"",
    headers: Sequence[tuple[str, bytes]] = (),
) -> ConsumerRecord:
    header_size = sum(len(name) + len(text) for name, text in headers) or -1
    sizes = (-1 if key is None else len(key), len(value), header_size)
    where = (TOPIC, partition, 0, offset)
    return ConsumerRecord(*where, time_ms, 0, key, value, list(headers), None, *sizes)


def source_headers(partition: int, offset: int) -> list[tuple[str, bytes]]:
    return [
        ("carril.source.partition", b"%d" % partition),
        ("carril.source.offset", b"%d" % offset),
    ]


def buffer_of(
    order: Order, lanes: int, limits: Limits | None = None
) -> tuple[ReorderBuffer, Clock]:
    clock = Clock()
    buffer = ReorderBuffer(order, limits or Limits(), clock)
    for number in range(lanes):
        buffer.assign(lane(number))
    return buffer, clock


def times(events: Iterable[Event]) -> list[int]:
    return [event.record.timestamp for event in events]


def name_of(each: ConsumerRecord) -> tuple[int, int]:
    return each.partition, each.offset


class Topic:
    """Partitions that fill as time passes, with gaps in their offsets as markers leave them."""

    def __init__(self, rng: random.Random, lanes: int) -> None:
        self._rng = rng
        self.logs: list[list[tuple[float, ConsumerRecord]]] = [[] for _ in range(lanes)]

    def append(self, at: float, each: ConsumerRecord) -> None:
        log = self.logs[each.partition]
        offset = (log[-1][1].offset + 1 if log else 0) + self._rng.choice([0, 0, 0, 1])
        log.append((at, each._replace(offset=offset)))

    def records(self) -> list[ConsumerRecord]:
        return [each for log in self.logs for _, each in log]

    def end(self, partition: int, now: float) -> int:
        return max((each.offset + 1 for at, each in self.logs[partition] if at <= now), default=0)

    def fetch(self, partition: int, position: int, now: float) -> list[ConsumerRecord]:
        log = self.logs[partition]
        there = [each for at, each in log if at <= now and each.offset >= position]
        return there[: self._rng.randint(0, 12)]


class Reader:
    """Reads a topic into a buffer in a random order, as a consumer with uneven fetches would."""

    def __init__(self, rng: random.Random, topic: Topic, buffer: ReorderBuffer) -> None:
        self._rng, self._topic, self.buffer = rng, topic, buffer
        self.positions: dict[int, int] = {}

    def step(self, now: float) -> list[Event]:
        events: list[Event] = []
        if not self.positions:
            return events
        partition = self._rng.choice(sorted(self.positions))
        if self._rng.random() < 0.5:
            self.buffer.note_end(lane(partition), self._topic.end(partition, now), now)
        for each in self._topic.fetch(partition, self.positions[partition], now):
            events += self.buffer.add(each)
            self.positions[partition] = each.offset + 1
        self.buffer.note_position(lane(partition), self.positions[partition])
        return events + self.buffer.release()
