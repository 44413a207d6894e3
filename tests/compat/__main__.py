"""Runs the clients' own test suites, and fails if Carril fails a test that Kafka passes."""

import argparse
import os
import signal
import sys
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import NoReturn

from compat.brokers import BROKERS
from compat.case import Case, State, Suite
from compat.franz_go import FranzGo
from compat.java import kafka_jars
from compat.librdkafka import Librdkafka
from compat.report import Comparison, render
from compat.results import Results, key_of
from compat.sweep import Sweep
from harness.paths import DEPS

_ALL: list[Suite] = [Librdkafka("classic"), Librdkafka("consumer"), FranzGo()]
_SUITES = {suite.name: suite for suite in _ALL}
# The kernel ends every process in there with the first.
_UNSHARE = ["unshare", "--map-root-user", "--net", "--pid", "--mount-proc", "--kill-child"]
_PREPARE = 'PATH=$PATH:/usr/sbin:/sbin ip link set lo up && exec "$@"'


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="make compat ARGS=", description=__doc__)
    add = parser.add_argument
    add("--suites", nargs="+", choices=_SUITES, default=list(_SUITES))
    add("--nodes", nargs="+", type=int, choices=[1, 3], default=[1, 3])
    add("--brokers", nargs="+", choices=BROKERS, default=list(BROKERS))
    add("--tests", nargs="+", default=[""], metavar="PREFIX", help="such as 0081 or TestTxnEtl")
    add("--kafka-on-failures", action="store_true", help="run on Kafka only what Carril failed")
    add("--resume", action="store_true", help="do not repeat what a saved result says has passed")
    add("--report", action="store_true", help="run nothing, and compare the saved results")
    add("--jobs", type=int, default=6, help="tests at once (default: 6)")
    add("--attempts", type=int, default=2, help="tries of a test, on either broker (default: 2)")
    add("--results", type=Path, default=DEPS / "compat/results", help="the folder of results")
    add("--isolated", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.jobs < 1 or options.attempts < 1:
        parser.error("--jobs and --attempts start at 1")
    names = [key_of(case) for suite in options.suites for case in _SUITES[suite].cases]
    for prefix in options.tests:
        if not any(name.startswith(prefix) for name in names):
            parser.error(f"no listed test starts with {prefix!r}")
    return options


def _install_and_isolate(suites: Sequence[str]) -> NoReturn:
    kafka_jars()
    for suite in suites:
        _SUITES[suite].install()
    again = [sys.executable, "-m", "compat", *sys.argv[1:], "--isolated"]
    os.execvp(_UNSHARE[0], [*_UNSHARE, "sh", "-c", _PREPARE, "sh", *again])


def _compare(suite: Suite, nodes: int, options: argparse.Namespace) -> Comparison:
    cases = [
        case
        for case in suite.cases
        if case.min_nodes <= nodes and key_of(case).startswith(tuple(options.tests))
    ]
    results = {
        name: Results(options.results.resolve(), suite.name, nodes, name) for name in BROKERS
    }

    def is_due(broker: str, case: Case) -> bool:
        judges = [broker] if options.resume else []
        judges += ["carril"] if broker == "kafka" and options.kafka_on_failures else []
        return all(results[judge].state(case) is not State.PASSED for judge in judges)

    for broker in BROKERS:
        if broker in options.brokers and not options.report:
            sweep = Sweep(suite, broker, nodes, results[broker], options.jobs, options.attempts)
            sweep.run([case for case in cases if is_due(broker, case)])
    return Comparison(suite.name, nodes, cases, results["carril"], results["kafka"])


def main() -> int:
    options = _options()
    if not options.isolated and not options.report:
        _install_and_isolate(options.suites)
    # The first process of a namespace ignores a signal that it has no handler for.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda received, _: os._exit(128 + received))
    combinations = product(options.suites, options.nodes)
    compared = [_compare(_SUITES[suite], nodes, options) for suite, nodes in combinations]
    compared = [comparison for comparison in compared if comparison.cases]
    print(f"\n{render(compared)}\n\nLogs and results are in {options.results}.")
    if faults := sum(len(comparison.faults) for comparison in compared):
        print(f"Carril has not passed {faults} that Kafka passes or has yet to run.")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
