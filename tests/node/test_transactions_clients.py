"""Every client library commits, aborts, sends offsets, and is fenced or timed out."""

import re
import subprocess
import sys
from functools import partial

import pytest

from harness.client import Client
from harness.paths import ROOT
from harness.reader import blocks
from harness.wait import wait_until_equal
from node.transactor import V1, Transactor, committed_values, stable_offset

LIBRARIES = ["java-classic", "java-consumer", "confluent_kafka", "kafka_python", "aiokafka"]


def python(library, *args):
    command = [sys.executable, "-m", f"node.drivers.script_{library}", *args]
    return subprocess.check_output(command, cwd=ROOT / "tests", text=True, timeout=90)


@pytest.fixture(params=LIBRARIES)
def library(request):
    return request.param


@pytest.fixture
def play(request, library, node, topic):
    """Plays a script, in which ID stands for an id of this test, and returns the printed lines."""
    if library.startswith("java"):
        tools = request.getfixturevalue("tools")
        driver = partial(tools.run, "TransactionDriver", library.removeprefix("java-"))
    else:
        driver = partial(python, library)
    return lambda *parts: driver(
        node.address, topic, *" ".join(parts).replace("ID", topic).split()
    ).splitlines()


def test_records_and_offsets_commit_and_abort_together(client, topic, library, play):
    printed = play(
        "open:p:ID:60000 begin:p send:p:one send:p:two commit:p read:2",
        "begin:p send:p:three offset:p:2 commit:p",
        "begin:p send:p:aborted offset:p:4 abort:p",
        "begin:p send:p:four commit:p read:2",
    )
    assert printed == ["one", "two", "three", "four"]
    wait_until_equal("the offset", lambda: stable_offset(client, topic, topic), 2)
    # Under transactions v2 each end bumps the epoch.
    bumps = 4 if library.startswith("java") else 0
    assert Transactor(client, topic, V1).describe().producer_epoch == bumps


def test_a_new_producer_fences_the_old_one(client, topic, play):
    refusal, value = play(
        "open:old:ID:60000 begin:old send:old:zombie",
        "open:new:ID:60000 commit:old begin:new send:new:alive commit:new read:1",
    )
    assert re.match("(?i)commit:old failed.*(fenced|epoch)", refusal)
    assert (value, committed_values(client, topic)) == ("alive", [b"alive"])


def test_a_timeout_frees_the_readers_and_fails_the_commit(client, topic, play):
    # On a slow machine the timeout may fail the send already.
    *_, value, refusal = play(
        "open:slow:ID:1000 open:quick:ID-quick:60000 begin:slow send:slow:late",
        "begin:quick send:quick:prompt commit:quick read:1 commit:slow",
    )
    assert refusal.startswith("commit:slow failed")
    assert (value, committed_values(client, topic)) == ("prompt", [b"prompt"])


def test_a_timeout_above_the_maximum_is_refused_with_its_cause(play):
    [refusal] = play("open:p:ID:900001")
    assert re.search(r"(?i)transaction.?timeout", refusal)


def test_the_example_in_the_manual_runs(nodes):
    address, (example,) = nodes.start().address, blocks("transactions.md", "python")
    command = [sys.executable, "-c", example.replace("localhost:9092", address)]
    subprocess.check_call(command, timeout=90)
    with Client(address) as client:
        found = [committed_values(client, topic) for topic in ["invoices", "ledger"]]
    assert found == [[b"invoice 17"], [b"debit 17"]]
