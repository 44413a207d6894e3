"""Runs every command of docs/operations.md, in one shell, as a reader would."""

import pytest

from harness.admin import Admin
from harness.reader import Reader
from harness.wait import wait_for, wait_until_equal


@pytest.mark.isolated
def test_every_command_of_the_operations_page_works(tmp_path, monkeypatch, tools):
    monkeypatch.chdir(tmp_path)
    reader = Reader("operations.md", tmp_path, tools)
    reader.run("carril serve")
    reader.wait_starts(3)
    admin = Admin("localhost:9092")

    def voters():
        return wait_for("a controller", admin.quorum).voters

    def orders():
        return admin.placements()["orders", 0]

    wait_until_equal("the voters", voters, {1, 2, 3})
    admin.create_topic("orders")
    assert "LeaderId" in reader.run("voter list")
    assert "Completed updating" in reader.run("min.insync.replicas")

    reader.run("node 4")
    reader.wait_starts(4)
    reader.run("--execute")
    wait_until_equal("the replicas", lambda: orders().replicas, [1, 2, 4])
    assert "Completed updating" in reader.run("carril.bulk.cpu.percent")
    reader.run("voter replace")
    assert voters() == {1, 2, 4}
    admin.create_topic_on("drained", [3], {})
    reader.run("node drain")
    assert 3 not in admin.placements()["drained", 0].replicas
    assert "no longer registered" in reader.run("unregister")

    reader.run("node-2.pid")
    reader.wait_starts(5)
    wait_for("node 2 to catch up", lambda: orders().is_whole)
    assert reader.run("--under-replicated-partitions") == ""
    reader.run("--election-type preferred")
    assert orders().leader == 1
    assert reader.run("--unavailable-partitions") == ""
    assert "already elected" in reader.run("--election-type unclean")
    assert not reader.unread
