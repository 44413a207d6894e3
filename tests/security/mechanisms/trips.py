"""The job that every client's driver does, tests/java/SecuredTrips.java included.

The input is a JSON list of trips. For each, the driver connects with `config`, writes the name of
`topic` to that topic, and reads it back in the group of that name. The output is a JSON list of
what was read, or of what went wrong.
"""

import json
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

SECONDS = 40


@dataclass(frozen=True)
class Trip:
    config: dict[str, Any]
    topic: str
    token: str | None


def run(travel: Callable[[Trip], bytes]) -> None:
    trips = [Trip(**fields) for fields in json.load(sys.stdin)]
    print(json.dumps(outcomes(travel, trips)))


def outcomes(travel: Callable[[Trip], bytes], trips: list[Trip]) -> list[str]:
    def attempt(trip: Trip) -> str:
        try:
            return travel(trip).decode()
        except Exception as error:
            return repr(error)

    with ThreadPoolExecutor(len(trips)) as pool:
        return list(pool.map(attempt, trips))
