"""Plays a script of transactions with aiokafka."""

import asyncio
from contextlib import suppress

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.errors import KafkaError

from node.drivers.script import play


class Driver:
    def __init__(self, address: str, name: str) -> None:
        self._address, self._topic = address, name
        self._run = asyncio.new_event_loop().run_until_complete
        self._producers: dict[str, AIOKafkaProducer] = {}
        self._consumer = self._run(self._start_consumer())

    async def _start_consumer(self) -> AIOKafkaConsumer:
        consumer = AIOKafkaConsumer(
            self._topic,
            bootstrap_servers=self._address,
            group_id=self._topic,
            isolation_level="read_committed",
            auto_offset_reset="earliest",
            enable_auto_commit=False,
            fetch_max_wait_ms=50,
        )
        await consumer.start()
        return consumer

    async def _start_producer(self, transactional_id: str, timeout_ms: int) -> AIOKafkaProducer:
        producer = AIOKafkaProducer(
            bootstrap_servers=self._address,
            transactional_id=transactional_id,
            transaction_timeout_ms=timeout_ms,
        )
        await producer.start()
        return producer

    def open(self, producer: str, transactional_id: str, timeout_ms: int) -> None:
        self._producers[producer] = self._run(self._start_producer(transactional_id, timeout_ms))

    def begin(self, producer: str) -> None:
        self._run(self._producers[producer].begin_transaction())

    def send(self, producer: str, value: bytes) -> None:
        self._run(self._producers[producer].send_and_wait(self._topic, value))

    def offset(self, producer: str, offset: int) -> None:
        offsets = {TopicPartition(self._topic, 0): offset}
        self._run(self._producers[producer].send_offsets_to_transaction(offsets, self._topic))

    def commit(self, producer: str) -> None:
        self._run(self._producers[producer].commit_transaction())

    def abort(self, producer: str) -> None:
        self._run(self._producers[producer].abort_transaction())

    def read(self) -> bytes:
        return bytes(self._run(self._consumer.getone()).value)

    def close(self) -> None:
        for client in [self._consumer, *self._producers.values()]:
            # A fenced producer raises its error once more.
            with suppress(KafkaError):
                self._run(client.stop())


play(Driver)
