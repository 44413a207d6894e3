"""Clients held to their quotas. Each test has its own client id, and asserts no speed."""

import select
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager

import confluent_kafka
import kafka
import pytest
from kafka.protocol.admin import ListGroupsRequest
from kafka.protocol.metadata import ApiVersionsRequest, MetadataRequest

from harness.batch import batch, read_records
from harness.client import Client, fetch_request, ok, produce_request
from harness.fixtures import Nodes
from harness.quotas import FETCH, PRODUCE, TIME, alter, entry, limit
from harness.security import ADMIN, Secured
from harness.wait import PATIENCE, wait_for

KB = 1000
RATE = 100 * KB
FOREVER_MS = 3_600_000


@pytest.fixture(scope="module")
def secured(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Secured]:
    settings = {"super.users": "User:ANONYMOUS", "queued.max.request.bytes": 8 << 20}
    settings["socket.request.max.bytes"] = 2 << 20
    with closing(Nodes(tmp_path_factory.mktemp("quotas"))) as nodes:
        yield Secured(nodes, ["PLAINTEXT", "SASL_SSL"], settings).start()


@pytest.fixture
def node(secured):
    return secured.node


@pytest.fixture
def admin(node, name):
    with Client(node.address) as client:
        client.create_topic(name)
        yield client


@pytest.fixture
def connect(node, name):
    with ExitStack() as opened:
        yield lambda: opened.enter_context(Client(node.address, name))


@contextmanager
def taking_as_long_as(total: int, last: int):
    """A second's worth is free, and the last request passes before it is paid for."""
    began = time.monotonic()
    yield
    assert time.monotonic() - began >= (total - last - RATE) / RATE


def write(client, topic, size, **options):
    return client.call(produce_request(topic, batch(b"x" * size), **options))


def fill(admin, topic, count, size):
    for _ in range(count):
        ok(admin.produce(topic, batch(b"x" * size)))


def test_a_reply_comes_at_once_with_its_throttle_time_and_a_change_unmutes(admin, connect, name):
    client = connect()
    assert write(client, name, 50 * KB).throttle_time_ms == 0
    limit(admin, name, {PRODUCE: 10})
    assert write(client, name, 50 * KB).throttle_time_ms > FOREVER_MS
    client.send(ApiVersionsRequest[2]())
    assert select.select([client.socket], [], [], 0.2) == ([], [], [])
    assert write(admin, name, 50 * KB).throttle_time_ms == 0

    limit(admin, name, {PRODUCE: None})
    assert ok(client.receive()).throttle_time_ms == 0


def test_an_older_version_gets_its_reply_late(admin, connect, name):
    limit(admin, name, {PRODUCE: RATE})
    with taking_as_long_as(130 * KB, last=0):
        assert write(connect(), name, 130 * KB, version=5).throttle_time_ms > 0


@pytest.mark.parametrize("acks", [0, -1])
def test_pipelining_gains_nothing_and_leaving_loses_nothing(admin, connect, name, acks):
    limit(admin, name, {PRODUCE: RATE})
    client, count = connect(), 80
    with taking_as_long_as(count * 2 * KB, last=2 * KB):
        for number in range(count):
            client.send(produce_request(name, batch(b"%2000d" % number), acks=acks))
        if acks == 0:
            client.close()
        wait_for("every record", lambda: admin.end_offset(name) == count)
    assert [int(value) for value in admin.values(name)] == list(range(count))


def test_new_connections_gain_nothing(admin, connect, name):
    limit(admin, name, {PRODUCE: RATE})
    clients = [connect() for _ in range(18)]
    with taking_as_long_as(180 * KB, last=10 * KB), ThreadPoolExecutor(len(clients)) as pool:
        list(pool.map(lambda client: write(client, name, 10 * KB), clients))
    assert admin.end_offset(name) == len(clients)


def test_waiting_requests_take_no_memory_from_others(node, admin, connect, name):
    limit(admin, name, {PRODUCE: 10})
    write(connect(), name, 50 * KB)
    clients = [connect() for _ in range(12)]
    with ThreadPoolExecutor(len(clients)) as pool:
        sent = [pool.submit(write, client, name, 1000 * KB) for client in clients]
        try:
            fill(admin, name, 5, 1000 * KB)
            wait_for("no memory", lambda: node.metrics().value("carril_request_memory_bytes") == 0)
            assert admin.end_offset(name) == 6
        finally:
            limit(admin, name, {PRODUCE: None})
        assert [each.result().throttle_time_ms for each in sent] == [0] * len(clients)
    assert admin.end_offset(name) == 6 + len(clients)


def test_consumers_that_share_a_quota_each_get_whole_batches_in_turn(admin, connect, name):
    fill(admin, name, 2, 30 * KB)
    limit(admin, name, {FETCH: RATE})

    def read(client):
        answer = ok(client.call(fetch_request(name, 0)))
        return len(read_records(answer.responses[0].partitions[0].records))

    with taking_as_long_as(210 * KB, last=30 * KB), ThreadPoolExecutor(7) as pool:
        assert list(pool.map(read, [connect() for _ in range(7)])) == [1] * 7


def test_time_on_a_thread_is_throttled_on_every_api(node, admin, connect, name):
    client = connect()
    limit(admin, name, {TIME: 1e-6})
    client.metadata()
    for request in MetadataRequest[12](topics=[]), ListGroupsRequest[4]():
        assert 0 < client.call(request).throttle_time_ms < FOREVER_MS
    assert node.metrics().value("carril_quota_throttled_requests_total", quota=TIME) >= 2


def test_time_spent_parked_is_free(admin, connect, name):
    limit(admin, name, {TIME: 50})
    # Were the wait counted, it would overdraw the half second that is saved up.
    assert ok(connect().call(fetch_request(name, 0, wait_ms=600))).throttle_time_ms == 0


def test_a_node_stops_without_waiting_for_throttled_clients(nodes):
    node = nodes.start()
    with Client(node.address) as admin, Client(node.address, "slow") as client:
        admin.create_topic("t")
        limit(admin, "slow", {PRODUCE: 1})
        assert write(client, "t", 5 * KB).throttle_time_ms > FOREVER_MS
        client.send(produce_request("t", batch(b"held")))
        event = node.wait_for_event("throttling a client")
        assert (event["principal"], event["quota"]) == ("User:ANONYMOUS", PRODUCE)
        node.stop()
    assert "still busy" not in node.log()


def test_a_users_quota_holds_librdkafka_under_any_client_id(secured, admin, name):
    ok(alter(admin, entry([("user", ADMIN)], (PRODUCE, RATE), (FETCH, RATE)))[0])
    config = secured.login().librdkafka()
    with taking_as_long_as(200 * KB, last=10 * KB):
        for client_id in "ab":
            options = {"client.id": client_id, "batch.num.messages": 1}
            producer = confluent_kafka.Producer(config | options)
            for _ in range(10):
                producer.produce(name, b"x" * 10 * KB)
            assert producer.flush(PATIENCE) == 0
    assert admin.end_offset(name) == 20

    consumer = confluent_kafka.Consumer(config | {"group.id": name, "enable.auto.commit": False})
    with closing(consumer), taking_as_long_as(200 * KB, last=RATE // 4):
        consumer.assign([confluent_kafka.TopicPartition(name, 0, 0)])
        assert [each.offset() for each in consumer.consume(20, PATIENCE)] == list(range(20))
    ok(alter(admin, entry([("user", ADMIN)], (PRODUCE, None), (FETCH, None)))[0])


def test_kafka_python_writes_and_reads_within_its_quotas(node, admin, name):
    limit(admin, name, {PRODUCE: RATE, FETCH: RATE})
    config = {"bootstrap_servers": node.address, "client_id": name}
    with closing(kafka.KafkaProducer(**config)) as producer, taking_as_long_as(180 * KB, 10 * KB):
        for _ in range(18):
            producer.send(name, b"x" * 10 * KB).get(PATIENCE)
    consumer = kafka.KafkaConsumer(name, auto_offset_reset="earliest", **config)
    with closing(consumer), taking_as_long_as(180 * KB, last=RATE // 4):
        assert [next(consumer).offset for _ in range(18)] == list(range(18))


def test_javas_producer_and_consumer_stay_within_their_quotas(node, admin, tools, name):
    limit(admin, name, {PRODUCE: RATE, FETCH: RATE})
    target = ("--bootstrap-server", node.address, "--topic", name)
    target += ("--command-property", f"client.id={name}")
    lines = f"{'x' * 10 * KB}\n" * 20
    with taking_as_long_as(200 * KB, last=10 * KB):
        tools.run("console-producer", *target, stdin=lines)
        wait_for("every record", lambda: admin.end_offset(name) == 20)
    with taking_as_long_as(200 * KB, last=RATE // 4):
        where = ("--partition", 0, "--offset", 0, "--max-messages", 20)
        assert lines in tools.run("console-consumer", *target, *where)
