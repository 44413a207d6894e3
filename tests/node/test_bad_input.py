"""Bad bytes cost their sender a request or a connection, and nobody else anything."""

import random
import struct
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import replace

import pytest
import zstandard
from kafka.protocol.metadata import ApiVersionsRequest, ApiVersionsResponse, MetadataRequest

from harness.batch import Codec, Record, batch, now_ms, varint
from harness.client import Client, error_of, fetch_request, ok, produce_request
from harness.wait import wait_for
from harness.wire import Connection, frame, request_header

MIB = 1 << 20
HUGE = struct.pack(">i", 2**31 - 1)
HUGE_VARINT = b"\xff\xff\xff\xff\x07"
GOOD = batch(b"one", b"two")

FRAMES = {
    "empty": frame(b""),
    "three-bytes": frame(b"\0\3\0"),
    "negative-size": struct.pack(">i", -1),
    "huge-size": HUGE,
    "http": b"GET / HTTP/1.1\r\n\r\n",
    "tls": b"\x16\x03\x01\x02\x00\x01\x00\x01\xfc\x03\x03",
    "unknown-api": frame(request_header(9999, 0)),
    "negative-api": frame(request_header(-1, 0)),
    "unknown-version": frame(request_header(3, 999)),
    "client-id-past-the-end": frame(struct.pack(">hhih", 3, 1, 0, 30_000)),
    "no-body": frame(request_header(3, 1)),
    "huge-count": frame(request_header(3, 1) + HUGE),
    "huge-compact-count": frame(request_header(3, 9) + b"\0" + HUGE_VARINT),
    "huge-tag-count": frame(request_header(3, 9) + HUGE_VARINT),
    "endless-varint": frame(request_header(3, 9) + b"\xff" * 64),
    "huge-nested-count": frame(request_header(2, 1) + struct.pack(">iih", -1, 1, 1) + b"t" + HUGE),
}


@pytest.mark.parametrize("data", FRAMES.values(), ids=FRAMES)
def test_a_malformed_frame_closes_only_its_connection(node, client, topic, data):
    with Connection(node.address, timeout=10) as sender:
        sender.socket.sendall(data)
        assert sender.is_closed_by_node()
    ok(client.produce(topic, GOOD))


def test_a_newer_client_is_told_which_versions_to_use(client):
    client.socket.sendall(frame(request_header(18, 999) + b"\0"))

    answer = ApiVersionsResponse[0].decode(client.read_frame(), header=True)

    assert error_of(answer) == "UNSUPPORTED_VERSION"
    [newest] = [api.max_version for api in answer.api_keys if api.api_key == 18]
    again = ApiVersionsRequest[newest](client_software_name="test", client_software_version="1")
    ok(client.call(again))


def test_a_request_may_arrive_one_byte_at_a_time(client, topic):
    request = produce_request(topic, GOOD)
    request.with_header()
    for byte in request.encode(header=True, framed=True):
        client.socket.sendall(bytes([byte]))

    client.read_frame()

    assert client.values(topic) == [b"one", b"two"]


def flipped(data, index):
    changed = bytearray(data)
    changed[index] ^= 1
    return bytes(changed)


BATCHES = {
    "wrong-crc": (flipped(bytes(GOOD), -2), "CORRUPT_MESSAGE"),
    "unknown-magic": (replace(GOOD, magic=3), "CORRUPT_MESSAGE"),
    "truncated": (bytes(GOOD)[:-3], "INVALID_RECORD"),
    "empty": (b"", "INVALID_RECORD"),
    "two-batches": (bytes(GOOD) * 2, "INVALID_RECORD"),
    "too-few-records": (replace(GOOD, count=3, last_offset_delta=2), "INVALID_RECORD"),
    "huge-count": (replace(GOOD, count=2**31 - 1, last_offset_delta=2**31 - 2), "INVALID_RECORD"),
    "wrong-last-offset": (replace(GOOD, last_offset_delta=7), "INVALID_RECORD"),
    "huge-record": (replace(GOOD, payload=varint(2**31 - 1) + bytes(9)), "INVALID_RECORD"),
    "control": (replace(GOOD, attributes=0x20), "INVALID_RECORD"),
    "next-year": (batch(Record(b"v", timestamp=now_ms() + 32 * 10**9)), "INVALID_TIMESTAMP"),
    "too-large": (batch(bytes(2 * MIB)), "MESSAGE_SIZE_TOO_LARGE"),
    **{
        f"not-really-{codec.name.lower()}": (replace(GOOD, attributes=codec), "INVALID_RECORD")
        for codec in list(Codec)[1:]
    },
}


@pytest.mark.parametrize(("records", "error"), BATCHES.values(), ids=BATCHES)
def test_a_bad_batch_is_refused_and_leaves_no_trace(client, topic, records, error):
    answer = client.produce(topic, records)

    assert (error_of(answer), answer.base_offset) == (error, -1)
    assert ok(client.produce(topic, GOOD)).base_offset == 0


def test_a_bad_batch_without_acks_closes_the_connection(client, topic):
    client.send(produce_request(topic, flipped(bytes(GOOD), -2), acks=0))
    assert client.is_closed_by_node()


def test_a_misdirected_write_is_refused(client, topic):
    client.find_coordinator(topic)

    assert error_of(client.produce(topic, GOOD, acks=5)) == "INVALID_REQUIRED_ACKS"
    assert error_of(client.produce("__consumer_offsets", GOOD)) == "INVALID_TOPIC"
    for partition in (1, -1, 2**31 - 1):
        assert error_of(client.produce(topic, GOOD, partition)) == "UNKNOWN_TOPIC_OR_PARTITION"


@pytest.mark.parametrize(
    "illegal", ["", ".", "..", "../escape", "a/b", "a b", "nul\0", "señal", "x" * 250], ids=ascii
)
def test_an_illegal_topic_name_is_refused(node, client, illegal):
    named = [MetadataRequest.MetadataRequestTopic(name=illegal)]
    first_use = client.call(MetadataRequest[9](topics=named, allow_auto_topic_creation=True))

    assert error_of(first_use.topics[0]) == "INVALID_TOPIC"
    assert error_of(client.try_create_topic(illegal)) == "INVALID_TOPIC"
    assert illegal not in [topic.name for topic in client.metadata().topics]
    assert {file.name for file in node.home.iterdir()} == {"data", "node.log"}


def test_the_longest_legal_topic_name_works(client, name):
    longest = name.ljust(249, "x")
    client.create_topic(longest)
    ok(client.produce(longest, GOOD))
    assert client.values(longest) == [b"one", b"two"]


def zstd_bomb(size):
    """A valid batch whose one record holds `size` zeros."""
    compressor = zstandard.ZstdCompressor().compressobj()
    fields = bytes(3) + varint(-1) + varint(size)
    parts = [compressor.compress(varint(len(fields) + size + 1) + fields)]
    parts += [compressor.compress(bytes(MIB)) for _ in range(size // MIB)]
    parts += [compressor.compress(varint(0)), compressor.flush()]
    return replace(batch(b""), attributes=Codec.ZSTD, payload=b"".join(parts))


def memory_to_refuse(node, bombs):
    with Client(node.address) as client:
        client.create_topic("orders")
        before = node.memory("VmHWM")
        errors = [error_of(client.produce("orders", each)) for each in bombs]
        assert errors == ["MESSAGE_SIZE_TOO_LARGE"] * len(bombs)
        assert client.end_offset("orders") == 0
    return node.memory("VmHWM") - before


def test_a_batch_that_inflates_to_a_gigabyte_is_refused_by_default(nodes):
    default_limit = 64 * MIB
    assert memory_to_refuse(nodes.start(), [zstd_bomb(1280 * MIB)]) < 2 * default_limit


def test_no_codec_inflates_far_beyond_the_limit(nodes):
    limits = {"message.max.bytes": 8 * MIB, "max.decompressed.message.bytes": MIB}
    bombs = [batch(bytes(100 * MIB), codec=codec) for codec in list(Codec)[1:]]

    assert memory_to_refuse(nodes.start(settings=limits), bombs) < 40 * MIB


def test_a_request_of_millions_of_tiny_elements_is_refused_in_little_memory(nodes):
    node = nodes.start()
    count = 10_000_000
    before = node.memory("VmHWM")

    with Connection(node.address) as sender:
        empty_names = struct.pack(">i", count) + bytes(2 * count)
        sender.socket.sendall(frame(request_header(3, 1) + empty_names))
        assert sender.is_closed_by_node()

    assert node.memory("VmHWM") - before < 100 * MIB


def stall(connection):
    """Announces 64 MiB and sends 4, or as much of it as the node takes."""
    connection.socket.settimeout(1)
    with suppress(OSError):
        connection.socket.sendall(
            struct.pack(">i", 64 * MIB) + request_header(0, 9) + bytes(4 * MIB)
        )


def write_and_read(client, value):
    for _ in range(5):
        offset = ok(client.produce("orders", batch(value))).base_offset
        assert value in ok(client.fetch("orders", offset)).records


@pytest.mark.parametrize("size", [100, 900_000])
def test_stalled_frames_neither_exhaust_memory_nor_lock_others_out(nodes, size):
    node = nodes.start(settings={"carril.request.read.timeout.ms": 3_600_000})
    budget, one_overdraft = 256 * MIB, 64 * MIB
    with ExitStack() as stack:
        stack.enter_context(Client(node.address)).create_topic("orders")
        before = node.memory("VmHWM")
        stalled = [stack.enter_context(Connection(node.address)) for _ in range(200)]
        with ThreadPoolExecutor(len(stalled)) as threads:
            list(threads.map(stall, stalled))
        drawn = "carril_request_memory_bytes"
        wait_for("the frames to arrive", lambda: node.metrics().value(drawn) > budget * 0.7)

        # No stalled frame has to time out first.
        write_and_read(stack.enter_context(Client(node.address, timeout=25)), b"x" * size)

        assert node.memory("VmHWM") - before < budget + one_overdraft


def test_a_client_that_never_reads_its_answers_holds_little_memory(nodes):
    node = nodes.start()
    with Client(node.address) as client, Client(node.address, timeout=1) as deaf:
        client.create_topic("orders")
        ok(client.produce("orders", batch(b"x" * 900_000)))
        before = node.memory()

        with suppress(TimeoutError):
            for _ in range(5000):
                deaf.send(fetch_request("orders", 0))

        write_and_read(client, b"small")
        assert node.memory() - before < 64 * MIB


def test_mangled_requests_of_every_advertised_version_do_no_harm(nodes):
    node = nodes.start(settings={"carril.max.partitions": 100})
    chance = random.Random(1)
    with Client(node.address) as client:
        apis = ok(client.call(ApiVersionsRequest[0]())).api_keys
        for api in apis:
            for version in range(api.min_version, api.max_version + 1):
                for _ in range(8):
                    # Mostly small numbers, which get past the lengths and into the handlers.
                    body = bytes(chance.choices(b"\0\0\0\0\0\0\1\1\2a\xff", k=80))
                    send_and_leave(node, frame(request_header(api.api_key, version) + body))

        client.create_topic("orders")
        wait_for("a write", lambda: client.produce("orders", GOOD).error_code == 0)
        assert client.values("orders") == [b"one", b"two"]


def send_and_leave(node, data):
    with Connection(node.address, timeout=0.2) as sender, suppress(TimeoutError):
        sender.socket.sendall(data)
        sender.is_closed_by_node()
