"""Plays a script of transactions with kafka-python 3."""

from kafka import KafkaConsumer, KafkaProducer, OffsetAndMetadata, TopicPartition

from node.drivers.script import play


class Driver:
    def __init__(self, address: str, name: str) -> None:
        self._address, self._topic = address, name
        self._producers: dict[str, KafkaProducer] = {}
        self._consumer = KafkaConsumer(
            name,
            bootstrap_servers=address,
            group_id=name,
            isolation_level="read_committed",
            auto_offset_reset="earliest",
            enable_auto_commit=False,
            fetch_max_wait_ms=50,
        )

    def open(self, producer: str, transactional_id: str, timeout_ms: int) -> None:
        self._producers[producer] = KafkaProducer(
            bootstrap_servers=self._address,
            transactional_id=transactional_id,
            transaction_timeout_ms=timeout_ms,
        )
        self._producers[producer].init_transactions()

    def begin(self, producer: str) -> None:
        self._producers[producer].begin_transaction()

    def send(self, producer: str, value: bytes) -> None:
        self._producers[producer].send(self._topic, value).get()

    def offset(self, producer: str, offset: int) -> None:
        offsets = {TopicPartition(self._topic, 0): OffsetAndMetadata(offset, "", -1)}
        member = self._consumer.group_metadata()
        self._producers[producer].send_offsets_to_transaction(offsets, member)

    def commit(self, producer: str) -> None:
        self._producers[producer].commit_transaction()

    def abort(self, producer: str) -> None:
        self._producers[producer].abort_transaction()

    def read(self) -> bytes:
        return bytes(next(self._consumer).value)

    def close(self) -> None:
        self._consumer.close()
        for producer in self._producers.values():
            producer.close(timeout=0)


play(Driver)
