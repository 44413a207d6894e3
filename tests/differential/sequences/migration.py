"""A classic member shares its group with one of the consumer protocol, which comes and goes."""

import struct
from typing import Any

from differential.schema import Message
from differential.sequences import consumer
from differential.sequences.offsets import Offsets
from differential.sequences.stock import PARTITIONS, Stock
from differential.twin import Twin

_NULL = struct.pack(">i", -1)


def run(twin: Twin) -> None:
    stock = Stock(twin, a={})
    modern, old = consumer.Group(twin, stock), ClassicMember(twin, stock)
    modern.assignor, modern.is_static, modern.seats = "range", False, 1

    def convert_back() -> None:
        """In calm: the classic member has caught up before, and rejoins after."""
        for step in old.rejoin, modern.leave, old.rejoin:
            step()

    steps = {
        modern.join: 2,
        modern.beat: 4,
        convert_back: 1,
        old.join: 3,
        old.beat: 4,
        old.leave: 1,
    }
    offsets = Offsets(twin, stock, modern.id, old.claim)
    looks = {offsets.commit: 2, offsets.describe: 1, offsets.describe_consumers: 1}
    twin.dice.play(50, steps | looks | {offsets.list_groups: 1})
    for step in convert_back, old.join, modern.join, modern.leave:
        step()
    with twin.trying("converted back in haste"):
        old.beat()


class ClassicMember:
    """It is the only one, so it never waits for another."""

    def __init__(self, twin: Twin, stock: Stock) -> None:
        self.twin, self.group, self.topic = twin, twin.name("group"), stock.names[0].encode()
        self.id: Any = ""
        self.generation = -1

    def claim(self) -> Message:
        return {"MemberId": self.id, "GenerationIdOrMemberEpoch": self.generation}

    def _named(self) -> Message:
        return {"GroupId": self.group, "MemberId": self.id, "GenerationId": self.generation}

    def join(self) -> None:
        """It is eager, so it owns nothing when it joins."""
        topics = struct.pack(">ih", 1, len(self.topic)) + self.topic
        reply = self.twin.call(
            "JoinGroup",
            GroupId=self.group,
            MemberId=self.id,
            SessionTimeoutMs=120_000,
            RebalanceTimeoutMs=120_000,
            ProtocolType="consumer",
            Protocols=[{"Name": "range", "Metadata": b"\0\0" + topics + _NULL}],
        )
        self.id, self.generation = reply["MemberId"], reply["GenerationId"]
        if reply["ErrorCode"] == "MEMBER_ID_REQUIRED":
            return self.join()
        indexes = struct.pack(f">i{PARTITIONS}i", PARTITIONS, *range(PARTITIONS))
        everything = {"MemberId": self.id, "Assignment": b"\0\0" + topics + indexes + _NULL}
        protocol = {"ProtocolType": "consumer", "ProtocolName": "range"}
        self.twin.call("SyncGroup", Assignments=[everything], **protocol, **self._named())
        return None

    def rejoin(self) -> None:
        if self.id:
            self.join()

    def beat(self) -> None:
        self.twin.call("Heartbeat", **self._named())

    def leave(self) -> None:
        named = {"MemberId": self.id or "nobody"}
        self.twin.call("LeaveGroup", GroupId=self.group, Members=[named], **named)
        self.id, self.generation = "", -1
