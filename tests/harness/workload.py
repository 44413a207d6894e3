"""Idempotent producers and group consumers that run in threads and record a history."""

import itertools
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

from confluent_kafka import Consumer, KafkaException, Producer, TopicPartition

from harness.cluster import Cluster
from harness.history import NO_COMMIT, Commit, History, Lookup, Read, Result, Value, Write, check
from harness.wait import wait_for, wait_until_equal

# A group may need a session timeout or two to get over a fault.
PATIENCE = 60.0
_WRITE_PAUSE = 0.01
_COMMIT_PAUSE = 0.2
_MAX_UNANSWERED = 2000
_PADDING = b"." * 100
CLIENT = {
    "log_level": 2,
    "reconnect.backoff.max.ms": 500,
    "retry.backoff.max.ms": 300,
    "socket.timeout.ms": 10_000,
    "socket.connection.setup.timeout.ms": 3000,
    "topic.metadata.refresh.interval.ms": 2000,
}
_PRODUCER = {"enable.idempotence": True, "message.timeout.ms": 0, "request.timeout.ms": 5000}
CONSUMER = {
    "auto.offset.reset": "error",
    "enable.auto.commit": False,
    "fetch.error.backoff.ms": 100,
    "fetch.wait.max.ms": 100,
    "heartbeat.interval.ms": 300,
    "session.timeout.ms": 6000,
}


def encode(value: Value) -> bytes:
    return b"%s %d %s" % (value.producer.encode(), value.number, _PADDING)


def decode(data: bytes) -> Value:
    producer, number, padding = data.split()
    assert padding == _PADDING, f"a record came back changed: {data!r}"
    return Value(producer.decode(), int(number))


class Workload:
    """Its group has the name of its topic."""

    def __init__(self, cluster: Cluster, topic: str, partitions: int) -> None:
        self.cluster, self.topic, self.partitions = cluster, topic, range(partitions)
        self.history = History()
        self.config = {**CLIENT, "bootstrap.servers": cluster.bootstrap}
        self._pool = ThreadPoolExecutor(max_workers=32)
        self._running: list[Future[None]] = []
        self._writers: list[Future[None]] = []
        self._writers_stop = threading.Event()
        self._readers: list[threading.Event] = []
        self._names = itertools.count(1)

    @property
    def readers(self) -> int:
        return len(self._readers)

    def add_writer(self) -> None:
        self._writers.append(self._run(partial(self._write, f"producer-{next(self._names)}")))

    def add_reader(self) -> None:
        self._readers.append(stop := threading.Event())
        self._run(partial(_Reader(self, f"consumer-{next(self._names)}").run, stop))

    def remove_reader(self, index: int) -> None:
        self._readers.pop(index).set()

    def wait_for_writes(self) -> None:
        """Waits until every partition has acknowledged a record that is sent after this call."""
        writes, first = self.history.writes, len(self.history.writes)

        def stalled() -> set[int]:
            self._raise_failures()
            acknowledged = (w for w in writes[first:] if w.result is Result.ACKNOWLEDGED)
            return set(self.partitions) - {write.partition for write in acknowledged}

        wait_until_equal("the partitions that take no writes", stalled, set[int](), PATIENCE)

    def wait_for_progress(self) -> None:
        """Waits until the group has also committed such a record on every partition."""
        self.wait_for_writes()
        self._wait_committed({w.partition: w.offset + 1 for w in self.history.writes if w.offset})

    def finish(self) -> None:
        """Lets the group read everything, stops all clients and checks the history."""
        self._writers_stop.set()
        for writer in self._writers:
            writer.result()
        logs = {partition: self._read_log(partition) for partition in self.partitions}
        self._wait_committed({partition: max(log) + 1 for partition, log in logs.items()})
        self.close()
        self._raise_failures()
        self._look_up_commits()
        anomalies = check(self.history, logs)
        assert not anomalies, f"{len(anomalies)} anomalies, the first being {anomalies[:10]}"
        unanswered = [w for w in self.history.writes if w.result is not Result.ACKNOWLEDGED]
        assert not unanswered, f"{len(unanswered)} writes failed, the first being {unanswered[0]}"

    def close(self) -> None:
        for stop in [self._writers_stop, *self._readers]:
            stop.set()
        self._pool.shutdown()

    def _run(self, client: Callable[[], None]) -> Future[None]:
        self._running.append(self._pool.submit(client))
        return self._running[-1]

    def _raise_failures(self) -> None:
        for client in self._running:
            if client.done():
                client.result()

    def _write(self, name: str) -> None:
        producer = Producer({**self.config, **_PRODUCER, "client.id": name})
        numbers = itertools.count()
        while not self._writers_stop.wait(_WRITE_PAUSE):
            for partition in self.partitions if len(producer) < _MAX_UNANSWERED else ():
                write = Write(partition, Value(name, next(numbers)))
                self.history.writes.append(write)
                answered = partial(record_answer, write)
                producer.produce(
                    self.topic, encode(write.value), partition=partition, on_delivery=answered
                )
            producer.poll(0)
        assert producer.flush(PATIENCE) == 0, f"{name} has writes that are never answered"

    def _wait_committed(self, goals: dict[int, int]) -> None:
        def behind() -> set[int]:
            self._raise_failures()
            done = (c for c in self.history.commits if c.acknowledged < time.monotonic())
            return set(goals) - {c.partition for c in done if c.offset >= goals[c.partition]}

        wait_until_equal("the partitions on which the group is stuck", behind, set[int](), PATIENCE)

    def _read_log(self, partition: int) -> dict[int, Value]:
        with self.cluster.leader(self.topic, partition) as leader:
            return {r.offset: decode(r.value) for r in leader.read_all(self.topic, partition)}

    def _look_up_commits(self) -> None:
        with closing(Consumer({**self.config, "group.id": self.topic})) as consumer:
            wanted = [TopicPartition(self.topic, partition) for partition in self.partitions]
            look_up(consumer, wanted, self.history)


def look_up(consumer: Consumer, wanted: list[TopicPartition], history: History) -> dict[int, int]:
    """Asks for the group's commits, until it gets an answer, and records that."""

    def attempt() -> list[Lookup]:
        began = time.monotonic()
        try:
            found = consumer.committed(wanted, timeout=2)
        except KafkaException:
            return []
        if any(answer.error for answer in found):
            return []
        ended = time.monotonic()
        return [Lookup(a.partition, max(a.offset, NO_COMMIT), began, ended) for a in found]

    lookups = wait_for("the group's commits", attempt, PATIENCE)
    history.lookups += lookups
    return {lookup.partition: lookup.offset for lookup in lookups}


def record_answer(write: Write, error: Any, message: Any) -> None:
    """After a retry, no error proves that the record was not written."""
    if error is None:
        write.offset, write.result = message.offset(), Result.ACKNOWLEDGED


def is_record(message: Any) -> bool:
    """Fails on an error which means that the log has lost something."""
    if error := message.error():
        assert error.name() not in ("_AUTO_OFFSET_RESET", "_LOG_TRUNCATION", "_BAD_MSG"), error
    return not error


class _Reader:
    """A group member that starts from the group's commits, and commits what it has read."""

    def __init__(self, workload: Workload, name: str) -> None:
        self._topic, self._history, self._name = workload.topic, workload.history, name
        config = {**workload.config, **CONSUMER, "group.id": self._topic, "client.id": name}
        self._consumer = Consumer(config)
        self._tenures = itertools.count(1)
        self._tenure = name
        self._uncommitted: dict[int, int] = {}
        self._is_closing = False

    def run(self, stop: threading.Event) -> None:
        with closing(self._consumer) as consumer:
            consumer.subscribe([self._topic], on_assign=self._assigned, on_revoke=self._revoked)
            while not stop.is_set():
                due = time.monotonic() + _COMMIT_PAUSE
                # One at a time, since a list of messages could span two tenures.
                while (left := due - time.monotonic()) > 0:
                    if (message := consumer.poll(left)) is not None:
                        self._take(message)
                self._commit()
            self._is_closing = True

    def _assigned(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        self._tenure = f"{self._name}/{next(self._tenures)}"
        # A client that is closing still reports an assignment, but asks for no offsets any more.
        reads = partitions and not self._is_closing
        starts = look_up(consumer, partitions, self._history) if reads else {}
        consumer.assign([TopicPartition(self._topic, p, max(at, 0)) for p, at in starts.items()])

    def _revoked(self, *_: object) -> None:
        self._uncommitted.clear()

    def _take(self, message: Any) -> None:
        if not is_record(message):
            return
        partition, offset = message.partition(), message.offset()
        self._history.reads.append(Read(self._tenure, partition, offset, decode(message.value())))
        self._uncommitted[partition] = offset + 1

    def _commit(self) -> None:
        commits = [Commit(p, offset, time.monotonic()) for p, offset in self._uncommitted.items()]
        offsets = [TopicPartition(self._topic, c.partition, c.offset) for c in commits]
        try:
            answers = self._consumer.commit(offsets=offsets, asynchronous=False) if commits else []
        except KafkaException:
            answers = []
        done, now = {answer.partition for answer in answers if not answer.error}, time.monotonic()
        for commit in commits:
            if commit.partition in done:
                del self._uncommitted[commit.partition]
                commit = replace(commit, acknowledged=now)
            self._history.commits.append(commit)


@contextmanager
def traffic(
    cluster: Cluster, topic: str, partitions: int = 3, replicas: int = -1
) -> Iterator[Workload]:
    """Creates a topic and keeps clients on it. Then checks their history and the replicas."""
    cluster.create_topic(topic, partitions, {"segment.bytes": 256 << 10}, replicas)
    with closing(Workload(cluster, topic, partitions)) as workload:
        for _ in range(2):
            workload.add_writer()
            workload.add_reader()
        workload.wait_for_progress()
        yield workload
        cluster.settle(PATIENCE)
        workload.wait_for_progress()
        workload.finish()
    cluster.check_replicas_agree()
