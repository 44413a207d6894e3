"""The commands of docs/routes.md run as they are printed, and its JSON has today's fields."""

import json
import os
import subprocess

from harness.client import ok
from harness.node import clean_environment
from harness.paths import BINARY
from harness.reader import blocks
from harness.routes import PATIENCE, Route
from harness.stream import streaming
from harness.wait import wait_for


def shape(value):
    if isinstance(value, dict):
        return {name: shape(item) for name, item in value.items()}
    return [shape(item) for item in value[:1]] if isinstance(value, list) else None


def test_the_guide_takes_a_group_from_a_hot_topic_to_a_spread_one(lone, tmp_path):
    def run(script):
        address = lone[1].http_address
        path = f"{tmp_path}:{os.environ['PATH']}"
        env = {**clean_environment(), "PATH": path, "CARRIL_HTTP": address}
        return subprocess.check_output(["sh", "-ec", script], env=env, text=True, timeout=PATIENCE)

    (tmp_path / "carril").symlink_to(BINARY)
    create, move, finish = blocks("routes.md")
    moved, described = (shape(json.loads(block)) for block in blocks("routes.md", "json"))
    lone.create_topic("orders")
    route = Route(lone, "orders-spread")

    assert "Route orders-spread is running" in run(create)
    with streaming(lone.bootstrap, "orders", lambda _: (0, b"acme"), 300):
        wait_for("a spread key", route.widths, PATIENCE)
    assert shape(route.run("describe")) == described
    with lone.admin() as admin:
        admin.committed("billing", "orders")
        ok(admin.commit("billing", "orders", 500))
        route.wait_caught_up()
        assert shape(route.run("move-group", "--group", "billing", "--dry-run")) == moved
        assert "none is read again" in run(move)
        assert sum(admin.committed("billing", "orders-spread", n) for n in range(12)) == 500
    assert "is deleted" in run(finish)
