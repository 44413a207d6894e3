"""Traffic that keeps a spread route busy: a hot key that changes, cold keys, and transactions."""

import itertools
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

from confluent_kafka import KafkaException, Producer

from harness.routes import PATIENCE, Copy, Route
from harness.wait import wait_for
from harness.workload import CLIENT

HOT_RATE = 20
_TICK = 0.05
_MAX_UNANSWERED = 5000
_CLIENT = {**CLIENT, "log_level": 0, "enable.idempotence": True}


class Tenants:
    def __init__(self, route: Route) -> None:
        self.hot = "tenant-0"
        self.stop = threading.Event()
        self._route, self._names = route, itertools.count(1)
        self._config = {**_CLIENT, "bootstrap.servers": route.cluster.bootstrap}

    def heat_another(self) -> None:
        """The route will need a new rule for it."""
        self.hot = f"tenant-{next(self._names)}"

    def wait_spread(self) -> None:
        wait_for(f"{self.hot} to be spread", lambda: self.hot in self._route.widths(), PATIENCE)

    def write(self) -> None:
        producer = Producer({**self._config, "message.timeout.ms": 0})
        for tick in self._ticks():
            keys = [*[self.hot] * 6, f"cold-{tick % 50}", None]
            for key in keys if len(producer) < _MAX_UNANSWERED else ():
                producer.produce(self._route.source, b"%d" % tick, key)
            producer.poll(0)
        assert producer.flush(PATIENCE) == 0

    def transact(self) -> None:
        """After any failure a new producer takes over, which ends what the last one left open."""
        while True:
            with suppress(KafkaException):
                return self._transact_until_failure()

    def _transact_until_failure(self) -> None:
        producer = Producer({**self._config, "transactional.id": self._route.name})
        producer.init_transactions(PATIENCE)
        for tick in self._ticks():
            value = b"committed" if tick % 3 else b"aborted"
            producer.begin_transaction()
            for account in range(3):
                producer.produce(self._route.source, value, f"account-{(tick + account) % 50}")
            producer.flush(PATIENCE)
            (producer.commit_transaction if tick % 3 else producer.abort_transaction)(PATIENCE)

    def _ticks(self) -> Iterator[int]:
        return itertools.takewhile(lambda _: not self.stop.wait(_TICK), itertools.count())


@contextmanager
def spreading(route: Route) -> Iterator[Tenants]:
    """Creates the source and the route. At the end the target must be a true copy."""
    route.cluster.create_topic(route.source, 3, {"segment.bytes": 256 << 10})
    route.create("spread", "--hot-rate", HOT_RATE, lanes=6)
    tenants = Tenants(route)
    with ThreadPoolExecutor() as pool:
        clients = [pool.submit(tenants.write), pool.submit(tenants.transact)]
        try:
            tenants.wait_spread()
            yield tenants
            route.cluster.settle(PATIENCE)
        finally:
            tenants.stop.set()
    for client in clients:
        client.result()
    _check_variety(route.check())


def _check_variety(copies: list[Copy]) -> None:
    values = {copy.original.value for copy in copies}
    assert (b"committed" in values, b"aborted" in values) == (True, False)
    salted = {copy.original.key for copy in copies if copy.width}
    print(f"{len(copies)} records are there once each, and {len(salted)} keys were spread")
