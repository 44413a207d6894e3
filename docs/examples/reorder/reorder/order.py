"""The orders that events can be put in."""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import NamedTuple

from kafka.consumer.fetcher import ConsumerRecord


class Place(NamedTuple):
    """Where an event belongs. Only ranks of one stream can be compared."""

    stream: Hashable
    rank: int
    key: bytes | None


@dataclass(frozen=True)
class Order:
    """How to sort, and how much disorder to wait for."""

    place: Callable[[ConsumerRecord], Place]
    # Seconds by which an event may be written after one that should follow it.
    grace: float
    # Ranks by which an event may trail an earlier one of the same partition.
    slack: float

    def __post_init__(self) -> None:
        if not (self.grace >= 0 and self.slack >= 0):
            raise ValueError(f"grace ({self.grace}) and slack ({self.slack}) must be 0 or more")


def by_event_time(
    grace: float,
    time_ms: Callable[[ConsumerRecord], int] = lambda record: record.timestamp,
    key: Callable[[ConsumerRecord], bytes | None] = lambda record: record.key,
) -> Order:
    return Order(lambda record: Place(None, time_ms(record), key(record)), grace, grace * 1000)


def by_source_offset(grace: float, slack: float = math.inf) -> Order:
    """The order of a route's source. Pass `slack=0` if each partition keeps it, as in a target."""

    def place(record: ConsumerRecord) -> Place:
        stream = (record.topic, _number_in(record, "carril.source.partition"))
        return Place(stream, _number_in(record, "carril.source.offset"), record.key)

    return Order(place, grace, slack)


def _number_in(record: ConsumerRecord, header: str) -> int:
    value = dict(record.headers).get(header)
    if value is None or not value.isdigit():
        where = f"offset {record.offset} of {record.topic}-{record.partition}"
        raise ValueError(f"the record at {where} has no decimal header {header}")
    return int(value)
