"""The commands of the manual's shorter pages run as printed, each page in a network of its own."""

import json
import re
import subprocess
from pathlib import Path

import pytest
from confluent_kafka import Consumer, Producer

from harness.batch import Record, batch
from harness.client import Client, commit, ok
from harness.reader import Reader, blocks, readers_environment
from harness.security import Authority
from harness.terminal import on_terminal
from harness.wait import PATIENCE, wait_until_equal

pytestmark = pytest.mark.isolated


def serving(page, folder, tools=None, flags=""):
    reader = Reader(page, folder, tools)
    reader.type(f"carril serve --set offsets.topic.num.partitions=1 {flags} &")
    reader.wait_starts(1)
    return reader


def test_the_page_of_the_command_line(tmp_path):
    reader = serving("cli.md", tmp_path)
    assert "Nothing needs attention" in reader.run("cluster status")
    reader.run("topic create")
    with Client("localhost:9092") as client:
        ok(client.produce("orders", batch(*[Record(b"book", key=b"acme")] * 3)))
        commit(client, "billing", "orders", 3)
        reader.run("topic settings")
        assert "from 6 to 12" in reader.run("add-partitions")
        reader.run("reset-offsets")
        assert client.committed("billing", "orders") == 1
        reader.run("topic delete")
        assert not client.metadata("orders").topics[0].partitions
    (tmp_path / "carril.toml").write_text(blocks("configuration.md", "toml")[0])
    assert "is valid" in reader.run("config check")
    reader.type("kill %1; wait")
    assert "No damage" in reader.run("log verify")
    reader.run("completions")
    assert "_carril" in reader.type("complete -p carril")
    assert not reader.unread


def test_the_page_of_balancing(tmp_path):
    def setting(line):
        return json.loads(reader.type(f"carril {line} --json"))["value"]

    reader = serving("balancing.md", tmp_path)
    reader.run("cluster settings")
    reader.run("group settings")
    assert setting("node settings 1 carril.balance.mode") == "off"
    assert setting("group settings billing carril.assignment") == "load"
    assert setting("group settings other carril.assignment") == "off"
    assert not reader.unread


def test_the_page_of_the_http_api(tmp_path):
    reader = serving("http-api.md", tmp_path, flags="--node-id 3 --peer-listen localhost:9293")
    answers = reader.run("curl")
    assert '"health":"healthy"' in answers
    assert '"records":[]' in answers
    assert '"error"' not in answers

    ports = "--listen localhost:0 --http localhost:0 --peer-listen localhost:0"
    reader.type(f"carril serve --node-id 4 --data-dir 4 {ports} --voters 3@localhost:9293 &")
    reader.wait_starts(2)
    assert json.loads(reader.run("quorum/voters")) == {"add": 4, "remove": 3}
    assert not reader.unread


def test_the_pages_of_security_and_quotas(tmp_path, monkeypatch, tools):
    def local(text):
        return text.replace("broker.example.com", "localhost").replace("...", "secret")

    monkeypatch.chdir(tmp_path)
    authority = Authority(tmp_path)
    authority.issue().keystore.rename("node.pem")
    admin, alice = sorted(map(local, blocks("security.md", "properties")), key=len, reverse=True)
    Path("admin.properties").write_text(admin)
    Path("admin.password").write_text("secret")
    one_node, tokens = map(local, blocks("security.md", "toml"))
    Path("carril.toml").write_text(one_node)
    reader = serving("security.md", tmp_path, tools, "--config carril.toml")

    script = local(reader.take("carril user create"))
    with on_terminal(["sh", "-ec", script], readers_environment()) as terminal:
        for question in ["of admin", "of alice", "again", *["of admin"] * 3]:
            terminal.answer(question, "secret", secret=True)
        terminal.read_until("User:alice")
        assert terminal.status() == 0
    login = dict(re.findall(r"(.*?)=(.*)", alice)) | {"bootstrap.servers": "localhost:9092"}
    producer = Producer(login)
    producer.produce("orders", b"book")
    assert producer.flush(PATIENCE) == 0
    consumer = Consumer({**login, "group.id": "billing", "auto.offset.reset": "earliest"})
    consumer.subscribe(["orders"])
    assert consumer.poll(PATIENCE).value() == b"book"
    consumer.close()

    assert "Completed updating" in reader.type(local(reader.take("kafka-configs.sh")))
    assert "PREFIXED" in reader.type(local(reader.take("kafka-acls.sh")))
    (quota,) = blocks("quotas.md")
    assert "Completed updating" in reader.type(local(quota))
    assert not reader.unread

    # Only checked, since a start would call the issuer.
    Path("carril.toml").write_text(one_node + tokens.removeprefix("[settings]\n"))
    check = ["carril", "config", "check", "--config", "carril.toml", "--json"]
    assert json.loads(subprocess.check_output(check, env=readers_environment()))["valid"]


def test_the_pages_of_transactions_and_groups(tmp_path, tools):
    def begin():
        producer = Producer({"bootstrap.servers": "localhost", "transactional.id": "billing-1"})
        producer.init_transactions(PATIENCE)
        producer.begin_transaction()
        producer.produce("invoices", b"open")
        assert producer.flush(PATIENCE) == 0
        return producer

    def stable():
        return client.fetch("invoices", 0, max_bytes=1).last_stable_offset

    flags = "--set transaction.state.log.num.partitions=1"
    reader = serving("transactions.md", tmp_path, tools, flags)
    with Client("localhost:9092") as client:
        client.create_topic("invoices")
        ok(client.produce("invoices", batch(*[b"x"] * 4709)))
        producers = [begin()]
        assert "Ongoing" in reader.run("describe-producers")
        reader.run("forceTerminateTransaction")
        wait_until_equal("the stable offset", stable, 4711)
        producers.append(begin())
        reader.run("find-hanging")
        wait_until_equal("the stable offset", stable, 4713)
    groups = Reader("groups.md", tmp_path, tools)
    assert "Completed updating" in groups.run("kafka-configs.sh")
    assert "60000" in groups.type("carril group settings billing consumer.session.timeout.ms")
    assert not reader.unread + groups.unread
