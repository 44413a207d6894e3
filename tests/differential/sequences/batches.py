"""Record batches for a request, sound or with one flaw."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from differential.dice import Dice
from differential.ids import Id
from differential.twin import Side
from harness.batch import Batch, Codec, Producer, Record, batch, now_ms

_HOUR_MS = 3_600_000
_LOG_APPEND_TIME, _TRANSACTIONAL, _CONTROL = 0x08, 0x10, 0x20

# Records are dated within a second of this, in no order.
PAST = now_ms() // _HOUR_MS * _HOUR_MS - _HOUR_MS

# Only one of the brokers stores a batch with such a flaw.
DISPUTED = ("bytes left", "base offset", "log append time", "no epoch")

Bytes = Callable[[Side], bytes]


@dataclass(frozen=True)
class Writer:
    """A producer, whose id may be a pair."""

    id: Any = -1
    epoch: int = -1

    def at(self, side: Side, sequence: int) -> Producer:
        own = self.id.values[side.index] if isinstance(self.id, Id) else self.id
        return Producer(own, self.epoch, sequence)


def sound(dice: Dice) -> Batch:
    def record() -> Record:
        value = dice.mostly(b"v" * dice.randrange(40), None)
        return Record(
            value, dice.mostly(b"k%d" % dice.randrange(3), None), PAST + dice.randrange(1000)
        )

    records = [record() for _ in range(dice.randint(1, 4))]
    return batch(*records, codec=dice.any(Codec.NONE, Codec.NONE, *Codec))


def written(made: Batch, writer: Writer, sequence: int) -> Bytes:
    return lambda side: bytes(replace(made, producer=writer.at(side, sequence)))


def transactional(made: Batch) -> Batch:
    return replace(made, attributes=made.attributes | _TRANSACTIONAL)


def flawed(dice: Dice) -> dict[str, bytes]:
    """None is null, to which Kafka gives no answer at all."""
    made = batch(
        Record(b"a", b"k", PAST),
        Record(b"b", b"k", PAST + 5),
        codec=dice.any(Codec.NONE, Codec.GZIP),
    )
    data = bytes(made)
    flaws: dict[str, Any] = {
        "empty": b"",
        "header cut": data[:30],
        "records cut": data[:-1],
        "two batches": data + data,
        "bytes left": data + b"\0\0",
        "checksum": data[:-1] + bytes([data[-1] ^ 1]),
        "magic 1": replace(made, magic=1),
        "magic 3": replace(made, magic=3),
        "count low": replace(made, count=1),
        "count high": replace(made, count=3, last_offset_delta=2),
        "no records": replace(made, payload=b"", count=0, last_offset_delta=-1, attributes=0),
        "last offset": replace(made, last_offset_delta=5),
        "base offset": (7).to_bytes(8) + data[8:],
        "wrong maximum": replace(made, max_timestamp=dice.any(-1, PAST, PAST + 900)),
        "undated": batch(Record(b"a", b"k", -1)),
        "future": batch(Record(b"a", b"k", PAST), Record(b"a", b"k", PAST + 9 * _HOUR_MS)),
        "log append time": replace(made, attributes=made.attributes | _LOG_APPEND_TIME),
        "control": replace(made, attributes=made.attributes | _CONTROL),
        "no such codec": replace(made, attributes=5),
        "not gzip": replace(made, attributes=Codec.GZIP, payload=b"not gzip"),
        "no sequence": replace(made, producer=Producer(9_000_000_000, 0, -1)),
        "no epoch": replace(made, producer=Producer(9_000_000_000, -1, 0)),
        "large": batch(Record(bytes(3000), b"k", PAST)),
    }
    return {name: bytes(flaw) for name, flaw in flaws.items()}
