"""The settings of topics, groups and nodes are changed and described."""

from typing import Any

from differential.brokers import REQUIRED_SETTING
from differential.schema import Message
from differential.sequences.stock import Stock
from differential.twin import Twin

_TOPIC, _BROKER, _GROUP = 2, 4, 32
_SET, _DELETE, _APPEND, _SUBTRACT = range(4)

# Each setting's values, with a good one first.
_VALUES: dict[int, dict[str, list[Any]]] = {
    _TOPIC: {
        "cleanup.policy": [
            "compact",
            "delete",
            "compact,delete",
            "delete, compact",
            "",
            "none",
            "COMPACT",
        ],
        "compression.type": ["lz4", "producer", "brotli", "LZ4"],
        "delete.retention.ms": ["1000", "0", "-1"],
        "flush.messages": ["1", "0"],
        "leader.replication.throttled.replicas": ["0:1", "*", "0:1,1:1", "", "x"],
        "max.compaction.lag.ms": ["100000", "0"],
        "max.message.bytes": ["1000", "0", "-1", "3000000000"],
        "message.timestamp.type": ["LogAppendTime", "CreateTime", "logappendtime"],
        "min.cleanable.dirty.ratio": ["0.1", "1", "1.5", ".5", "1e-2"],
        "min.compaction.lag.ms": ["1000", "200000", "-1"],
        "min.insync.replicas": ["1", "3", "0"],
        "preallocate": ["true", "TRUE", "yes"],
        "retention.bytes": ["1000", "-1", "-2"],
        "retention.ms": ["86400000", "-1", "-2", " 7200000 ", "+7200000", "1h", ""],
        "segment.bytes": ["2000000", "1048576", "2000", "10"],
        "unclean.leader.election.enable": ["true", "False", "1"],
    },
    _BROKER: {
        "leader.replication.throttled.rate": ["1000000", "fast"],
        "log.cleanup.policy": ["compact", "none"],
        "log.retention.ms": ["86400000", "-1", "long"],
        "message.max.bytes": ["2000000", "-1"],
        "node.id": ["2"],
    },
    _GROUP: {
        "consumer.heartbeat.interval.ms": ["6000", "1", "60000"],
        "consumer.session.timeout.ms": ["50000", "1", "70000", "long"],
    },
}


def run(twin: Twin) -> None:
    twin.dice.play(40, Configs(twin, Stock(twin, a={}, b={"retention.ms": "604800000"})).steps)


class Configs:
    def __init__(self, twin: Twin, stock: Stock) -> None:
        self.twin, self.dice, self.stock = twin, twin.dice, stock
        self.steps = {self.describe: 6, self.edit: 5, self.replace: 2, self.list_resources: 1}

    def _resources(self) -> list[Message]:
        def resource() -> Message:
            kind = dice.mostly(dice.any(_TOPIC, _TOPIC, _TOPIC, _BROKER, _GROUP), 0, 99)
            name = {
                _BROKER: dice.mostly(dice.any("", "1"), "2", "one"),
                _GROUP: dice.mostly(self.twin.name("group"), ""),
            }.get(kind, self.stock.topic())
            return {"ResourceType": kind, "ResourceName": name}

        dice = self.dice
        resources = dice.few(resource)
        return list(dice.mostly(resources, resources + resources[:1]))

    def _settings(self, resource: Message) -> list[Message]:
        dice, values = self.dice, _VALUES.get(resource["ResourceType"], _VALUES[_TOPIC])

        def setting() -> Message:
            name = dice.mostly(dice.choice(list(values)), "no.such.setting")
            choices = values.get(name, ["1"])
            return {
                "Name": name,
                "Value": dice.mostly(dice.any(choices[0], dice.choice(choices)), None),
            }

        settings = dice.few(setting, lambda it: it["Name"])
        return list(dice.mostly(settings, settings, settings + settings[:1]))

    def describe(self) -> None:
        def keys(resource: Message) -> list[str] | None:
            known = list(_VALUES.get(resource["ResourceType"], ["retention.ms"]))
            some = [*self.dice.sample(known, min(len(known), 4)), "no.such.setting"]
            # All of a node's settings would be mostly those of one broker's own machinery.
            is_node = resource == {"ResourceType": _BROKER, "ResourceName": "1"}
            return some if is_node or self.dice.flip() else self.dice.any(None, [])

        self.twin.call(
            "DescribeConfigs",
            Resources=[it | {"ConfigurationKeys": keys(it)} for it in self._resources()],
            IncludeSynonyms=self.dice.flip(),
            IncludeDocumentation=self.dice.flip(),
        )

    def edit(self) -> None:
        def edits(resource: Message) -> list[Message]:
            def operation(name: str) -> int:
                is_list = name.endswith(("policy", "replicas")) and "insync" not in name
                usual = self.dice.any(_SET, _SET, _DELETE, *[_APPEND, _SUBTRACT] * is_list)
                return int(self.dice.mostly(usual, _APPEND, _SUBTRACT, 9))

            return [
                it | {"ConfigOperation": operation(it["Name"])} for it in self._settings(resource)
            ]

        resources = [it | {"Configs": edits(it)} for it in self._resources()]
        self._alter("IncrementalAlterConfigs", resources)

    def replace(self) -> None:
        def settings(resource: Message) -> list[Message]:
            is_cluster = resource == {"ResourceType": _BROKER, "ResourceName": ""}
            return self._settings(resource) + [REQUIRED_SETTING] * (
                is_cluster and self.dice.flip(0.8)
            )

        # Kafka gives no answer at all if a resource is repeated. Unknown types are one to it.
        resources = {
            (it["ResourceType"] % 99, it["ResourceName"]): it for it in self._resources()
        }.values()
        self._alter("AlterConfigs", [it | {"Configs": settings(it)} for it in resources])

    def _alter(self, api: str, resources: list[Message]) -> None:
        """Half are only validated, after which the sequence can go on whatever they showed."""
        self.twin.call(api, Resources=resources, ValidateOnly=self.dice.flip())

    def list_resources(self) -> None:
        kinds = self.dice.any(
            [], [_TOPIC], [_BROKER, _GROUP], [_TOPIC, _TOPIC], [8], [16], [0], [99]
        )
        self.twin.call("ListConfigResources", ResourceTypes=kinds)
