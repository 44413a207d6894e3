"""Every client library writes, reads and resumes."""

import json
import subprocess
import sys
from collections import defaultdict
from functools import partial

import pytest

from harness.batch import Codec, read_batches
from harness.paths import DEPS, ROOT
from harness.wait import wait_until_equal

HEADERS = ["source=shop", "trace=a", "trace=b"]
PARTITIONS = 3


def output_of(*command, stdin=""):
    command = list(map(str, command))
    options = {"cwd": ROOT / "tests", "encoding": "utf-8", "timeout": 60}
    return subprocess.check_output(command, input=stdin, **options)


def kcat(verb, address, topic, *args, stdin=""):
    """Speaks the drivers' command line."""
    if verb == "consume":
        group, count = args
        flags = ["-J", "-c", count, "-X", "auto.offset.reset=earliest", "-G", group, topic]
    else:
        acks, codec, *headers = args
        flags = ["-P", "-t", topic, "-K", "\t", "-Z", "-z", codec, "-X", f"acks={acks}"]
        flags += [f"-H{header}" for header in headers]
    return output_of("kcat", "-q", "-b", address, "-X", "fetch.wait.max.ms=50", *flags, stdin=stdin)


def python_driver(module, python=sys.executable):
    return partial(output_of, python, "-m", f"node.drivers.{module}")


DRIVERS = {
    "kafka-python-3": python_driver("with_kafka_python"),
    "kafka-python-2.0.2": python_driver("with_kafka_python", DEPS / "venv-old/bin/python"),
    "aiokafka": python_driver("with_aiokafka"),
    "confluent-kafka": python_driver("with_confluent_kafka"),
    "kcat": kcat,
}


@pytest.fixture(params=[*DRIVERS, "java"])
def driver(request):
    if request.param == "java":
        return partial(request.getfixturevalue("tools").run, "RecordDriver")
    return DRIVERS[request.param]


def orders(count):
    """Even one alone compresses well, or clients would send it plain."""
    for number in range(count):
        order = json.dumps({"number": number, "note": "señal ✓ " * 30}, ensure_ascii=False)
        yield f"customer-{number % 7}", None if number % 10 == 9 else order


def produce(driver, node, topic, records, acks=-1, codec=Codec.NONE):
    lines = "".join(f"{key}\t{value or ''}\n" for key, value in records)
    driver("produce", node.address, topic, acks, codec.name.lower(), *HEADERS, stdin=lines)


def consume(driver, node, topic, count):
    lines = driver("consume", node.address, topic, f"{topic}-readers", count).splitlines()
    records = [json.loads(line) for line in lines]
    for record in records:
        assert record["headers"] == [part for header in HEADERS for part in header.split("=")]
    return [(record["key"], record["payload"]) for record in records]


def by_key(records):
    values = defaultdict(list)
    for key, value in records:
        values[key].append(value)
    return values


def stored_codecs(node, topic):
    files = [file for index in range(PARTITIONS) for file in node.segments(topic, index)]
    batches = [found for file in files for found in read_batches(file.read_bytes())]
    return {found.compression_type for found in batches if any(record.value for record in found)}


@pytest.mark.parametrize(
    ("acks", "codec"),
    [(0, Codec.NONE), (1, Codec.GZIP), (-1, Codec.SNAPPY), (-1, Codec.LZ4), (-1, Codec.ZSTD)],
    ids=["acks0-none", "acks1-gzip", "all-snappy", "all-lz4", "all-zstd"],
)
def test_records_come_back_whole_and_in_order_per_key(driver, node, client, name, acks, codec):
    client.create_topic(name, PARTITIONS)
    sent = list(orders(300))

    produce(driver, node, name, sent, acks, codec)

    def stored():
        return sum(client.end_offset(name, index) for index in range(PARTITIONS))

    wait_until_equal("the number of records", stored, len(sent))
    assert stored_codecs(node, name) == {codec}
    assert by_key(consume(driver, node, name, len(sent))) == by_key(sent)


def test_a_consumer_resumes_where_it_committed_on_a_topic_made_by_first_use(driver, node, name):
    sent = list(orders(100))
    produce(driver, node, name, sent)

    assert consume(driver, node, name, 40) == sent[:40]
    assert consume(driver, node, name, 60) == sent[40:]
