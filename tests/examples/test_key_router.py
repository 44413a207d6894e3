"""The key router: its decisions on seeded traffic, and a real producer."""

import random
import sys
import time
import tracemalloc
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from kafka import DefaultSerializer, KafkaProducer
from kafka.partitioner import murmur2

from examples.scene import KEEP_FOREVER, Clock
from harness.wait import wait_for
from key_router import ORIGINAL_KEY_HEADER, DynamicKeyRouter, HotKeys, Policy, original_key
from reorder import ReorderingConsumer, by_event_time


def partition_of(key, partitions):
    return (murmur2(key) & 0x7FFFFFFF) % partitions


def route(keys, key, count, partitions=12):
    return [keys.route(key, partitions) for _ in range(count)]


def test_a_key_is_spread_from_the_first_record_past_the_threshold_of_one_window():
    keys = HotKeys(Policy(threshold=10, width=3), clock := Clock())
    assert route(keys, b"acme", 10) == [b"acme"] * 10
    clock.now = 1
    assert route(keys, b"acme", 10) == [b"acme"] * 10
    spread = Counter(route(keys, b"acme", 30))
    assert list(spread.values()) == [10] * 3
    assert all(key.startswith(b"acme#") for key in spread)


def test_a_key_stays_spread_while_warm_and_goes_home_when_it_has_cooled():
    keys = HotKeys(Policy(threshold=10, cool_windows=3), clock := Clock())
    route(keys, b"acme", 11)
    at_home = []
    for clock.now, count in enumerate([5, 5, 6, 5, 5, 5, 5], start=1):
        at_home.append(b"acme" in route(keys, b"acme", count))
    assert at_home == [False] * 6 + [True]


def test_a_key_is_home_after_a_silence():
    keys = HotKeys(Policy(threshold=10), clock := Clock())
    route(keys, b"acme", 11)
    clock.now = 3600
    assert route(keys, b"acme", 1) == [b"acme"]


def test_sub_keys_land_on_different_partitions_also_after_the_topic_grows():
    rng = random.Random(1)
    for _ in range(200):
        width, key = rng.randint(1, 16), rng.randbytes(rng.randrange(20))
        keys = HotKeys(Policy(threshold=1, width=width), Clock())
        route(keys, key, 1)
        for partitions in sorted(rng.sample(range(1, 20), 2)):
            sub_keys = set(route(keys, key, width, partitions))
            landed = {partition_of(each, partitions) for each in sub_keys}
            assert len(landed) == len(sub_keys) == min(width, partitions)


@pytest.mark.parametrize("seed", range(10))
def test_among_many_keys_no_cool_one_is_spread_and_no_clearly_hot_one_is_missed(seed):
    rng, policy = random.Random(seed), Policy(threshold=50, max_keys=40)
    keys, counts, spread = HotKeys(policy, Clock()), Counter(), set()
    for _ in range(3000):
        key = b"%d" % (rng.paretovariate(1) if rng.random() < 0.5 else rng.randrange(10**6))
        counts[key] += 1
        if keys.route(key, 12) != key:
            assert counts[key] > policy.threshold
            spread.add(key)
    certain = policy.threshold + counts.total() / (policy.max_keys + 1)
    assert spread >= {key for key, count in counts.items() if count > certain} != set()


def test_no_more_keys_are_spread_than_the_policy_allows():
    keys = HotKeys(Policy(threshold=2, max_keys=5), Clock())
    names = [b"%d" % n for n in range(50)]
    assert sum(route(keys, key, 4)[-1] != key for key in names) == 5


@pytest.mark.parametrize("repeats", [1, 3], ids=["cool", "hot"])
def test_memory_grows_with_neither_the_number_of_keys_nor_their_length(repeats):
    keys = HotKeys(Policy(threshold=2, width=1, max_keys=64), Clock())
    tracemalloc.start()
    try:
        for n in range(5000):
            route(keys, (b"%d" % n).ljust(1000), repeats)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 64 * 600


def test_threads_share_one_count_and_take_even_turns():
    keys = HotKeys(Policy(threshold=40), Clock())

    def yield_at_each_line(frame, _event, _argument):
        time.sleep(1e-6)
        return yield_at_each_line

    def send(_thread):
        # Left alone, the interpreter seldom changes threads in the middle of a call.
        sys.settrace(yield_at_each_line)
        return route(keys, b"acme", 20)

    with ThreadPoolExecutor(4) as pool:
        routed = Counter(key for some in pool.map(send, range(4)) for key in some)
    assert sorted(routed.values()) == [10, 10, 10, 10, 40]


@pytest.mark.parametrize("field", vars(Policy()))
def test_a_senseless_policy_is_refused(field):
    with pytest.raises(ValueError, match=f"{field} must be above 0"):
        Policy(**{field: 0})


def test_a_producer_that_serializes_keys_is_refused(node):
    producer = KafkaProducer(bootstrap_servers=node.address, key_serializer=DefaultSerializer())
    with closing(producer), pytest.raises(ValueError, match="key_serializer"):
        DynamicKeyRouter(producer, "orders")


def test_a_real_producer_spreads_a_hot_key_and_a_consumer_puts_it_back(node, client, name):
    client.create_topic(name, 6, KEEP_FOREVER)
    with closing(KafkaProducer(bootstrap_servers=node.address)) as producer:
        router = DynamicKeyRouter(producer, name, Policy(threshold=20), clock := Clock())
        headers = [("trace", b"7"), (ORIGINAL_KEY_HEADER, b"stale")]
        hot = [router.send(b"acme", b"", headers, at) for at in range(1, 101)]
        others = [router.send(key, b"", headers, 101) for key in (b"shop", None)]
        clock.now = 60
        cooled = router.send(b"acme", b"", headers, 102)
        landed = [each.get(30).partition for each in [*hot, cooled, *others]]
    assert {*landed[:20], landed[100]} == {partition_of(b"acme", 6)}
    assert list(Counter(landed[20:100]).values()) == [20] * 4

    order, events = by_event_time(grace=0, key=original_key), []
    consumer = ReorderingConsumer(name, order=order, group_id=name, bootstrap_servers=node.address)
    with closing(consumer):
        wait_for("every record", lambda: events.extend(consumer.poll()) or len(events) == 103)
    records = [event.record for event in events]
    assert Counter(map(original_key, records)) == {b"acme": 101, b"shop": 1, None: 1}
    assert [r.timestamp for r in records if original_key(r) == b"acme"] == [*range(1, 101), 102]
    assert all(each.headers[0] == ("trace", b"7") for each in records)
