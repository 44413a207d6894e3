"""Several nodes that form one cluster, and waiting for it to settle."""

import json
import shutil
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, Self

from kafka import errors

from harness.admin import Admin, Placement, Quorum
from harness.batch import batch, read_batches, without_padding
from harness.client import error_of, ok
from harness.committed import committed_records, table_of
from harness.fixtures import Nodes
from harness.node import Node, clean_environment
from harness.paths import BINARY
from harness.ports import free_port
from harness.tools import Outcome
from harness.wait import PATIENCE, wait_for, wait_until_equal

OFFSETS = "__consumer_offsets"
# Only shortens waits. Timeouts that decide who is alive keep their defaults.
_BRISK = {"leader.imbalance.check.interval.seconds": 1, "offsets.topic.num.partitions": 4}


class Cluster:
    """Questions go to the first node that runs, so leave out those that cannot answer."""

    def __init__(self, nodes: Nodes, settings: Mapping[str, object] | None = None) -> None:
        self._nodes = nodes
        self._settings = {**_BRISK, **(settings or {})}
        self.members: dict[int, Node] = {}
        self.peer_ports: dict[int, int] = {}
        self.unreachable: set[int] = set()

    def __getitem__(self, node_id: int) -> Node:
        return self.members[node_id]

    def __iter__(self) -> Iterator[Node]:
        return iter(list(self.members.values()))

    @property
    def live(self) -> list[Node]:
        return [node for node in self if node.running and node.node_id not in self.unreachable]

    @property
    def bootstrap(self) -> str:
        return ",".join(node.address for node in self)

    def peer_address(self, node_id: int) -> str:
        return f"{self[node_id].host}:{self.peer_ports[node_id]}"

    def voters_flag(self, voters: Sequence[int]) -> str:
        return ",".join(f"{voter}@{self.peer_address(voter)}" for voter in voters)

    def add(self, node_id: int, settings: Mapping[str, object] = {}, **fields: Any) -> Node:
        """A node that is not started, and is told of no voters yet."""
        node = self._nodes.new(node_id=node_id, settings={**self._settings, **settings}, **fields)
        self.members[node_id], self.peer_ports[node_id] = node, free_port()
        return node

    def point(self, node_id: int, voters: Sequence[int]) -> Node:
        """Gives a node the flags of a cluster member, for its next start."""
        flags = ["--peer-listen", self.peer_address(node_id), "--voters", self.voters_flag(voters)]
        self[node_id].flags = flags
        return self[node_id]

    def form(self, size: int = 3) -> Self:
        """Starts nodes 1 to `size`, of which the first three vote. Adds those that are missing."""
        ids = range(1, size + 1)
        for node_id in set(ids) - set(self.members):
            self.add(node_id)
        self.start(*(self.point(node_id, ids[:3]) for node_id in ids))
        self.wait_voters(set(ids[:3]))
        return self.settle()

    def alone(self) -> Self:
        """Starts node 1 with no peer port, as `carril serve` does by default."""
        self.add(1).start()
        return self

    def join(self, node_id: int, voters: Sequence[int] = (1, 2, 3)) -> Node:
        self.add(node_id)
        return self.point(node_id, voters).start()

    def start(self, *nodes: Node) -> None:
        """Starts the nodes together, since each may need the others for a quorum."""
        for node in nodes:
            node.launch()
        for node in nodes:
            node.wait_ready()

    def wipe(self, node_id: int) -> None:
        self[node_id].kill()
        shutil.rmtree(self[node_id].data_dir)

    @contextmanager
    def frozen(self, *node_ids: int) -> Iterator[None]:
        self.unreachable |= set(node_ids)
        for node_id in node_ids:
            self[node_id].pause()
        yield
        for node_id in node_ids:
            self[node_id].resume()
        self.unreachable -= set(node_ids)

    def admin(self, node_id: int | None = None) -> Admin:
        return Admin((self.live[0] if node_id is None else self[node_id]).address)

    def command(self, *args: object, via: int | None = None) -> Outcome:
        """Runs a `carril` subcommand against a node's HTTP port."""
        node = self.live[0] if via is None else self[via]
        command = [str(BINARY), *map(str, args), "--http", node.http_address]
        done = subprocess.run(
            command, env=clean_environment(), capture_output=True, text=True, timeout=PATIENCE
        )
        return Outcome(done.returncode, done.stdout, done.stderr)

    def ask(self, *args: object, via: int | None = None) -> Any:
        """What such a command prints with `--json`. It must succeed."""
        outcome = self.command(*args, "--json", via=via)
        assert outcome.status == 0, outcome
        return json.loads(outcome.out)

    def quorum(self) -> Quorum:
        with self.admin() as admin:
            return wait_for("a controller", admin.quorum)

    def placements(self) -> dict[tuple[str, int], Placement]:
        with self.admin() as admin:
            return admin.placements()

    def placement(self, topic: str, partition: int = 0) -> Placement:
        return self.placements()[topic, partition]

    def coordinator(self, group: str) -> int:
        """The live node that coordinates the group, once there is one."""

        def find() -> list[int]:
            with self.admin() as admin:
                found = admin.find_coordinator(group).node_id
            return [node.node_id for node in self.live if node.node_id == found]

        return wait_for(f"a coordinator of {group}", find)[0]

    def leader(self, topic: str, partition: int = 0) -> Admin:
        """A connection to the live node that leads the partition, once it serves."""

        def find() -> list[int]:
            leader = self.placement(topic, partition).leader
            if leader not in [node.node_id for node in self.live]:
                return []
            with self.admin(leader) as admin:
                return [] if admin.list_offset(topic, -1, partition).error_code else [leader]

        return self.admin(wait_for(f"a leader of {topic}-{partition}", find)[0])

    def create_topic(
        self,
        topic: str,
        partitions: int = 1,
        configs: Mapping[str, object] | None = None,
        replicas: int = -1,
    ) -> None:
        """Asks again after a timeout, which is the answer if the controller died meanwhile."""

        def is_created() -> bool:
            with self.admin() as admin:
                answer = admin.try_create_topic(topic, partitions, configs, replicas)
            outcomes = ("NO_ERROR", "TOPIC_ALREADY_EXISTS", "REQUEST_TIMED_OUT")
            assert error_of(answer) in outcomes, answer
            return error_of(answer) != "REQUEST_TIMED_OUT"

        wait_for(f"topic {topic}", is_created)

    def create_on(
        self, topic: str, replicas: Sequence[int], configs: Mapping[str, object] | None = None
    ) -> None:
        """Creates one partition on these nodes, led by the first."""
        with self.admin() as admin:
            admin.create_topic_on(topic, replicas, configs or {})

    def write(self, topic: str, *values: bytes, partition: int = 0) -> int:
        """Writes one idempotent batch with acks=all, wherever the leader is, for its offset."""
        retriable = (errors.NotEnoughReplicasError.errno, errors.NotLeaderForPartitionError.errno)
        with self.admin() as admin:
            records = batch(*values, producer=admin.new_producer())

        def attempt() -> list[int]:
            with self.leader(topic, partition) as leader:
                answer = leader.produce(topic, records, partition)
            return [] if answer.error_code in retriable else [ok(answer).base_offset]

        return wait_for(f"a write to {topic}-{partition}", attempt)[0]

    def values(self, topic: str, partition: int = 0) -> list[bytes | None]:
        with self.leader(topic, partition) as leader:
            return leader.values(topic, partition)

    def wait_voters(self, voters: set[int]) -> None:
        wait_until_equal("the set of voters", lambda: self.quorum().voters, voters)

    def wait_isr(self, topic: str, isr: set[int], partition: int = 0) -> None:
        wait_until_equal("the in-sync set", lambda: self.placement(topic, partition).isr, isr)

    def wait_preferred_leaders(self, timeout: float = PATIENCE) -> None:
        """Afterwards no leader is about to move back."""

        def astray() -> list[object]:
            return [name for name, at in self.placements().items() if at.leader != at.replicas[0]]

        wait_until_equal("the partitions with another leader", astray, list[object](), timeout)

    def settle(self, timeout: float = PATIENCE) -> Self:
        """Waits until every member serves the same metadata, in which all replicas are in sync."""
        wait_until_equal("what is unsettled", self._unsettled, list[object](), timeout)
        return self

    def check_replicas_agree(self, *topics: str) -> None:
        """Waits until the replicas of these topics, or of all, hold the same batches on disk.

        Replicas compact at their own pace, so those of a compacted topic need only mean the same.
        """
        divergent = partial(self._divergent, topics)
        wait_until_equal("the partitions whose replicas differ", divergent, list[object]())

    def _unsettled(self) -> list[object]:
        reference = self.placements()
        found: list[object] = [item for item in reference.items() if not item[1].is_whole]
        for node_id in self.members:
            with self.admin(node_id) as admin:
                if admin.brokers() != set(self.members) or admin.placements() != reference:
                    found.append(f"the metadata of node {node_id}")
        return found or [f"the quorum's log on node {node}" for node in self.quorum().behind]

    def _divergent(self, topics: Sequence[str]) -> list[object]:
        return [
            partition
            for partition, placement in self.placements().items()
            if not topics or partition[0] in topics
            if not self._agree([self[node] for node in placement.replicas], *partition)
        ]

    def _agree(self, replicas: list[Node], topic: str, partition: int) -> bool:
        if len({stored_bytes(node, topic, partition) for node in replicas}) == 1:
            return True
        with self.admin() as admin:
            if "compact" not in admin.setting(topic, "cleanup.policy"):
                return False
        logs = [stored_batches(node, topic, partition) for node in replicas]
        meanings = [(log and log[-1].last_offset, table_of(committed_records(log))) for log in logs]
        return all(meaning == meanings[0] for meaning in meanings)


def stored_bytes(node: Node, topic: str, partition: int = 0) -> bytes:
    """A replica's segments, joined: replicas may roll at different offsets."""

    def files() -> list[tuple[Path, int]]:
        return [(segment, segment.stat().st_ino) for segment in node.segments(topic, partition)]

    def read_undisturbed() -> list[bytes]:
        with suppress(FileNotFoundError):
            before = files()
            data = b"".join(without_padding(segment.read_bytes()) for segment, _ in before)
            if files()[: len(before)] == before:
                return [data]
        return []

    return wait_for("segments that the cleaner leaves alone", read_undisturbed)[0]


def stored_batches(node: Node, topic: str, partition: int = 0) -> list[Any]:
    """Each offset once, even while the cleaner has yet to remove the segments that it merged."""
    found: list[Any] = []
    for stored in read_batches(stored_bytes(node, topic, partition)):
        if not found or stored.base_offset > found[-1].last_offset:
            found.append(stored)
    return found


def stored_values(node: Node, topic: str, partition: int = 0) -> list[bytes | None]:
    batches = read_batches(stored_bytes(node, topic, partition))
    return [record.value for stored in batches for record in stored]


def flip_bit(node: Node, topic: str, partition: int, fraction: float) -> None:
    """Damages a stopped node's largest segment of a partition, that far into it."""
    segment = max(node.segments(topic, partition), key=lambda path: path.stat().st_size)
    data = bytearray(segment.read_bytes())
    data[int(len(data) * fraction)] ^= 0x10
    segment.write_bytes(data)
