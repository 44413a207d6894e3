"""Waiting for a condition, in place of a fixed sleep."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

# Generous, because it is only reached when a test fails.
PATIENCE = 30.0


def wait_for(what: str, probe: Callable[[], T | None], timeout: float = PATIENCE) -> T:
    """Calls `probe` until it returns something true, and returns that."""
    deadline = time.monotonic() + timeout
    pause = 0.005
    while not (found := probe()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout:g} s for {what}; last saw {found!r}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.1)
    return found


def wait_until_equal(
    what: str, probe: Callable[[], T], expected: T, timeout: float = PATIENCE
) -> None:
    """Like `wait_for`, but a failure shows the last value beside the expected one."""
    last: list[T] = []

    def matches() -> bool:
        last[:] = [probe()]
        return last == [expected]

    try:
        wait_for(what, matches, timeout)
    except AssertionError as error:
        raise AssertionError(f"{what} is {last}, not [{expected!r}]") from error
