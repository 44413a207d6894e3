"""The Quix Streams example prints what its page shows, and restores its stores."""

import json
import shutil
from contextlib import closing

import pytest

from harness.batch import Record, batch
from harness.client import Client, ok
from harness.committed import read_committed
from harness.paths import DEPS
from harness.wait import wait_until_equal
from streams.programs import EXAMPLES, PATIENCE, Program, printed_on_page

pytestmark = pytest.mark.timeout(600)


def start(node, folder, script):
    command = [DEPS / "venv-quix/bin/python", EXAMPLES / "quix-joins" / script]
    return closing(Program(folder / f"{script}.log", *command, "--bootstrap", node.address))


def wait_for_results(node, lines):
    def committed():
        messages = read_committed(node.address, "store-enriched", partitions=4)
        results = [(message.key().decode(), json.loads(message.value())) for message in messages]
        return [f"{key} {r.get('page', '-')} {r['item']} {r['tier']}" for key, r in results]

    wait_until_equal("the committed output", committed, lines, PATIENCE)


def buy_with_the_chess_set(node, item):
    purchases = read_committed(node.address, "store-purchases", partitions=4)
    chess = next(message for message in purchases if b"chess" in message.value())
    purchase = Record(json.dumps({"item": item}).encode(), chess.key(), chess.timestamp()[1] + 1)
    with Client(node.address) as client:
        ok(client.produce("store-purchases", batch(purchase), chess.partition()))


def test_results_are_committed_once_and_joins_go_on_from_the_changelogs(nodes, tmp_path):
    node = nodes.start(settings={"group.initial.rebalance.delay.ms": 0})
    shown = printed_on_page("quix-joins")
    with start(node, tmp_path, "sample.py") as sample:
        assert sample.wait_exit() == 0

    with start(node, tmp_path, "joins.py") as first:
        first.wait_for_line(shown[-1])
        assert [line for line in first.output().splitlines() if "customer-1" in line] == shown
        wait_for_results(node, shown)
        assert first.interrupt() == 0

    shutil.rmtree(tmp_path / "state")
    buy_with_the_chess_set(node, "dice")
    with start(node, tmp_path, "joins.py"):
        wait_for_results(node, [*shown, "customer-1 games dice gold"])
