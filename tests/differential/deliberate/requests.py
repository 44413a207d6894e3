"""What is offered, and how a bad request is refused."""

from typing import Any

from differential.compare import ABSENT
from differential.deliberate.rules import Deliberate, Rule
from differential.deliberate.terms import (
    ALTER,
    BAD_CONFIG,
    BROKEN,
    CLOSES,
    INVALID,
    OK,
    asks,
    code,
    has_user_twice,
    is_refused,
    named,
    repeats,
    sets,
    settings_in,
    trying,
)
from differential.findings import Difference

NO_TOPIC = "UNKNOWN_TOPIC_OR_PARTITION"
BAD_NAME = "INVALID_TOPIC_EXCEPTION"
GROUP = 32
DENIALS = tuple(f"{kind}_AUTHORIZATION_FAILED" for kind in ("CLUSTER", "GROUP", "TOPIC"))
BAD_CREDENTIALS = (
    "DUPLICATE_RESOURCE",
    "RESOURCE_NOT_FOUND",
    "UNACCEPTABLE_CREDENTIAL",
    "UNSUPPORTED_SASL_MECHANISM",
)
# UpdateFeatures, AlterReplicaLogDirs, delegation tokens, share and Streams groups, and so on.
_UNADVERTISED = {34, 38, 39, 40, 41, 57, 76, 77, 78, 79, *range(83, 95)}
# Each has one more version in Kafka 4.4, and AddPartitionsToTxn two.
_BEHIND = {2, 8, 9, 18, 22, 24, 27, 28, 35, 42, 80}


def _resource(entry: dict[str, Any]) -> object:
    return entry["ResourceType"], entry["ResourceName"]


def changes_twice(it: Difference) -> bool:
    return len({setting["Name"] for setting in settings_in(it)}) < len(settings_in(it))


def _has_negative_limit(it: Difference) -> bool:
    return any(limit < 0 for limit in it.asked("PartitionMaxBytes") + it.asked("MaxBytes"))


def _is_nameless(it: Difference) -> bool:
    has_id = any(topic_id.int for topic_id in it.asked("TopicId"))
    return (has_id and it.version < 12) or (not has_id and None in it.asked("Name"))


def _has_unknown_term(it: Difference) -> bool:
    fields = ["ResourceType", "ResourceTypeFilter", "ResourcePatternType", "PatternTypeFilter"]
    return any(asks(field, 0, 99)(it) for field in [*fields, "Operation", "PermissionType"])


def _has_filter_term(it: Difference) -> bool:
    wide = [asks(field, 1) for field in ("ResourceType", "Operation", "PermissionType")]
    return any(
        test(it) for test in [*wide, asks("ResourcePatternType", 1, 2), asks("ResourceName", "")]
    )


DIFFERENCES = [
    Deliberate(
        "The APIs, versions and features [that are not there](#what-is-not-there) are not "
        "advertised. A feature has one level, so no lower one is supported.",
        Rule(
            "ApiVersions",
            "ApiKeys",
            lambda it: it != ABSENT and it["ApiKey"] in _UNADVERTISED,
            ABSENT,
        ),
        Rule(
            "ApiVersions",
            "ApiKeys.MaxVersion",
            when=lambda it: it.near("ApiKey") in _BEHIND and it.pair.carril < it.pair.kafka,
        ),
        Rule(
            "ApiVersions",
            "FinalizedFeatures",
            named("eligible.", "kraft.", "metadata.", "share.", "streams."),
            ABSENT,
        ),
        Rule(
            "ApiVersions",
            "SupportedFeatures",
            named("eligible.", "kraft.", "metadata.", "share.", "streams."),
            ABSENT,
        ),
        Rule(
            "ApiVersions",
            "SupportedFeatures",
            ABSENT,
            named("group.", "transaction."),
            lambda it: it.version == 3,
        ),
        Rule("ApiVersions", "SupportedFeatures.MinVersion", 0),
    ),
    Deliberate(
        "Any name and version of the client's software is taken, since neither is used.",
        code("ApiVersions", INVALID, OK, lambda it: it.version >= 3),
    ),
    Deliberate(
        "A bad entry costs only itself, and its code names the cause. Kafka fails the whole "
        "request, mostly with `UNKNOWN_SERVER_ERROR`, or closes the connection. In Metadata, that "
        "is a topic without a name, or with an id before version 12.",
        *[
            Rule("Metadata", path, when=_is_nameless)
            for path in (
                "Brokers",
                "ClusterId",
                "ControllerId",
                "ClusterAuthorizedOperations",
                "Topics",
                "TopicAuthorizedOperations",
                "ErrorCode",
            )
        ],
        Rule("DescribeTopicPartitions", "ErrorCode", BROKEN, when=asks("Name", "")),
        Rule("DescribeTopicPartitions", "Topics", carril=ABSENT, when=asks("Name", "")),
        Rule("DescribeTopicPartitions", "NextCursor", None, when=asks("Name", "")),
        Rule("DescribeConfigs", "ErrorCode", INVALID, when=asks("ResourceType", 0, 99)),
        Rule(
            "IncrementalAlterConfigs",
            "ErrorCode",
            BROKEN,
            when=asks("ConfigOperation", 9),
            parts=True,
        ),
        code(
            "CreateAcls DeleteAcls DescribeAcls",
            CLOSES,
            (OK, INVALID, "CLUSTER_AUTHORIZATION_FAILED"),
            _has_unknown_term,
        ),
        code("CreateAcls", BROKEN, (OK, INVALID), _has_filter_term),
    ),
    Deliberate(
        "Where Kafka answers `UNKNOWN_SERVER_ERROR`, a batch that cannot be inflated gets "
        "`INVALID_RECORD`, an unknown codec `UNSUPPORTED_COMPRESSION_TYPE`, and a negative limit "
        "of bytes counts as 0.",
        code("Produce", BROKEN, "INVALID_RECORD", trying("not gzip")),
        code("Produce", BROKEN, "UNSUPPORTED_COMPRESSION_TYPE", trying("no such codec")),
        Rule("Fetch", "ErrorCode", BROKEN, when=_has_negative_limit),
        Rule("Fetch", "Records", when=_has_negative_limit),
    ),
    Deliberate(
        "What a request names twice is answered once, so that repeating a name cannot multiply "
        "the reply; only ListOffsets refuses each mention. An ACL is listed under the first "
        "filter that picks it.",
        Rule("DescribeGroups", "Groups", carril=ABSENT, when=repeats("Groups")),
        Rule("ConsumerGroupDescribe", "Groups", carril=ABSENT, when=repeats("GroupIds")),
        Rule("FindCoordinator", "Coordinators", carril=ABSENT, when=repeats("CoordinatorKeys")),
        Rule("DescribeConfigs", "Results", carril=ABSENT, when=repeats("Resources", _resource)),
        Rule(
            "IncrementalAlterConfigs",
            "Responses",
            carril=ABSENT,
            when=repeats("Resources", _resource),
        ),
        Rule("DescribeTopicPartitions", "Topics", carril=ABSENT, when=repeats("Topics")),
        Rule("ListOffsets", "Partitions", ABSENT, when=repeats("Topics")),
        Rule(
            "DeleteAcls",
            "MatchingAcls",
            carril=ABSENT,
            when=lambda it: len(it.request["Filters"]) > 1,
        ),
    ),
    Deliberate(
        "A null list of topics means all of them in the oldest version too, where Kafka closes "
        "the connection.",
        code("Metadata", CLOSES, OK, lambda it: it.version == 0 and it.request["Topics"] is None),
        code(
            "OffsetFetch", CLOSES, OK, lambda it: it.version == 1 and it.request["Topics"] is None
        ),
    ),
    Deliberate(
        "When a request is refused as a whole or asks for nothing, the fields beside its code may "
        "differ. Clients read the code first.",
        Rule("DescribeUserScramCredentials", "Results", when=is_refused),
        Rule(
            "AlterPartitionReassignments",
            "AllowReplicationFactorChange",
            True,
            when=lambda it: not it.request["Topics"],
        ),
        Rule("ElectLeaders", "ReplicaElectionResults", carril=ABSENT, when=is_refused),
        Rule("ListPartitionReassignments", "Topics", carril=ABSENT, when=is_refused),
        Rule("ListTransactions", "UnknownStateFilters", ABSENT, when=is_refused),
        code(
            "DescribeQuorum",
            OK,
            NO_TOPIC,
            lambda it: (
                (it.asked("TopicName"), it.asked("PartitionIndex")) != (["__cluster_metadata"], [0])
            ),
        ),
    ),
    Deliberate(
        "An entry with two faults may be refused for the other one: either must be mended.",
        code(
            "CreateTopics",
            ("TOPIC_ALREADY_EXISTS", BAD_NAME),
            BAD_CONFIG,
            asks("Value", None),
        ),
        code(
            "Produce", "UNSUPPORTED_COMPRESSION_TYPE", "INVALID_REQUIRED_ACKS", asks("Acks", 2, -2)
        ),
        code("DeleteRecords", "POLICY_VIOLATION", "OFFSET_OUT_OF_RANGE", asks("Offset", -2)),
        code(
            "Produce",
            "TRANSACTIONAL_ID_AUTHORIZATION_FAILED",
            (
                "UNSUPPORTED_COMPRESSION_TYPE",
                NO_TOPIC,
                "UNKNOWN_TOPIC_ID",
                "TOPIC_AUTHORIZATION_FAILED",
            ),
            asks("TransactionalId", None),
        ),
        code(ALTER, BAD_CONFIG, NO_TOPIC, lambda it: it.near("ResourceName").endswith("missing")),
        code(ALTER, INVALID, (BAD_CONFIG, NO_TOPIC, BAD_NAME, *DENIALS), changes_twice),
        code(ALTER, BAD_CONFIG, BAD_NAME, lambda it: " " in it.near("ResourceName")),
        code(ALTER, DENIALS, INVALID, sets(ConfigOperation=[9])),
        code(
            ALTER,
            (BAD_CONFIG, "GROUP_AUTHORIZATION_FAILED"),
            INVALID,
            lambda it: (it.near("ResourceType"), it.near("ResourceName")) == (GROUP, ""),
        ),
        code(
            "CreateTopics",
            "INVALID_REPLICATION_FACTOR",
            "INVALID_PARTITIONS",
            asks("NumPartitions", 0, -2),
        ),
        code(
            "Produce",
            ("CORRUPT_MESSAGE", "INVALID_RECORD", BROKEN),
            "TOPIC_AUTHORIZATION_FAILED",
            lambda it: any(it.cases),
        ),
        code(
            "AlterUserScramCredentials",
            BAD_CREDENTIALS,
            BAD_CREDENTIALS,
            lambda it: has_user_twice(it) or it.near("User") == "",
        ),
    ),
    Deliberate(
        "Every negative leader epoch means none, not only -1, since no leader has one.",
        Rule(
            "Fetch ListOffsets OffsetForLeaderEpoch",
            "ErrorCode",
            "FENCED_LEADER_EPOCH",
            when=asks("CurrentLeaderEpoch", -2),
        ),
        Rule("OffsetForLeaderEpoch", "LeaderEpoch", -2, -1),
        Rule(
            "OffsetForLeaderEpoch",
            "EndOffset",
            carril=-1,
            when=lambda it: it.near("LeaderEpoch") == -2,
        ),
        Rule("OffsetFetch", "CommittedLeaderEpoch", -2, -1),
    ),
]
