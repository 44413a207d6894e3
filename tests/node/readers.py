"""confluent-kafka members of either group protocol, which read, commit and note what they own."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from itertools import count
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer, TopicPartition

from harness.wait import PATIENCE, wait_for

Partition = tuple[str, int]
# A node with these lets a group have timings that a test can wait for.
QUICK_BOUNDS = {
    "group.consumer.min.heartbeat.interval.ms": 100,
    "group.consumer.min.session.timeout.ms": 1000,
    "group.consumer.heartbeat.interval.ms": 200,
}
CONSUMER: Mapping[str, object] = {"group.protocol": "consumer"}


def classic(assignor: str) -> Mapping[str, object]:
    return {"partition.assignment.strategy": assignor, "heartbeat.interval.ms": 200}


class Reader:
    def __init__(self, team: "Team", topics: list[str], config: Mapping[str, object]) -> None:
        self.owned: frozenset[Partition] = frozenset()
        self.revoked: list[Partition] = []
        self.errors: list[KafkaError] = []
        self._team = team
        self._leaving = threading.Event()
        self._thread = threading.Thread(target=self._run, args=(topics, config), daemon=True)
        self._thread.start()

    def leave(self) -> None:
        self._leaving.set()
        self._thread.join()

    def _run(self, topics: list[str], config: Mapping[str, object]) -> None:
        with Consumer(dict(config)) as consumer:
            consumer.subscribe(topics, self._gain, self._give_up, self._lose)
            while not self._leaving.is_set():
                try:
                    self._note(consumer.poll(0.05))
                except KafkaException as failure:
                    self.errors.append(failure.args[0])

    def _note(self, record: Any) -> None:
        if record is None:
            return
        if record.error():
            raise KafkaException(record.error())
        self._team.read.append(int(record.value()))

    def _gain(self, _: Consumer, partitions: list[TopicPartition]) -> None:
        gained = {(each.topic, each.partition) for each in partitions}
        if shared := gained & {p for other in self._team.readers for p in other.owned} - self.owned:
            self._team.mishaps.append(f"{shared} had two owners")
        self.owned |= gained

    def _give_up(self, _: Consumer, partitions: list[TopicPartition]) -> None:
        self.revoked += [(each.topic, each.partition) for each in partitions]
        self.owned -= {(each.topic, each.partition) for each in partitions}

    def _lose(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        self._team.mishaps.append(f"a member was fenced and lost {partitions}")
        self._give_up(consumer, partitions)


class Team(ExitStack):
    """One group. Its members leave when the block ends."""

    def __init__(self, address: str, group: str) -> None:
        super().__init__()
        self.readers: list[Reader] = []
        self.read: list[int] = []
        self.mishaps: list[str] = []
        self._written = count()
        self._address = address
        self._config = {
            "bootstrap.servers": address,
            "group.id": group,
            "auto.offset.reset": "earliest",
            "auto.commit.interval.ms": 100,
            "fetch.wait.max.ms": 50,
        }

    def join(self, topics: list[str], config: Mapping[str, object] = CONSUMER) -> Reader:
        reader = Reader(self, topics, {**self._config, **config})
        self.readers.append(reader)
        self.callback(reader.leave)
        return reader

    def wait_until_shared(self, partitions: Mapping[str, int], *readers: Reader) -> None:
        """Waits until each partition has one owner, and each of these members has some."""
        expected = sorted((topic, at) for topic, size in partitions.items() for at in range(size))

        def is_shared() -> bool:
            shares = [reader.owned for reader in readers]
            return all(shares) and sorted(p for share in shares for p in share) == expected

        wait_for(f"{len(readers)} members to share {partitions}", is_shared)
        assert self.mishaps == []

    @contextmanager
    def traffic(self, topic: str) -> Iterator[None]:
        """Writes numbers while the block runs, then waits until every one has been read."""
        producer = Producer({"bootstrap.servers": self._address, "enable.idempotence": True})
        written: set[int] = set()
        done = threading.Event()

        def write() -> None:
            for number in self._written:
                producer.produce(topic, str(number), key=str(number))
                written.add(number)
                if done.wait(0.01):
                    return

        writer = threading.Thread(target=write)
        writer.start()
        try:
            yield
        finally:
            done.set()
            writer.join()
        assert producer.flush(PATIENCE) == 0
        wait_for("every record to be read", lambda: written <= set(self.read))
        assert self.mishaps == []
