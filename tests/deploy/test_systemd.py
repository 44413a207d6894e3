"""The unit is analysed by systemd, and its command runs as a plain process."""

import configparser
import re
import shutil
import subprocess
import sys

import pytest

from harness.isolation import require_isolation
from harness.metrics import http_get
from harness.node import clean_environment
from harness.paths import BINARY, ROOT
from harness.wait import PATIENCE, wait_for

UNIT = ROOT / "config/systemd/carril.service"
PARSED = configparser.ConfigParser(interpolation=None)
PARSED.read(UNIT)
SERVICE = PARSED["Service"]


def analyze(*args):
    return subprocess.run(["systemd-analyze", *args], capture_output=True, text=True)


def allowed_calls(names):
    groups = {name for name in names if name.startswith("@")}
    listed = analyze("syscall-filter", *groups).stdout if groups else ""
    members = set(re.findall(r"^ +([@\w-]+)$", listed, re.MULTILINE))
    return set(names) - groups | (allowed_calls(members) if members else set())


def test_systemd_accepts_the_unit_and_rates_it_as_confined(tmp_path):
    unit = tmp_path / UNIT.name
    unit.write_text(UNIT.read_text().replace("/usr/local/bin/carril", str(BINARY)))

    verified = analyze("verify", "--recursive-errors=no", unit)
    # From 0 to 100; a unit without confinement has 96.
    rated = analyze("security", "--offline=true", "--threshold=20", unit)

    assert (verified.returncode, unit.name in verified.stderr) == (0, False), verified.stderr
    assert rated.returncode == 0, rated.stdout


@pytest.mark.isolated
def test_its_command_serves_with_only_the_calls_that_the_unit_allows(tmp_path):
    require_isolation()
    config, trace = shutil.copy(ROOT / "config/carril.toml", tmp_path), tmp_path / "trace"
    command = SERVICE["ExecStart"].replace("/etc/carril/carril.toml", config).split()[1:]
    strace = ["strace", "--daemonize", "--follow-forks", f"--output={trace}", "--string-limit=0"]
    node = subprocess.Popen([*strace, BINARY, *command], cwd=tmp_path, env=clean_environment())
    wait_for("the node", lambda: subprocess.call([BINARY, "health"]) == 0)

    subprocess.check_call([sys.executable, ROOT / "docs/examples/quickstart.py"])
    kcat, large = ["kcat", "-b", "localhost:9092", "-t", "large"], b"v" * 500_000 + b"\n"
    subprocess.run([*kcat, "-P"], input=large, check=True)
    assert subprocess.check_output([*kcat, "-C", "-c1"]) == large
    assert http_get("localhost:9192", "/metrics").status == 200
    node.terminate()

    assert node.wait(PATIENCE) == 0
    assert (tmp_path / "carril-data/clean-stop").exists()
    calls = set(re.findall(r"^\d+ +(\w+)\(", trace.read_text(), re.MULTILINE))
    assert "sendfile" in calls
    assert calls - allowed_calls(SERVICE["SystemCallFilter"].split()) == set()
    families = set(re.findall(r" socket(?:pair)?\((AF_\w+)", trace.read_text()))
    assert families <= set(SERVICE["RestrictAddressFamilies"].split())
