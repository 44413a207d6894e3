"""The Kafka Streams example under each fault, several times. FAULT_SEED repeats the choices."""

import random
import time

import pytest

from faults.choices import fault_seed
from harness.cluster import Cluster
from streams.joining import NODE_SETTINGS, joining

REPEATS = 3
PATIENCE = 90


def kill_the_coordinator(cluster, scene, _):
    with scene.mid_transaction() as coordinator:
        cluster[coordinator].kill()
    cluster[coordinator].start()


def kill_every_node(cluster, scene, _):
    with scene.mid_transaction():
        for node in cluster:
            node.kill()
        cluster.start(*cluster)


def freeze_a_node(cluster, scene, rng):
    with scene.mid_transaction(), cluster.frozen(rng.randint(1, 3)):
        time.sleep(rng.uniform(2, 12))


def wipe_a_disk(cluster, scene, rng):
    node = cluster[rng.randint(1, 3)]
    with scene.mid_transaction():
        cluster.wipe(node.node_id)
    node.start()


def restart_all_in_turn(cluster, scene, _):
    with scene.mid_transaction():
        for node in cluster:
            node.restart()


def lose_an_instance(_, scene, __):
    scene.lose_instance()


FAULTS = [
    kill_the_coordinator,
    kill_every_node,
    freeze_a_node,
    wipe_a_disk,
    restart_all_in_turn,
    lose_an_instance,
]


@pytest.mark.timeout(1800)
def test_joins_give_each_result_once_under_each_fault(nodes, tmp_path):
    seed = fault_seed()
    rng = random.Random(seed)
    cluster = Cluster(nodes, NODE_SETTINGS).form()

    with joining(cluster, tmp_path, seed) as scene:
        scene.play()
        for fault in rng.sample(FAULTS * REPEATS, len(FAULTS) * REPEATS):
            print(time.strftime("%H:%M:%S", time.gmtime()), fault.__name__, flush=True)
            fault(cluster, scene, rng)
            cluster.settle(PATIENCE)

    cluster.settle().check_replicas_agree()
