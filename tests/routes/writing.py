"""Fills a route's source, and trims topics."""

from collections.abc import Iterable, Mapping
from typing import Any

from confluent_kafka import Producer, TopicPartition
from confluent_kafka.admin import AdminClient

from harness.cluster import Cluster
from harness.routes import PATIENCE, Route


def write(route: Route, records: Iterable[Mapping[str, Any]], **config: Any) -> None:
    """Each record holds arguments of confluent-kafka's `produce`."""
    failures: list[object] = []
    servers = {"bootstrap.servers": route.cluster.bootstrap}
    producer = Producer({**servers, **{k.replace("_", "."): v for k, v in config.items()}})
    # Otherwise it looks the topic up only a second later.
    producer.list_topics(route.source, PATIENCE)
    for record in records:
        producer.produce(route.source, on_delivery=lambda e, _: failures.append(e), **record)
    assert producer.flush(PATIENCE) == 0
    assert not any(failures)


def orders(numbers: range) -> list[dict[str, Any]]:
    """Of 40 customers."""
    return [{"key": f"customer-{n % 40}", "value": f"order-{n}"} for n in numbers]


def trim(cluster: Cluster, topic: str, starts: Mapping[int, int]) -> None:
    admin = AdminClient({"bootstrap.servers": cluster.bootstrap})
    wanted = [TopicPartition(topic, partition, start) for partition, start in starts.items()]
    for done in admin.delete_records(wanted).values():
        done.result(PATIENCE)


def delete_topic(cluster: Cluster, topic: str) -> None:
    admin = AdminClient({"bootstrap.servers": cluster.bootstrap})
    admin.delete_topics([topic])[topic].result(PATIENCE)
