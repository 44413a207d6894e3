"""What a run has seen: differences, deliberate or not, and the versions that it has compared."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from differential.compare import Pair
from differential.schema import Message


@dataclass(frozen=True)
class Difference:
    api: str
    version: int
    # As Kafka got it, without the fields that the version lacks.
    request: Message
    pair: Pair
    # What the sequence was trying, if it has said so.
    cases: tuple[str, ...] = ()
    # The APIs that the sequence has called before.
    earlier: frozenset[str] = frozenset()

    def follows(self, api: str) -> bool:
        return api in self.earlier

    def near(self, name: str) -> Any:
        """The field of this name in the innermost struct of Kafka's reply that has one."""
        return next((it[name] for it in reversed(self.pair.around) if name in it), None)

    def asked(self, name: str) -> list[Any]:
        """Every value that the request has in a field of this name."""
        return list(_values(self.request, name))

    def __str__(self) -> str:
        kafka, carril = (repr(value)[:300] for value in (self.pair.kafka, self.pair.carril))
        return f"{self.api} v{self.version} {self.pair.path}: Kafka {kafka}, Carril {carril}"


def _values(value: Any, name: str) -> Iterable[Any]:
    if isinstance(value, list):
        for each in value:
            yield from _values(each, name)
    elif isinstance(value, dict):
        for key, each in value.items():
            yield from [each] if key == name else _values(each, name)


@dataclass(frozen=True)
class Fault:
    """A difference that is not deliberate, with the flags that replay it."""

    difference: Difference
    replay: str


@dataclass
class Findings:
    faults: list[Fault] = field(default_factory=list)
    deliberate: Counter[object] = field(default_factory=Counter)
    compared: Counter[tuple[str, int]] = field(default_factory=Counter)
    advertised: set[tuple[str, int]] = field(default_factory=set)

    def untried(self) -> Sequence[tuple[str, int]]:
        return sorted(self.advertised - set(self.compared))
