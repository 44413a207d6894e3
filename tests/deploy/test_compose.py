"""No test runs Grafana, so its part of the compose file is held to the files that it mounts."""

from pathlib import PurePath

import yaml

from harness.paths import ROOT

SERVICES = yaml.safe_load((ROOT / "docker/compose.yaml").read_text())["services"]


def test_grafana_finds_the_dashboard_and_prometheus():
    mounts = (volume.split(":") for volume in SERVICES["grafana"]["volumes"])
    files = {
        str(PurePath(inside).parent): yaml.safe_load((ROOT / "docker" / outside).read_text())
        for outside, inside, _ in mounts
    }
    (source,) = files["/etc/grafana/provisioning/datasources"]["datasources"]
    (provider,) = files["/etc/grafana/provisioning/dashboards"]["providers"]
    home = SERVICES["grafana"]["environment"]["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"]

    assert source["url"] == f"http://prometheus:{SERVICES['prometheus']['ports'][0].split(':')[2]}"
    assert files[provider["options"]["path"]]["title"] == "Carril"
    assert any(f":{home}:" in volume for volume in SERVICES["grafana"]["volumes"])
