"""A classic group goes through rebalances, and is probed in each of its states."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from differential.schema import Message
from differential.sequences.offsets import Offsets
from differential.sequences.stock import Stock
from differential.twin import Diverged, Link, Sent, Twin

_FROM_ID_REQUIRED, _FROM_INSTANCES = 4, 5
_TIMEOUTS = {"SessionTimeoutMs": 120_000, "RebalanceTimeoutMs": 120_000}


def run(twin: Twin) -> None:
    group = Group(twin, Stock(twin, a={}, b={}))
    group.probe()
    group.admit()
    steps = {
        group.admit: 1,
        group.rejoin: 2,
        group.resubscribe: 2,
        group.restart: 1,
        group.leave: 2,
    }
    twin.dice.play(5, steps)


def subscription(topics: Sequence[str], user_data: bytes = b"") -> bytes:
    names = b"".join(struct.pack(">h", len(name)) + name.encode() for name in topics)
    return (
        struct.pack(">hi", 0, len(topics)) + names + struct.pack(">i", len(user_data)) + user_data
    )


@dataclass(eq=False)
class Member:
    link: Link
    instance: str | None
    metadata: bytes
    id: Any = ""


class Group:
    """Kafka picks the next leader by the hash of a random id. So it has at most one to pick."""

    def __init__(self, twin: Twin, stock: Stock) -> None:
        self.twin, self.dice, self.stock = twin, twin.dice, stock
        self.id, self.type = twin.name("group"), twin.dice.any("consumer", "consumer", "connect")
        # The first leads.
        self.members: list[Member] = []
        self.generation = 0
        self.offsets = Offsets(
            twin, stock, self.id, lambda: self._claim("GenerationIdOrMemberEpoch")
        )

    def _metadata(self) -> bytes:
        return subscription(self.stock.names[: self.dice.randint(1, 2)], self.dice.randbytes(4))

    def _claim(self, generation: str = "GenerationId") -> Message:
        dice = self.dice
        known = [(it.id, it.instance) for it in self.members if it.id] or [("nobody", None)]
        id_, instance = dice.choice(known)
        return {
            "MemberId": dice.mostly(id_, "nobody", ""),
            "GroupInstanceId": dice.mostly(instance, None, "unknown"),
            generation: dice.mostly(self.generation, self.generation - 1, self.generation + 1, -1),
        }

    def _join_request(self, member: Member) -> Message:
        protocols = [{"Name": name, "Metadata": member.metadata} for name in ("range", "other")]
        named = {"GroupId": self.id, "MemberId": member.id, "GroupInstanceId": member.instance}
        return _TIMEOUTS | named | {"ProtocolType": self.type, "Protocols": protocols}

    def _send_join(self, member: Member) -> Sent:
        version = self.twin.version("JoinGroup", _FROM_INSTANCES if member.instance else 0)
        if not member.id and not member.instance and version >= _FROM_ID_REQUIRED:
            member.id = self.twin.call("JoinGroup", version, **self._join_request(member))[
                "MemberId"
            ]
        return self.twin.send("JoinGroup", version, member.link, **self._join_request(member))

    def _receive_join(self, member: Member, sent: Sent) -> None:
        reply = self.twin.receive(sent)
        if reply["ErrorCode"] != "NONE":
            raise Diverged
        member.id, self.generation = reply["MemberId"], reply["GenerationId"]

    def _rebalance(self, first: Member | None) -> None:
        """The others learn of the round that `first`, or a leaver, has opened."""
        joins = {first: self._send_join(first)} if first else {}
        if others := [member for member in self.members if member is not first]:
            self.twin.until("the round", self._is_open, "DescribeGroups", Groups=[self.id])
            with self.twin.trying("in an open round"):
                self.probe()
            joins |= {member: self._send_join(member) for member in others}
        for member in reversed(self.members):
            self._receive_join(member, joins[member])
        with self.twin.trying(f"before assignment {self.generation}"):
            self.probe(has_leader=False)
        self._sync()
        self.probe()

    def _is_open(self, reply: Message) -> bool:
        return bool(reply["Groups"][0]["GroupState"] == "PreparingRebalance")

    def _sync(self) -> None:
        shares = [{"MemberId": it.id, "Assignment": self.dice.randbytes(3)} for it in self.members]
        shares = self.dice.mostly(shares, shares[1:], [*shares, {"MemberId": "nobody"}])
        syncs = [
            self.twin.send(
                "SyncGroup",
                None,
                member.link,
                GroupId=self.id,
                GenerationId=self.generation,
                MemberId=member.id,
                GroupInstanceId=member.instance,
                ProtocolType=self.type,
                ProtocolName="range",
                Assignments=shares if member is self.members[0] else [],
            )
            for member in reversed(self.members)
        ]
        for sent in syncs:
            self.twin.receive(sent)

    def admit(self) -> None:
        if len(self.members) < 2:
            instance = self.dice.any(None, None, f"instance-{self.generation}")
            self.members.append(Member(self.twin.connect(), instance, self._metadata()))
            self._rebalance(self.members[-1])

    def rejoin(self) -> None:
        """Only the leader's unchanged join opens a round."""
        if self.members and (member := self.dice.choice(self.members)) is self.members[0]:
            self._rebalance(member)
        elif self.members:
            self._receive_join(member, self._send_join(member))

    def resubscribe(self) -> None:
        if self.members:
            member = self.dice.choice(self.members)
            member.metadata = self._metadata()
            self._rebalance(member)

    def restart(self) -> None:
        for member in [member for member in self.members if member.instance]:
            old, member.id = member.id, ""
            self._receive_join(member, self._send_join(member))
            claim = {"MemberId": old, "GroupInstanceId": member.instance}
            self.twin.call("Heartbeat", GroupId=self.id, GenerationId=self.generation, **claim)
            self._sync()

    def leave(self) -> None:
        if not self.members:
            return self.admit()
        member = self.members.pop(self.dice.randrange(len(self.members)))
        id_ = self.dice.any(member.id, "") if member.instance else member.id
        named = [{"MemberId": id_, "GroupInstanceId": member.instance}]
        named += self.dice.any([], [{"MemberId": "nobody"}], named)
        self.twin.call("LeaveGroup", GroupId=self.id, MemberId=member.id, Members=named)
        return self._rebalance(None) if self.members else self.probe()

    def probe(self, has_leader: bool = True) -> None:
        """Takes steps that neither wait nor open a round."""
        steps = {self._heartbeat: 4, self._bad_join: 3, self._bad_leave: 1}
        steps |= {self._stray_sync: 2} if has_leader else {}
        self.dice.play(7, steps | self.offsets.steps)

    def _heartbeat(self) -> None:
        self.twin.call("Heartbeat", GroupId=self.offsets.group(), **self._claim())

    def _stray_sync(self) -> None:
        kind, name = self.dice.mostly(self.type, None, "x"), self.dice.mostly("range", None, "x")
        request = self._claim() | {"ProtocolType": kind, "ProtocolName": name}
        self.twin.call("SyncGroup", GroupId=self.offsets.group(), **request)

    def _bad_join(self) -> None:
        flaws: list[Message] = [
            {"GroupId": ""},
            {"SessionTimeoutMs": self.dice.any(-1, 5999, 1_800_001)},
            {"MemberId": "nobody"},
            {"MemberId": "nobody", "GroupInstanceId": "unknown"},
            {"ProtocolType": ""},
            {"Protocols": []},
        ]
        for member in self.members[:1]:
            flaws += [{"ProtocolType": "x"}, {"Protocols": [{"Name": "x"}]}]
            flaws += [{"MemberId": "nobody", "GroupInstanceId": member.instance}]
        newcomer = self._join_request(Member(self.twin.link, None, self._metadata()))
        self.twin.call("JoinGroup", **newcomer | self.dice.choice(flaws))
        if not self.members:
            self.offsets.check_unfounded()

    def _bad_leave(self) -> None:
        instances = [None, "unknown", *(member.instance for member in self.members)]
        named = {"MemberId": "nobody", "GroupInstanceId": self.dice.choice(instances)}
        members = self.dice.mostly([named], [], [{"MemberId": ""}])
        self.twin.call(
            "LeaveGroup", GroupId=self.offsets.group(), MemberId="nobody", Members=members
        )
