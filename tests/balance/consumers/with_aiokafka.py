"""Members that use aiokafka, with its round-robin assignor."""

import asyncio
from collections.abc import Iterable
from typing import Any

from aiokafka import AIOKafkaConsumer, ConsumerRebalanceListener

from balance.consumers.contract import Worker, run


class Listener(ConsumerRebalanceListener):  # type: ignore[misc]
    def __init__(self, worker: Worker) -> None:
        self._worker = worker

    def on_partitions_assigned(self, partitions: Iterable[Any]) -> None:
        self._worker.changed("gained", partitions)

    def on_partitions_revoked(self, partitions: Iterable[Any]) -> None:
        self._worker.changed("revoked", partitions)


async def take_part(worker: Worker) -> None:
    consumer = AIOKafkaConsumer(
        bootstrap_servers=worker.address,
        group_id=worker.topic,
        client_id=worker.client_id,
        **worker.options(),
    )
    consumer.subscribe([worker.topic], listener=Listener(worker))
    await consumer.start()
    async for record in consumer:
        await asyncio.sleep(worker.handle(record.partition, record.offset, record.timestamp))


run(lambda worker: asyncio.run(take_part(worker)))
