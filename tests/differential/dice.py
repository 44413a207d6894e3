"""A sequence's choices."""

from collections.abc import Callable, Mapping
from random import Random
from typing import Any, TypeVar

T = TypeVar("T")

_ODDS = 0.08


class Dice(Random):
    def flip(self, odds: float = 0.5) -> bool:
        return self.random() < odds

    def any(self, *choices: Any) -> Any:
        return self.choice(choices)

    def mostly(self, usual: Any, *unusual: Any) -> Any:
        return self.choice(unusual) if self.flip(_ODDS) else usual

    def few(self, make: Callable[[], T], key: Callable[[T], object] = repr) -> list[T]:
        """One to three that differ in `key`, or seldom none."""
        made = [make() for _ in range(self.mostly(self.any(1, 1, 2, 3), 0, 3))]
        return list({key(each): each for each in made}.values())

    def play(self, count: int, steps: Mapping[Callable[[], None], int]) -> None:
        """Takes `count` steps, each as likely as its weight."""
        for step in self.choices(list(steps), list(steps.values()), k=count):
            step()
