"""Each documented limit lets ordinary use through and refuses the excess."""

import struct
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import pytest
from kafka.protocol.consumer import JoinGroupRequest
from kafka.protocol.metadata import MetadataRequest

from harness.batch import Codec, batch
from harness.client import Client, error_of, ok
from harness.wait import wait_for
from harness.wire import Connection


def is_served(node):
    with suppress(ConnectionError), Client(node.address) as client:
        return bool(client.metadata().brokers)
    return False


def test_connections(nodes):
    node = nodes.start(settings={"max.connections": 5})
    with ExitStack() as stack:
        admitted = [stack.enter_context(Client(node.address)) for _ in range(5)]
        assert all(client.metadata().brokers for client in admitted)

        assert not is_served(node)
        node.wait_for_text("max.connections")

        admitted[0].close()
        wait_for("a free place", lambda: is_served(node))


def test_running_out_of_descriptors_passes(nodes):
    node = nodes.start(prefix=["prlimit", "--nofile=128"])
    with Client(node.address) as client:
        client.create_topic("orders")
        ok(client.produce("orders", batch(b"before")))

        with ExitStack() as crowd:
            for _ in range(200):
                crowd.enter_context(Connection(node.address))
            ok(client.produce("orders", batch(b"during")))
            # These open files and sync folders, for which the crowd must have left descriptors.
            client.create_topic("synced", configs={"flush.messages": 1})
            ok(client.produce("synced", batch(b"durable")))

        wait_for("a new connection", lambda: is_served(node))
        assert client.values("orders") == [b"before", b"during"]


def test_more_partitions_than_descriptors(nodes):
    node = nodes.start(prefix=["prlimit", "--nofile=256"])
    with Client(node.address) as client:
        client.create_topic("wide", 500)
        for index in range(500):
            ok(client.produce("wide", batch(b"%d" % index), index))

        assert all(client.values("wide", index) == [b"%d" % index] for index in range(500))


def test_request_size(nodes):
    node = nodes.start(settings={"socket.request.max.bytes": 10_000})
    with Client(node.address, timeout=10) as client:
        client.create_topic("orders")
        ok(client.produce("orders", batch(bytes(9000))))

        client.socket.sendall(struct.pack(">i", 10_001))

        assert client.is_closed_by_node()


def test_inflated_batch_size(client, name):
    client.create_topic(name, configs={"max.decompressed.message.bytes": 10_000})
    for codec in list(Codec)[1:]:
        ok(client.produce(name, batch(bytes(9000), codec=codec)))
        refused = client.produce(name, batch(bytes(11_000), codec=codec))
        assert error_of(refused) == "MESSAGE_SIZE_TOO_LARGE"
        assert "max.decompressed.message.bytes" in refused.error_message


def test_requests_that_each_need_the_whole_memory_budget_take_turns(nodes):
    limits = ["queued.max.request.bytes", "socket.request.max.bytes"]
    node = nodes.start(settings=dict.fromkeys(limits, 1_000_000))

    def write(_):
        with Client(node.address) as writer:
            return ok(writer.produce("orders", batch(bytes(990_000)))).base_offset

    with Client(node.address) as client, ThreadPoolExecutor(10) as threads:
        client.create_topic("orders")
        assert sorted(threads.map(write, range(30))) == list(range(30))


@pytest.mark.parametrize(
    ("setting", "sent"),
    [
        ("carril.request.read.timeout.ms", struct.pack(">i", 100) + bytes(50)),
        ("connections.max.idle.ms", b""),
    ],
    ids=["half-sent", "idle"],
)
def test_time_for_a_half_sent_request_and_for_idling(nodes, setting, sent):
    others = dict.fromkeys(["carril.request.read.timeout.ms", "connections.max.idle.ms"], 3_600_000)
    node = nodes.start(settings={**others, setting: 500})
    began = time.monotonic()
    with Connection(node.address) as connection:
        connection.socket.sendall(sent)

        assert connection.is_closed_by_node()
        assert time.monotonic() - began >= 0.5


def test_partitions(nodes):
    node = nodes.start(settings={"carril.max.partitions": 10})
    with Client(node.address) as client:
        client.create_topic("fits", 10)

        refused = client.try_create_topic("one-more")

        assert error_of(refused) == "POLICY_VIOLATION"
        assert "carril.max.partitions" in refused.error_message


def test_a_topic_of_two_billion_partitions_is_refused_quickly(node, name):
    with Client(node.address, timeout=5) as client:
        assert error_of(client.try_create_topic(name, 2**31 - 1)) == "POLICY_VIOLATION"


def test_groups(nodes):
    node = nodes.start(settings={"carril.max.groups": 3, "offsets.topic.num.partitions": 1})
    with Client(node.address) as client:
        client.create_topic("orders")
        assert client.committed("a", "orders") == -1

        outcomes = [error_of(client.commit(group, "orders", 0)) for group in "abcda"]

        assert outcomes == ["NO_ERROR"] * 3 + ["POLICY_VIOLATION", "NO_ERROR"]


def test_members_of_a_group(nodes):
    node = nodes.start(settings={"group.max.size": 1})

    def join():
        protocol = JoinGroupRequest.JoinGroupRequestProtocol(name="range", metadata=b"")
        fields = {"session_timeout_ms": 30_000, "protocol_type": "test", "protocols": [protocol]}
        return error_of(client.call(JoinGroupRequest[0](group_id="small", **fields)))

    with Client(node.address) as client:
        assert client.committed("small", "orders") == -1
        assert [join(), join()] == ["NO_ERROR", "GROUP_MAX_SIZE_REACHED"]


def test_the_note_on_a_commit(client, topic):
    assert client.committed(topic, topic) == -1
    ok(client.commit(topic, topic, 1, metadata="x" * 4096))

    refused = client.commit(topic, topic, 2, metadata="x" * 4097)

    assert (error_of(refused), client.committed(topic, topic)) == ("OFFSET_METADATA_TOO_LARGE", 1)


def test_creation_on_first_use_can_be_turned_off(nodes):
    node = nodes.start(settings={"auto.create.topics.enable": "false"})
    with Client(node.address) as client:
        named = [MetadataRequest.MetadataRequestTopic(name="typo")]
        answer = client.call(MetadataRequest[9](topics=named, allow_auto_topic_creation=True))

        assert error_of(answer.topics[0]) == "UNKNOWN_TOPIC_OR_PARTITION"
        assert client.metadata().topics == []
