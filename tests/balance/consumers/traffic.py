"""A producer whose rate for each partition can be changed while it runs."""

import threading
import time
from collections.abc import Sequence

from confluent_kafka import Producer

from harness.wait import PATIENCE

_TICK = 0.02


class Traffic:
    def __init__(self, address: str, topic: str, rates: Sequence[float]) -> None:
        # Records a second, by partition. Those in `keys` get one key; the rest, ever new ones.
        self.rates = rates
        self.keys: dict[int, bytes] = {}
        self.written = [0] * len(rates)
        self._topic = topic
        self._producer = Producer(
            {"bootstrap.servers": address, "enable.idempotence": True, "log_level": 0}
        )
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join()

    def finish(self) -> None:
        self.stop()
        assert self._producer.flush(PATIENCE) == 0

    def _run(self) -> None:
        due, last = [0.0] * len(self.rates), time.monotonic()
        while not self._stopping.wait(_TICK):
            elapsed = time.monotonic() - last
            last += elapsed
            for partition, rate in enumerate(self.rates):
                due[partition] += rate * elapsed
                while self.written[partition] < due[partition]:
                    self._write(partition)
            self._producer.poll(0)

    def _write(self, partition: int) -> None:
        key = self.keys.get(partition, b"%d" % self.written[partition])
        self._producer.produce(self._topic, b"x" * 100, key, partition)
        self.written[partition] += 1
