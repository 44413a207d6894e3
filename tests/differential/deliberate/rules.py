"""How a deliberate difference is described: in words for the manual, and by rules for the test."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from differential.findings import Difference

ANY: Any = object()


@dataclass(frozen=True, eq=False)
class Rule:
    """`path` is the end of a field's. A value may be a tuple of values, or a test of one."""

    apis: str
    path: str
    kafka: Any = ANY
    carril: Any = ANY
    when: Callable[[Difference], object] = lambda _: True
    # The brokers' states differ from then on, so the sequence ends.
    parts: bool = False

    def matches(self, difference: Difference) -> bool:
        pair = difference.pair
        return (
            difference.api in self.apis.split()
            and f".{pair.path}".endswith(f".{self.path}")
            and _fits(self.kafka, pair.kafka)
            and _fits(self.carril, pair.carril)
            and bool(self.when(difference))
        )

    def __str__(self) -> str:
        return f"{self.path} of {self.apis}"


class Deliberate:
    def __init__(self, text: str, *rules: Rule) -> None:
        self.text, self.rules = text, rules

    @property
    def apis(self) -> list[str]:
        return list(dict.fromkeys(api for rule in self.rules for api in rule.apis.split()))


def _fits(wanted: Any, value: Any) -> bool:
    if callable(wanted):
        return bool(wanted(value))
    return wanted is ANY or value in (wanted if isinstance(wanted, tuple) else (wanted,))
