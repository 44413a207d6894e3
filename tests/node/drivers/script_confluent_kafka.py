"""Plays a script of transactions with confluent-kafka."""

from typing import Any

from confluent_kafka import Consumer, KafkaException, Producer, TopicPartition

from node.drivers.script import play


class Driver:
    def __init__(self, address: str, name: str) -> None:
        self._address, self._topic = address, name
        self._producers: dict[str, Producer] = {}
        self._consumer = Consumer(
            {
                "bootstrap.servers": address,
                "group.id": name,
                "isolation.level": "read_committed",
                "auto.offset.reset": "earliest",
                "enable.auto.commit": False,
                "fetch.wait.max.ms": 50,
            }
        )
        self._consumer.subscribe([name])

    def open(self, producer: str, transactional_id: str, timeout_ms: int) -> None:
        self._producers[producer] = Producer(
            {
                "bootstrap.servers": self._address,
                "transactional.id": transactional_id,
                "transaction.timeout.ms": timeout_ms,
            }
        )
        self._producers[producer].init_transactions(60)
        # Or the first send waits up to a second to learn of its topic.
        self._producers[producer].list_topics(self._topic)

    def begin(self, producer: str) -> None:
        self._producers[producer].begin_transaction()

    def send(self, producer: str, value: bytes) -> None:
        self._producers[producer].produce(self._topic, value)
        self._producers[producer].flush()

    def offset(self, producer: str, offset: int) -> None:
        self._producers[producer].send_offsets_to_transaction(
            [TopicPartition(self._topic, 0, offset)], self._consumer.consumer_group_metadata()
        )

    def commit(self, producer: str) -> None:
        self._producers[producer].commit_transaction()

    def abort(self, producer: str) -> None:
        self._producers[producer].abort_transaction()

    def read(self) -> bytes:
        record: Any = self._consumer.poll()
        if record.error():
            raise KafkaException(record.error())
        return bytes(record.value())

    def close(self) -> None:
        self._consumer.close()


play(Driver)
