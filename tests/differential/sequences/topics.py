"""Topics are created, widened, described and deleted."""

from typing import Any

from differential.schema import NO_UUID, Message
from differential.sequences.stock import TIMEOUT_MS, UNKNOWN_ID, pairs_of
from differential.twin import Twin

_SETTINGS = [
    {"retention.ms": "86400000"},
    {"cleanup.policy": "compact", "segment.bytes": "2000000"},
    {"retention.ms": "soon"},
    {"retention.ms": None},
    {"no.such.setting": "1"},
    {"min.insync.replicas": "0"},
]


def run(twin: Twin) -> None:
    twin.dice.play(60, Topics(twin).steps)


class Topics:
    def __init__(self, twin: Twin) -> None:
        self.twin, self.dice = twin, twin.dice
        self.ids: list[Any] = [UNKNOWN_ID]
        self.steps = {
            self.create: 6,
            self.widen: 3,
            self.delete: 2,
            self.metadata: 8,
            self.create_on_first_use: 1,
            self.describe: 3,
        }

    def name(self) -> str:
        own = self.twin.name
        unusual = "", ".", "..", own("no good"), own("é"), own("x" * 239), own("x" * 240)
        return str(self.dice.mostly(own(self.dice.any("a", "b", "c.d", "c_d")), *unusual))

    def repeated(self, entries: list[Any]) -> list[Any]:
        return list(self.dice.mostly(entries, entries + entries[:1]))

    def create(self) -> None:
        topics = self.repeated(self.dice.few(self._new, lambda it: it["Name"].replace(".", "_")))
        validate = self.dice.flip(0.2)
        self.twin.call("CreateTopics", Topics=topics, TimeoutMs=TIMEOUT_MS, ValidateOnly=validate)

    def _new(self) -> Message:
        dice = self.dice
        topic = {"Name": self.name(), "Configs": pairs_of(dice.any({}, {}, {}, *_SETTINGS))}
        if dice.flip(0.75):
            count, factor = dice.mostly(dice.any(-1, 1, 3), 0, -2), dice.any(-1, 1)
            return topic | {
                "NumPartitions": count,
                "ReplicationFactor": dice.mostly(factor, 0, 2, -2),
            }
        indexes = dice.any([0], [0, 1], [1, 0], [1], [0, 0], [0, 2], [-1])
        assigned = [{"PartitionIndex": index, "BrokerIds": self._replicas()} for index in indexes]
        count, factor = dice.mostly(-1, 1), dice.mostly(-1, 1)
        return topic | {
            "NumPartitions": count,
            "ReplicationFactor": factor,
            "Assignments": assigned,
        }

    def _replicas(self) -> list[int]:
        return list(self.dice.mostly([1], [], [1, 1], [2], [-1]))

    def widen(self) -> None:
        def topic() -> Message:
            assigned = self.dice.any(
                None, None, self.dice.few(lambda: {"BrokerIds": self._replicas()})
            )
            return {
                "Name": self.name(),
                "Count": self.dice.randrange(-1, 6),
                "Assignments": assigned,
            }

        topics = self.repeated(self.dice.few(topic, lambda it: it["Name"]))
        validate = self.dice.flip(0.2)
        self.twin.call(
            "CreatePartitions", Topics=topics, TimeoutMs=TIMEOUT_MS, ValidateOnly=validate
        )

    def delete(self) -> None:
        names = self.repeated(self.dice.few(self.name))
        by_name = [{"Name": name} for name in names]
        by_id = self.repeated([{"TopicId": self.dice.choice(self.ids)}])
        neither, both = [{"Name": None}], [{"Name": self.name(), "TopicId": UNKNOWN_ID}]
        topics = self.dice.any(by_name, by_id, by_id, neither, both)
        self.twin.call("DeleteTopics", TopicNames=names, Topics=topics, TimeoutMs=TIMEOUT_MS)

    def metadata(self) -> None:
        dice, version = self.dice, self.twin.version("Metadata")
        named = [{"Name": name} for name in self.repeated(dice.few(self.name))]
        internal = [{"Name": "__consumer_offsets"}]
        by_id = [{"TopicId": dice.choice(self.ids), "Name": dice.any(None, "")}]
        nameless = [{"TopicId": NO_UUID, "Name": None}]
        choices = [[], None, internal]
        # Earlier versions would create the topics.
        choices += [named] * 4 * (version >= 4) + [by_id, by_id, nameless] * (version >= 10)
        reply = self.twin.call(
            "Metadata",
            version,
            Topics=dice.choice(choices),
            AllowAutoTopicCreation=False,
            IncludeClusterAuthorizedOperations=dice.flip(),
            IncludeTopicAuthorizedOperations=dice.flip(),
        )
        topics = sorted(reply.get("Topics", []), key=lambda it: it["Name"] or "")
        self.ids += [it["TopicId"] for it in topics if _is_own(it) and "TopicId" in it]

    def create_on_first_use(self) -> None:
        """Kafka refuses and creates in the background, so only the end is compared."""
        name = self.twin.name(f"auto-{self.dice.randrange(100)}")
        if self.twin.link is self.twin.operator:
            self.twin.until(
                "the topic",
                lambda it: it["Topics"][0]["Partitions"],
                "Metadata",
                Topics=[{"Name": name}],
            )
            self.twin.catch_up()
        self.twin.call(
            "Metadata", Topics=[{"Name": self.dice.any(name, name, self.twin.name("?"))}]
        )

    def describe(self) -> None:
        dice, names = (
            self.dice,
            self.dice.any([], self.dice.few(self.name), self.dice.few(self.name)),
        )
        at = dice.mostly(dice.choice(names or [self.name()]), self.name())
        cursor = {"TopicName": at, "PartitionIndex": dice.mostly(dice.randrange(3), -1, 9)}
        self.twin.call(
            "DescribeTopicPartitions",
            Topics=[{"Name": name} for name in self.repeated(names)],
            ResponsePartitionLimit=dice.any(2000, 2000, 1, 2, 3, 0, -1),
            Cursor=dice.any(None, cursor),
        )


def _is_own(topic: Message) -> bool:
    return topic["ErrorCode"] == "NONE" and not topic.get("IsInternal")
