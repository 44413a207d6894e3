"""The consume-transform-produce loop writes one invoice per order, across crashes."""

import json
import sys
from contextlib import closing

import pytest

from harness.cluster import Cluster
from harness.committed import read_committed
from harness.wait import wait_for, wait_until_equal
from streams.programs import EXAMPLES, PATIENCE, Program

pytestmark = pytest.mark.timeout(600)

EXAMPLE = EXAMPLES / "exactly-once"
# The example, with a transform that stops at one order until a file appears.
STALLING = """
import json, os, time, invoices

def transform(order):
    while json.loads(order)["order"] == 150 and not os.path.exists("go-on"):
        print("stalled", flush=True)
        time.sleep(0.05)
    return invoices.invoice(order)

invoices.main(transform)
"""


@pytest.fixture
def cluster(nodes):
    cluster = Cluster(nodes, {"group.initial.rebalance.delay.ms": 0}).form()
    cluster.create_topic("orders")
    cluster.create_topic("invoices")
    return cluster


def start(cluster, log, *program):
    command = [sys.executable, *program, "--bootstrap", cluster.bootstrap]
    return closing(Program(log, *command, env={"PYTHONPATH": str(EXAMPLE)}))


def order(cluster, numbers):
    orders = (json.dumps({"order": n, "quantity": 3, "cents": n}).encode() for n in numbers)
    cluster.write("orders", *orders)


def wait_for_invoices(cluster, count):
    def committed():
        return [json.loads(m.value()) for m in read_committed(cluster.bootstrap, "invoices")]

    expected = [{"order": n, "total": 3 * n} for n in range(count)]
    wait_until_equal("the committed invoices", committed, expected, PATIENCE)


def stall_in_a_transaction(cluster, loop):
    """Afterwards the log holds invoices that no `read_committed` reader is given."""

    def has_uncommitted_invoices():
        with cluster.leader("invoices") as leader:
            ends = leader.fetch("invoices", 0)
        return ends.last_stable_offset < ends.high_watermark

    order(cluster, range(100))
    wait_for_invoices(cluster, 100)
    order(cluster, range(100, 200))
    loop.wait_for_line("stalled")
    wait_for("uncommitted invoices", has_uncommitted_invoices)
    wait_for_invoices(cluster, 100)


def test_a_crash_in_mid_transaction_neither_loses_nor_doubles_an_invoice(cluster, tmp_path):
    with start(cluster, tmp_path / "first.log", "-c", STALLING) as first:
        stall_in_a_transaction(cluster, first)
        first.kill()

    with start(cluster, tmp_path / "second.log", EXAMPLE / "invoices.py") as second:
        wait_for_invoices(cluster, 200)
        assert second.interrupt() == 0

    with cluster.admin(cluster.coordinator("invoicing")) as admin:
        assert admin.committed("invoicing", "orders") == 200


def test_a_stalled_copy_is_fenced_by_its_successor(cluster, tmp_path):
    with start(cluster, tmp_path / "first.log", "-c", STALLING) as zombie:
        stall_in_a_transaction(cluster, zombie)
        with start(cluster, tmp_path / "second.log", EXAMPLE / "invoices.py"):
            wait_for_invoices(cluster, 200)
            (tmp_path / "go-on").touch()
            assert zombie.wait_exit() == 1
            assert "fenced" in zombie.output()
            order(cluster, [200])
            wait_for_invoices(cluster, 201)


def test_a_transaction_goes_on_after_a_crash_of_every_node(cluster, tmp_path):
    with start(cluster, tmp_path / "loop.log", "-c", STALLING) as loop:
        stall_in_a_transaction(cluster, loop)
        for node in cluster:
            node.kill()
        cluster.start(*cluster)
        wait_for_invoices(cluster, 100)
        (tmp_path / "go-on").touch()
        wait_for_invoices(cluster, 200)


def test_a_transaction_goes_on_without_the_groups_coordinator(cluster, tmp_path):
    with start(cluster, tmp_path / "loop.log", "-c", STALLING) as loop:
        stall_in_a_transaction(cluster, loop)
        cluster[cluster.coordinator("invoicing")].kill()
        wait_for_invoices(cluster, 100)
        (tmp_path / "go-on").touch()
        wait_for_invoices(cluster, 200)
