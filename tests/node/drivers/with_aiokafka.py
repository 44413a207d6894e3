"""The driver for aiokafka."""

import asyncio

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer

from node.drivers.contract import Consume, Produce, run, show


async def produce(job: Produce) -> None:
    async with AIOKafkaProducer(
        bootstrap_servers=job.address, acks=job.acks, compression_type=job.codec
    ) as producer:
        sends = [
            await producer.send(job.topic, value, key, headers=job.headers)
            for key, value in job.records
        ]
        await asyncio.gather(*sends)


async def consume(job: Consume) -> None:
    async with AIOKafkaConsumer(
        job.topic,
        bootstrap_servers=job.address,
        group_id=job.group,
        auto_offset_reset="earliest",
        enable_auto_commit=False,
        fetch_max_wait_ms=50,
    ) as consumer:
        for _ in range(job.count):
            record = await consumer.getone()
            show(record.key, record.value, record.headers)
        await consumer.commit()


run(lambda job: asyncio.run(produce(job)), lambda job: asyncio.run(consume(job)))
