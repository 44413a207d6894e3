"""The topics that a sequence works on, and ways to name them, rightly or not."""

from collections.abc import Callable, Mapping
from typing import Any
from uuid import UUID

from differential.schema import Message
from differential.twin import Twin

TIMEOUT_MS = 20_000
PARTITIONS = 2
UNKNOWN_ID = UUID(int=0xC0FFEE)


def pairs_of(settings: Mapping[str, object]) -> list[Message]:
    return [{"Name": name, "Value": value} for name, value in settings.items()]


class Stock:
    def __init__(self, twin: Twin, **settings: Mapping[str, str]) -> None:
        """Creates a topic for each keyword."""
        self._twin, self._dice = twin, twin.dice
        shape = {"NumPartitions": PARTITIONS, "ReplicationFactor": 1}
        new = [
            shape | {"Name": twin.name(name), "Configs": pairs_of(own)}
            for name, own in settings.items()
        ]
        created = twin.call("CreateTopics", 7, Topics=new, TimeoutMs=TIMEOUT_MS)["Topics"]
        self.names = [twin.name(name) for name in settings]
        self._ids = {topic["Name"]: topic["TopicId"] for topic in created}

    def id_of(self, name: str) -> Any:
        return self._ids.get(name, UNKNOWN_ID)

    def topic(self) -> str:
        unusual = self._twin.name("missing"), self._twin.name("no good")
        return str(self._dice.mostly(self._dice.choice(self.names), *unusual))

    def index(self) -> int:
        return int(self._dice.mostly(self._dice.randrange(PARTITIONS), -1, PARTITIONS))

    def indexes(self) -> list[int]:
        return self._dice.few(self.index)

    def each(self, make: Callable[[str], Message]) -> list[Message]:
        return [make(name) for name in self._dice.few(self.topic)]

    def listed(self, topic: str = "Name", indexes: str = "PartitionIndexes") -> list[Message]:
        return self.each(lambda name: {topic: name, indexes: self.indexes()})

    def nested(self, make: Callable[[str, int], Message], topic: str = "Name") -> list[Message]:
        return self.each(
            lambda name: {topic: name, "Partitions": [make(name, at) for at in self.indexes()]}
        )
