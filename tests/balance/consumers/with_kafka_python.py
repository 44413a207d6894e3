"""Members that use kafka-python."""

import logging
import time
from collections.abc import Iterable
from typing import Any

import kafka
from kafka.coordinator.assignors.cooperative_sticky import CooperativeStickyAssignor
from kafka.coordinator.assignors.range import RangePartitionAssignor

from balance.consumers.contract import Worker, run

_ASSIGNORS = {"range": RangePartitionAssignor, "cooperative-sticky": CooperativeStickyAssignor}


class Listener(kafka.ConsumerRebalanceListener):  # type: ignore[misc]
    def __init__(self, worker: Worker) -> None:
        self._worker = worker

    def on_partitions_assigned(self, partitions: Iterable[Any]) -> None:
        self._worker.changed("gained", partitions)

    def on_partitions_revoked(self, partitions: Iterable[Any]) -> None:
        self._worker.changed("revoked", partitions)

    def on_partitions_lost(self, partitions: Iterable[Any]) -> None:
        self._worker.changed("lost", partitions)


def committed(_: object, outcome: object) -> None:
    if isinstance(outcome, Exception):
        logging.error("commit failed: %r", outcome)


def take_part(worker: Worker) -> None:
    options = worker.options()
    consumer = kafka.KafkaConsumer(
        bootstrap_servers=worker.address,
        group_id=worker.topic,
        client_id=worker.client_id,
        partition_assignment_strategy=[_ASSIGNORS[options.pop("partition_assignment_strategy")]],
        default_offset_commit_callback=committed,
        **options,
    )
    consumer.subscribe([worker.topic], listener=Listener(worker))
    # A leader that learns of partitions later joins again, and can lose that answer.
    consumer.partitions_for_topic(worker.topic)
    while True:
        for records in consumer.poll(timeout_ms=1000).values():
            for record in records:
                if pause := worker.handle(record.partition, record.offset, record.timestamp):
                    time.sleep(pause)


run(take_part)
