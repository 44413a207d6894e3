"""The record browser shows what a `read_committed` consumer gets, each record once."""

import random
from concurrent.futures import ThreadPoolExecutor

import confluent_kafka
import pytest

from harness.api import Api, bytes_of
from harness.batch import Codec, Record, batch, now_ms
from harness.client import Client, ok
from harness.wait import PATIENCE, wait_for


def values(page):
    return [bytes_of(record["value"]) for record in page["records"]]


def walk(api, topic, direction, **query):
    """Every record, page by page, the oldest first."""
    side = "after" if direction == "forward" else "before"
    pages = [api.get(f"/topics/{topic}/records", direction=direction, **query)]
    while pages[-1][f"has_{side}"]:
        cursor = pages[-1][side]
        pages.append(
            api.get(f"/topics/{topic}/records", direction=direction, cursor=cursor, **query)
        )
        assert pages[-1][side] != cursor
    assert all(len(page["records"]) <= query["limit"] and not page["unread"] for page in pages)
    pages = pages if direction == "forward" else reversed(pages)
    return [record for page in pages for record in page["records"]]


@pytest.mark.parametrize("direction", ["forward", "backward"])
def test_paging_meets_each_record_once_whatever_its_codec_and_time(api, client, name, direction):
    client.create_topic(name, 3)
    rng, now, written = random.Random(1), now_ms(), [[], [], []]
    for number in range(30):
        partition, count = rng.randrange(3), rng.randint(1, 12)
        records = [Record(rng.randbytes(9), None, now - rng.randrange(999)) for _ in range(count)]
        ok(client.produce(name, batch(*records, codec=Codec(number % 5)), partition))
        written[partition] += [(record.value, record.timestamp) for record in records]
    for limit in [7, 1000]:
        found = [[], [], []]
        for record in walk(api, name, direction, limit=limit):
            assert record["offset"] == len(found[record["partition"]])
            found[record["partition"]].append((bytes_of(record["value"]), record["time_ms"]))
        assert found == written


def test_a_page_begins_at_an_offset_a_time_or_an_end(api, client, name):
    client.create_topic(name, 2)
    now = now_ms() - 100
    for number in range(10):
        ok(client.produce(name, batch(Record(b"%d" % number, None, now + number)), number % 2))

    def read(**query):
        return b"".join(values(api.get(f"/topics/{name}/records", limit=3, **query)))

    assert (read(), read(direction="backward")) == (b"012", b"789")
    assert (read(time_ms=now + 4), read(time_ms=now + 4, direction="backward")) == (b"456", b"123")
    assert (read(partitions="1", offset=3), read(partitions="1", offset=99)) == (b"79", b"")
    assert read(partitions="1", offset=3, direction="backward") == b"135"
    assert read(**{"from": "latest"}) == read(time_ms=now + 10) == b""
    newest = api.get(f"/topics/{name}/records", limit=3, direction="backward")
    assert read(cursor=newest["before"]) == b"789"


def test_aborted_and_open_transactions_and_markers_stay_hidden(api, client, node, name):
    client.create_topic(name)
    producer = confluent_kafka.Producer(
        {"bootstrap.servers": node.address, "transactional.id": name}
    )
    producer.init_transactions(PATIENCE)
    producer.list_topics(name, PATIENCE)
    commit, abort = producer.commit_transaction, producer.abort_transaction
    for value, count, end in [
        (b"a", 1, commit),
        (b"x", 300, abort),
        (b"b", 1, commit),
        (b"y", 1, None),
    ]:
        producer.begin_transaction()
        for _ in range(count):
            producer.produce(name, value, b"key", headers=[("h", b"1"), ("h", None)])
        assert producer.flush(PATIENCE) == 0
        if end:
            end(PATIENCE)
    for direction in ["forward", "backward"]:
        first, second = walk(api, name, direction, limit=1)
        assert [bytes_of(it["value"]) for it in (first, second)] == [b"a", b"b"]
    headers = [(bytes_of(it["name"]), bytes_of(it["value"])) for it in first["headers"]]
    assert (bytes_of(first["key"]), headers) == (b"key", [(b"h", b"1"), (b"h", None)])
    commit(PATIENCE)
    wait_for("the last commit", lambda: len(walk(api, name, "forward", limit=9)) == 3)


@pytest.mark.parametrize("direction", ["forward", "backward"])
def test_long_values_are_cut_and_pages_are_bounded_in_bytes(api, client, name, direction):
    client.create_topic(name)
    for number in range(5):
        ok(client.produce(name, batch(bytes([number]) * 900_000, codec=Codec.ZSTD)))
    ok(client.produce(name, batch(Record(None))))
    *long, tombstone = walk(api, name, direction, limit=10)
    assert tombstone["value"] is None
    for record in long:
        field = record["value"]
        assert (len(bytes_of(field)), field["size_bytes"], field["truncated"]) == (
            4096,
            900_000,
            True,
        )
    query = {"limit": 10, "max_field_bytes": 1 << 20}
    assert len(values(api.get(f"/topics/{name}/records", direction=direction, **query))) <= 3
    whole = [bytes_of(record["value"]) for record in walk(api, name, direction, **query)]
    assert whole == [bytes([number]) * 900_000 for number in range(5)] + [None]


def test_a_tail_waits_for_the_next_record(api, client, name):
    client.create_topic(name, 2)
    ok(client.produce(name, batch(b"old")))
    quiet = api.get(f"/topics/{name}/records", wait_ms=250, **{"from": "latest"})
    assert (values(quiet), quiet["has_after"]) == ([], False)
    with ThreadPoolExecutor() as pool:
        tail = pool.submit(
            api.get, f"/topics/{name}/records", cursor=quiet["after"], wait_ms=20_000
        )
        with pytest.raises(TimeoutError):
            tail.result(timeout=0.3)
        ok(client.produce(name, batch(b"new"), partition=1))
        assert values(tail.result()) == [b"new"]


def test_a_bad_query_is_refused(api, client, name):
    client.create_topic(name, 2)
    path = f"/topics/{name}/records"
    bad = [{"limit": 0}, {"limit": 1001}, {"offset": -1}, {"offset": 1, "time_ms": 1}]
    bad += [{"cursor": "x"}, {"cursor": "0.1", "offset": 1}, {"partitions": "a"}]
    bad += [{"wait_ms": 20_001}, {"max_field_bytes": 2 << 20}, {"direction": "up"}]
    assert {api.refusal("GET", path, **query).code for query in bad} == {"invalid_request"}
    assert "partitions 0 to 1" in api.refusal("GET", path, partitions="2").message
    for extreme in ["0.-9223372036854775808", "0.9223372036854775807", "0.t-1"]:
        assert values(api.get(path, cursor=extreme, direction="backward")) == []


def test_paging_crosses_what_compaction_has_removed(api, client, name):
    settings = {"cleanup.policy": "compact", "segment.ms": 1, "min.cleanable.dirty.ratio": 0}
    client.create_topic(name, configs=settings)
    ok(client.produce(name, batch(Record(b"kept", b"first"))))
    ok(client.produce(name, batch(*[Record(b"old", b"busy")] * 5000)))

    def is_compacted():
        ok(client.produce(name, batch(Record(b"new", b"busy"))))
        return b"old" not in client.values(name)

    wait_for("compaction", is_compacted)
    for direction in ["forward", "backward"]:
        first, *rest = (bytes_of(it["value"]) for it in walk(api, name, direction, limit=2))
        assert (first, set(rest)) == (b"kept", {b"new"})


def test_reading_stops_at_damage_and_says_so(nodes):
    node = nodes.start()
    api, written = Api(node), batch(b"x" * 100)
    with Client(node.address) as client:
        client.create_topic("t")
        for _ in range(5):
            ok(client.produce("t", written))
    with node.segments("t")[0].open("r+b") as segment:
        segment.seek(3 * len(bytes(written)) - 10)
        segment.write(b"!")
    for direction, offsets in [("forward", [0, 1]), ("backward", [3, 4])]:
        page = api.get("/topics/t/records", direction=direction)
        assert [record["offset"] for record in page["records"]] == offsets
        assert "offset 2 cannot be read" in page["unread"][0]["reason"]
