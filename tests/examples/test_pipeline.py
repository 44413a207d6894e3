"""The whole pipeline of the docs, with its output checked against the topics themselves."""

import json
import subprocess
import sys

from harness.paths import ROOT

PIPELINE = ROOT / "docs/examples/reorder/pipeline.py"


def by_tenant(orders):
    grouped = {}
    for tenant, number in orders:
        grouped.setdefault(tenant, []).append(number)
    return grouped


def test_a_hot_tenant_is_spread_and_comes_out_once_and_in_order(node, client, name, tmp_path):
    output = tmp_path / "events.jsonl"
    command = [sys.executable, PIPELINE, "--bootstrap", node.address, "--http", node.http_address]
    command += ["--name", name, "--seconds", "3", "--grace", "120", "--output", output]
    subprocess.run(command, check=True, timeout=170)

    events = [json.loads(line) for line in output.read_text().splitlines()]
    source = [each for n in range(3) for each in client.read_all(f"{name}.orders", n)]
    expected = by_tenant((each.key.decode(), int(each.value)) for each in source)
    assert by_tenant((event["tenant"], event["number"]) for event in events) == expected
    assert not any(event["late"] for event in events)

    lanes = [client.read_all(f"{name}.results", n) for n in range(8)]
    assert sum(any(each.key == b"acme" for each in lane) for lane in lanes) > 1
    unforced = [event for event in events if event["tenant"] == "acme" and not event["early"]]
    assert unforced, "the watermark released nothing"
