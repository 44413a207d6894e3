"""Drives one route from the command line, and holds its target to its source."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any, Self

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, TopicPartition

from harness.cluster import Cluster
from harness.wait import wait_for, wait_until_equal

PATIENCE = 90.0
_ADDED = ["carril.source.partition", "carril.source.offset", "carril.spread.width"]

Headers = tuple[tuple[str, bytes | None], ...]


@dataclass(frozen=True)
class Stored:
    partition: int
    offset: int
    key: bytes | None
    value: bytes | None
    timestamp: int
    headers: Headers


@dataclass(frozen=True)
class Copy:
    """A record of the target, taken apart. `width` is None unless it was salted."""

    lane: int
    offset: int
    width: int | None
    original: Stored

    @classmethod
    def of(cls, record: Stored) -> Self:
        count = 3 if record.headers[-1][0] == _ADDED[2] else 2
        kept, added = record.headers[:-count], record.headers[-count:]
        assert [name for name, _ in added] == _ADDED[:count], record
        partition, offset, *width = (int(value or b"") for _, value in added)
        original = replace(record, partition=partition, offset=offset, headers=kept)
        return cls(record.partition, record.offset, next(iter(width), None), original)


class Route:
    """Its source has its name."""

    def __init__(self, cluster: Cluster, name: str) -> None:
        self.cluster, self.name, self.source, self.target = cluster, name, name, f"{name}.lanes"

    def run(self, verb: str, *args: object, via: int | None = None) -> Any:
        return self.cluster.ask("route", verb, self.name, *args, via=via)

    def text(self, verb: str, *args: object) -> str:
        outcome = self.cluster.command("route", verb, self.name, *args)
        assert outcome.status == 0, outcome
        return outcome.out

    def refusal(self, verb: str, *args: object) -> str:
        outcome = self.cluster.command("route", verb, self.name, *args)
        assert (outcome.status > 0, outcome.out, outcome.err.count("\n")) == (True, "", 1), outcome
        return outcome.err

    def create(self, mode: str, *flags: object, lanes: int = 8) -> Any:
        ends = ["--from", self.source, "--to", self.target]
        return self.run("create", *ends, "--mode", mode, "--partitions", lanes, *flags)

    def widths(self) -> dict[str, int]:
        return {each["key"]: each["width"] for each in self.run("describe")["spread_keys"]}

    def wait_paused(self) -> Any:
        return wait_for(f"route {self.name} to pause", lambda: self.run("describe")["pause"])

    def wait_caught_up(self) -> None:
        def standing() -> tuple[Any, Any]:
            route = self.run("describe")
            return route["lag_records"], route["pause"]

        wait_until_equal("the route's lag and pause", standing, (0, None), PATIENCE)

    def originals(self) -> list[Stored]:
        return read_topic(self.cluster, self.source, "read_committed")

    def copies(self) -> list[Copy]:
        return list(map(Copy.of, read_topic(self.cluster, self.target, "read_uncommitted")))

    def check(self, expected: list[Stored] | None = None) -> list[Copy]:
        """Once it has caught up, the target has each committed record once, unchanged, in order."""
        self.wait_caught_up()
        copies = self.copies()
        found = Counter(copy.original for copy in copies)
        wanted = Counter(self.originals() if expected is None else expected)
        missing, extra = list(wanted - found), list(found - wanted)
        assert not missing, f"{len(missing)} records are missing, such as {missing[:3]}"
        assert not extra, f"{len(extra)} records are doubled or foreign, such as {extra[:3]}"
        _check_order(copies)
        return copies


def _check_order(copies: list[Copy]) -> None:
    offsets, homes = defaultdict(list), defaultdict(set)
    for copy in copies:
        offsets[copy.lane, copy.original.partition].append(copy.original.offset)
        if copy.original.key is not None and copy.width is None:
            homes[copy.original.key].add(copy.lane)
    assert [pair for pair, seen in offsets.items() if seen != sorted(seen)] == []
    assert {key: lanes for key, lanes in homes.items() if len(lanes) > 1} == {}


def read_topic(
    cluster: Cluster, topic: str, isolation: str, starts: Mapping[int, int] = {}
) -> list[Stored]:
    """What a stock consumer gets, to the end of each partition."""
    left = {partition for name, partition in cluster.placements() if name == topic}
    config = {"bootstrap.servers": cluster.bootstrap, "group.id": "unused", "log_level": 2}
    config |= {"isolation.level": isolation, "enable.partition.eof": True}
    config |= {"enable.auto.commit": False, "fetch.wait.max.ms": 10}
    found: list[Stored] = []

    def is_at_end() -> bool:
        for message in consumer.consume(50_000, 0.05):
            if (error := message.error()) is None:
                found.append(_stored(message))
            elif error.code() == KafkaError._PARTITION_EOF:
                left.discard(message.partition())
        return not left

    with closing(Consumer(config)) as consumer:
        consumer.assign([TopicPartition(topic, p, starts.get(p, OFFSET_BEGINNING)) for p in left])
        wait_for(f"the end of {topic}", is_at_end, PATIENCE)
    return found


def _stored(message: Any) -> Stored:
    place = message.partition(), message.offset()
    headers = tuple(message.headers() or ())
    return Stored(*place, message.key(), message.value(), message.timestamp()[1], headers)
