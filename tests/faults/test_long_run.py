"""Every fault, over and over, for FAULT_MINUTES. FAULT_SEED repeats a run's choices."""

import time

import pytest

from faults.choices import fault_seed, seconds_of
from harness.nemesis import fault_run

SECONDS = seconds_of("FAULT_MINUTES", 20)


@pytest.mark.isolated
@pytest.mark.timeout(SECONDS + 600)
def test_records_commits_transactions_and_deletions_hold_in_a_long_run_of_faults(nodes):
    seed = fault_seed()
    deadline = time.monotonic() + SECONDS
    with fault_run(nodes, seed) as nemesis:
        while time.monotonic() < deadline:
            for fault in nemesis.each_fault():
                nemesis.apply(fault)
