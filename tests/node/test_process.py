"""Starting, configuring and stopping the process."""

import os
import signal
import socket
import subprocess

import pytest

from harness.batch import batch
from harness.client import Client, fetch_request, ok
from harness.metrics import http_get
from harness.node import clean_environment
from harness.paths import BINARY


def refusal(node):
    """The one line with which the node declines to start."""
    done = subprocess.run(
        [*node.command(), "--log-format", "text"],
        env={**clean_environment(), **node.env},
        cwd=node.home,
        capture_output=True,
        text=True,
        timeout=30,
    )
    assert done.returncode > 0
    assert len((done.stdout + done.stderr).splitlines()) == 1, done.stderr
    return done.stderr


def assert_mentions(line, *words):
    assert [word for word in map(str, words) if word not in line] == [], line


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"settings": {"num.partition": 4}}, ["num.partition", "did you mean num.partitions"]),
        ({"settings": {"num.partitions": "many"}}, ["num.partitions", "many", "whole number"]),
        ({"env": {"CARRIL_NUM_PARTITION": "4"}}, ["CARRIL_NUM_PARTITIONS"]),
        ({"flags": ["--listen", "9092"]}, ["--listen", "HOST:PORT"]),
        ({"flags": ["--set", "num.partitions"]}, ["NAME=VALUE"]),
        ({"flags": ["--config", "missing.toml"]}, ["missing.toml", "No such file"]),
        ({"flags": ["--data-dir", "node.log/data"]}, ["node.log/data", "Not a directory"]),
    ],
    ids=["name", "value", "variable", "address", "set", "file", "data-dir"],
)
def test_a_mistake_is_named_with_its_fix(nodes, fields, words):
    assert_mentions(refusal(nodes.new(**fields)), *words)


def test_a_mistake_in_the_file_is_named_with_its_line(nodes):
    node = nodes.new(flags=["--config", "carril.toml"])
    (node.home / "carril.toml").write_text("[settings]\n\nnum.partition = 4\n")

    assert_mentions(refusal(node), "carril.toml line 3", "did you mean num.partitions")


@pytest.mark.parametrize(("field", "flag"), [("port", "--listen"), ("http_port", "--http")])
def test_a_taken_port_is_named(nodes, field, flag):
    node = nodes.new()
    port = getattr(node, field)
    with socket.create_server((node.host, port)):
        assert_mentions(refusal(node), port, "in use", flag)


def test_a_data_directory_in_use_is_left_alone(nodes):
    owner = nodes.start()
    second = nodes.new(flags=["--data-dir", str(owner.data_dir)])

    assert_mentions(refusal(second), owner.data_dir, "locked", "--data-dir")

    with Client(owner.address) as client:
        client.create_topic("orders")


def test_a_newer_data_directory_is_refused(nodes):
    node = nodes.start()
    node.stop()
    identity = node.data_dir / "node.properties"
    identity.write_text(identity.read_text().replace("format=1", "format=99"))

    assert_mentions(refusal(node), "format 99", "newer")


def test_another_node_s_data_directory_is_refused(nodes):
    node = nodes.start()
    node.stop()
    node.node_id = 2

    assert_mentions(refusal(node), "node 1", "--node-id 1")


def default_partitions(node):
    with Client(node.start().address) as client:
        return ok(client.try_create_topic("orders", partitions=-1)).num_partitions


@pytest.mark.parametrize(
    ("fields", "partitions"),
    [
        ({}, 2),
        ({"env": {"CARRIL_NUM_PARTITIONS": "3"}}, 3),
        ({"env": {"CARRIL_NUM_PARTITIONS": "3"}, "settings": {"num.partitions": 4}}, 4),
    ],
    ids=["file", "variable", "flag"],
)
def test_a_flag_beats_a_variable_which_beats_the_file(nodes, fields, partitions):
    node = nodes.new(flags=["--config", "carril.toml"], **fields)
    (node.home / "carril.toml").write_text("[settings]\nnum.partitions = 2\n")

    assert default_partitions(node) == partitions


def test_a_file_from_windows_works(nodes):
    node = nodes.new(env={"CARRIL_CONFIG": "carril.toml"})
    text = '\ufeff# Ours\r\n[settings]\r\n"num.partitions" = 5\r\n'
    (node.home / "carril.toml").write_bytes(text.encode())

    assert default_partitions(node) == 5


def test_port_zero_picks_a_port_logs_it_and_advertises_it(nodes):
    listening = nodes.start(port=0, http_port=0).wait_for_event("listening")

    with Client(listening["kafka"]) as client:
        [broker] = client.metadata().brokers
    assert f"{broker.host}:{broker.port}" == listening["kafka"]
    assert http_get(listening["http"], "/readyz").status == 200
    assert "peer" not in listening


def test_the_advertised_address_id_and_rack_reach_clients(nodes):
    node = nodes.start(node_id=0, flags=["--advertise", "broker.example:1234", "--rack", "zone-a"])

    with Client(node.address) as client:
        assert list(map(tuple, client.metadata().brokers)) == [
            (0, "broker.example", 1234, "zone-a")
        ]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT], ids=lambda number: number.name)
def test_a_signal_stops_the_node_cleanly_while_clients_wait(nodes, number):
    node = nodes.start()
    with Client(node.address) as client, Client(node.address) as halting:
        client.create_topic("orders")
        ok(client.produce("orders", batch(b"kept")))
        client.send(fetch_request("orders", 1, wait_ms=60_000))
        halting.socket.sendall(b"\0\0")

        os.kill(node.pid, number)

        assert node.wait_exit() == 0

    with Client(node.start().address) as client:
        assert client.values("orders") == [b"kept"]
    # A node that had to wait for its connections would have warned of that.
    assert '"level":"WARN"' not in node.log()
    assert '"level":"ERROR"' not in node.log()


def test_a_repeated_sigterm_does_not_cut_the_stop_short(nodes):
    node = nodes.start()
    pid = node.pid
    with Client(node.address) as client:
        client.create_topic("orders")
        ok(client.produce("orders", batch(b"kept")))

    while os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is None:
        os.kill(pid, signal.SIGTERM)

    assert node.wait_exit() == 0


def test_health_succeeds_only_while_the_node_serves(nodes):
    node = nodes.start()

    def health():
        return subprocess.call([BINARY, "health", "--http", node.http_address], timeout=30)

    assert [http_get(node.http_address, p).status for p in ("/healthz", "/readyz")] == [200, 200]
    assert health() == 0
    node.stop()
    assert health() > 0
