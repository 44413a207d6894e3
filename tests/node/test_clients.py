"""Every client library writes, reads and resumes."""

import json
from collections import defaultdict

import pytest

from harness.batch import Codec
from harness.cluster import stored_batches
from harness.wait import wait_until_equal
from node.libraries import LIBRARIES, consume, driver_of, produce

PARTITIONS = 3


@pytest.fixture(params=LIBRARIES)
def driver(request):
    return driver_of(request.param, request)


def orders(count):
    """Even one alone compresses well, or clients would send it plain."""
    for number in range(count):
        order = json.dumps({"number": number, "note": "señal ✓ " * 30}, ensure_ascii=False)
        yield f"customer-{number % 7}", None if number % 10 == 9 else order


def by_key(records):
    values = defaultdict(list)
    for key, value in records:
        values[key].append(value)
    return values


def stored_codecs(node, topic):
    batches = [found for index in range(PARTITIONS) for found in stored_batches(node, topic, index)]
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
