"""Members of a group with the consumer protocol (KIP-848) come, go and change their topics."""

from dataclasses import dataclass, field
from typing import Any

from differential.schema import Message
from differential.sequences.offsets import Offsets
from differential.sequences.stock import Stock
from differential.twin import Twin

_JOIN, _LEAVE, _AWAY = 0, -1, -2
_API = "ConsumerGroupHeartbeat"


def run(twin: Twin) -> None:
    group = Group(twin, Stock(twin, a={}, b={}))
    steps = {
        group.join: 4,
        group.beat: 16,
        group.resubscribe: 2,
        group.leave: 2,
        group.misbehave: 6,
    }
    twin.dice.play(100, steps | group.offsets.steps)
    group.join_by_pattern()


@dataclass
class Member:
    id: Any
    instance: str | None
    epoch: int = _JOIN
    has_rejoined: bool = False
    owned: list[Message] = field(default_factory=list)


class Group:
    """Only `range` defines who gets what, and by the members' ids. Else there is one member."""

    def __init__(self, twin: Twin, stock: Stock) -> None:
        self.twin, self.dice, self.stock = twin, twin.dice, stock
        self.id, self.assignor = (
            twin.name("group"),
            twin.dice.any("range", "range", "uniform", None),
        )
        self.seats = 3 if self.assignor == "range" else 1
        self.is_static = twin.dice.flip(0.3)
        self.topics = stock.names
        self.members: dict[int, Member] = {}
        self.joins = 0
        self.offsets = Offsets(twin, stock, self.id, self._claim)

    def _claim(self) -> Message:
        member = self._any()
        epoch = self.dice.mostly(member.epoch, member.epoch - 1, member.epoch + 1, -1)
        return {
            "MemberId": self.dice.mostly(member.id, "nobody"),
            "GenerationIdOrMemberEpoch": epoch,
        }

    def _any(self) -> Member:
        return self.dice.choice(list(self.members.values()) or [Member("nobody", None, 1)])

    def _request(self, member: Member) -> Message:
        named = {"MemberId": member.id, "InstanceId": member.instance}
        return named | {"GroupId": self.id, "MemberEpoch": member.epoch}

    def _full(self, member: Member) -> Message:
        return self._request(member) | {
            "RackId": self.dice.any(None, "rack"),
            "RebalanceTimeoutMs": 120_000,
            "SubscribedTopicNames": self.topics,
            "ServerAssignor": self.assignor,
            "TopicPartitions": member.owned,
        }

    def _send(self, member: Member, request: Message) -> bool:
        with self.twin.trying("after a second join" if member.has_rejoined else ""):
            reply = self.twin.call(_API, **request)
        if reply["ErrorCode"] != "NONE":
            return False
        member.id, member.epoch = reply["MemberId"] or member.id, reply["MemberEpoch"]
        if reply["Assignment"] is not None:
            member.owned = sorted(reply["Assignment"]["TopicPartitions"], key=repr)
        return True

    def join(self) -> None:
        seat = self.dice.randrange(self.seats)
        self.joins += 1
        # The plus sorts before any id that a broker makes up.
        member = Member(
            f"+member-{seat}-{self.joins}", f"instance-{seat}" if self.is_static else None
        )
        if seat in self.members and self.dice.flip(0.1 if self.is_static else 1):
            member.id, member.has_rejoined = self.members[seat].id, True
        elif self.assignor != "range" and not self.is_static:
            member.id = self.dice.any(member.id, "")
        if self._send(member, self._full(member)):
            self.members[seat] = member

    def beat(self) -> None:
        member = self._any()
        brief = self._request(member)
        self._send(
            member,
            self.dice.any(brief, brief | {"TopicPartitions": member.owned}, self._full(member)),
        )

    def resubscribe(self) -> None:
        """Every member follows in time, as the members of one application do."""
        self.topics = self.dice.any(self.stock.names, self.dice.few(self.stock.topic))
        member = self._any()
        self._send(member, self._request(member) | {"SubscribedTopicNames": self.topics})

    def leave(self) -> None:
        member = self._any()
        epoch = self.dice.any(_LEAVE, _AWAY) if member.instance else _LEAVE
        self.twin.call(_API, **self._request(member) | {"MemberEpoch": epoch})
        if epoch == _LEAVE:
            self.members = {seat: it for seat, it in self.members.items() if it is not member}

    def misbehave(self) -> None:
        member, newcomer = self._any(), Member("newcomer", None)
        brief, joining = self._request(member), self._full(newcomer)
        request = self.dice.any(
            brief | {"GroupId": self.dice.any("", " ", self.twin.name("unknown"))},
            brief | {"MemberId": self.dice.any("", "nobody")},
            brief | {"MemberId": "nobody", "MemberEpoch": _LEAVE},
            brief | {"MemberEpoch": self.dice.any(member.epoch + 1, max(member.epoch - 1, 1), -3)},
            brief | {"MemberEpoch": max(member.epoch - 1, 1), "TopicPartitions": member.owned},
            brief | {"MemberEpoch": _AWAY, "InstanceId": self.dice.any(None, "unknown")},
            brief | {"InstanceId": self.dice.any("", "unknown")},
            brief | {"RackId": ""},
            brief | {"ServerAssignor": "none"},
            joining | {"RebalanceTimeoutMs": -1},
            joining | {"RebalanceTimeoutMs": -1, "TopicPartitions": None},
            joining | {"SubscribedTopicNames": None},
            joining
            | {
                "TopicPartitions": self.dice.any(
                    None, [{"TopicId": self.stock.id_of(""), "Partitions": [0]}]
                )
            },
        )
        self._send(member, request)

    def join_by_pattern(self) -> None:
        member = Member("matcher", None)
        request = self._full(member) | {
            "GroupId": self.twin.name("matchers"),
            "SubscribedTopicNames": None,
        }
        for pattern in "(", self.twin.name("a.*"):
            self.twin.call(_API, 1, **request | {"SubscribedTopicRegex": pattern})
