"""Skewed traffic and slow consumers, so that every page of the console has something to show."""

import json
import math
import random
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass

from confluent_kafka import Consumer, Producer

from harness.api import Api
from harness.node import Node

_TICK = 0.1
# The balancer judges a group in 3 s where it would take 12.
BRISK = {"carril.assignment.min.lag.ms": 500, "group.initial.rebalance.delay.ms": 0}


@dataclass(frozen=True)
class Flow:
    topic: str
    # Records a second, by partition. The busiest partition's come mostly from one key.
    rates: Sequence[float]
    hot_key: str

    def keys(self, start: float, end: float, chance: random.Random) -> Iterator[tuple[int, str]]:
        """The partition and key of each record between two times. Rates swell and ebb."""
        for partition, rate in enumerate(self.rates):
            is_hot = rate == max(self.rates)
            wave = 1 + (0.15 if is_hot else 0.8) * math.sin(end / (9 + partition % 7) + partition)
            for _ in range(int(rate * wave * (end - start) + chance.random())):
                other = f"customer-{chance.randrange(9000)}"
                yield partition, self.hot_key if is_hot and chance.random() < 0.9 else other


FLOWS = [
    Flow("orders", [14, 22, 9, 320, 18, 12, 25, 95, 11, 16, 45, 8], "acme-corp"),
    Flow("page-views", [150 if n == 17 else 2 + n * 7 % 5 for n in range(48)], "/checkout"),
    Flow("payments", [9, 11, 10, 8, 12, 10], "eur"),
]


class Scene:
    """Runs until it is closed."""

    def __init__(self, node: Node) -> None:
        self._address = node.address
        self._stopping = threading.Event()
        self._threads: list[threading.Thread] = []
        api = Api(node)
        for flow in FLOWS:
            api.call("POST", "/topics", {"topic": flow.topic, "partitions": len(flow.rates)})
        route = {"name": "views-spread", "source": "page-views", "target": "page-views.spread"}
        api.call("POST", "/routes", {**route, "mode": "spread", "partitions": 16, "hot_rate": 30})
        self._spawn(self._produce)
        for index in range(4):
            self._spawn(self._consume, "billing", f"billing-{index}", "orders", 200)
        self._spawn(self._consume, "ledger", "ledger-0", "payments", 1000)

    def close(self) -> None:
        self._stopping.set()
        for thread in self._threads:
            thread.join()

    def _spawn(self, work: Callable[..., None], *args: object) -> None:
        self._threads.append(threading.Thread(target=work, args=args, daemon=True))
        self._threads[-1].start()

    def _produce(self) -> None:
        producer = Producer({"bootstrap.servers": self._address, "linger.ms": 200, "log_level": 0})
        chance, last = random.Random(1), time.monotonic()
        while not self._stopping.wait(_TICK):
            # On a starved machine, making up for all lost time would only starve it more.
            since, last = max(last, time.monotonic() - 1), time.monotonic()
            for flow in FLOWS:
                for partition, key in flow.keys(since, last, chance):
                    trace = chance.randbytes(8).hex()
                    value = _order(chance)
                    producer.produce(flow.topic, value, key, partition, headers={"trace-id": trace})
            producer.poll(0)
        producer.flush(5)

    def _consume(self, group: str, client: str, topic: str, capacity: int) -> None:
        config = {"bootstrap.servers": self._address, "group.id": group, "client.id": client}
        more = {"partition.assignment.strategy": "cooperative-sticky", "log_level": 0}
        more["auto.offset.reset"] = "earliest"
        timing = {"auto.commit.interval.ms": 1000, "heartbeat.interval.ms": 1000}
        with closing(Consumer({**config, **more, **timing})) as consumer:
            consumer.subscribe([topic])
            while not self._stopping.is_set():
                due = time.monotonic() + _TICK
                consumer.consume(int(capacity * _TICK), _TICK)
                self._stopping.wait(due - time.monotonic())


def _order(chance: random.Random) -> str:
    items = [{"sku": f"A-{chance.randrange(999)}", "count": chance.randint(1, 4)}]
    total = chance.randrange(500, 90_000) / 100
    return json.dumps({"id": chance.getrandbits(62), "total": total, "paid": True, "items": items})
