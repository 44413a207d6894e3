"""Runs a hot tenant through a spread route, parallel workers and a reordering sink.

NAME.orders --route--> NAME.spread --workers--> NAME.results --sink--> each tenant in order
"""

import argparse
import itertools
import json
import random
import sys
import threading
import time
import urllib.error
import urllib.request
import uuid
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer
from kafka.consumer.fetcher import ConsumerRecord
from kafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor
from kafka.errors import KafkaError

from reorder import Event, ReorderingConsumer, by_source_offset

LANES = 8
WORKERS = 4
ORDERS_PER_SECOND = 300
HOT_TENANT, HOT_SHARE, HOT_RATE = "acme", 0.8, 40
# One worker manages 200 orders a second, which is less than the hot tenant sends.
WORK_SECONDS = 0.005
PATIENCE_SECONDS = 90


@dataclass
class Run:
    """The flags, and what the stages tell each other."""

    bootstrap: str
    http: str
    name: str
    seconds: float
    grace: float
    output: Path | None
    lanes_of: dict[int, int] = field(default_factory=lambda: dict.fromkeys(range(WORKERS), 0))
    spread_at: float | None = None
    over: threading.Event = field(default_factory=threading.Event)

    def topic(self, stage: str) -> str:
        return f"{self.name}.{stage}"

    def workers_are_ready(self) -> bool:
        return all(self.lanes_of.values()) and sum(self.lanes_of.values()) == LANES

    def has_seen_enough(self) -> bool:
        return self.spread_at is not None and time.monotonic() > self.spread_at + self.seconds


def produce(run: Run) -> Counter[str]:
    """An ordinary producer, which knows nothing of the route. It numbers each tenant's orders."""
    sent: Counter[str] = Counter()
    while not run.workers_are_ready() and not run.over.wait(0.05):
        pass
    with closing(KafkaProducer(bootstrap_servers=run.bootstrap, linger_ms=5)) as producer:
        start = time.monotonic()
        for count in itertools.count():
            pause = start + count / ORDERS_PER_SECOND - time.monotonic()
            if run.over.wait(pause) or run.has_seen_enough():
                break
            tenant = HOT_TENANT if random.random() < HOT_SHARE else f"shop-{random.randrange(200)}"
            producer.send(run.topic("orders"), b"%d" % sent[tenant], tenant.encode())
            sent[tenant] += 1
    return sent


def work(run: Run, worker: int) -> int:
    """An ordinary group member. Returns how many of the hot tenant's orders it handled."""
    consumer = KafkaConsumer(
        run.topic("spread"),
        bootstrap_servers=run.bootstrap,
        group_id=f"{run.name}.workers",
        partition_assignment_strategy=[RoundRobinPartitionAssignor],
        auto_offset_reset="earliest",
        enable_auto_commit=False,
        heartbeat_interval_ms=500,
    )
    handled = 0
    with closing(consumer), closing(KafkaProducer(bootstrap_servers=run.bootstrap)) as producer:
        while not run.over.is_set():
            orders = list(itertools.chain(*consumer.poll(1000, max_records=50).values()))
            run.lanes_of[worker] = len(consumer.assignment())
            if orders:
                handle(run, orders, producer)
                consumer.commit()
            handled += sum(order.key == HOT_TENANT.encode() for order in orders)
    return handled


def handle(run: Run, orders: list[ConsumerRecord], producer: KafkaProducer) -> None:
    """A result keeps its order's headers and partition, so each partition stays in source order."""
    time.sleep(WORK_SECONDS * len(orders))
    results = []
    for order in orders:
        parts = (order.value, order.key, order.headers, order.partition)
        results.append(producer.send(run.topic("results"), *parts))
        if run.spread_at is None and "carril.spread.width" in dict(order.headers):
            run.spread_at = time.monotonic()
    for result in results:
        result.get()


def sink(run: Run, sent: Future[Counter[str]], workers: list[Future[int]]) -> list[Event]:
    consumer = ReorderingConsumer(
        run.topic("results"),
        order=by_source_offset(grace=run.grace, slack=0),
        group_id=f"{run.name}.sink",
        bootstrap_servers=run.bootstrap,
    )
    events: list[Event] = []
    deadline = time.monotonic() + run.seconds + PATIENCE_SECONDS
    with closing(consumer):
        while not sent.done() or len(events) < sent.result().total():
            check_progress(workers, deadline)
            all_in = sent.done() and len(events) + consumer.held_events >= sent.result().total()
            for event in consumer.flush() if all_in else consumer.poll():
                events.append(event)
                consumer.done(event)
    return events


def check_progress(workers: list[Future[int]], deadline: float) -> None:
    for worker in workers:
        if worker.done():
            worker.result()
    if time.monotonic() > deadline:
        sys.exit("the pipeline stalled: no tenant was spread, or some orders never arrived")


@contextmanager
def route(run: Run) -> Iterator[None]:
    with closing(KafkaAdminClient(bootstrap_servers=run.bootstrap)) as admin:
        sizes = {run.topic("orders"): 3, run.topic("results"): LANES}
        admin.create_topics({topic: {"num_partitions": size} for topic, size in sizes.items()})
    ends = {"source": run.topic("orders"), "target": run.topic("spread")}
    spread = {"mode": "spread", "partitions": LANES, "hot_rate": HOT_RATE}
    call_api(run, "POST", "", json.dumps({"name": run.name, **ends, **spread}).encode())
    try:
        yield
    finally:
        call_api(run, "DELETE", f"/{run.name}")


def call_api(run: Run, method: str, path: str, body: bytes | None = None) -> None:
    url = f"http://{run.http}/api/v1/routes{path}"
    request = urllib.request.Request(url, body, {"Content-Type": "application/json"}, method=method)
    try:
        urllib.request.urlopen(request, timeout=30).close()
    except urllib.error.HTTPError as error:
        sys.exit(f"{method} {url}: {error.read().decode()}")
    except OSError as error:
        sys.exit(f"{method} {url}: {error}")


def report(sent: Counter[str], shares: list[int], events: list[Event]) -> bool:
    """Prints what happened, and tells whether each tenant's orders came once and in order."""
    numbers: dict[str, list[int]] = {}
    for event in events:
        numbers.setdefault(event.record.key.decode(), []).append(int(event.record.value))
    in_order = numbers == {tenant: list(range(count)) for tenant, count in sent.items()}
    print(f"sent {sent.total()} orders of {len(sent)} tenants, {sent[HOT_TENANT]} of {HOT_TENANT}")
    print(f"the workers shared {HOT_TENANT}: {', '.join(map(str, shares))}")
    print(f"the sink released {len(events)}, {sum(event.late for event in events)} of them late")
    print(f"each order once, each tenant in order: {'yes' if in_order else 'NO'}")
    return in_order


def as_json(event: Event) -> str:
    order = {"tenant": event.record.key.decode(), "number": int(event.record.value)}
    return json.dumps({**order, "late": event.late, "early": event.early})


def parse_flags() -> Run:
    flags = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    flags.add_argument("--bootstrap", default="localhost:9092")
    flags.add_argument("--http", default="localhost:9192", help="a node's HTTP address")
    flags.add_argument("--name", default=f"demo-{uuid.uuid4().hex[:6]}", help="the route's name")
    flags.add_argument("--seconds", type=float, default=10, help="how long to go on once spread")
    flags.add_argument("--grace", type=float, default=30, help="the sink's grace, in seconds")
    flags.add_argument("--output", type=Path, help="a file for the sink's events, as JSON lines")
    return Run(**vars(flags.parse_args()))


def main(run: Run) -> bool:
    with route(run), ThreadPoolExecutor(WORKERS + 1) as pool:
        workers = [pool.submit(work, run, worker) for worker in range(WORKERS)]
        sent = pool.submit(produce, run)
        try:
            events = sink(run, sent, workers)
        finally:
            run.over.set()
    if run.output:
        run.output.write_text("".join(f"{as_json(event)}\n" for event in events))
    return report(sent.result(), [worker.result() for worker in workers], events)


if __name__ == "__main__":
    try:
        sys.exit(0 if main(parse_flags()) else 1)
    except (KafkaError, ValueError) as error:
        sys.exit(str(error))
