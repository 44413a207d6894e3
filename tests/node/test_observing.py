"""Metrics and logs."""

import json

from kafka.protocol.consumer import JoinGroupRequest

from harness.batch import batch
from harness.client import Client, ok
from harness.wait import wait_until_equal
from harness.wire import frame, request_header
from node.members import ConfluentMember, Members, Seat, wait_until_shared

HOSTILE = 'x"} 1\ncarril_forged 1\n{"level":"ERROR"}\r\x1b[2J\\n\u202e/../ñ'


def test_a_partition_s_traffic_and_size_are_counted(node, client, topic):
    stored = batch(b"a", b"b", b"c")
    size = len(bytes(stored))
    ok(client.produce(topic, stored))
    for _ in range(2):
        ok(client.fetch(topic, 0))

    metrics = node.metrics()

    expected = {
        "produced_records_total": 3,
        "produced_bytes_total": size,
        "consumed_records_total": 6,
        "consumed_bytes_total": 2 * size,
        "size_bytes": size,
    }
    seen = {n: metrics.value(f"carril_partition_{n}", topic=topic, partition=0) for n in expected}
    assert seen == expected


def test_requests_errors_and_latency_are_counted_by_api(nodes):
    node = nodes.start()
    with Client(node.address) as client:
        client.create_topic("orders")
        ok(client.produce("orders", batch(b"v")))
        client.produce("unknown", batch(b"v"))

    def produces():
        return node.metrics().total("carril_requests_total", api="Produce")

    wait_until_equal("the count of requests", produces, 2)
    metrics = node.metrics()
    [errors] = metrics.samples("carril_request_errors_total", api="Produce")
    assert (errors.labels["error"], errors.value) == ("UNKNOWN_TOPIC_OR_PARTITION", 1)
    assert metrics.value("carril_request_duration_seconds_bucket", api="Produce", le="+Inf") == 2
    assert metrics.value("carril_request_duration_seconds_sum", api="Produce") > 0


def test_a_group_s_state_rebalances_and_lag_are_shown(node, client, topic):
    ok(client.produce(topic, batch(b"a", b"b", b"c")))
    assert client.committed(topic, topic) == -1
    ok(client.commit(topic, topic, 1))
    assert node.metrics().value("carril_group_lag_records", group=topic, topic=topic) == 2

    with Members() as members:
        wait_until_shared(1, members.join(ConfluentMember, Seat(node.address, topic)))
        metrics = node.metrics()

    assert metrics.value("carril_group_state", group=topic, state="Stable") == 1
    assert metrics.value("carril_group_members", group=topic) == 1
    assert metrics.value("carril_group_rebalances_total", group=topic) == 1


def test_series_that_differ_only_in_where_labels_split_stay_apart(node, client, name):
    client.create_topic(name, 12)
    client.create_topic(f"{name}1", 2)
    ok(client.produce(name, batch(b"v"), partition=11))

    metrics = node.metrics()

    assert metrics.value("carril_partition_end_offset", topic=name, partition=11) == 1
    assert metrics.value("carril_partition_end_offset", topic=f"{name}1", partition=1) == 0


def speak_hostile_text(node):
    """As a client id, a group id, a topic name, and the id of a client that is thrown out."""
    protocol = JoinGroupRequest.JoinGroupRequestProtocol(name=HOSTILE, metadata=b"")
    fields = {"session_timeout_ms": 30_000, "protocol_type": HOSTILE, "protocols": [protocol]}
    with Client(node.address, client_id=HOSTILE) as client:
        client.create_topic("orders")
        assert client.committed(HOSTILE, "orders") == -1
        ok(client.commit(HOSTILE, "orders", 0))
        ok(client.call(JoinGroupRequest[0](group_id=HOSTILE, **fields)))
        client.try_create_topic(HOSTILE)
        client.socket.sendall(frame(request_header(3, 1, HOSTILE.encode())))
        assert client.is_closed_by_node()
    node.wait_for_text("carril_forged")


def test_a_client_s_text_stays_a_label_value(nodes):
    node = nodes.start(flags=["--log-level", "debug"])
    speak_hostile_text(node)

    metrics = node.metrics()

    assert metrics.value("carril_group_members", group=HOSTILE) == 1
    assert metrics.samples("carril_forged") == []


def test_every_line_of_a_json_log_is_one_event(nodes):
    node = nodes.start(flags=["--log-level", "debug"])
    speak_hostile_text(node)
    node.stop()

    events = [json.loads(line) for line in node.log().split("\n")[:-1]]

    assert all({"timestamp", "level", "message"} <= event.keys() for event in events)
    assert "ERROR" not in [event["level"] for event in events]


def test_a_client_s_text_forges_no_line_of_a_text_log(nodes):
    node = nodes.new(flags=["--log-level", "debug", "--log-format", "text"])
    node.launch()
    node.wait_for_text("INFO ready")
    speak_hostile_text(node)
    node.stop()

    lines = node.log_file.read_bytes().decode().split("\n")[:-1]

    assert [line for line in lines if not (line[:4].isdigit() and line.isprintable())] == []
