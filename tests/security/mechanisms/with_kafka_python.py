"""Trips with kafka-python, 2.0.2 and 3 alike."""

import importlib
from typing import Any

import kafka

from security.mechanisms.trips import SECONDS, Trip, run


def provider(token: str) -> Any:
    home = "kafka.oauth" if kafka.__version__.startswith("2.") else "kafka.net.sasl.oauth"
    base = importlib.import_module(home).AbstractTokenProvider
    methods = {"token": lambda _: token, "extensions": lambda _: {"traceId": "abc"}}
    return type("Provider", (base,), methods)()


def travel(trip: Trip) -> bytes:
    config = dict(trip.config)
    if trip.token:
        config["sasl_oauth_token_provider"] = provider(trip.token)
    producer = kafka.KafkaProducer(**config)
    producer.send(trip.topic, trip.topic.encode()).get(SECONDS)
    producer.close()
    consumer = kafka.KafkaConsumer(
        trip.topic,
        group_id=trip.topic,
        auto_offset_reset="earliest",
        fetch_max_wait_ms=50,
        consumer_timeout_ms=SECONDS * 1000,
        **config,
    )
    value = bytes(next(consumer).value)
    consumer.close()
    return value


run(travel)
