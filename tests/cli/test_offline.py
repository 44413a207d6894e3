"""`carril config check` and `carril log verify`, which need no running node."""

import json
import subprocess

import pytest

from cli.commands import FAILED, FAULTY, NOT_FOUND, Carril
from harness.batch import batch
from harness.client import Client, ok
from harness.node import clean_environment
from harness.paths import BINARY, ROOT
from harness.wait import PATIENCE

carril = Carril()
BATCH = batch(b"x" * 100, b"y" * 100)
SIZE = len(bytes(BATCH))


@pytest.fixture
def filled(nodes):
    node = nodes.start()
    with Client(node.address) as client:
        client.create_topic("orders")
        for _ in range(5):
            ok(client.produce("orders", BATCH))
    return node


def files(folder):
    found = (path for path in folder.rglob("*") if path.is_file())
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in found}


def flip(path, position):
    data = bytearray(path.read_bytes())
    data[position] ^= 1
    path.write_bytes(data)


def verify(node, *flags):
    before = files(node.data_dir)
    outcome = carril.run("log verify --data-dir", node.data_dir, *flags)
    assert files(node.data_dir) == before
    return outcome


def findings(node):
    outcome = verify(node, "--json")
    return outcome.status, json.loads(outcome.out)["findings"]


def test_only_a_stopped_nodes_data_is_verified(filled, tmp_path):
    assert "stop it first" in carril.complaint(FAILED, "log verify --data-dir", filled.data_dir)
    assert "--data-dir" in carril.complaint(NOT_FOUND, "log verify --data-dir", tmp_path)
    filled.stop()
    verdict = json.loads(verify(filled, "--json").out)
    assert (verdict["batches"], verdict["bytes"], verdict["findings"]) == (5, 5 * SIZE, [])
    assert verdict["stopped_cleanly"]


def test_damage_is_named_by_file_byte_and_offset(filled):
    filled.stop()
    (segment,) = filled.segments("orders")
    flip(segment, 2 * SIZE + 150)
    outcome = verify(filled)
    assert (outcome.status, outcome.err.count("\n")) == (FAULTY, 1)
    assert f"damage: {segment}, byte {2 * SIZE}, offset 4: " in outcome.out
    assert "offsets 4 to 5 cannot be read" in outcome.out

    segment.parent.rename(filled.home / "elsewhere")
    status, (missing,) = findings(filled)
    assert (status, missing["file"]) == (FAULTY, str(segment.parent))


def test_damaged_metadata_is_found_by_both_commands(filled):
    filled.stop()
    (log,) = (path for path in files(filled.data_dir) if path.parent.name.endswith("metadata"))
    flip(log, log.read_bytes().index(b"orders"))
    status, (finding,) = findings(filled)
    assert (status, finding["file"]) == (FAULTY, str(log))
    assert log.name in carril.complaint(FAULTY, "config check --data-dir", filled.data_dir)


def test_what_a_crash_leaves_is_only_a_notice(filled):
    filled.kill()
    (segment,) = filled.segments("orders")
    segment.write_bytes(segment.read_bytes()[: 5 * SIZE - 10])
    status, (torn,) = findings(filled)
    assert (status, torn["severity"], torn["offset"]) == (0, "notice", 8)
    filled.start().stop()
    assert findings(filled) == (0, [])


def test_a_configuration_is_checked_beside_its_running_node(filled):
    _, _, *flags = filled.command()
    assert carril.json("config check", *flags) == {"valid": True, "problems": []}
    assert "node 1" in carril.complaint(FAULTY, "config check", *flags, "--node-id", 2)


def test_a_check_writes_nothing(tmp_path):
    example = ROOT / "config/carril.toml"
    assert "is valid" in carril.text("config check --config", example, "--data-dir", tmp_path / "d")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "flags",
    [
        "--set num.partition=4",
        "--config missing.toml",
        "--listen SSL://127.0.0.1:0 --set ssl.keystore.location=missing.pem",
        "--set sasl.oauthbearer.jwks.endpoint.url=ftp://localhost/",
    ],
)
def test_a_check_says_what_a_start_would(flags, tmp_path):
    words = ["--http", "127.0.0.1:0", "--listen", "127.0.0.1:0", "--data-dir", tmp_path]
    words += flags.split()
    options = {"env": clean_environment(), "capture_output": True, "text": True}
    start = subprocess.run([BINARY, "serve", *words], timeout=PATIENCE, **options)
    assert start.returncode == FAILED
    assert start.stderr.endswith(carril.complaint(FAULTY, "config check", *words))
