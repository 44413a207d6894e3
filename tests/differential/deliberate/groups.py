"""Groups and their offsets."""

from differential.compare import ABSENT
from differential.deliberate.rules import Deliberate, Rule
from differential.deliberate.terms import (
    INVALID,
    OK,
    asks,
    code,
    trying,
)

SUBSCRIBED = "GROUP_SUBSCRIBED_TO_TOPIC"


DIFFERENCES = [
    Deliberate(
        "A member that waits for a handover is told to hurry, a pattern is matched at once, and a "
        "static member may repeat its join; see [groups](groups.md#differences-from-kafka).",
        Rule("ConsumerGroupHeartbeat", "HeartbeatIntervalMs", 5000, 500),
        *[
            Rule(
                "ConsumerGroupHeartbeat",
                path,
                when=lambda it: it.request.get("SubscribedTopicRegex"),
            )
            for path in ("MemberEpoch", "Assignment.TopicPartitions")
        ],
        code("ConsumerGroupHeartbeat", "UNRELEASED_INSTANCE_ID", OK, asks("MemberEpoch", 0)),
    ),
    Deliberate(
        "A member may go on in the epoch that it last named, however many answers it has lost, if "
        "it owns nothing that is another's. Kafka takes the epoch of its last step instead.",
        code(
            "ConsumerGroupHeartbeat",
            "FENCED_MEMBER_EPOCH",
            OK,
            lambda it: it.request["TopicPartitions"] is not None,
        ),
        code("ConsumerGroupHeartbeat", OK, "FENCED_MEMBER_EPOCH", trying("after a second join")),
    ),
    Deliberate(
        "A join with neither a rebalance timeout nor partitions gets `UNKNOWN_MEMBER_ID`. "
        "librdkafka sends one if it subscribes while it leaves, and Kafka's `INVALID_REQUEST` is "
        "fatal to it.",
        code(
            "ConsumerGroupHeartbeat",
            INVALID,
            "UNKNOWN_MEMBER_ID",
            lambda it: (
                [
                    it.request[name]
                    for name in ("MemberEpoch", "RebalanceTimeoutMs", "TopicPartitions")
                ]
                == [0, -1, None]
            ),
        ),
    ),
    Deliberate(
        "During a rebalance, the members' newest subscriptions say which offsets are in use. "
        "Kafka goes by the last generation's.",
        code("OffsetDelete", (OK, SUBSCRIBED), (OK, SUBSCRIBED), trying("in an open round")),
    ),
    Deliberate(
        "A group converts back in its classic members' own generation, so that none is fenced. An "
        "assignment that the coordinator makes for them has empty user data, not null.",
        code(
            "Heartbeat",
            "ILLEGAL_GENERATION",
            "REBALANCE_IN_PROGRESS",
            trying("converted back in haste"),
        ),
        Rule(
            "SyncGroup",
            "Assignment",
            when=lambda it: (
                (it.pair.kafka[-4:], it.pair.carril) == (b"\xff" * 4, it.pair.kafka[:-4] + bytes(4))
            ),
        ),
    ),
    Deliberate(
        "A join or a commit that is refused or aborted leaves no empty group behind, which would "
        "count against `carril.max.groups`. A new group is listed once it has a member, in Kafka "
        "once it has an assignment.",
        Rule("ListGroups", "Groups", ABSENT, when=trying("before assignment 1")),
        Rule("ListGroups", "Groups", carril=ABSENT, when=trying("after a refusal"), parts=True),
    ),
    Deliberate(
        "An offset that was committed after an open transaction's is stable, since that "
        "transaction can no longer change it.",
        code("OffsetFetch", "UNSTABLE_OFFSET_COMMIT", OK, lambda it: it.follows("OffsetCommit")),
    ),
]
