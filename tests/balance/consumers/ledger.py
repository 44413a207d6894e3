"""Reads what a group's members print, and checks that they shared the partitions safely."""

from collections import defaultdict
from dataclasses import dataclass
from typing import TextIO


@dataclass(frozen=True)
class Handover:
    """A partition has reached another member. The time is that of day, in seconds."""

    at: float
    partition: int
    member: int


class Ledger:
    def __init__(self, events: TextIO) -> None:
        self.owners: dict[int, int] = {}
        self.handovers: list[Handover] = []
        self.revocations = 0
        self.losses = 0
        self.redelivered = 0
        # For each partition, the offset after the last one handled.
        self.handled: defaultdict[int, int] = defaultdict(int)
        # For each record, when it was handled and how long it had waited, in seconds.
        self.delays: list[tuple[float, float]] = []
        self._events = events
        self._unfinished = ""
        self._last_owners: dict[int, int] = {}

    def read_on(self) -> None:
        *lines, self._unfinished = (self._unfinished + self._events.read()).split("\n")
        for line in lines:
            at, member, event, partition, *details = line.split()
            if event == "handled":
                self._handle(int(at) / 1000, int(member), int(partition), *map(int, details))
            elif event == "gained":
                self._gain(int(at) / 1000, int(member), int(partition))
            elif self.owners.get(int(partition)) == int(member):
                del self.owners[int(partition)]
                self.revocations += 1
                self.losses += event == "lost"

    def owned_by(self, member: int) -> list[int]:
        return sorted(partition for partition, owner in self.owners.items() if owner == member)

    def p99(self, start: float, end: float) -> float:
        delays = sorted(delay for at, delay in self.delays if start <= at < end)
        return delays[len(delays) * 99 // 100]

    def _gain(self, at: float, member: int, partition: int) -> None:
        owner = self.owners.setdefault(partition, member)
        assert owner == member, f"members {owner} and {member} both own partition {partition}"
        if self._last_owners.get(partition, member) != member:
            self.handovers.append(Handover(at, partition, member))
        self._last_owners[partition] = member

    def _handle(self, at: float, member: int, partition: int, offset: int, delay: int) -> None:
        assert self.owners.get(partition) == member, f"member {member} does not own {partition}"
        expected = self.handled[partition]
        assert offset <= expected, f"partition {partition} skipped from {expected} to {offset}"
        self.redelivered += offset < expected
        self.handled[partition] = max(expected, offset + 1)
        self.delays.append((at, delay / 1000))
