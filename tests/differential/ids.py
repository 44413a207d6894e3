"""The ids that each broker makes up, paired where they first appear in the same place."""

from dataclasses import dataclass, field
from typing import Any

from differential.schema import NO_UUID

KAFKA, CARRIL = 0, 1

_KINDS = {
    "ClusterId": "cluster",
    "Leader": "member",
    "MemberId": "member",
    "ProducerId": "producer",
    "ReplicaDirectoryId": "directory",
    "SessionId": "session",
    "TopicId": "topic",
}
_NONE = {"producer": -1, "session": 0}


@dataclass(frozen=True, repr=False)
class Id:
    """In a request, it stands for each broker's own value."""

    label: str
    values: tuple[Any, Any]

    def __repr__(self) -> str:
        return self.label


@dataclass(frozen=True)
class Unpaired:
    kind: str
    value: Any = field(compare=False, repr=False)


class Ids:
    def __init__(self) -> None:
        self._known: dict[tuple[int, str, Any], Any] = {}

    def write(self, side: int, name: str, value: Any) -> Any:
        """An id that a request spells out must come back as it is."""
        if isinstance(value, Id):
            return value.values[side]
        if name in _KINDS:
            self._known.setdefault((side, _KINDS[name], value), value)
        return value

    def read(self, side: int, name: str, value: Any) -> Any:
        kind = _KINDS.get(name)
        if kind is None or value in (None, "", NO_UUID, _NONE.get(kind)):
            return value
        return self._known.get((side, kind, value), Unpaired(kind, value))

    def pair(self, kafka: Unpaired, carril: Unpaired) -> None:
        keys = (KAFKA, kafka.kind, kafka.value), (CARRIL, carril.kind, carril.value)
        if not any(key in self._known for key in keys):
            paired = Id(f"{kafka.kind}#{len(self._known) // 2}", (kafka.value, carril.value))
            self._known |= dict.fromkeys(keys, paired)
