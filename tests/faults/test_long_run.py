"""Every fault, over and over, for FAULT_MINUTES. FAULT_SEED repeats a run's choices."""

import os
import random
import time

import pytest

from harness.nemesis import fault_run

SECONDS = float(os.environ.get("FAULT_MINUTES") or 20) * 60


@pytest.mark.isolated
@pytest.mark.timeout(SECONDS + 600)
def test_records_commits_transactions_and_deletions_hold_in_a_long_run_of_faults(nodes):
    seed = int(os.environ.get("FAULT_SEED") or random.randrange(1 << 32))
    deadline = time.monotonic() + SECONDS
    with fault_run(nodes, seed) as nemesis:
        while time.monotonic() < deadline:
            for fault in nemesis.each_fault():
                nemesis.apply(fault)
