"""Walks two masked replies together, field by field."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from differential.schema import Message

ABSENT = "absent"

# Clients go by position in these lists. Kafka gives most others in the order of a hash table.
_ORDERED = {
    "CreateAcls": {"Results"},
    "DeleteAcls": {"FilterResults"},
    "DescribeConfigs": {"Synonyms"},
    "DescribeTopicPartitions": {"Partitions"},
    "Fetch": {"Records", "AbortedTransactions"},
    "LeaveGroup": {"Members"},
}
# The fields that tell the entries of a list apart.
_KEYS = {"ApiKey", "BatchIndex", "Entity", "EntityType", "GroupId", "Index", "Key", "Mechanism"}
_KEYS |= {"MemberId", "Name", "Partition", "PartitionId", "PartitionIndex", "ProducerId", "Topic"}
_KEYS |= {"ResourceName", "ResourceType", "PatternType", "TopicId", "TransactionalId", "User"}
_KEYS |= {"Principal", "Host", "Operation", "PermissionType"}
_SECONDARY = {"TopicId": "Name", "ProducerId": "TransactionalId", "Host": "NodeId"}


@dataclass(frozen=True)
class Pair:
    """`path` is like `Topics.Partitions.ErrorCode`. `around` has Kafka's structs along it."""

    path: str
    kafka: Any
    carril: Any
    around: tuple[Message, ...] = ()


def pairs(api: str, pair: Pair) -> Iterator[Pair]:
    """The leaves. Where two error codes differ, what stands beside them is left out."""
    kafka, carril = pair.kafka, pair.carril
    if isinstance(kafka, dict) and isinstance(carril, dict):
        names = list(kafka | carril)
        if kafka.get("ErrorCode", "NONE") != carril.get("ErrorCode", "NONE"):
            names = ["ErrorCode"]
        for name in names:
            missing = "NONE" if name == "ErrorCode" else ABSENT
            values = kafka.get(name, missing), carril.get(name, missing)
            path = f"{pair.path}.{name}".lstrip(".")
            yield from pairs(api, Pair(path, *values, (*pair.around, kafka)))
    elif isinstance(kafka, list) and isinstance(carril, list):
        is_ordered = pair.path.rpartition(".")[2] in _ORDERED.get(api, ())
        left, right = (dict(enumerate(it)) if is_ordered else _keyed(it) for it in (kafka, carril))
        for key in left | right:
            values = left.get(key, ABSENT), right.get(key, ABSENT)
            yield from pairs(api, Pair(pair.path, *values, pair.around))
    else:
        yield pair


def _keyed(entries: list[Any]) -> dict[Any, Any]:
    seen: Counter[str] = Counter()
    keyed = {}
    for entry in sorted(_under_headings(entries), key=_code):
        seen[key := _key(entry)] += 1
        keyed[key, seen[key]] = entry
    return keyed


def _under_headings(entries: list[Any]) -> list[Any]:
    """An entry with nothing but a name and a list says no more than that list does.

    So it is all one whether a topic is listed twice or once, and empty or not at all.
    """
    rest = (
        [it for it in entries[0] if it not in _KEYS]
        if entries and isinstance(entries[0], dict)
        else []
    )
    if len(rest) != 1 or not isinstance(entries[0][rest[0]], list):
        return entries
    merged: dict[str, Message] = {}
    for entry in entries:
        merged.setdefault(_key(entry), entry | {rest[0]: []})[rest[0]] += entry[rest[0]]
    return [entry for entry in merged.values() if _under_headings(entry[rest[0]])]


def _code(entry: Any) -> str:
    return str(entry.get("ErrorCode")) if isinstance(entry, dict) else ""


def _key(entry: Any) -> str:
    if isinstance(entry, list):
        return str(sorted(map(repr, entry)))
    if not isinstance(entry, dict):
        return repr(entry)
    names = [name for name in entry if name in _KEYS and not entry.get(_SECONDARY.get(name))]
    return str([_key(entry[name]) for name in names])
