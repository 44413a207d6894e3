"""A group of paced members, the traffic that it reads, and what the balancer says of it."""

import json
import re
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, TypeVar

import pytest

from balance.consumers.ledger import Ledger
from balance.consumers.traffic import Traffic
from harness.admin import Admin, Resource
from harness.client import ok
from harness.metrics import http_get
from harness.node import Node
from harness.paths import ROOT
from harness.tools import KafkaTools
from harness.wait import wait_for

T = TypeVar("T")
PARTITIONS = 12
_PATIENCE = 90
_FAILED_COMMIT = re.compile(r"commit.*fail|fail.*commit", re.IGNORECASE)
_STRATEGY = "partition.assignment.strategy"
_JAVA_STICKY = "org.apache.kafka.clients.consumer.CooperativeStickyAssignor"


@dataclass(frozen=True)
class Kind:
    """A client library with a protocol. `module` is None for Java."""

    module: str | None
    settings: Mapping[str, object]

    def command(self, request: pytest.FixtureRequest) -> list[str]:
        if self.module is None:
            tools: KafkaTools = request.getfixturevalue("tools")
            return tools.command("SlowMembers")
        return [sys.executable, "-m", f"balance.consumers.{self.module}"]


KINDS = {
    "kafka-python": Kind("with_kafka_python", {_STRATEGY: "cooperative-sticky"}),
    "kafka-python-range": Kind("with_kafka_python", {_STRATEGY: "range"}),
    "confluent-kafka": Kind("with_confluent_kafka", {_STRATEGY: "cooperative-sticky"}),
    "confluent-kafka-consumer": Kind("with_confluent_kafka", {"group.protocol": "consumer"}),
    "java": Kind(None, {_STRATEGY: _JAVA_STICKY}),
    "java-consumer": Kind(None, {"group.protocol": "consumer"}),
    "aiokafka": Kind("with_aiokafka", {}),
}


class Group(ExitStack):
    """The group and its topic are called `name`. Whatever it started ends with the block."""

    name = "orders"

    def __init__(self, node: Node, total_rate: float) -> None:
        super().__init__()
        self.node = node
        self._total_rate = total_rate
        self._log = node.home / "members.log"
        self._events = node.home / "members.events"
        self._events.touch()
        self._ledger = Ledger(self.enter_context(self._events.open()))
        self._members: subprocess.Popen[bytes] | None = None
        with Admin(node.address) as admin:
            admin.create_topic(self.name, PARTITIONS)
        self.traffic = Traffic(node.address, self.name, [0] * PARTITIONS)
        self.callback(self.traffic.stop)

    @property
    def ledger(self) -> Ledger:
        assert self._members
        assert self._members.poll() is None, f"the members exited:\n{self._log.read_text()}"
        self._ledger.read_on()
        return self._ledger

    def start(
        self, command: Sequence[str], paces: Sequence[float], settings: Mapping[str, object]
    ) -> None:
        """Returns once the members have equal shares, and have committed under even traffic."""
        arguments = [self.node.address, self.name, ",".join(map(str, paces))]
        arguments += [f"{name}={value}" for name, value in settings.items()]
        with self._events.open("ab") as events, self._log.open("ab") as log:
            self._members = subprocess.Popen(
                [*command, *arguments, "auto.offset.reset=earliest"],
                cwd=ROOT / "tests",
                stdin=subprocess.PIPE,
                stdout=events,
                stderr=log,
            )
        self.enter_context(self._members)
        self.callback(self._members.kill)
        share = PARTITIONS // len(paces)
        self.wait(
            "equal shares",
            lambda: all(len(self.ledger.owned_by(n)) == share for n in range(len(paces))),
        )
        self.traffic.rates = [self._total_rate / PARTITIONS] * PARTITIONS
        self.wait("commits", self._has_committed)
        self._log.write_text("")
        self.ledger.handovers.clear()

    def heat(self, partitions: Sequence[int], share: float = 0.75) -> None:
        hot = self._total_rate * share / len(partitions)
        cold = self._total_rate * (1 - share) / (PARTITIONS - len(partitions))
        self.traffic.rates = [hot if p in partitions else cold for p in range(PARTITIONS)]

    def are_apart(self, partitions: Sequence[int]) -> bool:
        """Whether every partition has an owner, and each of these a different one."""
        owners = self.ledger.owners
        return len(owners) == PARTITIONS and len({owners[p] for p in partitions}) == len(partitions)

    def backlog(self) -> int:
        return sum(self.traffic.written) - sum(self.ledger.handled.values())

    def finish(self) -> None:
        """Ends the traffic and waits until all of it is handled."""
        self.traffic.finish()
        self.wait("every record", lambda: self.backlog() == 0)

    def failed_commits(self) -> list[str]:
        return list(filter(_FAILED_COMMIT.search, self._log.read_text().splitlines()))

    def configure(self, assignment: str) -> None:
        with Admin(self.node.address) as admin:
            ok(admin.try_configure(Resource.GROUP, self.name, {"carril.assignment": assignment}))

    def status(self) -> Any:
        """None if the group is not watched."""
        return next(iter(self._get("/api/v1/balance")["groups"]), None)

    def history(self, verdict: str | None = None) -> list[Any]:
        decisions = self._get(f"/api/v1/balance/history?group={self.name}")["decisions"]
        return [each for each in decisions if verdict in (None, each["verdict"])]

    def measured(self, decision: Any) -> Any:
        """Waits until a decision's effect is measured, and returns the effect."""

        def effect() -> Any:
            return next(each for each in self.history() if each["id"] == decision["id"])["effect"]

        self.wait("the measured effect", lambda: effect()["measured"] is not None)
        return effect()

    def wait(self, what: str, probe: Callable[[], T | None], timeout: float = _PATIENCE) -> T:
        try:
            return wait_for(what, probe, timeout)
        except AssertionError as failure:
            failure.add_note(f"{self._ledger.owners}\n{self.status()}\n{self.history()}")
            failure.add_note(self._log.read_text()[-4000:])
            raise

    def _has_committed(self) -> bool:
        """The node must be the group's coordinator."""
        with Admin(self.node.address) as admin:
            return all(admin.committed(self.name, self.name, p) > 0 for p in range(PARTITIONS))

    def _get(self, path: str) -> Any:
        page = http_get(self.node.http_address, path)
        assert page.status == 200, page
        return json.loads(page.text)
