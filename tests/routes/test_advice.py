"""A key that no consumer can keep up with gets a route command, which works as it is printed."""

import shlex

from balance.consumers.group import KINDS, Group
from harness.cluster import Cluster

NODE = {"carril.assignment.min.lag.ms": 500, "group.initial.rebalance.delay.ms": 500}
MEMBERS = {"auto.commit.interval.ms": 250, "max.poll.records": 20, "heartbeat.interval.ms": 250}


def test_the_balancer_and_carril_hot_print_the_route_and_then_the_move(nodes, request):
    def commands():
        return [each["command"] for each in cluster.ask("hot")["advice"]]

    cluster, kind = Cluster(nodes, NODE), KINDS["confluent-kafka"]
    with Group(cluster.add(1).start(), total_rate=240) as group:
        group.start(kind.command(request), [80] * 4, {**kind.settings, **MEMBERS})
        group.traffic.keys[0] = b"acme"
        group.heat([0])

        (create,) = group.wait("advice", commands)
        group.wait("it in text", lambda: "carril route create" in cluster.command("hot").out)
        group.wait("it in the history", lambda: "carril route create" in str(group.history()))
        route = cluster.ask(*shlex.split(create)[1:])
        assert (route["source"], route["mode"]) == ("orders", "spread")
        assert route["hot_rate"] <= 40

        move = f"carril route move-group {route['name']} --group orders"
        group.wait("the next step", lambda: commands() == [move])
