"""Sends seeded sequences of requests to Apache Kafka and to Carril, and compares the replies."""

import argparse
import sys
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import product
from pathlib import Path
from shutil import rmtree

from differential import brokers
from differential.deliberate import DELIBERATE
from differential.dice import Dice
from differential.findings import Findings
from differential.line import Line
from differential.sequences import SEQUENCES
from differential.twin import Diverged, Twin
from harness.paths import DEPS

_SEEDS = range(16)
_FOLDER = DEPS / "differential"


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="make differential ARGS=", description=__doc__)
    add = parser.add_argument
    add("--sequences", nargs="+", choices=SEQUENCES, default=list(SEQUENCES))
    add("--seeds", nargs="+", type=int, default=list(_SEEDS), help=f"default: 0 to {_SEEDS[-1]}")
    return parser.parse_args()


def play(kafka: brokers.Broker, sequence: str, seed: int, findings: Findings, folder: Path) -> None:
    """Each sequence gets a new Carril, and a Kafka in which no other is to be seen."""
    home = folder / f"{sequence}-{seed}"
    with closing(Line(kafka.plain)) as line:
        brokers.clear(line)
    with brokers.carril(home) as carril, (home / "requests.log").open("w") as log:
        dice, replay = Dice(f"{sequence} {seed}"), f"--sequences {sequence} --seeds {seed}"
        twin = Twin((kafka, carril), dice, findings, replay, lambda text: print(text, file=log))
        with closing(twin), suppress(Diverged):
            SEQUENCES[sequence](twin)


def _faults(findings: Findings) -> Iterator[str]:
    """The first of each kind."""
    seen = set()
    for fault in findings.faults:
        difference = fault.difference
        if (kind := (difference.api, difference.pair.path)) not in seen:
            seen.add(kind)
            request = str(difference.request)[:600]
            yield f"{difference}\n  request: {request}\n  replay: ARGS='{fault.replay}'"


def _gaps(findings: Findings) -> Iterator[str]:
    for api, version in findings.untried():
        yield f"{api} v{version} is advertised, but no sequence has sent it."
    for known in DELIBERATE:
        if not any(findings.deliberate[rule] for rule in known.rules):
            yield f"This difference is listed, but was not seen: {known.text}"


def main() -> int:
    options, findings = _options(), Findings()
    rmtree(_FOLDER, ignore_errors=True)
    with brokers.kafka(_FOLDER / "kafka") as kafka:
        for sequence, seed in product(options.sequences, options.seeds):
            play(kafka, sequence, seed, findings, _FOLDER)
    is_whole = set(options.sequences) == set(SEQUENCES) and set(options.seeds) >= set(_SEEDS)
    problems = [*_faults(findings), *(_gaps(findings) if is_whole else [])]
    for problem in problems:
        print(problem)
    rules = (rule for known in DELIBERATE for rule in known.rules)
    if is_whole and (idle := [str(rule) for rule in rules if not findings.deliberate[rule]]):
        print(f"Rules that these seeds have not needed: {'; '.join(idle)}.")
    apis = {api for api, _ in findings.compared}
    print(
        f"Compared {findings.compared.total()} replies, of {len(apis)} APIs in "
        f"{len(findings.advertised & set(findings.compared))} advertised versions: "
        f"{len(findings.faults)} fields differ, and {findings.deliberate.total()} more on purpose. "
        f"Every request and reply is in {_FOLDER}."
    )
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
