"""A spread route under every fault for FAULT_MINUTES, and a key's return home."""

import time

import pytest

from faults.choices import fault_seed, seconds_of
from harness.cluster import Cluster
from harness.nemesis import fault_run
from harness.routes import Route
from harness.tenants import spreading
from harness.wait import wait_for

SECONDS = seconds_of("FAULT_MINUTES", 20)


@pytest.mark.isolated
@pytest.mark.timeout(SECONDS + 900)
def test_a_route_copies_each_committed_record_once_in_a_long_run_of_faults(nodes):
    seed = fault_seed()
    deadline = time.monotonic() + SECONDS
    with fault_run(nodes, seed) as nemesis, spreading(Route(nemesis.cluster, "orders")) as tenants:
        while time.monotonic() < deadline:
            for fault in nemesis.each_fault():
                tenants.heat_another()
                nemesis.apply(fault)


@pytest.mark.timeout(400)
def test_a_key_that_has_cooled_returns_home(nodes):
    cluster = Cluster(nodes).form()
    route = Route(cluster, "orders")
    with spreading(route) as tenants:
        cooled = tenants.hot
        tenants.heat_another()
        wait_for("the key's return", lambda: cooled not in route.widths(), 180)
        before = {copy.original for copy in route.copies()}
        tenants.hot = cooled
        tenants.wait_spread()

    again = [c for c in route.copies() if c.original.key == cooled.encode()]
    assert any(copy.width is None for copy in again if copy.original not in before)
