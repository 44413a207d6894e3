"""The command line that every driver shares, tests/java/RecordDriver.java included.

produce ADDRESS TOPIC ACKS CODEC NAME=VALUE...   sends the KEY<tab>VALUE lines of its input with
                                                 these headers; an empty value stands for null
consume ADDRESS TOPIC GROUP COUNT                prints that many records as `kcat -J` does,
                                                 and commits them
"""

import json
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass

Headers = list[tuple[str, bytes]]


@dataclass(frozen=True)
class Produce:
    address: str
    topic: str
    acks: int
    codec: str | None
    headers: Headers
    records: list[tuple[bytes, bytes | None]]


@dataclass(frozen=True)
class Consume:
    address: str
    topic: str
    group: str
    count: int


def run(produce: Callable[[Produce], None], consume: Callable[[Consume], None]) -> None:
    match sys.argv[1:]:
        case ["produce", address, topic, acks, codec, *pairs]:
            headers = [(name, value.encode()) for name, value in (p.split("=") for p in pairs)]
            lines = (line.split(b"\t") for line in sys.stdin.buffer.read().splitlines())
            records = [(key, value or None) for key, value in lines]
            compression = None if codec == "none" else codec
            produce(Produce(address, topic, int(acks), compression, headers, records))
        case ["consume", address, topic, group, count]:
            consume(Consume(address, topic, group, int(count)))
        case _:
            sys.exit(__doc__)


def show(key: bytes, value: bytes | None, headers: Iterable[tuple[str, bytes]]) -> None:
    flat = [part for name, data in headers for part in (name, data.decode())]
    payload = None if value is None else value.decode()
    print(json.dumps({"key": key.decode(), "payload": payload, "headers": flat}))
