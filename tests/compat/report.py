"""Compares the brokers' results, and decides whether Carril has passed."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from compat.case import Case, State
from compat.results import Result, Results, key_of


@dataclass(frozen=True)
class Comparison:
    suite: str
    nodes: int
    cases: Sequence[Case]
    carril: Results
    kafka: Results

    @property
    def faults(self) -> list[Case]:
        """What Carril has not passed, unless Kafka was seen not to pass it either."""
        return [
            case
            for case in self.cases
            if self.carril.state(case) is not State.PASSED
            if self.carril.state(case) is None or self.kafka.state(case) in (State.PASSED, None)
        ]


def render(comparisons: Sequence[Comparison]) -> str:
    rows = [("Suite", "Nodes", "Tests", "Carril", "Kafka")]
    rows += [
        (c.suite, str(c.nodes), str(len(c.cases)), _tally(c, c.carril), _tally(c, c.kafka))
        for c in comparisons
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    table = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    return "\n".join([*table, *(line for c in comparisons for line in _remarks(c))])


def _tally(comparison: Comparison, results: Results) -> str:
    counts = Counter(results.state(case) for case in comparison.cases)
    return ", ".join(f"{counts[s]} {s or 'not run'}" for s in (*State, None) if counts[s])


def _remarks(comparison: Comparison) -> Iterator[str]:
    for case in comparison.cases:
        ours = comparison.carril.get(case)
        if ours and (ours.state is not State.PASSED or ours.attempts > 1):
            label = "FAULT" if case in comparison.faults else "note"
            yield f"\n{label}: {comparison.suite} {key_of(case)}, nodes: {comparison.nodes}"
            yield f"  Carril: {describe(ours)}"
            yield f"  Kafka:  {describe(comparison.kafka.get(case))}"


def describe(result: Result | None) -> str:
    if result is None:
        return "not run"
    attempt = f" at attempt {result.attempts}" if result.attempts > 1 else ""
    reason = f": {result.reason}" if result.reason else ""
    return f"{result.state} in {result.seconds:.0f} s{attempt}{reason}"
