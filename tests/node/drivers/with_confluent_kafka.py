"""The driver for confluent-kafka."""

from typing import Any

from confluent_kafka import Consumer, KafkaException, Producer

from node.drivers.contract import Consume, Produce, run, show


def produce(job: Produce) -> None:
    producer = Producer(
        {
            "bootstrap.servers": job.address,
            "acks": job.acks,
            "enable.idempotence": job.acks == -1,
            "compression.type": job.codec or "none",
            "on_delivery": lambda error, _: check(error),
        }
    )
    for key, value in job.records:
        producer.produce(job.topic, value, key, headers=[*job.headers])
    producer.flush()


def consume(job: Consume) -> None:
    consumer = Consumer(
        {
            "bootstrap.servers": job.address,
            "group.id": job.group,
            "auto.offset.reset": "earliest",
            "enable.auto.commit": False,
            "fetch.wait.max.ms": 50,
        }
    )
    consumer.subscribe([job.topic])
    for _ in range(job.count):
        record: Any = consumer.poll()
        check(record.error())
        show(record.key(), record.value(), record.headers())
    consumer.commit(asynchronous=False)
    consumer.close()


def check(error: object) -> None:
    if error:
        raise KafkaException(error)


run(produce, consume)
