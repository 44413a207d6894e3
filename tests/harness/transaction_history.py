"""What transactions did, and the check that each took effect wholly or not at all.

A transaction appends to a ledger, changes keys of a compacted table, and commits an offset.
Allowed: either outcome for a commit whose result is unknown, and interleaved transactions.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from harness import history as plain
from harness.history import NO_COMMIT, Anomaly, Kind, Log, Read, Result, Write

# The partition of an anomaly that is not about a single one.
SEVERAL = -1


@dataclass
class Transaction:
    """It commits its number as the group's offset. An abort counts as refused."""

    group: str
    number: int
    writes: list[Write]
    # A producer has keys of its own. None deletes one.
    changes: dict[bytes, bytes | None] = field(default_factory=dict)
    result: Result = Result.REFUSED


class Position(NamedTuple):
    """The group's stable offset, asked for between the transaction `after` and the next."""

    group: str
    after: int
    offset: int


class Ends(NamedTuple):
    stable: int
    watermark: int


@dataclass
class History:
    """The reads are those of `read_committed` consumers of the ledger."""

    transactions: list[Transaction] = field(default_factory=list)
    reads: list[Read] = field(default_factory=list)
    positions: list[Position] = field(default_factory=list)


@dataclass(frozen=True)
class Remains:
    """What the cluster holds after it has healed and the clients have stopped."""

    # The committed records of each partition.
    ledger: Mapping[int, Log]
    # The keys on the disks of one replica of each partition, for each such choice of replicas.
    tables: Mapping[str, Mapping[bytes, bytes]] = field(default_factory=dict)
    ends: Mapping[tuple[str, int], Ends] = field(default_factory=dict)


def check(history: History, remains: Remains) -> list[Anomaly]:
    rules = (_records_hold, _no_aborted_read, _no_half, _offsets_follow, _none_hung, _tables_follow)
    return [anomaly for rule in rules for anomaly in rule(history, remains)]


def _records_hold(history: History, remains: Remains) -> list[Anomaly]:
    """A write is as certain as its transaction. Beyond that, the rules for any topic apply."""
    writes = [
        replace(w, result=t.result, offset=w.offset if t.result is Result.ACKNOWLEDGED else None)
        for t in history.transactions
        for w in t.writes
    ]
    aborted = {write.value for write in writes if write.result is Result.REFUSED}
    reads = [read for read in history.reads if read.value not in aborted]
    return plain.check(plain.History(writes, reads), remains.ledger)


def _no_aborted_read(history: History, _: Remains) -> Iterator[Anomaly]:
    aborted = (t for t in history.transactions if t.result is Result.REFUSED)
    values = {write.value for transaction in aborted for write in transaction.writes}
    for read in history.reads:
        if read.value in values:
            yield Anomaly(Kind.ABORTED_READ, read.partition, f"{read} was aborted")


def _no_half(history: History, remains: Remains) -> Iterator[Anomaly]:
    kept = _kept(remains)
    for transaction in _visible(history, remains):
        for write in transaction.writes:
            if write.value not in kept:
                detail = f"{write.value} is missing from transaction {transaction.number}"
                yield Anomaly(Kind.HALF_TRANSACTION, write.partition, detail)


def _offsets_follow(history: History, remains: Remains) -> Iterator[Anomaly]:
    visible = {(t.group, t.number) for t in _visible(history, remains)}
    latest: dict[str, int] = {}
    expected: dict[tuple[str, int], int] = {}
    for transaction in history.transactions:
        group, number = transaction.group, transaction.number
        if (group, number) in visible:
            latest[group] = number
        expected[group, number] = latest.get(group, NO_COMMIT)
    for position in history.positions:
        if position.offset != (number := expected[position.group, position.after]):
            detail = f"{position}, but the last records committed are those of {number}"
            yield Anomaly(Kind.OFFSETS_APART, SEVERAL, detail)


def _none_hung(_: History, remains: Remains) -> Iterator[Anomaly]:
    for (topic, partition), ends in remains.ends.items():
        if ends.stable != ends.watermark:
            yield Anomaly(Kind.HUNG_TRANSACTION, partition, f"{topic} stays at {ends}")


def _tables_follow(history: History, remains: Remains) -> Iterator[Anomaly]:
    visible = _visible(history, remains)
    expected = {key: value for t in visible for key, value in t.changes.items()}
    for replica, table in remains.tables.items():
        for key in sorted({*expected, *table}):
            if table.get(key) != expected.get(key):
                was_deleted = key in expected and expected[key] is None
                kind = Kind.DELETED_KEY_RETURNED if was_deleted else Kind.WRONG_VALUE
                detail = f"{key!r} is {table.get(key)!r} on {replica}, not {expected.get(key)!r}"
                yield Anomaly(kind, SEVERAL, detail)


def _visible(history: History, remains: Remains) -> list[Transaction]:
    """The transactions that took effect in the ledger, if only in part."""
    kept = _kept(remains)
    return [t for t in history.transactions if any(write.value in kept for write in t.writes)]


def _kept(remains: Remains) -> set[plain.Value]:
    return {value for log in remains.ledger.values() for value in log.values()}
