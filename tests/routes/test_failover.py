"""On three nodes, with rules changing, a route copies each committed record exactly once."""

import pytest

from harness.cluster import Cluster
from harness.routes import PATIENCE, Route
from harness.tenants import spreading


@pytest.mark.timeout(400)
def test_leaders_and_the_controller_are_killed_and_moved_while_rules_change(nodes):
    cluster = Cluster(nodes).form()
    route = Route(cluster, "orders")
    victims = [
        lambda: cluster.placement(route.source).leader,
        lambda: cluster.quorum().leader,
        lambda: cluster.placement(route.target).leader,
    ]
    with spreading(route) as tenants:
        for victim in victims:
            node = cluster[victim()]
            tenants.heat_another()
            node.kill()
            tenants.wait_spread()
            node.start()
            cluster.settle(PATIENCE)
        tenants.heat_another()
        with cluster.admin() as admin:
            for (topic, partition), placement in cluster.placements().items():
                if topic in (route.source, route.target):
                    admin.reassign(topic, partition, placement.followers)
        tenants.wait_spread()
