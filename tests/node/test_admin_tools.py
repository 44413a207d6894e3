"""Kafka's own command-line tools."""

import json
import re
from functools import partial

import pytest

from harness.batch import Codec, Record, batch
from harness.client import Client, ok
from node.members import ConfluentMember, Members, Seat, wait_until_shared


@pytest.fixture
def run(tools, node):
    """Most tools exit with 0 after printing an error, so tests look at what is printed."""
    return lambda tool, *args, **options: tools.run(
        tool, *args, "--bootstrap-server", node.address, **options
    )


def rows(table):
    return [line.split() for line in table.splitlines() if line.strip()]


def test_topics(run, name):
    topics = partial(run, "topics", "--topic", name)
    assert "Created" in topics("--create", "--partitions", 2, "--config", "retention.ms=9876543")
    topics("--alter", "--partitions", 3)

    described = topics("--describe")
    assert re.search(r"PartitionCount: 3\s+ReplicationFactor: 1.*retention.ms=9876543", described)
    assert re.findall(r"Partition: (\d)\s+Leader: 1\s+Replicas: 1\s+Isr: 1", described) == [*"012"]
    assert name in run("topics", "--list").split()

    topics("--delete")
    assert name not in run("topics", "--list").split()


def test_topic_configs(run, topic):
    configs = partial(run, "configs", "--entity-type", "topics", "--entity-name", topic)
    configs("--alter", "--add-config", "retention.ms=9876543,cleanup.policy=[compact,delete]")

    described = configs("--describe")
    assert "synonyms={DYNAMIC_TOPIC_CONFIG:retention.ms=9876543" in described
    assert "cleanup.policy=compact,delete" in described

    configs("--alter", "--delete-config", "retention.ms")
    assert "retention.ms" not in configs("--describe")
    assert "  retention.ms=604800000" in configs("--describe", "--all")


def test_node_configs_take_effect_and_outlive_a_crash(nodes, tools):
    node = nodes.start()
    configs = partial(tools.run, "configs", "--bootstrap-server", node.address)
    configs("--alter", "--broker-defaults", "--add-config", "message.max.bytes=200")

    node.kill()
    node.start()

    described = configs("--describe", "--all", "--broker", 1)
    assert "DYNAMIC_DEFAULT_BROKER_CONFIG:message.max.bytes=200" in described
    assert f"log.dirs={node.data_dir}" in described
    with Client(node.address) as client:
        client.create_topic("orders")
        assert client.produce("orders", batch(b"x" * 200)).error_code == 10


def test_consumer_groups(run, client, node, topic):
    groups = partial(run, "consumer-groups", "--group", topic)
    ok(client.produce(topic, batch(b"a", b"b", b"c")))
    groups("--reset-offsets", "--topic", topic, "--to-offset", 1, "--execute")

    assert rows(groups("--describe"))[-1][:6] == [topic, topic, "0", "1", "3", "2"]
    assert topic in run("consumer-groups", "--list").split()
    assert [topic, "Classic"] in [row[:2] for row in rows(run("groups", "--list"))]

    with Members() as members:
        wait_until_shared(1, members.join(ConfluentMember, Seat(node.address, topic)))
        assert rows(groups("--describe", "--state"))[-1][-3:] == ["range", "Stable", "1"]
        assert rows(groups("--describe", "--members"))[-1][-3:] == ["/127.0.0.1", "rdkafka", "1"]

    assert rows(groups("--delete-offsets", "--topic", topic))[-1] == [topic, "0", "Successful"]
    assert client.committed(topic, topic) == -1

    ok(client.commit(topic, topic, 2))
    assert "successful" in groups("--delete")
    assert topic not in run("consumer-groups", "--list").split()


def test_delete_records_and_get_offsets(run, client, topic, tmp_path):
    ok(client.produce(topic, batch(b"a", b"b", b"c")))
    plan = tmp_path / "plan.json"
    plan.write_text(json.dumps({"partitions": [{"topic": topic, "partition": 0, "offset": 2}]}))

    assert "low_watermark: 2" in run("delete-records", "--offset-json-file", plan)

    offsets = partial(run, "get-offsets", "--topic", topic, "--time")
    assert offsets("earliest").split() == [f"{topic}:0:2"]
    assert offsets("latest").split() == [f"{topic}:0:3"]


def test_log_dirs(run, client, node, topic):
    stored = batch(b"x" * 1000)
    ok(client.produce(topic, stored))

    report = json.loads(run("log-dirs", "--describe", "--topic-list", topic).splitlines()[-1])

    [folder] = report["brokers"][0]["logDirs"]
    assert (folder["logDir"], folder["error"]) == (str(node.data_dir), None)
    assert [(p["partition"], p["size"]) for p in folder["partitions"]] == [
        (f"{topic}-0", len(bytes(stored)))
    ]


def test_cluster_id_and_api_versions(run, client, node):
    assert run("cluster", "cluster-id").split()[-1] == client.metadata().cluster_id

    versions = run("broker-api-versions")
    assert versions.startswith(f"{node.address} (id: 1")
    assert "Produce(0): 0 to " in versions


def test_console_producer_and_consumer(run, name):
    run("console-producer", "--topic", name, stdin="one\ntwo\n")

    read = run("console-consumer", "--topic", name, "--from-beginning", "--max-messages", 2)

    assert read.split()[-2:] == ["one", "two"]


def test_dump_log_reads_a_closed_segment(tools, client, node, name):
    client.create_topic(name, configs={"segment.bytes": 1 << 20})
    for codec in Codec:
        ok(client.produce(name, batch(Record(b"hello", key=codec.name.encode()), codec=codec)))
    ok(client.produce(name, batch(b"x" * ((1 << 20) - 200))))
    closed, _active = node.segments(name)

    dump = tools.run("dump-log", "--files", closed, "--print-data-log")

    names = [codec.name for codec in Codec]
    assert re.findall(r"compresscodec: (\w+) .* isvalid: true", dump.lower()) == [
        name.lower() for name in names
    ]
    assert re.findall(r"key: (\w+) payload: hello", dump) == names
    assert "invalid bytes" not in dump


def test_dump_log_decodes_committed_offsets(tools, client, node, topic):
    assert client.committed(topic, topic) == -1
    ok(client.commit(topic, topic, 4242))
    files = node.data_dir.glob("__consumer_offsets-*/*.log")
    [holder] = [file for file in files if topic.encode() in file.read_bytes()]

    dump = tools.run("dump-log", "--files", holder, "--offsets-decoder")

    assert re.search(rf'"group":"{topic}","topic":"{topic}","partition":0.*"offset":4242', dump)
