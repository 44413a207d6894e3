"""`carril hot` and its route name the hottest partitions and keys, whatever the keys hold."""

import json
import re
from contextlib import ExitStack
from dataclasses import replace

import pytest

from harness.admin import Resource
from harness.batch import Codec, Record, batch
from harness.client import error_of, ok
from harness.cluster import Cluster
from harness.metrics import http_get
from harness.stream import streaming
from harness.wait import wait_for, wait_until_equal

FIELDS = {"topic", "partition", "records_per_s", "bytes_per_s", "share"}
SECRET = "customer-4711"


@pytest.fixture
def lone(nodes):
    return Cluster(nodes).alone()


def hot(cluster, *args, via=None):
    return cluster.ask("hot", *args, via=via)


def shares(cluster, via=None):
    return {(each["topic"], each["key"]): each["share"] for each in hot(cluster, via=via)["keys"]}


def mostly(key, partitions=1):
    """Nine records in ten have the key, and the others one of their own."""
    return lambda n: (n // 10 % partitions, key if n % 10 else b"rare-%d" % n)


def keyed(key, count=100, value=b"v", **options):
    return batch(*[Record(value, key)] * count, **options)


def test_a_hot_key_is_named_under_every_codec(lone):
    codecs = [codec.name.lower() for codec in Codec]

    def uncompressed():
        keys = hot(lone)["keys"]
        return [each["topic"] for each in keys if each["bytes_per_s"] > 100 * each["records_per_s"]]

    with ExitStack() as streams:
        for codec in codecs:
            lone.create_topic(codec)
            config = {"compression.type": codec}
            streams.enter_context(streaming(lone.bootstrap, codec, mostly(b"acme"), 300, config))
        expected = {(codec, "acme"): 0.9 for codec in codecs}
        wait_until_equal("the shares", lambda: shares(lone), pytest.approx(expected, abs=0.05))
        wait_until_equal("the topics that are not compressed", uncompressed, ["none"])
        found = hot(lone)
    assert [set(each) for each in found["partitions"]] == [FIELDS] * len(codecs)
    assert [set(each) for each in found["keys"]] == [FIELDS | {"key"}] * len(codecs)


def test_any_node_sums_a_key_over_all_leaders_and_names_a_silent_one(nodes):
    cluster = Cluster(nodes, {"broker.session.timeout.ms": 60_000}).form()
    cluster.create_topic("t", 3, replicas=1)
    assert {cluster.placement("t", index).leader for index in range(3)} == {1, 2, 3}
    with streaming(cluster.bootstrap, "t", mostly(b"acme", partitions=3)):
        for via in (1, 2, 3):
            expected = pytest.approx({("t", "acme"): 0.9}, abs=0.05)
            wait_until_equal("the shares", lambda via=via: shares(cluster, via), expected)

        def thirds():
            return [each["share"] for each in hot(cluster)["partitions"]]

        wait_until_equal("the partitions' shares", thirds, pytest.approx([1 / 3] * 3, abs=0.05))
        assert len(hot(cluster, "--limit", 2)["partitions"]) == 2
        with cluster.frozen(3):
            wait_until_equal("the silent nodes", lambda: hot(cluster)["silent_nodes"], [3])
            assert "Node 3 did not answer" in cluster.command("hot").out


def test_any_key_is_shown_as_data_and_unlike_any_other(lone):
    long = b"k" * 5000
    shown = {
        b"\x00\xff": "hex:00ff",
        b"hex:00ff": "hex:" + b"hex:00ff".hex(),
        b"\x1b[2J\n": "hex:1b5b324a0a",
        b'"} 1 <b>$(id) %s': '"} 1 <b>$(id) %s',
        "año ".encode(): "año ",
        b"": "",
    }
    keys = [*shown, long + b"1", long + b"2", None]
    lone.create_topic("t")

    def all_named():
        found = {key for _, key in shares(lone)}
        return len(found) == len(keys) - 1 and found

    with streaming(lone.bootstrap, "t", lambda n: (0, keys[n % len(keys)]), rate=200):
        found = wait_for("every key", all_named)
        text = lone.command("hot").out
    cut = found - set(shown.values())
    assert [bool(re.fullmatch("cut:[0-9a-f]{16}:k{64}", key)) for key in cut] == [True, True]
    assert '"año "' in text
    assert text.replace("\n", "").isprintable()


def test_keys_are_hashed_or_dropped_at_run_time_and_reach_no_log_or_metric(nodes):
    cluster = Cluster(nodes)
    node = cluster.add(1)
    node.flags = [*node.flags, "--log-level", "trace"]
    node.start()
    cluster.create_topic("t")

    def switch(mode):
        with cluster.admin() as admin:
            ok(admin.try_configure(Resource.BROKER, "", {"carril.hot.keys": mode}))

    def share_metric():
        return node.metrics().samples("carril_partition_hottest_key_share")

    with streaming(cluster.bootstrap, "t", mostly(SECRET.encode())):
        wait_for("the key", lambda: ("t", SECRET) in shares(cluster))
        assert SECRET not in node.metrics().text
        switch("hash")
        ((_, hashed),) = wait_for("the hash", lambda: shares(cluster))
        assert re.fullmatch("xxh64:[0-9a-f]{16}", hashed)
        assert wait_for("the key's share", share_metric)[0].value > 0.5
        switch("off")
        assert hot(cluster)["keys"] == []
        wait_for("the sketch to go", lambda: not share_metric())
        wait_for("the partition", lambda: hot(cluster)["partitions"])
        switch("show")
        wait_for("the key again", lambda: ("t", SECRET) in shares(cluster))
    assert SECRET not in node.log()


def test_refused_and_repeated_batches_do_not_count(lone):
    lone.create_topic("t")
    with lone.leader("t") as leader:
        repeated = keyed(b"repeated", count=1, producer=leader.new_producer())
        out_of_order = keyed(b"refused", producer=replace(repeated.producer, sequence=9))
        miscounted = replace(keyed(b"refused"), count=101, last_offset_delta=100)

        def write_and_look():
            ok(leader.produce("t", keyed(b"stored")))
            for _ in range(10):
                ok(leader.produce("t", repeated))
            assert error_of(leader.produce("t", out_of_order)) == "OUT_OF_ORDER_SEQUENCE_NUMBER"
            assert leader.produce("t", miscounted).error_code
            return shares(lone)

        assert wait_for("a key", write_and_look) == pytest.approx({("t", "stored"): 1}, abs=0.02)


def test_a_batch_that_is_inflated_off_the_network_thread_is_sampled_too(lone):
    lone.create_topic("t")
    large = keyed(b"large", value=bytes(50_000), codec=Codec.ZSTD)
    with lone.leader("t") as leader:
        found = wait_for("the key", lambda: ok(leader.produce("t", large)) and shares(lone))
    assert found == {("t", "large"): 1}


def test_an_internal_topic_is_shown_only_when_named(lone):
    lone.create_topic("t")
    with lone.admin() as admin:
        admin.committed("g", "t")

        def commit_and_look():
            ok(admin.commit("g", "t", 0))
            return hot(lone, "--topic", "__consumer_offsets")["partitions"]

        wait_for("the commits", commit_and_look)
    assert hot(lone) == {"partitions": [], "keys": [], "silent_nodes": [], "advice": []}
    assert "Nothing has been written" in lone.command("hot").out


def test_a_bad_question_is_refused_with_its_cause(lone):
    for query, refusal in {
        "topic=none": (404, "unknown_topic"),
        "limit=0": (400, "invalid_request"),
        "limit=10001": (400, "invalid_request"),
        "limit=many": (400, "invalid_request"),
        "topics=t": (400, "invalid_request"),
    }.items():
        page = http_get(lone[1].http_address, f"/api/v1/hot?{query}")
        assert (page.status, json.loads(page.text)["error"]["code"]) == refusal
    outcome = lone.command("hot", "--topic", "a&b")
    assert (outcome.status, outcome.err) == (1, 'carril: no topic is named "a&b"\n')
