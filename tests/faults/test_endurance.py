"""One node outlives ENDURANCE_MINUTES of faults on all the others, and must not grow meanwhile."""

import os
import re
import time
from pathlib import Path
from statistics import median

import pytest

from faults.choices import fault_seed, seconds_of
from harness.admin import Resource
from harness.client import ok
from harness.nemesis import fault_run

SECONDS = seconds_of("ENDURANCE_MINUTES", 30)
# What a node holds varies with the replicas that it has, and the clients that it serves.
MOST_GROWTH = 1.25
# The checker needs these logs whole, and each of their segments that is copied stays open for a
# while. The compacted topic goes on closing and deleting segments, several a second.
ONE_SEGMENT = {"segment.bytes": 1 << 30, "segment.ms": 24 * 3600 * 1000}


def figure_in(file, name):
    return int(re.search(rf"^{name}:\s+(\d+)", file.read_text(), re.MULTILINE)[1])


def proc_folder(node):
    """/proc numbers processes as they are seen from outside the test's namespaces."""
    with open(os.pidfd_open(node.pid)) as handle:
        return Path("/proc", str(figure_in(Path(f"/proc/self/fdinfo/{handle.fileno()}"), "Pid")))


def holdings(node):
    process = proc_folder(node)
    return {
        "anonymous KiB": figure_in(process / "status", "RssAnon"),
        "descriptors": len(os.listdir(process / "fd")),
        "mappings": len((process / "maps").read_text().splitlines()),
    }


def medians(samples):
    return {figure: median(sample[figure] for sample in samples) for figure in samples[0]}


@pytest.mark.isolated
@pytest.mark.timeout(SECONDS + 600)
def test_memory_descriptors_and_mappings_stay_flat_and_the_history_clean(nodes):
    seed = fault_seed()
    samples = []
    with fault_run(nodes, seed) as nemesis:
        with nemesis.cluster.admin() as admin:
            for topic in nemesis.whole_topics:
                ok(admin.try_configure(Resource.TOPIC, topic, ONE_SEGMENT))
        survivor, deadline = nemesis.spare(1), time.monotonic() + SECONDS
        while time.monotonic() < deadline:
            for fault in nemesis.each_fault():
                nemesis.apply(fault)
                samples.append(holdings(survivor))
                print(f"node 1 holds {samples[-1]}", flush=True)

    # The first fifth fills pools and caches.
    fifth = len(samples) // 5
    early, late = medians(samples[fifth : 2 * fifth]), medians(samples[-fifth:])
    print(f"in the second fifth of the run it held {early}, and in the last {late}")
    assert not [figure for figure in early if late[figure] > MOST_GROWTH * early[figure]]
