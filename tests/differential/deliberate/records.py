"""Topics, records and transactions."""

from differential.compare import ABSENT
from differential.deliberate.rules import Deliberate, Rule
from differential.deliberate.terms import (
    INVALID,
    OK,
    asks,
    code,
    is_refused,
    trying,
)
from differential.findings import Difference

_GAP = "OUT_OF_ORDER_SEQUENCE_NUMBER"


def _is_unread(it: Difference) -> bool:
    """The transaction begins after the last whole batch of the reply."""
    whole = [batch for batch in it.near("Records") if "BaseOffset" in batch]
    return all(batch["BaseOffset"] < it.pair.kafka["FirstOffset"] for batch in whole)


def _is_newest_gone(it: Difference) -> bool:
    return -3 in it.asked("Timestamp") and (
        it.near("Timestamp") == -1 or it.follows("DeleteRecords")
    )


DIFFERENCES = [
    Deliberate(
        "After a topic is deleted, new ones start above its leader epoch, so that clients do not "
        "take their metadata for stale.",
        Rule(
            "Metadata DescribeTopicPartitions",
            "LeaderEpoch",
            0,
            lambda epoch: epoch > 0,
            lambda it: it.follows("DeleteTopics"),
        ),
    ),
    Deliberate(
        "What Kafka stores although no producer sends it is refused: bytes after a batch, a "
        "producer id with a negative epoch, a transactional batch with an empty transactional id, "
        "and a batch that claims an append time in a topic that stamps none.",
        code("Produce", OK, "INVALID_RECORD", trying("bytes left", "no epoch")),
        code("Produce", OK, "INVALID_TIMESTAMP", trying("log append time")),
        Rule(
            "Produce",
            "ErrorCode",
            carril="TRANSACTIONAL_ID_AUTHORIZATION_FAILED",
            when=asks("TransactionalId", ""),
        ),
    ),
    Deliberate(
        "What the leader overwrites anyway is not checked: a batch's base offset, and its type of "
        "timestamp in a topic that stamps the append time.",
        code("Produce", "INVALID_RECORD", OK, trying("base offset")),
        code("Produce", "INVALID_TIMESTAMP", OK, trying("log append time")),
    ),
    Deliberate(
        "Each refusal by a leader tells the log's start, where Kafka's do for some codes. A "
        "retried batch has no append time unless its topic stamps one; Kafka gives the "
        "producer's.",
        Rule("Produce", "LogStartOffset", -1, when=is_refused),
        Rule("Produce", "LogAppendTimeMs", lambda time: isinstance(time, int), -1),
    ),
    Deliberate(
        "Only whole batches are sent. Kafka fills the limit with a part of the next, and lists "
        "aborted transactions beyond it. Without records, that list may be null for empty.",
        Rule("Fetch", "Records", {"CutShort": True}, ABSENT),
        Rule("Fetch", "AbortedTransactions", carril=ABSENT, when=_is_unread),
        Rule(
            "Fetch",
            "AbortedTransactions",
            (None, []),
            (None, []),
            lambda it: it.near("Records") in ([], [{"CutShort": True}]),
        ),
    ),
    Deliberate(
        "A session belongs to its connection, so it needs no lock or timer. A client that "
        "reconnects starts with a full fetch, and one that names no partition gets no session.",
        code("Fetch", OK, "FETCH_SESSION_ID_NOT_FOUND", trying("another connection")),
        Rule(
            "Fetch",
            "SessionId",
            carril=0,
            when=lambda it: not it.asked("Partition") and it.request["SessionEpoch"] == 0,
        ),
    ),
    Deliberate(
        "`LastFetchedEpoch` is ignored. It is for Kafka's followers, and consumers ask "
        "OffsetForLeaderEpoch.",
        code("Fetch", "OFFSET_OUT_OF_RANGE", OK, asks("LastFetchedEpoch", 1)),
    ),
    Deliberate(
        "A producer's last timestamp is from the node's clock, by which it expires, and not from "
        "its records.",
        Rule("DescribeProducers", "LastTimestamp", carril="now"),
    ),
    Deliberate(
        "The greatest timestamp is that of a record which is dated and not deleted. Kafka may "
        "name another.",
        *[
            Rule("ListOffsets", path, when=_is_newest_gone)
            for path in ("Offset", "Timestamp", "LeaderEpoch")
        ],
    ),
    Deliberate(
        "A producer's first batch cannot be overtaken, whatever it was refused for, and a refused "
        "write in another epoch leaves no trace. In Kafka that can get the live producer's next "
        "batch refused as out of order.",
        code("Produce", (OK, _GAP), (OK, _GAP), trying("after a refused write")),
    ),
    Deliberate(
        "Only a transaction that was opened has a start, and a filter on duration lists only open "
        "ones. Kafka dates an abort of nothing, and lists an id that has had no transaction.",
        Rule(
            "DescribeTransactions",
            "TransactionStartTimeMs",
            "now",
            -1,
            lambda it: it.near("TransactionState") == "CompleteAbort",
        ),
        Rule(
            "ListTransactions",
            "TransactionStates",
            lambda it: it != ABSENT and it["TransactionState"] == "Empty",
            ABSENT,
            asks("DurationFilter", 3_600_000),
        ),
    ),
    Deliberate(
        "An operator can only abort, and only a transaction that is open: a needless abort writes "
        "no marker, and a commit gets `INVALID_REQUEST`, since only a coordinator knows that "
        "every partition will commit.",
        Rule(
            "WriteTxnMarkers",
            "ErrorCode",
            carril=INVALID,
            when=lambda it: it.asked("TransactionResult") == [True],
        ),
    ),
]
