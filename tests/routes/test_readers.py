"""A route's batches carry its marks where a producer's carry their id. No client may mind."""

import json

import pytest

from node.libraries import LIBRARIES, driver_of
from routes.writing import orders, write


@pytest.mark.parametrize("library", LIBRARIES)
def test_every_client_reads_a_target(request, route, library):
    driver = driver_of(library, request)
    route.create("fanout", lanes=3)
    for partition in range(3):
        write(route, [{**order, "partition": partition} for order in orders(range(20))])
    route.wait_caught_up()

    lines = driver("consume", route.cluster[1].address, route.target, route.name, 60).splitlines()

    found = [(record["headers"][1::2], record["payload"]) for record in map(json.loads, lines)]
    expected = [([str(p), str(n)], f"order-{n}") for p in range(3) for n in range(20)]
    assert sorted(found) == sorted(expected)
