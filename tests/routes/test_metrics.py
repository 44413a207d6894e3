"""The metrics of routes, transactions and the cleaner follow what clients do."""

from confluent_kafka import Producer

from harness.admin import Admin, Resource
from harness.batch import Record, batch
from harness.client import ok
from harness.routes import PATIENCE
from harness.wait import wait_for, wait_until_equal
from routes.writing import orders, write


def test_a_route_counts_its_records_until_it_is_deleted(route):
    def counted():
        found = route.cluster[1].metrics().samples("carril_route_records_total", route=route.name)
        return [sample.value for sample in found]

    route.create("fanout")
    write(route, orders(range(70)))
    wait_until_equal("the count", counted, [70])
    route.run("delete", "--yes")
    wait_until_equal("the count", counted, [])


def test_an_open_transaction_shows_at_its_coordinator_and_its_partition(lone):
    def figures(*names):
        metrics = lone[1].metrics()
        return [metrics.total(f"carril_{name}") for name in names]

    counts = ["transactions_open", "partition_open_transactions", "transactions_committed_total"]
    ages = ["transactions_oldest_seconds", "partition_oldest_transaction_seconds"]
    lone.create_topic("orders")
    producer = Producer({"bootstrap.servers": lone.bootstrap, "transactional.id": "billing"})
    producer.init_transactions(PATIENCE)
    producer.begin_transaction()
    producer.produce("orders", b"v")
    producer.flush(PATIENCE)

    wait_for("both ages to grow", lambda: all(0.1 < age < 600 for age in figures(*ages)))
    assert figures(*counts, "hung_transaction_partitions") == [1, 1, 0, 0]
    assert lone[1].metrics().value("carril_transactional_ids", state="Ongoing") == 1
    producer.commit_transaction(PATIENCE)
    wait_until_equal("the figures", lambda: figures(*counts, *ages), [0, 0, 1, 0, 0])


def test_the_cleaner_works_its_backlog_off(nodes):
    def figure(name):
        return node.metrics().value(f"carril_cleaner_{name}")

    node = nodes.start(settings={"log.cleaner.backoff.ms": 100})
    with Admin(node.address) as admin:
        configs = {"cleanup.policy": "compact", "segment.bytes": 1 << 20}
        admin.create_topic("table", configs={**configs, "min.cleanable.dirty.ratio": 1})
        for _ in range(8):
            ok(admin.produce("table", batch(*[Record(b"v" * 1000, b"k")] * 400)))
        wait_for("a backlog", lambda: figure("backlog_bytes") > 0 or figure("runs_total") > 0)
        ok(admin.try_configure(Resource.TOPIC, "table", {"min.cleanable.dirty.ratio": 0}))

    wait_for("a pass", lambda: figure("removed_bytes_total") > 0 == figure("backlog_bytes"))
    assert figure("read_bytes_total") >= figure("removed_bytes_total")
    assert (figure("runs_total") > 0, figure("failures_total")) == (True, 0)
