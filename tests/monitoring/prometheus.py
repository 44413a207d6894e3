"""A real Prometheus, on the files of config/prometheus."""

import json
import subprocess
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import yaml

from harness.metrics import http_get
from harness.paths import ROOT, printed_path
from harness.ports import free_port
from harness.wait import wait_for

CONFIG = ROOT / "config/prometheus"


@cache
def programs() -> Path:
    return printed_path("monitoring/install.sh")


def promtool(*args: str | Path, stdin: str = "") -> None:
    subprocess.run([programs() / "promtool", *args], input=stdin, text=True, check=True)


def rules() -> list[dict[str, Any]]:
    groups = yaml.safe_load((CONFIG / "alerts.yml").read_text())["groups"]
    return [rule for group in groups for rule in group["rules"]]


class Prometheus:
    """Only times differ from the shipped files: it scrapes each second, and a minute is two."""

    def __init__(self, folder: Path, targets: Sequence[str]) -> None:
        folder.mkdir()
        config = (CONFIG / "prometheus.yml").read_text().replace("_interval: 15s", "_interval: 1s")
        (folder / "prometheus.yml").write_text(config)
        alerts = (CONFIG / "alerts.yml").read_text().replace("for: 1m\n", "for: 2s\n")
        (folder / "alerts.yml").write_text(alerts)
        (folder / "targets.yml").write_text(yaml.dump([{"targets": list(targets)}]))
        self._address, log = f"127.0.0.1:{free_port()}", folder / "log"
        flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=data"]
        flags.append(f"--web.listen-address={self._address}")
        with log.open("w") as output:
            command = [str(programs() / "prometheus"), *flags]
            self._process = subprocess.Popen(command, cwd=folder, stderr=output)
        self._log = log

    def wait_ready(self) -> None:
        wait_for("Prometheus", lambda: "Server is ready" in self._log.read_text(), 90)

    def get(self, path: str, **query: str) -> Any:
        page = http_get(self._address, f"/api/v1/{path}?{urlencode(query)}", timeout=30)
        assert page.status == 200, (query, page)
        return json.loads(page.text)["data"]

    def values(self, expression: str) -> list[float]:
        """A quantile of nothing is NaN, which is left out."""
        samples = self.get("query", query=expression)["result"]
        return [float(sample["value"][1]) for sample in samples if sample["value"][1] != "NaN"]

    def firing(self) -> dict[str, str]:
        """The summaries by the alerts' names."""
        alerts = [alert for alert in self.get("alerts")["alerts"] if alert["state"] == "firing"]
        return {alert["labels"]["alertname"]: alert["annotations"]["summary"] for alert in alerts}

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
