"""The Kafka Streams example gives each result once, whatever is killed."""

from collections import Counter
from contextlib import closing

import pytest

from harness.cluster import Cluster
from streams.joining import NODE_SETTINGS, joining
from streams.programs import EXAMPLES, Program, java_environment, printed_on_page

pytestmark = pytest.mark.timeout(600)


def by_topic(lines):
    """When an unmatched event is emitted, and so its place, depends on the clock."""
    results = {}
    for line in lines:
        if not line.startswith(" "):
            of_topic = results[line] = Counter()
        else:
            of_topic[line] += 1
    return results


def test_one_command_prints_what_the_page_shows(nodes, tmp_path):
    node = nodes.start(settings=NODE_SETTINGS)
    command = [EXAMPLES / "streams-joins/run.sh", "--name", "shop", "--bootstrap", node.address]
    env = {**java_environment(tmp_path), "LOG_LEVEL": "error"}

    with closing(Program(tmp_path / "example.log", *command, env=env)) as example:
        assert example.wait_exit() == 0

    shown = printed_on_page("streams-joins")
    assert by_topic(example.output().splitlines()[-len(shown) :]) == by_topic(shown)


def test_on_one_node_results_survive_the_loss_of_an_instance_and_a_crash(nodes, tmp_path):
    cluster = Cluster(nodes, NODE_SETTINGS)
    node = cluster.add(1).start()

    with joining(cluster, tmp_path, seed=1) as scene:
        scene.play()
        with scene.mid_transaction():
            node.kill()
            node.start()
        scene.lose_instance()


def test_on_three_nodes_results_survive_a_coordinator_a_leader_and_an_instance(nodes, tmp_path):
    cluster = Cluster(nodes, NODE_SETTINGS).form()

    with joining(cluster, tmp_path, seed=3) as scene:
        scene.play()
        with scene.mid_transaction() as coordinator:
            cluster[coordinator].kill()
        cluster[coordinator].start()
        cluster.settle()

        with scene.mid_transaction() as coordinator:
            leaders = {p.leader for (t, _), p in cluster.placements().items() if t == "shop-outer"}
            leader = cluster[min(leaders - {coordinator} or leaders)]
            leader.kill()
        leader.start()
        scene.lose_instance()

    cluster.settle().check_replicas_agree()
