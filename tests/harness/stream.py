"""A stock producer that writes a repeating pattern of keys at a steady rate, in the background."""

import itertools
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from confluent_kafka import Producer

VALUE = b"v" * 100
# From a record's number to its partition and key.
Pattern = Callable[[int], tuple[int, bytes | None]]


@contextmanager
def streaming(
    bootstrap: str, topic: str, pattern: Pattern, rate: int = 500, config: Mapping[str, str] = {}
) -> Iterator[None]:
    producer = Producer({"bootstrap.servers": bootstrap, "linger.ms": 50, **config})
    stop = threading.Event()

    def write() -> None:
        began = time.monotonic()
        for number in itertools.count():
            if stop.wait(max(0, began + number / rate - time.monotonic())):
                return
            partition, key = pattern(number)
            producer.produce(topic, VALUE, key, partition)
            producer.poll(0)

    thread = threading.Thread(target=write)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
        producer.purge()
        producer.flush(0)
