"""The checker of transactions finds each kind of anomaly, and allows what Kafka allows."""

from dataclasses import replace

from harness.batch import Producer, Record, batch, read_batches
from harness.committed import committed_records, table_of
from harness.history import NO_COMMIT, Kind, Read, Result, Value, Write
from harness.transaction_history import Ends, History, Position, Remains, Transaction, check

COMMITTED, ABORTED, UNKNOWN = Result.ACKNOWLEDGED, Result.REFUSED, Result.UNKNOWN


def value(number, partition):
    return Value("p", 2 * number + partition)


def transaction(number, result, **changes):
    """It writes one record to each of two partitions."""
    writes = [Write(partition, value(number, partition)) for partition in (0, 1)]
    changes = {key.encode(): to for key, to in changes.items()}
    return Transaction("g", number, writes, changes, result)


def ledger(*numbers):
    """With these transactions whole, each at the offset of its number."""
    return {partition: {n: value(n, partition) for n in numbers} for partition in (0, 1)}


def found(transactions, ledger, reads=(), positions=(), **remains):
    history = History(transactions, list(reads), list(positions))
    return {anomaly.kind for anomaly in check(history, Remains(ledger, **remains))}


def in_table(transactions, committed, table):
    return found(transactions, ledger(*committed), tables={"node 1": table})


def test_a_clean_history_has_no_anomaly():
    transactions = [transaction(0, COMMITTED, k=b"0"), transaction(1, ABORTED, k=b"1")]
    assert not found(
        transactions,
        ledger(0),
        reads=[Read("r", 0, 0, value(0, 0))],
        positions=[Position("g", 0, 0), Position("g", 1, 0)],
        tables={"node 1": {b"k": b"0"}},
        ends={("t", 0): Ends(4, 4)},
    )


def test_a_committed_transaction_must_be_there_and_an_aborted_one_not():
    assert found([transaction(0, COMMITTED)], ledger()) == {Kind.LOST}
    assert found([transaction(0, ABORTED)], ledger(0)) == {Kind.NEVER_WRITTEN}


def test_an_aborted_record_may_have_been_given_an_offset():
    aborted = transaction(0, ABORTED)
    aborted.writes[0] = replace(aborted.writes[0], result=Result.ACKNOWLEDGED, offset=0)
    assert not found([aborted], ledger())


def test_a_commit_with_an_unknown_result_may_hold_or_not():
    assert not found([transaction(0, UNKNOWN)], ledger(0))
    assert not found([transaction(0, UNKNOWN)], ledger())


def test_a_read_of_an_aborted_record_is_found():
    reads = [Read("r", 0, 0, value(0, 0))]
    assert found([transaction(0, ABORTED)], ledger(), reads) == {Kind.ABORTED_READ}
    assert found([transaction(0, UNKNOWN)], ledger(), reads) == {Kind.LOST}


def test_a_reader_passes_over_aborted_records_but_not_over_committed_ones():
    reads = [Read("r", 0, number, value(number, 0)) for number in (0, 2)]
    first, last = transaction(0, COMMITTED), transaction(2, COMMITTED)
    assert not found([first, transaction(1, ABORTED), last], ledger(0, 2), reads)
    assert found([first, transaction(1, COMMITTED), last], ledger(0, 1, 2), reads) == {Kind.SKIPPED}


def test_half_a_transaction_is_found_even_if_its_result_is_unknown():
    half = {**ledger(0), 1: {}}
    assert found([transaction(0, UNKNOWN)], half) == {Kind.HALF_TRANSACTION}


def test_offsets_are_committed_with_their_records_and_not_without():
    transactions = [transaction(0, UNKNOWN)]
    with_offset, without = [Position("g", 0, 0)], [Position("g", 0, NO_COMMIT)]
    assert not found(transactions, ledger(0), positions=with_offset)
    assert not found(transactions, ledger(), positions=without)
    assert found(transactions, ledger(0), positions=without) == {Kind.OFFSETS_APART}
    assert found(transactions, ledger(), positions=with_offset) == {Kind.OFFSETS_APART}


def test_a_stable_offset_that_stays_behind_the_watermark_is_a_hung_transaction():
    assert found([], ledger(), ends={("t", 0): Ends(3, 4)}) == {Kind.HUNG_TRANSACTION}


def test_a_deleted_key_on_one_replica_is_found():
    transactions = [transaction(0, COMMITTED, k=b"0"), transaction(1, COMMITTED, k=None)]
    tables = {"node 1": {}, "node 2": {b"k": b"0"}}
    assert found(transactions, ledger(0, 1), tables=tables) == {Kind.DELETED_KEY_RETURNED}


def test_a_key_must_have_its_last_committed_value():
    transactions = [
        transaction(0, COMMITTED, k=b"old"),
        transaction(1, COMMITTED, k=b"new"),
        transaction(2, ABORTED, k=b"aborted", other=b"aborted"),
    ]
    assert not in_table(transactions, [0, 1], {b"k": b"new"})
    for wrong in [{}, {b"k": b"old"}, {b"k": b"aborted"}, {b"k": b"new", b"other": b"aborted"}]:
        assert in_table(transactions, [0, 1], wrong) == {Kind.WRONG_VALUE}


def test_the_table_follows_the_ledger_where_a_result_is_unknown():
    transactions = [transaction(0, UNKNOWN, k=b"0")]
    assert not in_table(transactions, [0], {b"k": b"0"})
    assert in_table(transactions, [], {b"k": b"0"}) == {Kind.WRONG_VALUE}


def test_markers_decide_which_of_interleaved_records_count():
    def data(producer, key, value):
        return replace(
            batch(Record(value, key), producer=Producer(producer, 0, 0)), attributes=0x10
        )

    def marker(producer, kind):
        return replace(data(producer, bytes([0, 0, 0, kind]), bytes(6)), attributes=0x30)

    log = [
        *(data(1, b"kept", b"1"), data(2, b"kept", b"aborted"), data(1, b"gone", b"1")),
        *(marker(2, 0), marker(1, 1)),
        *(data(2, b"gone", None), marker(2, 1), data(1, b"open", b"1")),
    ]
    stored = b"".join(offset.to_bytes(8) + bytes(each)[8:] for offset, each in enumerate(log))

    assert table_of(committed_records(read_batches(stored))) == {b"kept": b"1"}
