"""Rates, lag in seconds and imbalance on the metrics page, and the cap on their series."""

import time
from contextlib import closing

import pytest
from confluent_kafka import Consumer

from harness.admin import Admin, Resource
from harness.batch import Record, batch, now_ms
from harness.client import ok
from harness.cluster import Cluster
from harness.stream import streaming
from harness.wait import wait_for, wait_until_equal

WRITTEN = "carril_partition_write_records_per_second"
READ = "carril_partition_read_records_per_second"
CONSUMED = "carril_group_consumption_records_per_second"
TOTAL_CONSUMED = "carril_group_total_consumption_records_per_second"
LAG = "carril_group_lag_seconds"
MAX_LAG = "carril_group_max_lag_seconds"
IMBALANCE = "carril_node_imbalance_ratio"
YEAR_MS = 365 * 86_400_000


def test_rates_follow_a_producer_and_a_group_and_fall_to_zero(nodes):
    node = nodes.start()
    with Admin(node.address) as admin:
        admin.create_topic("t", 2)
    config = {"bootstrap.servers": node.address, "group.id": "g", "auto.commit.interval.ms": 500}
    with closing(Consumer(config)) as consumer:
        consumer.subscribe(["t"])

        def rates():
            consumer.consume(10_000, timeout=0.2)
            page = node.metrics()
            names = (WRITTEN, READ, CONSUMED)
            parts = [page.total(name, topic="t", partition=p) for name in names for p in (0, 1)]
            return [*parts, page.total(TOTAL_CONSUMED, group="g")]

        with streaming(node.address, "t", lambda n: (int(n % 4 == 0), None), rate=400):
            wait_until_equal(
                "the rates", rates, pytest.approx([300, 100] * 3 + [400], rel=0.15), 60
            )
            page = node.metrics()
        for way in ("write", "read"):
            records = page.total(f"carril_partition_{way}_records_per_second", topic="t")
            size = page.total(f"carril_partition_{way}_bytes_per_second", topic="t") / records
            assert 100 < size < 180
            assert page.value(f"carril_node_{way}_records_per_second") == pytest.approx(
                records, rel=0.2
            )
        wait_until_equal("the rates at rest", rates, [0] * 7)
    assert node.metrics().total(LAG, group="g") == 0


def test_lag_in_seconds_goes_by_arrival_and_outlives_the_leader(nodes):
    cluster = Cluster(nodes).form()
    cluster.coordinator("g")
    coordinator = cluster.settle().coordinator("g")
    doomed, heir = (node.node_id for node in cluster if node.node_id != coordinator)
    cluster.create_on("t", [doomed, heir, coordinator])

    def write(timestamp):
        with cluster.leader("t") as leader:
            before = time.monotonic()
            ok(leader.produce("t", batch(Record(b"v", timestamp=timestamp))))
            return before, time.monotonic()

    def lag():
        return cluster[coordinator].metrics().total(LAG, group="g", topic="t")

    def check_lag_runs_from(arrival):
        began = time.monotonic()
        found = wait_for("a lag", lag)
        assert began - arrival[1] - 0.3 <= found <= time.monotonic() - arrival[0] + 0.3

    def commit(offset):
        with cluster.admin(coordinator) as admin:
            wait_for("a commit", lambda: not admin.commit("g", "t", offset).error_code)

    dated_last_year = write(now_ms() - YEAR_MS)
    commit(0)
    wait_for("the lag to grow", lambda: lag() > 1.5)
    dated_ahead = write(now_ms() + 600_000)
    check_lag_runs_from(dated_last_year)
    cluster[doomed].kill()
    cluster.leader("t").close()
    check_lag_runs_from(dated_last_year)
    commit(1)
    check_lag_runs_from(dated_ahead)
    commit(2)
    assert cluster[coordinator].metrics().value(MAX_LAG, group="g") == 0


def test_the_cap_keeps_the_busiest_and_the_latest_and_spares_totals_and_other_series(nodes):
    node = nodes.start(settings={"offsets.topic.num.partitions": 1})

    def partitions(page, name):
        return {int(sample.labels["partition"]) for sample in page.samples(name, topic="t")}

    def cap(limit):
        ok(admin.try_configure(Resource.BROKER, "", {"carril.metrics.max.partitions": limit}))

    with Admin(node.address) as admin:
        admin.create_topic("t", 10)
        admin.committed("g", "t")
        for partition in range(10):
            ok(admin.commit("g", "t", 0, partition))
        assert partitions(node.metrics(), WRITTEN) == set(range(10))
        cap(2)
        with streaming(node.address, "t", lambda n: (5 + n % 2 * 3, b"key")):

            def kept():
                page = node.metrics()
                names = (WRITTEN, LAG, CONSUMED, "carril_partition_hottest_key_share")
                return [partitions(page, name) for name in names]

            wait_until_equal("the partitions shown", kept, [{5, 8}] * 4)
            omitted = node.metrics().samples("carril_metrics_omitted")
            counts = {sample.labels["kind"]: sample.value for sample in omitted}
            assert counts == {"partitions": 9, "group_partitions": 8, "transaction_partitions": 0}
            cap(0)
            page = node.metrics()
    assert page.samples(WRITTEN) == page.samples(LAG) == []
    assert page.value(MAX_LAG, group="g") > 0
    assert page.value("carril_node_write_records_per_second") > 0
    for name in ("carril_group_lag_records", "carril_partition_produced_records_total"):
        assert partitions(page, name) == set(range(10))


def test_each_node_shows_its_imbalance_and_the_balancers_state(nodes):
    cluster = Cluster(nodes, {"carril.balance.mode": "advise"}).form()
    cluster.create_on("t", [2, 1, 3])

    def on_each(name, **labels):
        return [node.metrics().total(name, **labels) for node in cluster]

    wait_until_equal("the imbalance at rest", lambda: on_each(IMBALANCE), [1, 1, 1])
    with streaming(cluster.bootstrap, "t", lambda _: (0, None)):
        wait_until_equal("the imbalance", lambda: on_each(IMBALANCE), [0, 3, 0])
    assert on_each("carril_balancer_mode", mode="advise") == [1, 1, 1]
    assert on_each("carril_balancer_paused") == [0, 0, 0]
    assert cluster.command("balance", "pause").status == 0
    wait_until_equal("the pause", lambda: on_each("carril_balancer_paused"), [1, 1, 1])
