"""Kafka's jars, laid out as the distribution that librdkafka's tests call into."""

import shlex
from functools import cache
from pathlib import Path

from harness.paths import printed_path

_FLAGS = [
    "-Xmx512m",
    "-XX:TieredStopAtLevel=1",
    "-XX:+UseSerialGC",
    "-XX:-UsePerfData",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
]
_SCRIPTS = {
    "kafka-acls.sh": "org.apache.kafka.tools.AclCommand",
    "kafka-topics.sh": "org.apache.kafka.tools.TopicCommand",
    "kafka-run-class.sh": "",
}


@cache
def java_bin() -> Path:
    return printed_path("kafka/java-home.sh") / "bin"


@cache
def kafka_jars() -> Path:
    return printed_path("kafka/install.sh")


def java(main: str, *args: object) -> list[str]:
    return [str(java_bin() / "java"), *_FLAGS, "-cp", f"{kafka_jars()}/*", main, *map(str, args)]


def lay_out_distribution(home: Path) -> None:
    (home / "bin").mkdir(parents=True, exist_ok=True)
    (home / "libs").unlink(missing_ok=True)
    (home / "libs").symlink_to(kafka_jars())
    start = shlex.join([str(java_bin() / "java"), *_FLAGS])
    classpath = shlex.quote(f"{kafka_jars()}/*") + '"${CLASSPATH:+:$CLASSPATH}"'
    for name, main in _SCRIPTS.items():
        script = home / "bin" / name
        script.write_text(f'#!/bin/sh\nexec {start} -cp {classpath} {main} "$@"\n')
        script.chmod(0o755)
