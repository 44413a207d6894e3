"""librdkafka's tests that use a broker. docs/compatibility.md says why the others are left out.

A case is a test's number, or NUMBER:FUNCTION for one subtest. Never add 0126, which calls a cloud's
metadata address, or 0019 whole, which connects to a port that no test owns.
"""

import fcntl
import os
import re
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from compat.case import (
    PASSWORD,
    USER,
    Case,
    Scenario,
    State,
    Target,
    Verdict,
    run_logged,
)
from compat.java import java_bin, lay_out_distribution
from harness.paths import printed_path

# Later versions would turn on the tests of share groups.
_BROKER_VERSION = "4.1.0"
_COLOURS = re.compile(r"\x1b\[[0-9;]*m")


def _each(names: str, prefix: str = "", **fields: Any) -> list[Case]:
    return [Case(prefix + name, **fields) for name in names.split()]


# The longest come first, so that none runs on by itself at the end.
_CASES = [
    *_each("0045 0077 0084 0089 0102", seconds=600),
    *_each(
        """u_multiple_subscription_changes s_subscribe_when_rebalancing t_max_poll_interval_exceeded
        v_commit_during_rebalance x_incremental_rebalances a_assign_tests b_subscribe_with_cb_test
        c_subscribe_no_cb_test d_change_subscription_add_topic e_change_subscription_remove_topic
        f_assign_call_cooperative g_incremental_assign_call_eager h_delete_topic i_delete_topic_2
        j_delete_topic_no_rb_callback k_add_partition l_unsubscribe m_unsubscribe_2 n_wildcard""",
        "0113:",
        seconds=600,
    ),
    *_each("0098 0103 0101", min_nodes=3, seconds=600),
    *_each(
        """0002 0003 0005 0007 0008 0011 0012 0013 0014 0015 0017 0018 0019:do_test_list_groups
        0020 0021 0022 0026 0029 0030 0031 0033 0034 0035 0036 0038 0039 0041 0042 0044
        0048 0049 0050 0051 0052 0053 0054 0056 0057 0059 0060 0061 0063 0064 0065 0067 0069
        0070 0073 0075 0076 0082 0083 0085 0086 0088 0090 0091 0093 0094 0099 0109 0110
        0112 0114 0115 0118 0119 0122 0123 0125 0129 0130 0132 0137 0140"""
    ),
    *_each(
        """unclean_destroy CreateTopics DeleteTopics CreatePartitions CreateAcls DescribeAcls
        DeleteAcls AlterConfigs IncrementalAlterConfigs DescribeConfigs DescribeConfigs_groups
        DeleteRecords ListConsumerGroups DescribeConsumerGroups DescribeTopics DescribeCluster
        DeleteGroups DeleteConsumerGroupOffsets ListOffsets AlterConsumerGroupOffsets
        ListConsumerGroupOffsets UserScramCredentials""",
        "0081:do_test_",
        seconds=400,
    ),
    *_each("0001 0040 0055 0127", alone=True),
    Case("0045", scenario=Scenario.NO_AUTO_CREATE),
    *_each("0107 0111", min_nodes=3, scenario=Scenario.NO_AUTO_CREATE),
    Case("0135:do_test", scenario=Scenario.SASL),
    *_each("producer txn_producer reauth_failure", "0142:do_test_", scenario=Scenario.SASL),
    Case("0142:do_test_consumer", min_nodes=3, scenario=Scenario.SASL),
    *_each(
        "DescribeTopics DescribeCluster DescribeConsumerGroups_with_authorized_ops",
        "0081:do_test_",
        scenario=Scenario.SASL,
        alone=True,
    ),
]
# The suite itself passes over these with KIP-848.
_CLASSIC_ONLY = {
    "0081:do_test_DescribeConsumerGroups",
    "0084",
    "0113:g_incremental_assign_call_eager",
    "0132",
}


@dataclass(frozen=True)
class Librdkafka:
    # The consumers' `group.protocol`.
    protocol: str

    @property
    def name(self) -> str:
        return f"librdkafka-{self.protocol}"

    @property
    def cases(self) -> Sequence[Case]:
        return [c for c in _CASES if self.protocol == "classic" or c.name not in _CLASSIC_ONLY]

    def install(self) -> None:
        """Also compiles the suite's Java programs, which tests would otherwise race to do."""
        with (_home() / ".built").open() as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (_home() / "tests/java/TransactionProducerCli.class").exists():
                lay_out_distribution(_home() / "kafka")
                make = ["make", "-s", "-C", str(_home() / "tests/java")]
                subprocess.run(make, env=_java_environment(), check=True)

    def run(self, case: Case, target: Target, log: Path) -> Verdict:
        number, _, subtest = case.name.partition(":")
        config = log.with_suffix(".conf")
        config.write_text(_client_config(case, target))
        env = {
            **_java_environment(),
            "BROKERS": ",".join(target.plain),
            "LD_LIBRARY_PATH": "../src:../src-cpp",
            "RDKAFKA_TEST_CONF": str(config),
            "TEST_CONSUMER_GROUP_PROTOCOL": self.protocol,
            # With the flag -V instead, the runner frees its own argument at the end, and crashes.
            "TEST_KAFKA_VERSION": _BROKER_VERSION,
            "TESTS": number,
            "TESTS_SKIP": "0126",
            **({"SUBTESTS": f"{subtest}:"} if subtest else {}),
        }
        scenario = "noautocreate" if case.scenario is Scenario.NO_AUTO_CREATE else "default"
        command = ["./test-runner", "-p5", "-L", "-s", scenario]
        status = run_logged(command, _home() / "tests", env, log, case.seconds)
        output = _COLOURS.sub("", log.read_text(errors="replace"))
        return judge(status, output, subtest)


def judge(status: int, output: str, subtest: str) -> Verdict:
    """The runner also exits with 0 when its filters match nothing."""
    if status != 0:
        failure = re.search(r"### Test .*? failed at (.*?)\(\) at .*\n(.*)", output)
        return Verdict(State.FAILED, ": ".join(failure.groups()) if failure else f"exit {status}")
    if re.search(rf"\[ {subtest}:.*: PASS " if subtest else r"= Test \d\w+ PASSED =", output):
        return Verdict(State.PASSED)
    if skip := re.search(r"(?:SKIPPING TEST|: SKIP): (.*)", output):
        return Verdict(State.SKIPPED, skip[1])
    return Verdict(State.FAILED, "no test ran")


def _client_config(case: Case, target: Target) -> str:
    settings = {"bootstrap.servers": ",".join(target.plain), "test.topic.random": "true"}
    if case.scenario is Scenario.SASL:
        settings |= {
            "bootstrap.servers": ",".join(target.sasl),
            "security.protocol": "SASL_PLAINTEXT",
            "sasl.mechanism": "SCRAM-SHA-256",
            "sasl.username": USER,
            "sasl.password": PASSWORD,
        }
    return "".join(f"{name}={value}\n" for name, value in settings.items())


def _java_environment() -> dict[str, str]:
    return {"KAFKA_PATH": str(_home() / "kafka"), "PATH": f"{java_bin()}:{os.environ['PATH']}"}


@cache
def _home() -> Path:
    return printed_path("compat/install.sh", "librdkafka")
