"""Building record batches, honest or not, and reading stored ones."""

import gzip
import struct
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

import lz4.frame
import snappy
import zstandard
from crc32c import crc32c
from kafka.record import MemoryRecords


class Codec(IntEnum):
    NONE = 0
    GZIP = 1
    SNAPPY = 2
    LZ4 = 3
    ZSTD = 4


COMPRESSORS: dict[Codec, Callable[[bytes], bytes]] = {
    Codec.NONE: bytes,
    Codec.GZIP: gzip.compress,
    Codec.SNAPPY: snappy.compress,
    Codec.LZ4: lambda data: lz4.frame.compress(data, block_linked=False),
    Codec.ZSTD: zstandard.compress,
}


def now_ms() -> int:
    return time.time_ns() // 1_000_000


@dataclass(frozen=True)
class Record:
    value: bytes | None
    key: bytes | None = None
    timestamp: int = field(default_factory=now_ms)


@dataclass(frozen=True)
class Producer:
    """The identity and first sequence number of an idempotent batch."""

    id: int = -1
    epoch: int = -1
    sequence: int = -1


@dataclass(frozen=True)
class Batch:
    """A batch's fields. `dataclasses.replace` makes one that lies, under a correct CRC."""

    payload: bytes
    count: int
    last_offset_delta: int
    base_timestamp: int
    max_timestamp: int
    attributes: int = 0
    magic: int = 2
    producer: Producer = field(default_factory=Producer)

    def __bytes__(self) -> bytes:
        covered = struct.pack(">hi", self.attributes, self.last_offset_delta)
        covered += struct.pack(">qq", self.base_timestamp, self.max_timestamp)
        covered += struct.pack(
            ">qhi", self.producer.id, self.producer.epoch, self.producer.sequence
        )
        covered += struct.pack(">i", self.count) + self.payload
        rest = struct.pack(">ibI", -1, self.magic, crc32c(covered)) + covered
        return struct.pack(">qi", 0, len(rest)) + rest


def batch(
    *items: Record | bytes, codec: Codec = Codec.NONE, producer: Producer | None = None
) -> Batch:
    """A valid batch. Plain bytes stand for a record with that value."""
    records = [item if isinstance(item, Record) else Record(item) for item in items]
    return Batch(
        payload=COMPRESSORS[codec](_encode_records(records)),
        count=len(records),
        last_offset_delta=len(records) - 1,
        base_timestamp=records[0].timestamp,
        max_timestamp=max(record.timestamp for record in records),
        attributes=codec,
        producer=producer or Producer(),
    )


def varint(number: int) -> bytes:
    rest = (number << 1) ^ (number >> 63)
    encoded = bytearray()
    while rest > 0x7F:
        encoded.append(rest & 0x7F | 0x80)
        rest >>= 7
    return bytes([*encoded, rest])


def read_batches(data: bytes) -> Iterator[Any]:
    """The whole batches of a fetch reply or a segment, as kafka-python reads them."""
    batches = MemoryRecords(data)
    while (found := batches.next_batch()) is not None:
        assert found.validate_crc(), f"the batch at offset {found.base_offset} has a wrong CRC"
        yield found


def without_padding(segment: bytes) -> bytes:
    """A busy segment's file goes on with zeros."""
    end = 0
    while (length := int.from_bytes(segment[end + 8 : end + 12])) > 0:
        end += 12 + length
    return segment if segment[end:].strip(b"\0") else segment[:end]


def read_records(data: bytes) -> list[Any]:
    return [record for found in read_batches(data) for record in found]


def _encode_records(records: Sequence[Record]) -> bytes:
    encoded = bytearray()
    for index, record in enumerate(records):
        body = b"\0" + varint(record.timestamp - records[0].timestamp) + varint(index)
        body += _nullable(record.key) + _nullable(record.value) + varint(0)
        encoded += varint(len(body)) + body
    return bytes(encoded)


def _nullable(data: bytes | None) -> bytes:
    return varint(-1) if data is None else varint(len(data)) + data
