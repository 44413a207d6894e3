"""Settings."""

from differential.compare import ABSENT
from differential.deliberate.rules import Deliberate, Rule
from differential.deliberate.terms import (
    ALTER,
    BAD_CONFIG,
    INVALID,
    OK,
    about,
    code,
    named,
    sets,
)
from differential.findings import Difference

DESCRIBE = "CreateTopics DescribeConfigs"
BROKER, BROKER_LOGGER = 4, 8
APPEND, SUBTRACT = 2, 3
IN_HOURS = ("log.retention.hours", "log.roll.hours", "log.roll.jitter.hours")


def _is_node(it: Difference) -> bool:
    return bool(it.near("ResourceType") == BROKER)


DIFFERENCES = [
    Deliberate(
        "Carril's own settings are listed. Those of features that it lacks are not, nor are "
        "loggers.",
        Rule(DESCRIBE, "Configs", ABSENT, named("carril.")),
        Rule(
            DESCRIBE,
            "Configs",
            named(
                "consumer.assign",
                "errors.deadletterqueue.",
                "remote.copy.lag.",
                "share.",
                "streams.",
            ),
            ABSENT,
        ),
        Rule(
            "ListConfigResources",
            "ConfigResources",
            {"ResourceName": "1", "ResourceType": BROKER_LOGGER},
            ABSENT,
        ),
    ),
    Deliberate(
        "`min.insync.replicas` defaults to 2, which a single replica also satisfies, and is not "
        "stored for a cluster of one. `max.decompressed.message.bytes` defaults to 64 MiB.",
        *[
            Rule(
                DESCRIBE, path, when=about("min.insync.replicas", "max.decompressed.message.bytes")
            )
            for path in ("Value", "ConfigSource", "Synonyms", "Synonyms.Source")
        ],
        Rule(
            "DescribeConfigs",
            "Configs",
            named("min.insync.replicas"),
            ABSENT,
            lambda it: it.near("ResourceName") == "",
        ),
        code(
            "AlterConfigs",
            BAD_CONFIG,
            OK,
            lambda it: it.near("ResourceName") == "" and not sets(Name=["min.insync.replicas"])(it),
        ),
    ),
    Deliberate(
        "A default is always shown, as a value and as the last synonym, under the setting's main "
        "name. Kafka has none for some, such as `log.retention.ms`, or keeps it in hours.",
        Rule("DescribeConfigs", "Synonyms", ABSENT, lambda it: it != ABSENT and it["Source"] == 5),
        Rule(
            "DescribeConfigs",
            "Synonyms.Name",
            when=about("log.local.retention.bytes", "log.local.retention.ms", *IN_HOURS),
        ),
        Rule("DescribeConfigs", "Synonyms.Value", when=about(*IN_HOURS)),
        Rule(
            "DescribeConfigs",
            "Documentation",
            None,
            when=about("leader.replication.throttled.rate"),
        ),
        Rule("DescribeConfigs", "Value", None, when=about("log.retention.ms")),
        Rule("DescribeConfigs", "Configs", ABSENT, named("leader.replication.throttled.rate")),
    ),
    Deliberate(
        "A node's setting that is unknown or has a bad value gets `INVALID_CONFIG`, as a topic's "
        "does. Kafka stores the first, and answers `INVALID_REQUEST` to the second. Any node "
        "changes another's settings, so an unknown id gets `BROKER_ID_NOT_REGISTERED`.",
        code(ALTER, OK, BAD_CONFIG, lambda it: _is_node(it) and sets(Name=["no.such.setting"])(it)),
        code(ALTER, INVALID, BAD_CONFIG, _is_node),
        code(ALTER, INVALID, "BROKER_ID_NOT_REGISTERED", lambda it: it.near("ResourceName") == "2"),
    ),
    Deliberate(
        "Words count in any case, `segment.bytes` goes down to 1 KiB, and appending nothing "
        "changes nothing. `retention.bytes` below -1, and subtracting what no list could hold, "
        "are mistakes.",
        code(ALTER, BAD_CONFIG, OK, sets(Value=["COMPACT", "LZ4", "logappendtime"])),
        code(ALTER, BAD_CONFIG, OK, sets(Name=["segment.bytes"], Value=["2000"])),
        code(ALTER, BAD_CONFIG, OK, sets(ConfigOperation=[APPEND], Value=[""])),
        code(ALTER, OK, BAD_CONFIG, sets(Name=["retention.bytes"], Value=["-2"])),
        code(ALTER, OK, BAD_CONFIG, sets(ConfigOperation=[SUBTRACT], Value=["none", "x"])),
    ),
    Deliberate(
        "A null value leaves the setting out, so that what DescribeConfigs returns can be sent "
        "back.",
        Rule("AlterConfigs", "ErrorCode", INVALID, when=sets(Value=[None])),
    ),
]
