"""A cluster whose balancer is quick, and what that decides."""

import json
from collections import Counter
from collections.abc import Mapping
from typing import Any

from harness.admin import Resource
from harness.client import ok
from harness.cluster import Cluster
from harness.metrics import http_get
from harness.wait import wait_for, wait_until_equal

# The host's disk may be as full as it likes.
QUICK = {"carril.balance.interval.ms": 400, "carril.balance.max.disk.percent": 100}
# For the little that a test writes to count as load.
SENSITIVE = {**QUICK, "carril.balance.min.rate": 2000}
_PATIENCE = 60.0

Decision = dict[str, Any]


class Balancer:
    """Only its decisions about leaders and replicas."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster

    def set(self, settings: Mapping[str, object]) -> None:
        """Sets `carril.balance.NAME` for the cluster."""
        named = {f"carril.balance.{name}": value for name, value in settings.items()}
        with self._cluster.admin() as admin:
            ok(admin.try_configure(Resource.BROKER, "", named))

    def history(self, verdict: str) -> list[Decision]:
        return [each for each in self._decisions("history") if each["verdict"] == verdict]

    def moves(self) -> list[dict[str, Any]]:
        return [move for decision in self.history("move") for move in decision["moves"]]

    def wait_plan(self, verdict: str, cause: str) -> Decision:
        """Waits until a dry run comes to this."""
        seen: list[Decision] = []

        def gist() -> list[tuple[str, str]]:
            seen[:] = self._decisions("plan")
            return [(each["verdict"], each["cause"]) for each in seen]

        wait_until_equal("the plan", gist, [(verdict, cause)], _PATIENCE)
        return seen[0]

    def wait_written(self, verdict: str, cause: str) -> Decision:
        """The first such decision in the history."""

        def find() -> list[Decision]:
            return [each for each in self.history(verdict) if each["cause"] == cause]

        return wait_for(f"the decision {verdict}, {cause}", find, _PATIENCE)[0]

    def wait_measured(self) -> list[Decision]:
        """The moves, once there are some and each has its measured effect."""

        def find() -> list[Decision]:
            made = self.history("move")
            return made if all(each["effect"]["measured"] is not None for each in made) else []

        return wait_for("measured moves", find, _PATIENCE)

    def replicas(self, topic: str) -> Counter[int]:
        placements = self._cluster.placements().items()
        return Counter(node for (of, _), p in placements if of == topic for node in p.replicas)

    def leaders(self, topic: str) -> Counter[int]:
        return Counter(p.leader for (of, _), p in self._cluster.placements().items() if of == topic)

    def _decisions(self, page: str) -> list[Decision]:
        """Empty while there is no controller to ask."""
        answer = http_get(self._cluster.live[0].http_address, f"/api/v1/balance/{page}")
        decisions = json.loads(answer.text)["decisions"] if answer.status == 200 else []
        return [each for each in decisions if each["group"] is None]
