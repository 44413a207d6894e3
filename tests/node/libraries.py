"""Writing and reading with each client library, through the programs in `drivers`."""

import json
import subprocess
import sys
from collections.abc import Callable, Iterable
from functools import partial

import pytest

from harness.batch import Codec
from harness.node import Node
from harness.paths import DEPS, ROOT
from harness.tools import KafkaTools

# Takes the command line of `drivers.contract`, and returns what is printed.
Driver = Callable[..., str]
Pair = tuple[str, str | None]
_HEADERS = ["source=shop", "trace=a", "trace=b"]


def _output_of(*command: object, stdin: str = "") -> str:
    words, folder = list(map(str, command)), ROOT / "tests"
    return subprocess.check_output(words, input=stdin, cwd=folder, encoding="utf-8", timeout=60)


def _kcat(verb: str, address: str, topic: str, *args: object, stdin: str = "") -> str:
    if verb == "consume":
        group, count = args
        flags = ["-J", "-c", count, "-X", "auto.offset.reset=earliest", "-G", group, topic]
    else:
        acks, codec, *headers = args
        flags = ["-P", "-t", topic, "-K", "\t", "-Z", "-z", codec, "-X", f"acks={acks}"]
        flags += [f"-H{header}" for header in headers]
    return _output_of("kcat", "-qb", address, "-X", "fetch.wait.max.ms=50", *flags, stdin=stdin)


def _python(module: str, python: object = sys.executable) -> Driver:
    return partial(_output_of, python, "-m", f"node.drivers.{module}")


DRIVERS: dict[str, Driver] = {
    "kafka-python-3": _python("with_kafka_python"),
    "kafka-python-2.0.2": _python("with_kafka_python", DEPS / "venv-old/bin/python"),
    "aiokafka": _python("with_aiokafka"),
    "confluent-kafka": _python("with_confluent_kafka"),
    "kcat": _kcat,
}
LIBRARIES = [*DRIVERS, "java"]


def driver_of(library: str, request: pytest.FixtureRequest) -> Driver:
    if library != "java":
        return DRIVERS[library]
    tools: KafkaTools = request.getfixturevalue("tools")
    return partial(tools.run, "RecordDriver")


def produce(
    driver: Driver,
    node: Node,
    topic: str,
    records: Iterable[Pair],
    acks: int = -1,
    codec: Codec = Codec.NONE,
) -> None:
    lines = "".join(f"{key}\t{value or ''}\n" for key, value in records)
    driver("produce", node.address, topic, acks, codec.name.lower(), *_HEADERS, stdin=lines)


def consume(driver: Driver, node: Node, topic: str, count: int) -> list[Pair]:
    """The records must have the headers that `produce` gives them."""
    lines = driver("consume", node.address, topic, f"{topic}-readers", count).splitlines()
    records = [json.loads(line) for line in lines]
    for record in records:
        assert record["headers"] == [part for header in _HEADERS for part in header.split("=")]
    return [(record["key"], record["payload"]) for record in records]
