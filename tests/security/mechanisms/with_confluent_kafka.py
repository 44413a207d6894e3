"""Trips with confluent-kafka."""

import time
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer

from security.mechanisms.trips import SECONDS, Trip, run


def write(trip: Trip, config: dict[str, Any]) -> None:
    """Gives up at the first refusal, where the library would go on trying."""
    ends: list[Any] = []

    def note(error: Any) -> None:
        if error.code() == KafkaError._AUTHENTICATION:
            ends.append(error)

    producer = Producer(config | {"error_cb": note, "message.timeout.ms": SECONDS * 1000})
    producer.produce(trip.topic, trip.topic.encode(), on_delivery=lambda end, _: ends.append(end))
    while not ends:
        producer.poll(0.02)
    producer.purge()
    if ends[0]:
        raise KafkaException(ends[0])


def travel(trip: Trip) -> bytes:
    config = dict(trip.config)
    if trip.token:
        config["oauth_cb"] = lambda _: (trip.token, time.time() + 3600, "", {"traceId": "abc"})
    write(trip, config)
    reading = {"group.id": trip.topic, "auto.offset.reset": "earliest", "fetch.wait.max.ms": 50}
    consumer = Consumer(config | reading)
    consumer.subscribe([trip.topic])
    record: Any = consumer.poll(SECONDS)
    consumer.close()
    return bytes(record.value())


run(travel)
