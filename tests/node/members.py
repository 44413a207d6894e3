"""Group members that poll in threads of their own and note what they are given and lose."""

import threading
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, Literal

import confluent_kafka
import kafka
from kafka.coordinator.assignors.cooperative_sticky import CooperativeStickyAssignor
from kafka.coordinator.assignors.range import RangePartitionAssignor

from harness.wait import wait_for

Protocol = Literal["eager", "cooperative"]
SESSION_MS = 10_000
_HEARTBEAT_MS = 200


@dataclass(frozen=True)
class Seat:
    """The group is named like the topic."""

    address: str
    topic: str
    protocol: Protocol = "eager"
    instance_id: str | None = None


class Member(kafka.ConsumerRebalanceListener):  # type: ignore[misc]
    def __init__(self, seat: Seat) -> None:
        self.owned: frozenset[int] = frozenset()
        self.revoked: list[int] = []
        self.failure: Exception | None = None
        self._seat = seat
        self._leaving = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def leave(self) -> None:
        self._leaving.set()
        self._thread.join()

    def on_partitions_assigned(self, partitions: Iterable[Any]) -> None:
        self.owned |= {each.partition for each in partitions}

    def on_partitions_revoked(self, partitions: Iterable[Any]) -> None:
        lost = {each.partition for each in partitions}
        self.revoked += lost
        self.owned -= lost

    def _run(self) -> None:
        try:
            self._take_part(self._seat)
        except Exception as failure:
            self.failure = failure

    def _take_part(self, seat: Seat) -> None:
        raise NotImplementedError


class KafkaPythonMember(Member):
    def _take_part(self, seat: Seat) -> None:
        assignors = {"eager": RangePartitionAssignor, "cooperative": CooperativeStickyAssignor}
        with kafka.KafkaConsumer(
            bootstrap_servers=seat.address,
            group_id=seat.topic,
            group_instance_id=seat.instance_id,
            partition_assignment_strategy=[assignors[seat.protocol]],
            session_timeout_ms=SESSION_MS,
            heartbeat_interval_ms=_HEARTBEAT_MS,
        ) as consumer:
            consumer.subscribe([seat.topic], listener=self)
            # A leader that learns of partitions later joins again, and can lose that answer.
            consumer.partitions_for_topic(seat.topic)
            while not self._leaving.is_set():
                consumer.poll(timeout_ms=100)


class ConfluentMember(Member):
    def _take_part(self, seat: Seat) -> None:
        assignors = {"eager": "range", "cooperative": "cooperative-sticky"}
        config = {
            "bootstrap.servers": seat.address,
            "group.id": seat.topic,
            "group.instance.id": seat.instance_id,
            "partition.assignment.strategy": assignors[seat.protocol],
            "session.timeout.ms": SESSION_MS,
            "heartbeat.interval.ms": _HEARTBEAT_MS,
        }
        with confluent_kafka.Consumer(config) as consumer:
            consumer.subscribe(
                [seat.topic],
                on_assign=lambda _, partitions: self.on_partitions_assigned(partitions),
                on_revoke=lambda _, partitions: self.on_partitions_revoked(partitions),
            )
            while not self._leaving.is_set():
                if (record := consumer.poll(0.1)) is not None and record.error():
                    raise confluent_kafka.KafkaException(record.error())


class Members(ExitStack):
    """All members leave when the block ends."""

    def join(self, kind: type[Member], seat: Seat) -> Any:
        member = kind(seat)
        self.callback(member.leave)
        return member


def wait_until_shared(partitions: int, *members: Member) -> None:
    """Waits until each partition has one owner, and each of these members has some."""

    def shared() -> bool:
        for member in members:
            if member.failure:
                raise member.failure
        shares = [member.owned for member in members]
        return all(shares) and sorted(p for s in shares for p in s) == list(range(partitions))

    wait_for(f"{len(members)} members to share {partitions} partitions", shared)
