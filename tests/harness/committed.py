"""What is committed in a partition, worked out from its markers or asked of a stock consumer."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import closing
from typing import Any

from confluent_kafka import Consumer, KafkaError, TopicPartition

from harness.wait import wait_for

Table = dict[bytes, bytes]


def committed_records(batches: Iterable[Any]) -> list[Any]:
    """By offset. It trusts neither the node's lists of aborts nor its last stable offset."""
    found: list[Any] = []
    undecided: defaultdict[int, list[Any]] = defaultdict(list)
    for batch in batches:
        if not batch.is_control_batch:
            (undecided[batch.producer_id] if batch.is_transactional else found).extend(batch)
        elif any(marker.commit for marker in batch):
            found += undecided.pop(batch.producer_id, [])
        else:
            undecided.pop(batch.producer_id, None)
    return sorted(found, key=lambda record: record.offset)


def table_of(records: Iterable[Any]) -> Table:
    """Each key's latest value, without the keys that are deleted."""
    latest = {record.key: record.value for record in records}
    return {key: value for key, value in latest.items() if value is not None}


def read_committed(bootstrap: str, topic: str, partitions: int = 1) -> list[Any]:
    """The messages that a new `read_committed` consumer gets, up to the last stable offsets."""
    config = {
        "bootstrap.servers": bootstrap,
        "group.id": "never-joined",
        "enable.auto.commit": False,
        "enable.partition.eof": True,
        "fetch.wait.max.ms": 10,
        "isolation.level": "read_committed",
        "log_level": 2,
    }
    messages: list[Any] = []
    unfinished: set[int | None] = set(range(partitions))

    def drain() -> bool:
        while unfinished and (message := consumer.poll(0.1)) is not None:
            if (error := message.error()) is None:
                messages.append(message)
            elif error.code() == KafkaError._PARTITION_EOF:
                unfinished.discard(message.partition())
        return not unfinished

    with closing(Consumer(config)) as consumer:
        consumer.assign([TopicPartition(topic, partition, 0) for partition in range(partitions)])
        wait_for(f"the end of {topic}", drain)
    return messages
