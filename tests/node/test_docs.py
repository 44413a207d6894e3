"""The examples in the docs run as they are printed, each in a network of its own."""

import json
import os
import re
import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest

from harness.node import clean_environment
from harness.paths import BINARY, ROOT
from harness.reader import blocks
from harness.wait import wait_for

QUICKSTART = ROOT / "docs/examples/quickstart.py"
ORDERS = [f"{n} customer-7 {{'order': {n % 3}, 'item': 'book'}}" for n in range(6)]


def output_in(network, *command):
    return subprocess.check_output([*network.prefix, *command], text=True, timeout=60)


@contextmanager
def serving(network, folder, *command, nodes=1):
    """Runs the command as a terminal would, and ends it with Ctrl-C."""
    log = folder / "log"
    with log.open("w") as output:
        options = {"cwd": folder, "env": clean_environment(), "start_new_session": True}
        job = subprocess.Popen([*network.prefix, *command], stdout=output, stderr=output, **options)
    try:
        wait_for("every node", lambda: log.read_text().count("INFO ready") == nodes)
        yield
    finally:
        print(log.read_text())
        os.killpg(job.pid, signal.SIGINT)
        job.wait(60)
    assert job.returncode == 0


def test_the_quickstart_runs_twice_against_a_node_without_flags(loopback, tmp_path):
    with serving(loopback, tmp_path, BINARY, "serve"):
        assert output_in(loopback, sys.executable, QUICKSTART).splitlines() == ORDERS[:3]
        assert output_in(loopback, sys.executable, QUICKSTART).splitlines() == ORDERS[3:]
        output_in(loopback, BINARY, "health")
    assert (tmp_path / "carril-data/orders-0").is_dir()


def test_the_readme_shows_that_quickstart():
    assert blocks("../README.md", "python") == [QUICKSTART.read_text()]


@pytest.mark.parametrize("address", ["127.0.0.1:9092", "[::1]:9092"])
def test_the_example_file_serves_localhost(loopback, tmp_path, address):
    with serving(loopback, tmp_path, BINARY, "serve", "--config", ROOT / "config/carril.toml"):
        metadata = json.loads(output_in(loopback, "kcat", "-LJ", "-b", address))
    assert metadata["brokers"] == [{"id": 1, "name": "localhost:9092"}]


def test_the_local_cluster_serves_and_stops_together(loopback, tmp_path):
    with serving(loopback, tmp_path, ROOT / "docs/examples/cluster.sh", BINARY, nodes=3):
        assert output_in(loopback, sys.executable, QUICKSTART).splitlines() == ORDERS[:3]
        metadata = json.loads(output_in(loopback, "kcat", "-LJ", "-b", "localhost:9094"))
        brokers = sorted(broker["name"] for broker in metadata["brokers"])
        assert brokers == [f"localhost:{port}" for port in (9092, 9093, 9094)]
    assert len(list(tmp_path.glob("carril-cluster/*/clean-stop"))) == 3


def test_the_cooperative_consumer_of_the_groups_page_reads(loopback, tmp_path):
    program = blocks("groups.md", "python")[0] + (
        "while not consumer.assignment(): consumer.poll(timeout_ms=100)\n"
        "consumer.seek_to_beginning()\n"
        "print(next(consumer).value)\n"
    )
    with serving(loopback, tmp_path, BINARY, "serve"):
        output_in(loopback, "sh", "-c", "echo book | kcat -P -b localhost:9092 -t orders")
        assert output_in(loopback, sys.executable, "-c", program) == "b'book'\n"


def test_the_file_of_the_configuration_page_applies(nodes, tools):
    node = nodes.new(flags=["--config", "carril.toml"])
    node.flags += ["--advertise", node.address]
    (node.home / "carril.toml").write_text(blocks("configuration.md", "toml")[0])
    node.start()

    tools.run("topics", "--bootstrap-server", node.address, "--create", "--topic", "orders")

    described = tools.run("topics", "--bootstrap-server", node.address, "--describe")
    assert re.search(r"PartitionCount: 4.*cleanup.policy=compact,delete", described)


def test_the_commands_of_the_configuration_page_work(nodes, tools):
    node = nodes.start()
    server = ["--bootstrap-server", node.address]
    tools.run("topics", *server, "--create", "--topic", "orders")
    script = blocks("configuration.md", "sh")[0].replace("localhost:9092", node.address)
    calls = subprocess.check_output(["sh", "-c", script.replace("kafka-configs.sh", "echo")])

    for call in calls.decode().splitlines():
        assert "Completed updating" in tools.run("configs", *call.split())

    described = tools.run("configs", *server, "--describe", "--all", "--broker", 1)
    assert "num.partitions=4 " in described
    assert "max.connections=5000 " in described
