"""What the programs that run a group's members have in common. SlowMembers.java does the same.

A program takes ADDRESS TOPIC PACES [NAME=VALUE]... and runs one member for each pace, in records a
second, until its input ends. The group is named like the topic, and the settings have Java's names.
It prints one line for each event, in the order in which they happen:

    TIME MEMBER gained|revoked|lost PARTITION
    TIME MEMBER handled PARTITION OFFSET DELAY

Times are in milliseconds. A failed commit is a line on standard error that says so.
"""

import logging
import os
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterable
from typing import Any

# Time that a member may make up for after it overslept, and the shortest sleep worth taking.
_CREDIT = 0.05
_SHORTEST_SLEEP = 0.01
_printing = threading.Lock()


class Worker:
    """The application's side of one member."""

    def __init__(self, number: int, pace: float) -> None:
        self.address, self.topic = sys.argv[1:3]
        self.client_id = f"member{number}"
        self.settings = dict(setting.split("=", 1) for setting in sys.argv[4:])
        self._number, self._pace, self._due = number, pace, 0.0

    def options(self) -> dict[str, Any]:
        """The settings as kafka-python and aiokafka spell them."""
        return {
            name.replace(".", "_"): int(value) if value.isdigit() else value
            for name, value in self.settings.items()
        }

    def changed(self, change: str, partitions: Iterable[Any]) -> None:
        for each in partitions:
            self._say(change, each.partition)

    def handle(self, partition: int, offset: int, timestamp: int) -> float:
        """Returns how long to sleep for it."""
        self._say("handled", partition, offset, _now_ms() - timestamp)
        now = time.monotonic()
        self._due = max(self._due, now - _CREDIT) + 1 / self._pace
        return self._due - now if self._due - now > _SHORTEST_SLEEP else 0

    def _say(self, *words: object) -> None:
        with _printing:
            sys.stdout.write(" ".join(map(str, [_now_ms(), self._number, *words])) + "\n")
            sys.stdout.flush()


def _now_ms() -> int:
    return time.time_ns() // 1_000_000


def run(take_part: Callable[[Worker], None]) -> None:
    def guarded(worker: Worker) -> None:
        try:
            take_part(worker)
        finally:
            traceback.print_exc()
            os._exit(1)

    logging.basicConfig(level=logging.WARNING)
    for number, pace in enumerate(sys.argv[3].split(",")):
        threading.Thread(target=guarded, args=[Worker(number, float(pace))], daemon=True).start()
    sys.stdin.read()
    os._exit(0)
