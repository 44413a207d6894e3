"""The snippets on the examples' pages run as printed, but for the broker's address."""

import os
import subprocess
import sys
from contextlib import closing

from kafka import KafkaProducer

from examples.scene import source_headers
from harness.paths import ROOT
from harness.reader import blocks
from harness.wait import wait_for


def start_snippet(example, node, **options):
    folder = ROOT / "docs/examples" / example
    (code,) = blocks(f"examples/{example}/README.md", "python")
    command = [sys.executable, "-uc", code.replace("localhost:9092", node.address)]
    return subprocess.Popen(command, env={**os.environ, "PYTHONPATH": str(folder)}, **options)


def test_the_key_router_page_sends_every_order(node, client):
    client.create_topic("orders", 4)
    assert start_snippet("key-router", node).wait(60) == 0
    assert sum(client.end_offset("orders", n) for n in range(4)) == 1000


def test_the_reorder_page_prints_in_source_order(node, client, tmp_path):
    client.create_topic("orders.results")
    with closing(KafkaProducer(bootstrap_servers=node.address)) as producer:
        for offset in (1, 0):
            producer.send("orders.results", b"%d" % offset, b"acme", source_headers(0, offset))
    output = tmp_path / "output"
    with output.open("w") as file, start_snippet("reorder", node, stdout=file) as snippet:
        try:
            wait_for("two lines", lambda: output.read_text().count("\n") == 2, timeout=60)
        finally:
            snippet.kill()
    assert output.read_text() == "b'acme' b'0' False\nb'acme' b'1' False\n"
