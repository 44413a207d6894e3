"""Follows docs/migrating.md from a real Kafka to three nodes, and kills MirrorMaker on the way."""

import json
import re
import socket
import struct
import subprocess
import time
from collections import defaultdict
from contextlib import closing
from functools import partial

import pytest
from confluent_kafka import Consumer, KafkaError, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, ConfigResource, NewTopic

from harness.cluster import Cluster
from harness.fixtures import Nodes
from harness.isolation import require_isolation
from harness.reader import Reader, blocks
from harness.wait import wait_for, wait_until_equal
from migration.programs import PATIENCE, start_kafka, write_mirror_maker_script

KAFKA, CARRIL = "kafka:9092", "carril:9092"
PARTITIONS = {"orders": 3, "prices": 2}
SETTINGS = {
    "orders": {"retention.ms": "2592000000", "max.message.bytes": "2000000"},
    "prices": {"cleanup.policy": "compact", "min.compaction.lag.ms": "86400000"},
}
AN_HOUR_AGO = int(time.time() - 3600) * 1000


def order(number):
    """Among them are some without a key, without a value, and with a header that has none."""
    return {
        "partition": number % 3,
        "key": None if number % 7 == 0 else b"customer-%d" % (number % 10),
        "value": None if number % 11 == 0 else b"\x00\xff order %d" % number,
        "headers": [("number", b"%d" % number), ("empty", None), ("número", b"\xfe")],
        "timestamp": AN_HOUR_AGO + number,
    }


def write(server, topic, records):
    config = {"bootstrap.servers": server, "enable.idempotence": True, "compression.type": "zstd"}
    producer = Producer(config)
    for record in records:
        producer.produce(topic, **record)
    assert producer.flush(PATIENCE) == 0


def write_prices():
    """A committed transaction with a tombstone, between two that are aborted."""
    producer = Producer({"bootstrap.servers": KAFKA, "transactional.id": "pricing"})
    producer.init_transactions(PATIENCE)
    endings = [producer.abort_transaction, producer.commit_transaction, producer.abort_transaction]
    for round_, end in enumerate(endings):
        producer.begin_transaction()
        for item in range(10):
            producer.produce("prices", b"%d" % round_ if item else None, b"%d" % item, item % 2)
        producer.flush(PATIENCE)
        end(PATIENCE)


def read(server, topic, group=None, reset="earliest"):
    """Each partition's records up to its end. A group starts at its offsets, and commits."""
    config = {"bootstrap.servers": server, "group.id": group or "none", "auto.offset.reset": reset}
    config |= {"enable.partition.eof": True, "enable.auto.commit": bool(group)}
    found, unfinished = defaultdict(list), set(range(PARTITIONS.get(topic, 1)))

    def is_at_end():
        for message in consumer.consume(1000, 0.1):
            if message.error():
                assert message.error().code() == KafkaError._PARTITION_EOF, message.error()
                unfinished.discard(message.partition())
            else:
                content = message.key(), message.value(), message.headers(), message.timestamp()
                found[message.partition()].append(content)
        return not unfinished

    with closing(Consumer(config)) as consumer:
        if group:
            consumer.subscribe([topic])
        else:
            consumer.assign([TopicPartition(topic, partition) for partition in unfinished])
        wait_for(f"the end of {topic}", is_at_end, PATIENCE)
    return dict(found)


def commit_on_kafka(group, offset):
    with closing(Consumer({"bootstrap.servers": KAFKA, "group.id": group})) as consumer:
        offsets = [TopicPartition("orders", partition, offset) for partition in range(3)]
        consumer.commit(offsets=offsets, asynchronous=False)


def numbers(partitions):
    return sorted(int(headers[0][1]) for part in partitions.values() for _, _, headers, _ in part)


def topics_of(server):
    admin = AdminClient({"bootstrap.servers": server})
    topics = admin.list_topics(timeout=PATIENCE).topics
    return {name: topic for name, topic in topics.items() if not name.startswith("__")}


def settings_on_carril(topic):
    admin = AdminClient({"bootstrap.servers": CARRIL})
    (answer,) = admin.describe_configs([ConfigResource("topic", topic)]).values()
    return {name: answer.result()[name].value for name in SETTINGS[topic]}


def records_left(output):
    left = {int(p): int(end) for p, end in re.findall(r"^orders:(\d+):(\d+)$", output, re.M)}
    for key, value in re.findall(r"^(\[.*\]) (\{.*\})$", output, re.M):
        if (source := json.loads(key)[1]).get("topic") == "orders":
            left[source["partition"]] -= json.loads(value)["offset"] + 1
    return left


def has_finished(output):
    lags = re.findall(r"^billing +orders +\d+ +\d+ +\d+ +(\d+)", output, re.M)
    return len(lags) == 3 and set(lags) <= {"0", "1"}


def has_all_that_was_translated(group):
    """A checkpoint's key ends with the partition. Its value has a version, then both offsets."""
    translated = {
        int.from_bytes(key[-4:]): struct.unpack_from(">hqq", value)[2]
        for key, value, *_ in read(CARRIL, "kafka.checkpoints.internal")[0]
        if group.encode() in key
    }
    with closing(Consumer({"bootstrap.servers": CARRIL, "group.id": group})) as consumer:
        found = consumer.committed([TopicPartition("orders", p) for p in range(3)], PATIENCE)
    return translated == {each.partition: each.offset for each in found if each.offset >= 0}


def start_both(folder, tools):
    require_isolation()
    hosts = f"127.0.0.1 localhost {socket.gethostname()}\n127.0.0.2 kafka\n127.0.0.3 carril\n"
    (folder / "hosts").write_text(hosts)
    subprocess.check_call(["mount", "--bind", folder / "hosts", "/etc/hosts"])
    start_kafka(folder, tools)
    cluster = Cluster(Nodes(folder))
    cluster.add(1, host="127.0.0.3", port=9092)
    return cluster.form()


def open_guide(folder, tools):
    (properties,) = blocks("migrating.md", "properties")
    (folder / "mirror.properties").write_text(properties)
    write_mirror_maker_script(folder, tools)
    reader = Reader("migrating.md", folder, tools)
    reader.type('PATH="$PWD:$PATH"')
    return reader


def fill_kafka():
    admin = AdminClient({"bootstrap.servers": KAFKA})
    topics = [NewTopic(name, PARTITIONS[name], config=SETTINGS[name]) for name in PARTITIONS]
    for created in admin.create_topics(topics).values():
        created.result(PATIENCE)
    write(KAFKA, "orders", map(order, range(900)))
    write_prices()
    # So that Kafka's offsets are not those of the copy.
    for deleted in admin.delete_records([TopicPartition("orders", 0, 100)]).values():
        deleted.result(PATIENCE)
    read(KAFKA, "orders", "billing")
    commit_on_kafka("audit", 250)


@pytest.mark.isolated
@pytest.mark.timeout(900)
def test_topics_and_groups_move_from_kafka_as_the_guide_says(tmp_path, tools):
    cluster, reader = start_both(tmp_path, tools), open_guide(tmp_path, tools)
    fill_kafka()

    reader.type(start := reader.take("connect-mirror-maker.sh"))
    wait_for("the topics", lambda: topics_of(CARRIL).keys() >= PARTITIONS.keys(), PATIENCE)
    wait_for("the first copies", lambda: read(CARRIL, "orders"), PATIENCE)
    write(KAFKA, "orders", map(order, range(900, 1200)))
    reader.type('kill -KILL "$(cat mirror.pid)"; mv mirror.log first-mirror.log')
    reader.type(start)
    write(KAFKA, "orders", map(order, range(1200, 1500)))
    assert numbers(read(KAFKA, "orders", "billing")) == list(range(900, 1500))

    ends, group = reader.take("kafka-get-offsets.sh"), reader.take("kafka-consumer-groups.sh")
    none = dict.fromkeys(range(3), 0)
    wait_until_equal("what is left", lambda: records_left(reader.type(ends)), none, PATIENCE)
    wait_for("the group's offsets", lambda: has_finished(reader.type(group)), PATIENCE)
    for name in ("billing", "audit"):
        wait_for(f"the offsets of {name}", partial(has_all_that_was_translated, name), PATIENCE)
    reader.run("--delete")
    assert not reader.unread

    assert topics_of(KAFKA).keys() == topics_of(CARRIL).keys() == PARTITIONS.keys()
    for name, topic in topics_of(CARRIL).items():
        assert [len(each.replicas) for each in topic.partitions.values()] == [3] * PARTITIONS[name]
        assert settings_on_carril(name) == SETTINGS[name]
        assert read(CARRIL, name) == read(KAFKA, name) != {}

    write(CARRIL, "orders", map(order, range(1500, 1530)))
    # With "error", a partition whose offset is missing fails the test.
    assert numbers(read(CARRIL, "orders", "billing", "error")) == list(range(1500, 1530))
    assert set(numbers(read(CARRIL, "orders", "audit"))) >= set(range(750, 1530))
    cluster.check_replicas_agree(*PARTITIONS)
