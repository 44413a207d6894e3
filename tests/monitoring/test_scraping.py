"""A real Prometheus watches three busy nodes, and then their deaths."""

import json
import re
from contextlib import closing

from confluent_kafka import Consumer

from harness.cluster import Cluster
from harness.paths import ROOT
from harness.routes import Route
from harness.stream import streaming
from harness.wait import wait_for, wait_until_equal
from monitoring.prometheus import Prometheus, promtool, rules

PATIENCE = 90.0
PANELS = json.loads((ROOT / "config/grafana/dashboard.json").read_text())["panels"]
QUERIES = [
    target["expr"].replace("$job", "carril").replace("$__rate_interval", "1m")
    for panel in PANELS
    for target in panel.get("targets", [])
]
ABOUT_ALERTS = 'ALERTS{job="carril", alertstate="firing"}'
# The machine that runs the test may well have such a disk.
NOT_OURS = {"CarrilDiskAlmostFull"}


def test_the_dashboard_has_data_and_alerts_follow_the_nodes_deaths(nodes, tmp_path):
    cluster = Cluster(nodes).form()
    cluster.create_topic("orders", 3)
    cluster.create_on("lone", [3])
    Route(cluster, "orders").create("spread", lanes=2)
    targets = [node.http_address for node in cluster]

    with closing(Prometheus(tmp_path / "prometheus", targets)) as prometheus:
        prometheus.wait_ready()
        check_dashboard(cluster, prometheus)
        check_rules(cluster, prometheus)
        check_deaths(cluster, prometheus)


def check_dashboard(cluster, prometheus):
    config = {"bootstrap.servers": cluster.bootstrap, "auto.commit.interval.ms": 200}
    empty = set(QUERIES) - {ABOUT_ALERTS}

    def still_empty():
        consumer.consume(10_000, timeout=1)
        empty.difference_update([query for query in empty if prometheus.values(query)])
        return empty

    with (
        streaming(cluster.bootstrap, "orders", lambda number: (number % 3, b"acme"), rate=100),
        closing(Consumer({**config, "group.id": "billing"})) as consumer,
        cluster.admin() as admin,
    ):
        consumer.subscribe(["orders"])
        assert admin.fetch("missing", 0).error_code
        wait_until_equal("the queries without data", still_empty, set(), PATIENCE)
        for node in cluster:
            promtool("check", "metrics", stdin=node.metrics().text)
    assert prometheus.get("label/job/values", **{"match[]": "carril_build_info"}) == ["carril"]


def check_rules(cluster, prometheus):
    """A rule about a misspelt metric would never fire."""
    used = set(re.findall(r"(?:carril|process)_\w+", " ".join(rule["expr"] for rule in rules())))
    exported = set(re.findall(r"^# TYPE (\w+)", cluster[1].metrics().text, re.MULTILINE))
    assert used - exported == set()

    def health():
        return {rule["health"] for g in prometheus.get("rules")["groups"] for rule in g["rules"]}

    wait_until_equal("the rules' health", health, {"ok"}, PATIENCE)


def check_deaths(cluster, prometheus):
    def wait_firing(*names):
        def firing():
            return prometheus.firing().keys() - NOT_OURS

        wait_until_equal("the alerts", firing, {f"Carril{name}" for name in names}, PATIENCE)

    wait_firing()

    cluster[3].kill()
    wait_firing("NodeDown", "PartitionsOffline")
    summary = prometheus.firing()["CarrilNodeDown"]
    assert summary.startswith(f"{cluster[3].http_address} does not answer. Read the end of its log")
    assert ABOUT_ALERTS in QUERIES
    wait_for("the dashboard to list them", lambda: len(prometheus.values(ABOUT_ALERTS)) >= 2)

    cluster[2].kill()
    wait_for("an alert", lambda: "CarrilNoController" in prometheus.firing(), PATIENCE)

    cluster.start(cluster[2], cluster[3])
    wait_firing()
