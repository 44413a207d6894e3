"""The files for Prometheus and Grafana, without a cluster."""

import re

from harness.paths import ROOT
from monitoring import dashboard
from monitoring.prometheus import CONFIG, promtool, rules

RULE_TESTS = ROOT / "tests/monitoring/alerts_test.yml"


def test_promtool_accepts_the_config_and_each_alert_fires_when_it_should():
    promtool("check", "config", CONFIG / "prometheus.yml")
    promtool("test", "rules", RULE_TESTS)

    tested = set(re.findall(r'alertname="(\w+)"', RULE_TESTS.read_text()))
    assert tested == {rule["alert"] for rule in rules()}


def test_the_manual_lists_each_alert_with_its_severity():
    page = (ROOT / "docs/metrics.md").read_text()

    listed = re.findall(r"^\| `(Carril\w+)` \| (\w+) \| (\w*) ?\|", page, re.MULTILINE)

    assert listed == [(r["alert"], r["labels"]["severity"], r.get("for", "")) for r in rules()]


def test_the_dashboard_is_what_its_source_makes():
    committed = (ROOT / "config/grafana/dashboard.json").read_text()
    assert committed == dashboard.render(), "run `make dashboard`"
