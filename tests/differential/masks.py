"""Takes out of a reply what two brokers cannot have in common. Nothing else escapes comparison."""

import re
import struct
from dataclasses import dataclass
from typing import Any

from crc32c import crc32c
from kafka import errors

from differential.ids import Ids
from differential.schema import Message
from harness.batch import now_ms

# The names that a sequence makes begin with a stamp of its own. Kafka outlives the sequences.
STAMP = re.compile(r"d[0-9a-f]{8}-")

# Sequences date their records further from the present than this.
_PRESENT_MS = 600_000
_WORDING = {"ErrorMessage", "BatchIndexErrorMessage"}
# Only whether they are given is compared.
_PLACES = {"Documentation", "LogDir", "TotalBytes", "UsableBytes", "FinalizedFeaturesEpoch"}
_QUORUM_PLACES = {"HighWatermark", "LeaderEpoch", "LogEndOffset", "Port"}
_SCRAM_RANDOM = re.compile(rb"(?<=^r=nonce)[^,]+|(?<=^v=).+")
# Where kafka-python's are not Kafka's.
_ERROR_NAMES = {
    -1: "UNKNOWN_SERVER_ERROR",
    0: "NONE",
    6: "NOT_LEADER_OR_FOLLOWER",
    10: "MESSAGE_TOO_LARGE",
    17: "INVALID_TOPIC_EXCEPTION",
    39: "INVALID_REPLICA_ASSIGNMENT",
    128: "INVALID_REGULAR_EXPRESSION",
}

_BATCH = struct.Struct(">qiibIhiqqqhii")
_BATCH_FIELDS = ["BaseOffset", "Length", "LeaderEpoch", "Magic", "Crc", "Attributes"]
_BATCH_FIELDS += ["LastOffsetDelta", "BaseTimestamp", "MaxTimestamp", "ProducerId"]
_BATCH_FIELDS += ["ProducerEpoch", "BaseSequence", "Count"]
_BEFORE_LENGTH, _BEFORE_ATTRIBUTES = 12, 21


@dataclass(frozen=True)
class Mask:
    api: str
    side: int
    ids: Ids
    stamp: str
    port: int

    def over(self, value: Any, name: str = "") -> Any:
        if isinstance(value, dict):
            return {key: self.over(each, key) for key, each in value.items() if key not in _WORDING}
        if isinstance(value, list):
            return [self.over(each, name) for each in value if not self._is_foreign(each)]
        if name == "Records" and value is not None:
            return self.over(_batches(value))
        if name.endswith("ErrorCode") and isinstance(value, int):
            return _error_name(value)
        if name in _PLACES or (self.api == "DescribeQuorum" and name in _QUORUM_PLACES):
            return value if value in (None, "", -1) else "given"
        if name == "Port" and value == self.port:
            return "own"
        if name == "AuthBytes":
            return _SCRAM_RANDOM.sub(b"random", value)
        if "Time" in name and abs(value - now_ms()) < _PRESENT_MS:
            return "now"
        return self.ids.read(self.side, name, value)

    def _is_foreign(self, entry: Any) -> bool:
        if isinstance(entry, dict):
            return any(map(self._is_foreign, [*_texts(entry), *entry.get("Entity", [])]))
        if self.api == "DescribeLogDirs" and entry.startswith("__"):
            # The internal topics' sizes count earlier sequences too.
            return True
        return isinstance(entry, str) and bool(STAMP.match(entry)) and self.stamp not in entry


def _texts(entry: Message) -> list[str]:
    return [value for value in entry.values() if isinstance(value, str)]


def _error_name(code: int) -> str:
    kind = errors.for_code(code)
    return _ERROR_NAMES.get(code) or str(kind.message if kind.errno == code else code)


def _batches(data: bytes) -> list[Message]:
    """A checksum covers a producer's id, so it is only checked."""
    batches: list[Message] = []
    while data:
        end = _BEFORE_LENGTH + int.from_bytes(data[8:_BEFORE_LENGTH])
        if not _BATCH.size <= end <= len(data):
            return [*batches, {"CutShort": True}]
        batch = dict(zip(_BATCH_FIELDS, _BATCH.unpack_from(data), strict=True))
        batch["Crc"] = batch["Crc"] == crc32c(data[_BEFORE_ATTRIBUTES:end])
        batches.append(batch | {"Payload": data[_BATCH.size : end]})
        data = data[end:]
    return batches
