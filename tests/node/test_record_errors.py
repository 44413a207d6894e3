"""A batch that is refused for some of its records says which they are (KIP-467)."""

from dataclasses import replace

import pytest
from confluent_kafka import Producer

from harness.batch import Codec, Record, batch, now_ms
from harness.client import error_of, produce_request
from harness.wait import PATIENCE

COMPACTED = {"cleanup.policy": "compact"}
DAY_MS = 86_400_000


def blamed(answer):
    return [error.batch_index for error in answer.record_errors]


@pytest.mark.parametrize("codec", [Codec.NONE, Codec.ZSTD], ids=lambda codec: codec.name)
def test_each_record_without_a_key_is_named(client, name, codec):
    client.create_topic(name, configs=COMPACTED)
    good = Record(b"v", b"k")

    answer = client.produce(name, batch(good, b"keyless", good, b"keyless", codec=codec))

    assert (error_of(answer), blamed(answer)) == ("INVALID_RECORD", [1, 3])
    assert "has no key" in answer.record_errors[1].batch_index_error_message
    assert client.end_offset(name) == 0


def test_a_bad_timestamp_decides_the_code_in_every_version(client, name):
    client.create_topic(name, configs=COMPACTED)
    records = batch(b"keyless", Record(b"v", b"k"), Record(b"v", b"k", now_ms() + DAY_MS))

    answer = client.produce(name, records)
    older = client.call(produce_request(name, records, version=7))

    assert (error_of(answer), blamed(answer)) == ("INVALID_TIMESTAMP", [0, 2])
    assert error_of(older.responses[0].partition_responses[0]) == "INVALID_TIMESTAMP"


def test_no_record_is_blamed_for_a_fault_of_the_batch(client, name):
    client.create_topic(name, configs=COMPACTED)

    answer = client.produce(name, replace(batch(b"keyless"), last_offset_delta=5))

    assert (error_of(answer), blamed(answer)) == ("INVALID_RECORD", [])


def test_a_reply_names_only_so_many(client, name):
    client.create_topic(name, configs=COMPACTED)

    answer = client.produce(name, batch(*[b""] * 1500, codec=Codec.ZSTD))

    assert blamed(answer) == list(range(1000))


def test_librdkafka_tells_the_bad_records_from_their_neighbours(node, client, name):
    client.create_topic(name, configs=COMPACTED)
    batching = {"batch.num.messages": 4, "linger.ms": 60_000}
    producer, errors = Producer({"bootstrap.servers": node.address, **batching}), []
    producer.list_topics(name, PATIENCE)

    for key in ["a", None, "c", None]:
        producer.produce(name, "v", key, 0, on_delivery=lambda error, _: errors.append(error))

    assert producer.flush(PATIENCE) == 0
    assert all(errors)
    assert [error.name() == "INVALID_RECORD" for error in errors] == [False, True] * 2
