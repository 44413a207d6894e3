"""What clients did and saw on one topic, and the check that a correct broker could have caused it.

Allowed: either outcome for a write or commit whose result is unknown, duplicates and reordering
from producers without idempotence, reading records again after a rebalance, and a late second
effect of a commit that its client has sent twice.
"""

import math
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import pairwise
from typing import NamedTuple

NO_COMMIT = -1
# A commit that took longer may have been retried, while its first copy is still in the network.
_PROMPT_SECONDS = 1.0


class Value(NamedTuple):
    """Unique among all writes. A producer's numbers rise in the order in which it sends them."""

    producer: str
    number: int


class Result(Enum):
    ACKNOWLEDGED = auto()
    REFUSED = auto()
    UNKNOWN = auto()


@dataclass
class Write:
    partition: int
    value: Value
    result: Result = Result.UNKNOWN
    offset: int | None = None


@dataclass(frozen=True)
class Read:
    """`tenure` names one consumer's unbroken ownership of the partition."""

    tenure: str
    partition: int
    offset: int
    value: Value


@dataclass(frozen=True)
class Commit:
    """Without an acknowledgement it has no end, because it may take effect at any later time."""

    partition: int
    offset: int
    began: float
    acknowledged: float = math.inf

    @property
    def over(self) -> float:
        """When it can no longer take effect. Kafka's protocol gives a commit no sequence number."""
        return self.acknowledged if self.acknowledged - self.began <= _PROMPT_SECONDS else math.inf


@dataclass(frozen=True)
class Lookup:
    """The answer to a question for the group's committed offset."""

    partition: int
    offset: int
    began: float
    ended: float


@dataclass
class History:
    writes: list[Write] = field(default_factory=list)
    reads: list[Read] = field(default_factory=list)
    commits: list[Commit] = field(default_factory=list)
    lookups: list[Lookup] = field(default_factory=list)
    without_idempotence: set[str] = field(default_factory=set)


class Kind(Enum):
    LOST = auto()
    DUPLICATED = auto()
    REORDERED = auto()
    TWO_AT_ONE_OFFSET = auto()
    NEVER_WRITTEN = auto()
    SKIPPED = auto()
    LOST_COMMIT = auto()
    ABORTED_READ = auto()
    HALF_TRANSACTION = auto()
    OFFSETS_APART = auto()
    HUNG_TRANSACTION = auto()
    DELETED_KEY_RETURNED = auto()
    WRONG_VALUE = auto()


class Anomaly(NamedTuple):
    kind: Kind
    partition: int
    detail: str


Log = Mapping[int, Value]
_Findings = Iterator[tuple[Kind, str]]


def check(history: History, logs: Mapping[int, Log]) -> list[Anomaly]:
    """`logs` has every partition's records by offset, read after all clients had stopped."""
    rules = (
        _nothing_lost,
        _one_per_offset,
        _only_written,
        _once_in_order,
        _no_skips,
        _commits_hold,
    )
    return [
        Anomaly(kind, partition, detail)
        for partition, log in logs.items()
        for part in [_of_partition(history, partition)]
        for rule in rules
        for kind, detail in rule(part, log)
    ]


def _of_partition(history: History, partition: int) -> History:
    return History(
        [write for write in history.writes if write.partition == partition],
        [read for read in history.reads if read.partition == partition],
        [commit for commit in history.commits if commit.partition == partition],
        [lookup for lookup in history.lookups if lookup.partition == partition],
        history.without_idempotence,
    )


def _sightings(history: History) -> set[tuple[int, Value]]:
    acknowledged = {(w.offset, w.value) for w in history.writes if w.offset is not None}
    return acknowledged | {(read.offset, read.value) for read in history.reads}


def _nothing_lost(history: History, log: Log) -> _Findings:
    """A record that a consumer saw was committed, whatever its producer was told."""
    promised = {w.value for w in history.writes if w.result is Result.ACKNOWLEDGED}
    promised |= {read.value for read in history.reads}
    kept = set(log.values())
    for value in sorted(promised - kept):
        yield Kind.LOST, f"{value} was acknowledged or read, and is not in the log"
    for offset, value in sorted(_sightings(history)):
        if value in kept and offset not in log:
            yield Kind.LOST, f"{value} was at offset {offset}, which is now empty"


def _one_per_offset(history: History, log: Log) -> _Findings:
    seen = defaultdict(set)
    for offset, value in [*log.items(), *_sightings(history)]:
        seen[offset].add(value)
    for offset, values in sorted(seen.items()):
        if len(values) > 1:
            yield Kind.TWO_AT_ONE_OFFSET, f"offset {offset} held {sorted(values)}"


def _only_written(history: History, log: Log) -> _Findings:
    possible = {write.value for write in history.writes if write.result is not Result.REFUSED}
    for value in sorted(set(log.values()) - possible):
        yield Kind.NEVER_WRITTEN, f"{value} is in the log, but was refused or never sent here"


def _once_in_order(history: History, log: Log) -> _Findings:
    values = (value for _, value in sorted(log.items()))
    copies = Counter(value for value in values if value.producer not in history.without_idempotence)
    latest: dict[str, Value] = {}
    for value, count in copies.items():
        if count > 1:
            yield Kind.DUPLICATED, f"{value} is in the log {count} times"
        if value < latest.get(value.producer, value):
            yield Kind.REORDERED, f"{value} comes after {latest[value.producer]}"
        latest[value.producer] = value


def _no_skips(history: History, log: Log) -> _Findings:
    offsets, tenures = sorted(log), defaultdict(list)
    for read in history.reads:
        tenures[read.tenure].append(read.offset)
    for tenure, read_offsets in tenures.items():
        for earlier, later in pairwise(read_offsets):
            if later <= earlier:
                yield Kind.REORDERED, f"{tenure} read offset {later} after {earlier}"
            elif bisect_left(offsets, later) - bisect_left(offsets, earlier) > 1:
                yield Kind.SKIPPED, f"{tenure} went from offset {earlier} to {later}"
    seen = {read.offset for read in history.reads}
    furthest = max(seen, default=0)
    if missed := [offset for offset in offsets if offset < furthest and offset not in seen]:
        yield Kind.SKIPPED, f"the group never read {len(missed)} records, from offset {missed[0]}"


def _commits_hold(history: History, _: Log) -> _Findings:
    """A lookup gives a commit that no other is known to have replaced before the lookup began."""
    commits = [Commit(0, NO_COMMIT, -1, -1), *history.commits]
    for lookup in history.lookups:
        newest = max((c for c in commits if c.acknowledged < lookup.began), key=lambda c: c.began)
        current = (c for c in commits if c.over >= newest.began and c.began <= lookup.ended)
        if all(commit.offset != lookup.offset for commit in current):
            yield Kind.LOST_COMMIT, f"{lookup} came after {newest}"
