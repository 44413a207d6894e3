"""Runs cases against one broker: a new cluster for each scenario, and a few cases at once."""

import socket
import subprocess
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from shutil import rmtree

from compat.brokers import BROKERS
from compat.case import Case, Scenario, State, Suite, Target, Verdict
from compat.report import describe
from compat.results import Result, Results, key_of


@dataclass(frozen=True)
class Sweep:
    suite: Suite
    broker: str
    nodes: int
    results: Results
    jobs: int
    attempts: int

    def run(self, cases: Sequence[Case]) -> None:
        devices = [name for _, name in socket.if_nameindex()]
        assert devices == ["lo"], f"the suites run only where there is just loopback: {devices}"
        for case in cases:
            self.results.record(case, None)
        for scenario in Scenario:
            due = [case for case in cases if case.scenario is scenario]
            for attempt in range(1, self.attempts + 1):
                if due:
                    self._run_on_new_cluster(scenario, attempt, due)
                due = [case for case in due if self.results.state(case) is State.FAILED]

    def _run_on_new_cluster(self, scenario: Scenario, attempt: int, cases: Sequence[Case]) -> None:
        """A failed test leaves topics behind, which its next attempt's patterns would match."""
        folder = self.results.folder / f"cluster-{scenario}-{attempt}"
        rmtree(folder, ignore_errors=True)
        with BROKERS[self.broker](folder, self.nodes, scenario) as target:
            run = partial(self._run_case, target, attempt)
            with ThreadPoolExecutor(self.jobs) as pool:
                list(pool.map(run, [case for case in cases if not case.alone]))
            for case in cases:
                if case.alone:
                    run(case)

    def _run_case(self, target: Target, attempt: int, case: Case) -> None:
        began = time.monotonic()
        try:
            verdict = self.suite.run(case, target, self.results.log(case, attempt))
        except subprocess.TimeoutExpired:
            verdict = Verdict(State.FAILED, "stopped at its time limit")
        result = Result(verdict.state, verdict.reason, round(time.monotonic() - began, 1), attempt)
        self.results.record(case, result)
        print(f"{self.results.folder.name} {key_of(case)}: {describe(result)}", flush=True)
