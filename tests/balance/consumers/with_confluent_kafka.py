"""Members that use confluent-kafka."""

import logging
import time
from typing import Any

from confluent_kafka import Consumer, KafkaError

from balance.consumers.contract import Worker, run


def committed(error: KafkaError | None, partitions: list[Any]) -> None:
    for each in [error, *(partition.error for partition in partitions)]:
        if each and each.code() != KafkaError._NO_OFFSET:
            logging.error("commit failed: %s", each)


def take_part(worker: Worker) -> None:
    # It is polled for one record at a time.
    worker.settings.pop("max.poll.records", None)
    consumer = Consumer(
        {
            "bootstrap.servers": worker.address,
            "group.id": worker.topic,
            "client.id": worker.client_id,
            "on_commit": committed,
            **worker.settings,
        }
    )
    consumer.subscribe(
        [worker.topic],
        on_assign=lambda _, partitions: worker.changed("gained", partitions),
        on_revoke=lambda _, partitions: worker.changed("revoked", partitions),
        on_lost=lambda _, partitions: worker.changed("lost", partitions),
    )
    while True:
        record: Any = consumer.poll(1)
        if record is None:
            continue
        if record.error():
            logging.warning("%s", record.error())
        elif pause := worker.handle(record.partition(), record.offset(), record.timestamp()[1]):
            time.sleep(pause)


run(take_part)
