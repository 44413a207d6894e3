"""The history checker finds each kind of anomaly, and objects to nothing that Kafka allows."""

from harness.history import (
    NO_COMMIT,
    Commit,
    History,
    Kind,
    Lookup,
    Read,
    Result,
    Value,
    Write,
    check,
)

A, B, C = (Value("p", number) for number in range(3))
OTHER = Value("q", 0)


def acknowledged(*values):
    return [Write(0, value, Result.ACKNOWLEDGED, offset) for offset, value in enumerate(values)]


def unknown(*values):
    return [Write(0, value) for value in values]


def reads(tenure, *offsets):
    return [Read(tenure, 0, offset, [A, B, C][offset]) for offset in offsets]


def found(log, **history):
    return {anomaly.kind for anomaly in check(History(**history), {0: dict(enumerate(log))})}


def after_commits(commits, offset, began=10, ended=11):
    return found([], commits=commits, lookups=[Lookup(0, offset, began, ended)])


def test_a_clean_history_has_no_anomaly():
    assert not found([A, B, C], writes=acknowledged(A, B, C), reads=reads("r", 0, 1, 2))


def test_an_acknowledged_write_that_is_gone_is_lost():
    assert found([A], writes=acknowledged(A, B)) == {Kind.LOST}


def test_a_write_acknowledged_without_an_offset_can_be_lost_too():
    assert found([], writes=[Write(0, A, Result.ACKNOWLEDGED)]) == {Kind.LOST}


def test_a_record_that_was_read_and_is_gone_is_lost_even_if_never_acknowledged():
    assert found([A], writes=unknown(A, B), reads=reads("r", 0, 1)) == {Kind.LOST}


def test_a_record_that_moved_to_another_offset_is_found():
    assert found([A], writes=[Write(0, A, Result.ACKNOWLEDGED, 5)]) == {Kind.LOST}


def test_a_write_with_an_unknown_result_may_be_there_or_not():
    assert not found([A, C], writes=unknown(A, B, C))


def test_a_refused_or_unsent_record_must_not_be_there():
    assert found([A], writes=[Write(0, A, Result.REFUSED)]) == {Kind.NEVER_WRITTEN}
    assert found([A], writes=[Write(1, A)]) == {Kind.NEVER_WRITTEN}


def test_an_idempotent_write_that_is_stored_twice_is_a_duplicate():
    assert found([A, B, A], writes=acknowledged(A, B)) == {Kind.DUPLICATED}


def test_a_producers_records_must_keep_their_order():
    assert found([A, C, B], writes=unknown(A, B, C)) == {Kind.REORDERED}


def test_producers_may_interleave():
    assert not found([A, B, OTHER, C], writes=acknowledged(A, B, OTHER, C))


def test_without_idempotence_retries_may_double_and_reorder():
    assert not found([B, A, B], writes=unknown(A, B), without_idempotence={"p"})


def test_two_acknowledgements_of_one_offset_are_found():
    writes = [*acknowledged(A), *acknowledged(OTHER)]
    assert found([A, OTHER], writes=writes) == {Kind.TWO_AT_ONE_OFFSET}


def test_a_read_that_disagrees_with_the_log_is_found():
    kinds = found([OTHER, A], writes=unknown(A, OTHER), reads=reads("r", 0))
    assert kinds == {Kind.TWO_AT_ONE_OFFSET}


def test_a_consumer_may_rewind_only_after_a_rebalance():
    writes = acknowledged(A, B, C)
    assert not found([A, B, C], writes=writes, reads=reads("r/1", 0, 1) + reads("r/2", 0, 1, 2))
    assert found([A, B, C], writes=writes, reads=reads("r/1", 0, 1, 0)) == {Kind.REORDERED}


def test_a_consumer_must_not_skip_a_record_even_if_another_read_it():
    seen = reads("r", 0, 2) + reads("s", 1)
    assert found([A, B, C], writes=acknowledged(A, B, C), reads=seen) == {Kind.SKIPPED}


def test_a_group_must_not_skip_a_record_between_two_members():
    seen = reads("r", 0) + reads("s", 2)
    assert found([A, B, C], writes=acknowledged(A, B, C), reads=seen) == {Kind.SKIPPED}


def test_a_lookup_must_give_the_latest_acknowledged_commit():
    commits = [Commit(0, 5, 1, 2), Commit(0, 9, 3, 4)]
    assert not after_commits(commits, 9)
    for stale in (5, NO_COMMIT, 7):
        assert after_commits(commits, stale) == {Kind.LOST_COMMIT}


def test_a_commit_with_an_unknown_result_may_hold_or_not():
    commits = [Commit(0, 5, 1, 2), Commit(0, 9, 3)]
    assert not after_commits(commits, 5)
    assert not after_commits(commits, 9)


def test_the_first_copy_of_a_slow_commit_may_arrive_after_a_later_commit():
    commits = [Commit(0, 5, 1, 4), Commit(0, 9, 5, 6)]
    assert not after_commits(commits, 5)
    assert not after_commits(commits, 9)
    assert after_commits(commits, NO_COMMIT) == {Kind.LOST_COMMIT}


def test_a_lookup_may_miss_a_commit_that_overlaps_it_but_not_foresee_one():
    commits = [Commit(0, 5, 9, 12), Commit(0, 9, 13, 14)]
    assert not after_commits(commits, NO_COMMIT)
    assert not after_commits(commits, 5)
    assert after_commits(commits, 9) == {Kind.LOST_COMMIT}


def test_a_later_commit_may_go_backwards():
    assert not after_commits([Commit(0, 9, 1, 2), Commit(0, 5, 3, 4)], 5)
