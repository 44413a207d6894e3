"""Fetches, with and without a session, and the other questions about a partition."""

from differential.ids import Id
from differential.schema import Message
from differential.sequences.batches import PAST
from differential.sequences.stock import Stock
from differential.twin import Twin

_FROM_SESSIONS, _FROM_TOPIC_IDS = 7, 13
_MAX_TIMESTAMP = -3
_AMPLE = 1 << 20
_UNKNOWN_SESSION = 2_000_000_000


class Reading:
    def __init__(self, twin: Twin, stock: Stock) -> None:
        self.twin, self.dice, self.stock = twin, twin.dice, stock
        self.session: Message = {}
        self.session_version, self.connection = 0, self._connection()
        self.steps = {
            self.fetch: 6,
            self.fetch_in_session: 4,
            self.list_offsets: 4,
            self.offset_for_epoch: 1,
            self.describe_producers: 1,
        }

    def _connection(self) -> object:
        return [(line, line.connections, line.is_open) for line in self.twin.link.lines]

    def _epoch(self, *unusual: int) -> int:
        return int(self.dice.mostly(self.dice.any(-1, 0), 1, *unusual))

    def _isolation(self) -> int:
        return self.dice.randrange(2)

    def _wanted(self, is_kept: bool = False) -> Message:
        """A session would keep what the brokers read differently, and differ from then on.

        Its partitions take turns in an order of the broker's choosing, so no limit is tight.
        """
        dice, odd = self.dice, [] if is_kept else [-2]

        def limit(*tight: int) -> int:
            return _AMPLE if is_kept else int(dice.mostly(_AMPLE, -2, *tight))

        def partition(_: str, index: int) -> Message:
            return {
                "Partition": index,
                "CurrentLeaderEpoch": self._epoch(*odd),
                "FetchOffset": dice.mostly(dice.any(0, 0, 0, 1, 2, 3, 5, 8), -1, 1000),
                "LastFetchedEpoch": -1 if is_kept else dice.mostly(-1, 1),
                "PartitionMaxBytes": limit(0, 1, 150),
            }

        topics = self.stock.nested(partition, "Topic")
        ids = {self.stock.id_of(it["Topic"]): it for it in topics}
        return {
            "MaxWaitMs": dice.any(0, 0, 1, -1),
            "MinBytes": dice.any(0, 1, _AMPLE, -1),
            "MaxBytes": limit(0, 200),
            "IsolationLevel": self._isolation(),
            "RackId": dice.any("", "rack", "other"),
            "Topics": [topic | {"TopicId": id_} for id_, topic in ids.items()],
        }

    def fetch(self) -> None:
        self.twin.call("Fetch", **self._wanted())

    def fetch_in_session(self) -> None:
        dice, wanted = self.dice, self._wanted(is_kept=True)
        if self.connection != self._connection():
            self.session = {}
        if not self.session or dice.flip(0.1):
            self.session_version = self.twin.version("Fetch", _FROM_SESSIONS)
            self.session = self.session | {"SessionEpoch": 0}
        if self.session["SessionEpoch"] and dice.flip(0.3):
            name = dice.choice(self.stock.names)
            forgotten = {"Topic": name, "TopicId": self.stock.id_of(name), "Partitions": [0]}
            wanted |= {"Topics": [], "ForgottenTopicsData": dice.any([], [forgotten])}
        wrong = {"SessionEpoch": 77}, {"SessionEpoch": -1}, {"SessionId": _UNKNOWN_SESSION}
        session = self.session | dice.mostly({}, *wrong)
        other = _FROM_TOPIC_IDS - (self.session_version >= _FROM_TOPIC_IDS)
        version = (
            dice.mostly(self.session_version, other)
            if session["SessionEpoch"]
            else self.session_version
        )
        reply = self.twin.call("Fetch", version, **wanted, **session)
        self.connection = self._connection()
        if reply["ErrorCode"] == "NONE" and isinstance(reply["SessionId"], Id):
            self.session = {
                "SessionId": reply["SessionId"],
                "SessionEpoch": session["SessionEpoch"] + 1,
            }
        else:
            self.session = {}

    def fetch_elsewhere(self) -> None:
        """Goes on with the session on another connection."""
        if self.session:
            with self.twin.trying("another connection"):
                self.twin.call("Fetch", self.session_version, self.twin.connect(), **self.session)

    def list_offsets(self) -> None:
        def partition(_: str, index: int) -> Message:
            times = -1, -1, -2, -3, -4, -5, -6, 0, PAST + self.dice.randrange(1100), PAST + 500
            asked = {"Timestamp": self.dice.choice(times), "CurrentLeaderEpoch": self._epoch(-2)}
            return asked | {"PartitionIndex": index}

        topics = self.stock.nested(partition)
        self.twin.call(
            "ListOffsets",
            ReplicaId=-1,
            IsolationLevel=self._isolation(),
            Topics=self.dice.mostly(topics, topics + topics[:1]),
            TimeoutMs=20_000,
        )

    def newest(self) -> None:
        asked = {"Partitions": [{"PartitionIndex": 0, "Timestamp": _MAX_TIMESTAMP}]}
        topics = [asked | {"Name": name} for name in self.stock.names]
        self.twin.call(
            "ListOffsets", self.twin.version("ListOffsets", 7), ReplicaId=-1, Topics=topics
        )

    def offset_for_epoch(self) -> None:
        def partition(_: str, index: int) -> Message:
            epochs = {
                "CurrentLeaderEpoch": self._epoch(-2),
                "LeaderEpoch": self.dice.any(0, 0, 1, -1, -2),
            }
            return epochs | {"Partition": index}

        self.twin.call(
            "OffsetForLeaderEpoch", ReplicaId=-1, Topics=self.stock.nested(partition, "Topic")
        )

    def describe_producers(self) -> None:
        self.twin.call("DescribeProducers", Topics=self.stock.listed())
