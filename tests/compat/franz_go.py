"""The tests of franz-go's package kgo that use a broker."""

import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path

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
from harness.paths import printed_path

_QUICK = """848RegexBrokerResolves AddRemovePartitions Client_Produce Client_ProduceLargeMessages
    ConsumeMaxDecompressBatchBytes ConsumeRegex ConsumeTopicRetrieval ConsumeTopicRetrieval_Many
    DirectPartitionPurge GroupSimple HookPollStart Issue325 Issue337 Issue434 Issue523 Issue648
    Issue769 Issue810 Issue831 Issue865 Issue1034 IssueFetchLargerThanBrokerMaxReadBytes
    IssueProduceBrokerTooOldFailsRecords IssueProduceSyncManualPartitionNegativeDoesNotPanic
    PauseIssue489 PauseIssueOct2023 Ping Pooling UnknownGroupOffsetFetchPinned"""
_CASES = [
    # Whole, because filtering their subtests can deadlock them.
    Case("TestGroupETL", seconds=900),
    Case("TestTxnEtl", seconds=900),
    *(Case(f"Test{name}") for name in _QUICK.split()),
    Case("TestSCRAMAuth", scenario=Scenario.SASL),
    Case("TestSCRAMAuthBadCredentials", scenario=Scenario.SASL),
]
# It skips KIP-848 unless an earlier test has asked the broker for its versions.
_PRELUDES = {"TestGroupSimple": ["TestClient_Produce"]}


class FranzGo:
    name = "franz-go"
    cases: Sequence[Case] = _CASES

    def install(self) -> None:
        _home()

    def run(self, case: Case, target: Target, log: Path) -> Verdict:
        env = {
            "KGO_SEEDS": ",".join(target.plain),
            "KGO_TEST_RF": str(len(target.plain)),
            "KGO_TEST_RECORDS": "50000",
            "KGO_TEST_SCRAM_SEEDS": ",".join(target.sasl),
            "KGO_TEST_SCRAM": f"{USER}:{PASSWORD}",
        }
        tests = "|".join([case.name, *_PRELUDES.get(case.name, [])])
        command = ["./suite.test", "-test.v", "-test.skip=Share", f"-test.run=^({tests})$"]
        status = run_logged(command, _home(), env, log, case.seconds)
        return judge(status, log.read_text(errors="replace"), case.name)


def judge(status: int, output: str, test: str) -> Verdict:
    """Subtests skip themselves when a broker lacks an API, and their test still passes."""
    if status != 0:
        failed = re.findall(r"--- FAIL: (\S+)", output)
        return Verdict(State.FAILED, " ".join(failed) or f"exit {status}")
    if skipped := re.findall(r"--- SKIP: (\S+)", output):
        return Verdict(State.SKIPPED, " ".join(skipped))
    if f"--- PASS: {test} " in output:
        return Verdict(State.PASSED)
    return Verdict(State.FAILED, "no test ran")


@cache
def _home() -> Path:
    return printed_path("compat/install.sh", "franz-go")
