"""A group's offsets, and the questions that an operator asks about groups."""

from collections.abc import Callable

from differential.schema import Message
from differential.sequences.stock import PARTITIONS, Stock
from differential.twin import Twin

# A member's id and its generation or epoch, as an OffsetCommit has them.
Claim = Callable[[], Message]


def positions(twin: Twin, stock: Stock) -> list[Message]:
    dice = twin.dice

    def partition(_: str, index: int) -> Message:
        return {
            "PartitionIndex": index,
            "CommittedOffset": dice.mostly(dice.randrange(100), -1, -5),
            "CommittedLeaderEpoch": dice.mostly(dice.any(-1, 0, 3), -2),
            "CommittedMetadata": dice.mostly(dice.any("", "note", None), "m" * 4096, "m" * 4097),
        }

    return stock.nested(partition)


class Offsets:
    def __init__(self, twin: Twin, stock: Stock, group: str, claim: Claim = dict) -> None:
        self.twin, self.dice, self.stock, self.claim = twin, twin.dice, stock, claim
        self._group = group
        self.steps = {
            self.commit: 5,
            self.fetch: 5,
            self.delete_offsets: 1,
            self.describe: 2,
            self.describe_consumers: 1,
            self.list_groups: 2,
            self.find_coordinator: 1,
            self.delete_groups: 1,
        }

    def group(self) -> str:
        return str(
            self.dice.mostly(self._group, self.twin.name("spare"), self.twin.name("spare"), "")
        )

    def groups(self) -> list[str]:
        names = self.dice.few(lambda: self.dice.any(self.group(), self.twin.name("unknown")))
        return list(self.dice.mostly(names, names + names[:1]))

    def check_unfounded(self) -> None:
        """What was refused or aborted may have left an empty group behind in Kafka."""
        with self.twin.trying("after a refusal"):
            self.twin.call("ListGroups")

    def check_commit(self, reply: Message) -> None:
        codes = {it["ErrorCode"] for topic in reply["Topics"] for it in topic["Partitions"]}
        if "NONE" not in codes:
            self.check_unfounded()

    def commit(self) -> None:
        reply = self.twin.call(
            "OffsetCommit",
            GroupId=self.group(),
            RetentionTimeMs=self.dice.any(-1, 86_400_000),
            Topics=positions(self.twin, self.stock),
            **self.dice.any(self.claim(), self.claim(), self.claim(), {}),
        )
        self.check_commit(reply)

    def commit_all(self) -> None:
        every = [{"PartitionIndex": index} for index in range(PARTITIONS)]
        topics = [{"Name": name, "Partitions": every} for name in self.stock.names]
        self.twin.call("OffsetCommit", GroupId=self._group, Topics=topics)

    def fetch_stable(self) -> None:
        self.twin.call("OffsetFetch", 7, GroupId=self._group, Topics=None, RequireStable=True)

    def fetch(self) -> None:
        def topics() -> list[Message] | None:
            return self.stock.listed() if self.dice.flip(0.7) else None

        def one(group: str) -> Message:
            claim = self.dice.any({}, self.claim())
            member = {
                "MemberId": claim.get("MemberId"),
                "MemberEpoch": claim.get("GenerationIdOrMemberEpoch", -1),
            }
            return member | {"GroupId": group, "Topics": topics()}

        groups = [one(group) for group in self.dice.few(self.group)]
        stable = self.dice.flip()
        self.twin.call(
            "OffsetFetch",
            GroupId=self.group(),
            Topics=topics(),
            Groups=groups,
            RequireStable=stable,
        )

    def delete_offsets(self) -> None:
        topics = self.stock.nested(lambda _, index: {"PartitionIndex": index})
        self.twin.call("OffsetDelete", GroupId=self.group(), Topics=topics)

    def describe(self) -> None:
        self.twin.call(
            "DescribeGroups", Groups=self.groups(), IncludeAuthorizedOperations=self.dice.flip()
        )

    def describe_consumers(self) -> None:
        self.twin.call(
            "ConsumerGroupDescribe",
            GroupIds=self.groups(),
            IncludeAuthorizedOperations=self.dice.flip(),
        )

    def list_groups(self) -> None:
        states = self.dice.any(
            [], [], ["Stable"], ["empty", " RECONCILING "], ["PreparingRebalance"], ["none"]
        )
        types = self.dice.any([], [], ["classic"], ["Consumer", "share"], ["none"])
        self.twin.call("ListGroups", StatesFilter=states, TypesFilter=types)

    def find_coordinator(self) -> None:
        kind = self.dice.mostly(self.dice.randrange(2), 9, -1)
        self.twin.call(
            "FindCoordinator", Key=self.group(), KeyType=kind, CoordinatorKeys=self.groups()
        )

    def delete_groups(self) -> None:
        self.twin.call("DeleteGroups", GroupsNames=self.groups())
