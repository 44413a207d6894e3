"""Spreads a producer's hot keys over several partitions. Needs Python 3.11 and kafka-python 3."""

import hashlib
import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from kafka import KafkaProducer
from kafka.consumer.fetcher import ConsumerRecord
from kafka.partitioner import murmur2
from kafka.producer.future import FutureRecordMetadata

ORIGINAL_KEY_HEADER = "carril.original.key"
# Hitting each of n partitions takes about n ln n tries, so this leaves a wide margin.
_TRIES_PER_SUB_KEY = 64


@dataclass(frozen=True)
class Policy:
    # A key is spread once it has more than `threshold` records in one `window` of seconds.
    threshold: int = 1000
    window: float = 1.0
    width: int = 4
    # It goes home after this many windows in a row with at most half the threshold.
    cool_windows: int = 10
    # The most keys that are counted, and the most that are spread, at a time.
    max_keys: int = 1024

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not value > 0:
                raise ValueError(f"{name} must be above 0, not {value}")


class DynamicKeyRouter:
    """Sends to one topic, under a sub-key while a key is hot. Threads may share it."""

    def __init__(
        self,
        producer: KafkaProducer,
        topic: str,
        policy: Policy | None = None,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        if producer.config["key_serializer"] is not None:
            raise ValueError("the router takes keys as bytes: the producer needs no key_serializer")
        self._producer, self._topic = producer, topic
        self._keys = HotKeys(policy or Policy(), clock)

    def send(
        self,
        key: bytes | None,
        value: object,
        headers: Iterable[tuple[str, bytes]] = (),
        timestamp_ms: int | None = None,
    ) -> FutureRecordMetadata:
        # Headers that were copied from a consumed record may name that record's key.
        headers = [header for header in headers if header[0] != ORIGINAL_KEY_HEADER]
        if key is not None:
            routed = self._keys.route(key, len(self._producer.partitions_for(self._topic)))
            if routed != key:
                headers.append((ORIGINAL_KEY_HEADER, key))
            key = routed
        return self._producer.send(self._topic, value, key, headers, timestamp_ms=timestamp_ms)


def original_key(record: ConsumerRecord) -> bytes | None:
    """The key that was given to `send`, whether or not it was spread."""
    key: bytes | None = dict(record.headers).get(ORIGINAL_KEY_HEADER, record.key)
    return key


@dataclass
class _Spread:
    count: int
    warm_in: int  # the latest window with more than half the threshold
    turn: int = 0
    partitions: int = 0
    salts: tuple[int, ...] = ()


class HotKeys:
    """Decides the key of each record. It does no I/O, and keeps only digests of keys."""

    def __init__(self, policy: Policy, clock: Callable[[], float]) -> None:
        self._policy, self._clock = policy, clock
        self._lock = threading.Lock()
        self._window = 0
        self._counts: dict[bytes, int] = {}
        self._spread: dict[bytes, _Spread] = {}

    def route(self, key: bytes, partitions: int) -> bytes:
        """Counts a record, and returns its key or, in turn, one of that key's sub-keys."""
        digest = hashlib.blake2b(key, digest_size=16).digest()
        with self._lock:
            self._roll_window()
            spread = self._count(digest)
            return self._next_sub_key(key, spread, partitions) if spread else key

    def _roll_window(self) -> None:
        window = int(self._clock() // self._policy.window)
        if window == self._window:
            return
        self._window = window
        self._counts.clear()
        oldest = window - self._policy.cool_windows
        self._spread = {key: each for key, each in self._spread.items() if each.warm_in >= oldest}
        for spread in self._spread.values():
            spread.count = 0

    def _count(self, digest: bytes) -> _Spread | None:
        if spread := self._spread.get(digest):
            spread.count += 1
            if spread.count > self._policy.threshold / 2:
                spread.warm_in = self._window
            return spread
        count = self._count_at_home(digest)
        if count > self._policy.threshold and len(self._spread) < self._policy.max_keys:
            self._spread[digest] = _Spread(self._counts.pop(digest), warm_in=self._window)
        return self._spread.get(digest)

    def _count_at_home(self, digest: bytes) -> int:
        """A Misra-Gries count. It errs only downwards, so a cool key never loses its order."""
        if digest in self._counts or len(self._counts) < self._policy.max_keys:
            self._counts[digest] = self._counts.get(digest, 0) + 1
        else:
            self._counts = {key: count - 1 for key, count in self._counts.items() if count > 1}
        return self._counts.get(digest, 0)

    def _next_sub_key(self, key: bytes, spread: _Spread, partitions: int) -> bytes:
        if spread.partitions != partitions:
            spread.partitions = partitions
            spread.salts = _salts(key, min(self._policy.width, partitions), partitions)
        spread.turn = (spread.turn + 1) % len(spread.salts)
        return _sub_key(key, spread.salts[spread.turn])


def _salts(key: bytes, width: int, partitions: int) -> tuple[int, ...]:
    """The first salts that the default partitioner sends to different partitions."""
    found: dict[int, int] = {}
    for salt in range(width * _TRIES_PER_SUB_KEY):
        found.setdefault((murmur2(_sub_key(key, salt)) & 0x7FFFFFFF) % partitions, salt)
        if len(found) == width:
            break
    return tuple(found.values())


def _sub_key(key: bytes, salt: int) -> bytes:
    return b"%b#%d" % (key, salt)
