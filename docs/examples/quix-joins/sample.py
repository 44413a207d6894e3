"""Writes one customer's story, which began two hours ago, for joins.py to read."""

import argparse
import time

from joins import PARTITIONS
from quixstreams import Application
from quixstreams.models import TopicConfig

# In the order of writing, which is not the order of time.
STORY = [
    ("customers", 0, {"tier": "silver"}),
    ("clicks", 1, {"page": "books"}),
    ("purchases", 3, {"item": "novel"}),
    ("purchases", 17, {"item": "voucher"}),
    ("clicks", 25, {"page": "lights"}),
    ("customers", 30, {"tier": "gold"}),
    ("clicks", 32, {"page": "games"}),
    ("purchases", 35, {"item": "chess"}),
    ("purchases", 28, {"item": "lamp"}),
]


def write(bootstrap: str, name: str) -> None:
    app = Application(broker_address=bootstrap, loglevel="WARNING")
    config = TopicConfig(num_partitions=PARTITIONS, replication_factor=-1)
    topics = {kind: app.topic(f"{name}-{kind}", config=config) for kind, _, _ in STORY}
    start = time.time() - 2 * 3600
    with app.get_producer() as producer:
        for kind, minute, value in STORY:
            message = topics[kind].serialize(key=b"customer-1", value=value)
            timestamp = int((start + 60 * minute) * 1000)
            producer.produce(topics[kind].name, message.value, message.key, timestamp=timestamp)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bootstrap", default="localhost:9092")
    parser.add_argument("--name", default="store", help="the prefix of every topic")
    options = parser.parse_args()
    write(options.bootstrap, options.name)
