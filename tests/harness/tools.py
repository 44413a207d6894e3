"""Runs Kafka's command-line tools and the programs in tests/java, all in one JVM."""

import json
import select
import subprocess
from dataclasses import dataclass
from pathlib import Path

from harness.paths import ROOT, printed_path

_TOOLS = {
    "acls": "org.apache.kafka.tools.AclCommand",
    "broker-api-versions": "org.apache.kafka.tools.BrokerApiVersionsCommand",
    "cluster": "org.apache.kafka.tools.ClusterTool",
    "configs": "org.apache.kafka.tools.ConfigCommand",
    "console-consumer": "org.apache.kafka.tools.consumer.ConsoleConsumer",
    "console-producer": "org.apache.kafka.tools.ConsoleProducer",
    "consumer-groups": "org.apache.kafka.tools.consumer.group.ConsumerGroupCommand",
    "delete-records": "org.apache.kafka.tools.DeleteRecordsCommand",
    "dump-log": "org.apache.kafka.tools.DumpLogSegments",
    "get-offsets": "org.apache.kafka.tools.GetOffsetShell",
    "groups": "org.apache.kafka.tools.GroupsCommand",
    "leader-election": "org.apache.kafka.tools.LeaderElectionCommand",
    "log-dirs": "org.apache.kafka.tools.LogDirsCommand",
    "metadata-quorum": "org.apache.kafka.tools.MetadataQuorumCommand",
    "reassign-partitions": "org.apache.kafka.tools.reassign.ReassignPartitionsCommand",
    "topics": "org.apache.kafka.tools.TopicCommand",
    "transactions": "org.apache.kafka.tools.TransactionsCommand",
}
_QUICK_START = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xmx512m"]
_TIMEOUT = 90


@dataclass(frozen=True)
class Outcome:
    status: int
    out: str
    err: str


class KafkaTools:
    """`tool` is the NAME of kafka-NAME.sh, or a class in tests/java. One call at a time."""

    def __init__(self, scratch: Path) -> None:
        self._bin = printed_path("kafka/java-home.sh") / "bin"
        self._classpath = f"{scratch}:{printed_path('kafka/install.sh')}/*"
        self._host: subprocess.Popen[str] | None = None
        sources = map(str, (ROOT / "tests/java").glob("*.java"))
        javac = [str(self._bin / "javac"), *(f"-J{flag}" for flag in _QUICK_START), "-proc:none"]
        subprocess.check_call([*javac, "-cp", self._classpath, "-d", str(scratch), *sources])

    def run(self, tool: str, *args: object, stdin: str = "") -> str:
        """What the tool printed. It must succeed."""
        outcome = self.attempt(tool, *args, stdin=stdin)
        assert outcome.status == 0, f"{tool} {args} failed:\n{outcome.out}\n{outcome.err}"
        return outcome.out

    def attempt(self, tool: str, *args: object, stdin: str = "") -> Outcome:
        host = self._host = self._host or self._start_host()
        assert host.stdout
        call = {"main": _TOOLS.get(tool, tool), "args": list(map(str, args)), "stdin": stdin}
        print(json.dumps(call), file=host.stdin, flush=True)
        answered, _, _ = select.select([host.stdout], [], [], _TIMEOUT)
        if not (answered and (line := host.stdout.readline())):
            self.close()
            raise AssertionError(f"{tool} {args} hung, or took its JVM down")
        return Outcome(**json.loads(line))

    def close(self) -> None:
        if self._host:
            self._host.kill()
            self._host.communicate()
            self._host = None

    def command(self, main: str) -> list[str]:
        """The command line of a class that needs a JVM of its own."""
        java = [str(self._bin / "java"), *_QUICK_START, "--enable-native-access=ALL-UNNAMED"]
        return [
            *java,
            "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
            "-cp",
            self._classpath,
            main,
        ]

    def _start_host(self) -> subprocess.Popen[str]:
        return subprocess.Popen(
            self.command("ToolHost"),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            encoding="utf-8",
        )
