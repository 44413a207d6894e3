//! Commits and aborts that clients ask for.

use carril_transactions::Dialect::{V1, V2};
use carril_transactions::{Decided, State};
use carril_wire::batch::Ending;
use carril_wire::{ErrorCode, PartitionId, Producer};

use crate::stage::*;

#[test]
fn an_old_clients_commit_keeps_its_epoch() {
    let (mut stage, producer) = Stage::with_transaction();
    stage.call(add(producer, &[orders(2), orders(0)])).unwrap();
    assert_eq!(stage.describe().unwrap().partitions, [("orders".into(), vec![0, 2])].into());

    assert_eq!(stage.call(commit(producer, V1)), Ok(producer));

    let (ending, partitions) = (Ending::Commit, vec![orders(0), orders(2)]);
    let transactional_id = ID.into();
    assert_eq!(
        stage.decided,
        [Decided { transactional_id, producer, ending, is_bumped: false, partitions }]
    );
    assert_eq!(stage.state(), State::PrepareCommit);
    stage.write_markers();
    assert_eq!(stage.state(), State::CompleteCommit);
}

#[test]
fn a_late_write_cannot_join_a_new_clients_next_transaction() {
    let (mut stage, producer) = Stage::with_transaction();

    assert_eq!(stage.call(abort(producer, V2)), Ok(bumped(producer)));

    assert_eq!((stage.decided[0].producer, stage.decided[0].is_bumped), (bumped(producer), true));
    stage.write_markers();
    assert_eq!(stage.call(add(producer, &[orders(0)])), Err(ErrorCode::ProducerFenced));
}

#[test]
fn only_the_partitions_of_the_ongoing_transaction_are_verified() {
    let (mut stage, producer) = Stage::with_transaction();
    assert_eq!(stage.call(verify(producer, &[orders(1), orders(0)])), Ok(vec![false, true]));

    stage.call(abort(producer, V1)).unwrap();
    let late = stage.send(verify(producer, &[orders(0)]));
    stage.write_markers();

    assert_eq!(stage.answer::<carril_transactions::Verify>(late), Some(Ok(vec![false])));
}

#[test]
fn a_repeated_end_gets_the_same_outcome_and_changes_nothing() {
    for (dialect, [end, opposite]) in
        [V1, V2].into_iter().flat_map(|it| [(it, [commit, abort]), (it, [abort, commit])])
    {
        let (mut stage, producer) = Stage::with_transaction();
        let next = stage.call(end(producer, dialect)).unwrap();
        for event in [|_: &mut _| (), Stage::fail_over, Stage::write_markers, Stage::fail_over] {
            event(&mut stage);
            let written = stage.log.len();
            assert_eq!(stage.call(end(producer, dialect)), Ok(next));
            assert_eq!(stage.call(opposite(producer, dialect)), Err(ErrorCode::InvalidTxnState));
            assert_eq!(stage.log.len(), written);
        }
    }
}

#[test]
fn without_a_transaction_only_a_new_client_may_abort() {
    let mut stage = Stage::new();
    let producer = stage.call(init(None)).unwrap();
    for end in [commit(producer, V1), abort(producer, V1), commit(producer, V2)] {
        assert_eq!(stage.call(end), Err(ErrorCode::InvalidTxnState));
    }

    assert_eq!(stage.call(abort(producer, V2)), Ok(bumped(producer)));
    assert_eq!(stage.call(abort(bumped(producer), V2)), Ok(bumped(bumped(producer))));
    assert_eq!((stage.state(), stage.decided.len()), (State::CompleteAbort, 0));
}

#[test]
fn a_new_coordinator_finishes_what_was_prepared() {
    for dialect in [V1, V2] {
        let (mut stage, producer) = Stage::with_transaction();
        stage.call(commit(producer, dialect)).unwrap();
        let decided = stage.decided.clone();

        stage.fail_over();
        assert_eq!(stage.decided, decided);

        stage.write_markers();
        stage.fail_over();
        assert_eq!((stage.state(), stage.decided.len()), (State::CompleteCommit, 0));
    }
}

#[test]
fn the_last_epoch_marks_its_transaction_and_the_next_has_a_new_id() {
    let mut stage = Stage::new();
    let last = (0..i16::MAX).map(|_| stage.call(init(None)).unwrap()).fold(None, |_, it| Some(it));
    let last = last.unwrap();
    stage.log.clear();
    stage.call(add(last, &[orders(0)])).unwrap();

    let next = stage.call(commit(last, V2)).unwrap();

    assert!(next.id != last.id && next.epoch == 0);
    stage.fail_over();
    assert_eq!(stage.decided[0].producer, Producer { epoch: i16::MAX, ..last });
    for event in [Stage::write_markers, Stage::fail_over] {
        event(&mut stage);
        assert_eq!(stage.call(commit(last, V2)), Ok(next));
    }
    assert_eq!(stage.call(add(next, &[orders(0)])), Ok(()));
}

#[test]
fn a_deleted_topic_drops_out_and_its_namesake_is_not_in_the_transaction() {
    let (mut stage, producer) = Stage::with_transaction();
    stage.topics.names = [(topic(1), "stock"), (topic(2), "orders")].into();
    let [stock, namesake] = [1, 2].map(|number| PartitionId { topic: topic(number), index: 0 });

    assert_eq!(stage.call(verify(producer, &[namesake])), Ok(vec![false]));
    assert_eq!(stage.call(add(producer, &[orders(1)])), Err(ErrorCode::UnknownTopicOrPartition));
    stage.call(add(producer, &[stock])).unwrap();
    stage.call(commit(producer, V1)).unwrap();
    stage.fail_over();

    assert_eq!(stage.decided[0].partitions, [stock]);
}
