"""Gives each purchase the clicks that led to it and its customer's tier, exactly once."""

import argparse
from datetime import timedelta
from typing import Any

from quixstreams import Application
from quixstreams.models import TopicConfig

# How long before a purchase a click still counts.
WINDOW = timedelta(minutes=5)
# How much of a customer's past is kept for purchases that arrive out of order.
HISTORY = timedelta(minutes=15)
TIER_HISTORY = timedelta(days=1)
PARTITIONS = 4
# Without these, librdkafka can wait for ever in a commit after losing a broker.
AGAINST_HANGS = {"connections.max.idle.ms": 3000, "metadata.recovery.strategy": "none"}


def describe(result: dict[str, Any], customer: str, *_: object) -> None:
    page, tier = result.get("page", "-"), result.get("tier", "-")
    print(customer, page, result["item"], tier, flush=True)


def build(bootstrap: str, name: str, state_dir: str) -> Application:
    app = Application(
        broker_address=bootstrap,
        consumer_group=name,
        state_dir=state_dir,
        auto_offset_reset="earliest",
        processing_guarantee="exactly-once",
        producer_extra_config=AGAINST_HANGS,
        commit_interval=0.5,
        loglevel="WARNING",
    )
    config = TopicConfig(num_partitions=PARTITIONS, replication_factor=-1)
    clicks, purchases, customers, enriched = (
        app.topic(f"{name}-{topic}", key_deserializer="str", key_serializer="str", config=config)
        for topic in ("clicks", "purchases", "customers", "enriched")
    )
    (
        app.dataframe(purchases)
        .join_interval(app.dataframe(clicks), how="left", backward_ms=WINDOW, grace_ms=HISTORY)
        .join_asof(app.dataframe(customers), how="left", grace_ms=TIER_HISTORY)
        .update(describe, metadata=True)
        .to_topic(enriched)
    )
    return app


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bootstrap", default="localhost:9092")
    parser.add_argument("--name", default="store", help="the group, and the prefix of every topic")
    parser.add_argument("--state-dir", default="state")
    options = parser.parse_args()
    build(options.bootstrap, options.name, options.state_dir).run()
