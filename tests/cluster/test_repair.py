"""The repairs that docs/operations.md describes."""

import shutil
from contextlib import closing

import pytest

from harness.admin import Resource
from harness.batch import batch
from harness.client import error_of, ok
from harness.cluster import Cluster, flip_bit, stored_values
from harness.namespace import Namespace
from harness.wait import wait_for, wait_until_equal

VALUES = [b"record %d" % number for number in range(20)]


@pytest.fixture
def filled(cluster):
    cluster.create_on("t", [1, 2, 3])
    for value in VALUES:
        cluster.write("t", value)
    return cluster


def check_node_1_is_whole_again(cluster):
    wait_until_equal("the copy on node 1", lambda: stored_values(cluster[1], "t"), VALUES)
    cluster.settle()
    cluster[2].kill()
    cluster.create_topic("needs-the-vote-of-node-1")
    assert cluster.values("t") == VALUES


def test_a_voter_with_a_wiped_disk_takes_its_own_place_again(filled):
    filled.wipe(1)
    filled[1].start()
    check_node_1_is_whole_again(filled)


def test_a_wiped_node_founds_no_second_cluster_while_the_first_is_down(filled):
    for node_id in (2, 3):
        filled[node_id].stop()
    filled.wipe(1)
    filled[1].launch()
    filled[1].wait_for_event("waiting for every voter to start, to form a cluster")

    filled.start(filled[2], filled[3])
    filled[1].wait_ready()
    check_node_1_is_whole_again(filled)


def test_a_damaged_log_is_set_aside_and_copied_again(filled):
    filled[1].stop()
    flip_bit(filled[1], "t", 0, 0.5)
    filled[1].start().wait_for_event("cutting a log at its damage")

    assert list(filled[1].data_dir.glob("set-aside/*/t-0/*"))
    check_node_1_is_whole_again(filled)


def test_a_lone_replica_that_is_being_moved_loses_only_its_damaged_batch(cluster):
    cluster.create_on("t", [1])
    for value in VALUES:
        cluster.write("t", value)
    cluster[1].stop()
    flip_bit(cluster[1], "t", 0, 0.52)
    with cluster.admin() as admin:
        admin.reassign("t", 0, [3])
    cluster[1].start()

    wait_until_equal("the replicas", lambda: cluster.placement("t").replicas, [3])
    assert stored_values(cluster[3], "t") == VALUES[:10] + VALUES[11:]


def test_a_deleted_partition_folder_is_copied_again(filled):
    filled[1].stop()
    shutil.rmtree(filled[1].data_dir / "t-0")
    filled[1].start()
    check_node_1_is_whole_again(filled)


def test_damaged_metadata_stops_the_node_until_the_folder_is_moved_away(filled):
    node, folder = filled[1], filled[1].data_dir / "metadata"
    node.stop()
    data = bytearray((folder / "log").read_bytes())
    data[len(data.rstrip(b"\0")) // 2] ^= 1
    (folder / "log").write_bytes(data)
    node.launch()
    assert node.wait_exit() != 0
    assert "move the metadata folder away" in node.log()

    folder.rename(node.home / "damaged-metadata")
    node.start()
    check_node_1_is_whole_again(filled)


@pytest.fixture
def small_disk(tmp_path):
    with closing(Namespace.small_disk(tmp_path / "disk", 32 << 20)) as namespace:
        yield namespace


def test_a_node_with_a_full_disk_refuses_writes_and_returns_with_the_space(
    small_disk, nodes, tmp_path
):
    cluster = Cluster(nodes, {"replica.lag.time.max.ms": 2000})
    cluster.add(3, prefix=small_disk.prefix).data_dir.symlink_to(tmp_path / "disk")
    cluster.form().create_on("followed", [1, 2, 3])
    cluster.create_on("led", [3, 1, 2])
    cluster.write("led", b"before")
    ballast = small_disk.path(tmp_path / "disk/ballast")
    ballast.write_bytes(bytes(shutil.disk_usage(ballast.parent).free))

    big = bytes(100_000)
    cluster.write("followed", big)
    cluster.wait_isr("followed", {1, 2})
    with cluster.leader("led") as leader:
        assert error_of(leader.produce("led", batch(big))) == "KAFKA_STORAGE_ERROR"
        assert leader.values("led") == [b"before"]

        ballast.unlink()
        ok(leader.produce("led", batch(big)))
    cluster.settle()


def test_lowering_retention_frees_the_full_disk_of_the_controller(small_disk, nodes, tmp_path):
    cluster = Cluster(nodes, {"log.retention.check.interval.ms": 100})
    cluster.add(1, prefix=small_disk.prefix).data_dir.symlink_to(tmp_path / "disk")
    cluster.form().create_on("t", [1, 2, 3], {"segment.bytes": 1 << 20})
    assert cluster.quorum().leader == 1

    with cluster.leader("t") as leader:
        big = batch(bytes(500_000))
        wait_for("a full disk", lambda: leader.produce("t", big).error_code)
        ok(leader.try_configure(Resource.TOPIC, "t", {"retention.bytes": 1 << 20}))
        wait_for("space", lambda: leader.produce("t", big).error_code == 0)
