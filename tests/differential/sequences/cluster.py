"""Questions about the cluster, and the changes that a single node must refuse."""

from differential.schema import Message
from differential.sequences.records import Writing
from differential.sequences.stock import TIMEOUT_MS, UNKNOWN_ID, Stock
from differential.twin import SOFTWARE, Twin

_METADATA = "__cluster_metadata"


def run(twin: Twin) -> None:
    stock = Stock(twin, a={}, b={})
    twin.dice.play(50, Cluster(twin, stock).steps | {Writing(twin, stock).produce: 2})


class Cluster:
    def __init__(self, twin: Twin, stock: Stock) -> None:
        self.twin, self.dice, self.stock = twin, twin.dice, stock
        self.id = twin.call("DescribeCluster")["ClusterId"]
        self.steps = {
            self.api_versions: 3,
            self.describe: 2,
            self.describe_log_dirs: 2,
            self.describe_quorum: 2,
            self.elect: 2,
            self.reassign: 2,
            self.list_reassignments: 1,
            self.unregister: 1,
            self.add_voter: 1,
            self.remove_voter: 1,
        }

    def api_versions(self) -> None:
        flaws = [{field: text} for field in SOFTWARE for text in ("", "a b", "-a")]
        software = SOFTWARE | self.dice.any({}, {}, self.dice.choice(flaws))
        self.twin.call("ApiVersions", self.dice.mostly(None, 99), **software)

    def describe(self) -> None:
        self.twin.call(
            "DescribeCluster",
            IncludeClusterAuthorizedOperations=self.dice.flip(),
            EndpointType=self.dice.any(1, 1, 1, 2, 0, 3),
            IncludeFencedBrokers=self.dice.flip(),
        )

    def _some(self, topic: str, indexes: str) -> list[Message] | None:
        return self.stock.listed(topic, indexes) if self.dice.flip(0.7) else None

    def describe_log_dirs(self) -> None:
        self.twin.call("DescribeLogDirs", Topics=self._some("Topic", "Partitions"))

    def describe_quorum(self) -> None:
        def topic(name: str, *indexes: int) -> Message:
            return {"TopicName": name, "Partitions": [{"PartitionIndex": it} for it in indexes]}

        good = [topic(_METADATA, 0)]
        bad = [[], [topic("other", 0)], [topic(_METADATA, 1)], [topic(_METADATA)]]
        self.twin.call("DescribeQuorum", Topics=self.dice.any(good, good, self.dice.choice(bad)))

    def elect(self) -> None:
        kind, asked = self.dice.mostly(self.dice.randrange(2), 2), self._some("Topic", "Partitions")
        self.twin.call(
            "ElectLeaders", ElectionType=kind, TopicPartitions=asked, TimeoutMs=TIMEOUT_MS
        )

    def reassign(self) -> None:
        def partition(_: str, index: int) -> Message:
            return {
                "PartitionIndex": index,
                "Replicas": self.dice.any([1], None, [], [1, 1], [2], [1, 2], [-1]),
            }

        self.twin.call(
            "AlterPartitionReassignments",
            AllowReplicationFactorChange=self.dice.flip(),
            Topics=self.stock.nested(partition),
        )

    def list_reassignments(self) -> None:
        self.twin.call("ListPartitionReassignments", Topics=self._some("Name", "PartitionIndexes"))

    def unregister(self) -> None:
        self.twin.call("UnregisterBroker", BrokerId=self.dice.any(2, -1))

    def _voter(self, *ids: int) -> Message:
        named = {"VoterId": self.dice.choice(ids), "VoterDirectoryId": UNKNOWN_ID}
        return named | {"ClusterId": self.dice.any(self.id, self.id, None, "other")}

    def add_voter(self) -> None:
        """Kafka refuses these before it would connect, and the address is the broker's own."""
        listener = {"Name": "CONTROLLER", "Host": "127.0.0.1", "Port": lambda side: side.line.port}
        self.twin.call(
            "AddRaftVoter", TimeoutMs=TIMEOUT_MS, Listeners=[listener], **self._voter(1, -1)
        )

    def remove_voter(self) -> None:
        self.twin.call("RemoveRaftVoter", **self._voter(2, -1))
