"""Drives the buffer with kafka-python: fetches, commits and rebalances."""

import contextlib
import logging
import time
from collections import deque
from typing import Any

from kafka import AsyncConsumerRebalanceListener, KafkaConsumer, TopicPartition
from kafka.consumer.fetcher import ConsumerRecord
from kafka.errors import KafkaError, KafkaTimeoutError
from kafka.structs import MemberState

from .bookmark import Bookmark
from .buffer import Event, Limits, ReorderBuffer
from .order import Order

_COMMIT_SECONDS = 1.0
_CLOSE_SECONDS = 30.0
_PROBE_SECONDS = 0.2
_PROBE_TIMEOUT_MS = 2000

log = logging.getLogger(__name__)


class ReorderingConsumer:
    """A group member that hands out events in order, to one thread. `config` is KafkaConsumer's."""

    def __init__(
        self, *topics: str, order: Order, group_id: str, limits: Limits | None = None, **config: Any
    ) -> None:
        if config.get("enable_auto_commit") or config.get("key_deserializer"):
            raise ValueError("enable_auto_commit and key_deserializer cannot be used here")
        # A request for end offsets queues behind a waiting fetch, so that wait is kept short.
        config = {"auto_offset_reset": "earliest", "fetch_max_wait_ms": 100, **config}
        self._consumer = KafkaConsumer(**config | {"enable_auto_commit": False}, group_id=group_id)
        self._limits = limits or Limits()
        self._buffer = ReorderBuffer(order, self._limits, time.monotonic)
        self._handover = _Handover(self._consumer, self._buffer)
        # Both outlive an exception in `poll`, so that calling it again skips nothing.
        self._fetched: deque[ConsumerRecord] = deque()
        self._ready: list[Event] = []
        self._commit_at = self._probe_at = 0.0
        self._consumer.subscribe(topics, listener=self._handover)

    def poll(self, timeout_ms: int = 200) -> list[Event]:
        """Fetches once and returns the events that are due, if any. Pass each to `done`."""
        self._commit_if_due()
        if not self._fetched:
            self._fetch(timeout_ms)
        self._handover.take_over()
        while self._fetched:
            self._ready += self._buffer.add(self._fetched[0])
            self._fetched.popleft()
        self._probe_if_due()
        return self._after_ready(self._buffer.release())

    def done(self, event: Event) -> None:
        """Lets commits pass the event."""
        self._buffer.done(event)

    def flush(self) -> list[Event]:
        """Returns all that is held, in order: for when the input is known to have ended."""
        return self._after_ready(self._buffer.flush())

    @property
    def held_events(self) -> int:
        return self._buffer.held_events

    def assignment(self) -> set[TopicPartition]:
        return set(self._consumer.assignment())

    def is_rebalancing(self) -> bool:
        return bool(self._consumer.group_metadata().state == MemberState.REBALANCING)

    def close(self) -> None:
        """Commits and leaves the group. What is held or not done goes to the next owner."""
        deadline = time.monotonic() + _CLOSE_SECONDS
        with contextlib.closing(self._consumer):
            # A member cannot commit until it has rejoined. What it fetches now is left unread.
            while self.is_rebalancing() and self._buffer.bookmarks():
                if time.monotonic() > deadline:
                    break
                self._consumer.poll(500)

    def _after_ready(self, events: list[Event]) -> list[Event]:
        ready, self._ready = self._ready, []
        return ready + events

    def _fetch(self, timeout_ms: int) -> None:
        swamped = self._buffer.in_progress() >= self._limits.events
        (self._consumer.pause if swamped else self._consumer.resume)(*self.assignment())
        for records in self._consumer.poll(timeout_ms).values():
            self._fetched += records

    def _commit_if_due(self) -> None:
        if time.monotonic() >= self._commit_at:
            _commit(self._consumer, self._buffer.bookmarks())
            self._commit_at = time.monotonic() + _COMMIT_SECONDS

    def _probe_if_due(self) -> None:
        if time.monotonic() >= self._probe_at and self._buffer.is_overdue():
            try:
                self._probe()
            except KafkaTimeoutError:
                log.warning("no answer about the partitions' ends; events stay held")
            self._probe_at = time.monotonic() + _PROBE_SECONDS

    def _probe(self) -> None:
        asked_at = time.monotonic()
        ends = self._consumer.end_offsets(list(self.assignment()), _PROBE_TIMEOUT_MS)
        for partition, end in ends.items():
            self._buffer.note_end(partition, end, asked_at)
            if (position := self._consumer.position(partition, _PROBE_TIMEOUT_MS)) is not None:
                self._buffer.note_position(partition, position)


class _Handover(AsyncConsumerRebalanceListener):  # type: ignore[misc]
    """Its callbacks run on kafka-python's I/O thread, while the caller waits in `poll`."""

    def __init__(self, consumer: KafkaConsumer, buffer: ReorderBuffer) -> None:
        self._consumer, self._buffer = consumer, buffer
        self._new: set[TopicPartition] = set()

    def take_over(self) -> None:
        """Reads the bookmarks of new partitions. It blocks, which a callback must not."""
        for partition in sorted(self._new):
            commit = self._consumer.committed(partition, metadata=True)
            self._buffer.assign(partition, Bookmark.from_commit(commit) if commit else None)
            self._new.remove(partition)

    async def on_partitions_assigned(self, assigned: set[TopicPartition]) -> None:
        self._new |= assigned

    async def on_partitions_revoked(self, revoked: set[TopicPartition]) -> None:
        self._new -= revoked
        bookmarks = self._buffer.revoke(revoked)
        # kafka-python keeps the position of a partition that an eager rebalance hands back.
        for partition in bookmarks.keys() & self._consumer.assignment():
            self._consumer.seek(partition, bookmarks[partition].offset)
        with contextlib.suppress(KafkaError):
            await _commit(self._consumer, bookmarks)

    async def on_partitions_lost(self, lost: set[TopicPartition]) -> None:
        self._new -= lost
        self._buffer.revoke(lost)


def _commit(consumer: KafkaConsumer, bookmarks: dict[TopicPartition, Bookmark]) -> Any:
    def report(_offsets: object, outcome: object) -> None:
        if isinstance(outcome, Exception):
            log.warning("a commit failed, so events may be repeated: %r", outcome)

    return consumer.commit_async({tp: mark.to_commit() for tp, mark in bookmarks.items()}, report)
