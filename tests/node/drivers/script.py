"""The scripts that the drivers of transactions play, tests/java/TransactionDriver.java included.

ADDRESS NAME STEP...   NAME is the topic and the consumer group. A step that fails prints the error.

open:P:ID:TIMEOUT   starts the producer P with a transactional id and a timeout in milliseconds
begin:P   commit:P   abort:P
send:P:VALUE        writes a record, and waits for its acknowledgement
read:COUNT          prints the next values, as a `read_committed` member of the group
offset:P:OFFSET     adds that member's offset to the transaction
"""

import sys
from collections.abc import Callable
from typing import Protocol


class Driver(Protocol):
    def open(self, producer: str, transactional_id: str, timeout_ms: int) -> None: ...
    def begin(self, producer: str) -> None: ...
    def send(self, producer: str, value: bytes) -> None: ...
    def offset(self, producer: str, offset: int) -> None: ...
    def commit(self, producer: str) -> None: ...
    def abort(self, producer: str) -> None: ...
    def read(self) -> bytes: ...
    def close(self) -> None: ...


def play(connect: Callable[[str, str], Driver]) -> None:
    address, name, *steps = sys.argv[1:]
    driver = connect(address, name)
    for step in steps:
        try:
            _take(driver, step)
        except Exception as error:
            print(f"{step} failed: {error!r}")
    driver.close()


def _take(driver: Driver, step: str) -> None:
    match step.split(":"):
        case ["open", producer, transactional_id, timeout]:
            driver.open(producer, transactional_id, int(timeout))
        case ["begin" | "commit" | "abort" as verb, producer]:
            getattr(driver, verb)(producer)
        case ["send", producer, value]:
            driver.send(producer, value.encode())
        case ["offset", producer, offset]:
            driver.offset(producer, int(offset))
        case ["read", count]:
            for _ in range(int(count)):
                print(driver.read().decode())
        case _:
            sys.exit(__doc__)
