"""`make compat` must not pass for a test that never ran, nor run one that leaves the machine."""

import pytest

from compat import franz_go, librdkafka
from compat.case import Case, State
from compat.report import Comparison, render
from compat.results import Result, Results

PASSED, FAILED, SKIPPED = State


@pytest.mark.parametrize(
    ("carril", "kafka", "is_fault"),
    [
        (PASSED, None, False),
        (FAILED, FAILED, False),
        (SKIPPED, SKIPPED, False),
        (FAILED, PASSED, True),
        (SKIPPED, PASSED, True),
        (FAILED, None, True),
        (None, FAILED, True),
    ],
)
def test_only_kafka_s_own_failure_excuses_carril(tmp_path, carril, kafka, is_fault):
    case = Case("0001")
    for broker, state in {"carril": carril, "kafka": kafka}.items():
        Results(tmp_path, "suite", 1, broker).record(case, state and Result(state, "", 1.0, 1))

    saved = [Results(tmp_path, "suite", 1, broker) for broker in ("carril", "kafka")]
    comparison = Comparison("suite", 1, [case], *saved)

    assert comparison.faults == ([case] if is_fault else [])
    assert ("FAULT" in render([comparison])) == (is_fault and carril is not None)


@pytest.mark.parametrize(
    ("status", "subtest", "output", "expected"),
    [
        (0, "", "=== Test 0113_cooperative PASSED ===", PASSED),
        (1, "", "=== Test 0113_cooperative PASSED ===", FAILED),
        (0, "", "=== ALL TESTS PASSED ===", FAILED),
        (0, "", "WARN: SKIPPING TEST: needs TLS", SKIPPED),
        (0, "n_wildcard", "[ n_wildcard:1894: PASS (9.10s) ]", PASSED),
        (0, "n_wildcard", "[ n_wildcard:1894: SKIP: needs TLS ]", SKIPPED),
        (0, "misspelt", "=== Test 0113_cooperative PASSED ===", FAILED),
    ],
)
def test_librdkafka_passes_only_what_it_ran(status, subtest, output, expected):
    assert librdkafka.judge(status, output, subtest).state is expected


@pytest.mark.parametrize(
    ("status", "output", "expected"),
    [
        (0, "--- PASS: TestPing (0.1s)", PASSED),
        (2, "panic: runtime error", FAILED),
        (0, "testing: warning: no tests to run\nPASS", FAILED),
        (0, "--- PASS: TestPing (0.1s)\n    --- SKIP: TestPing/848 (0.0s)", SKIPPED),
    ],
)
def test_franz_go_passes_only_what_it_ran(status, output, expected):
    assert franz_go.judge(status, output, "TestPing").state is expected


def test_the_cases_that_aim_elsewhere_are_not_listed():
    names = [case.name for case in librdkafka.Librdkafka("classic").cases]

    assert [name for name in names if name.startswith(("0019", "0126"))] == [
        "0019:do_test_list_groups"
    ]
