//! New producers, bumps and timeouts.

use std::time::Duration;

use carril_transactions::Dialect::{V1, V2};
use carril_transactions::{Init, State};
use carril_wire::batch::Ending;
use carril_wire::{ErrorCode, Producer, ProducerId};

use crate::stage::*;

const MOMENT: Duration = Duration::from_millis(1);

#[test]
fn a_new_producer_aborts_the_old_ones_transaction_and_fences_it() {
    let (mut stage, zombie) = Stage::with_transaction();

    let starting = stage.send(init(None));

    assert_eq!(
        (stage.decided[0].ending, stage.decided[0].producer),
        (Ending::Abort, bumped(zombie))
    );
    for end in [commit(zombie, V1), commit(zombie, V2), abort(zombie, V1), abort(zombie, V2)] {
        assert_eq!(stage.call(end), Err(ErrorCode::ProducerFenced));
    }
    assert_eq!(stage.answer::<Init>(starting), None);
    stage.write_markers();
    assert_eq!(stage.answer::<Init>(starting), Some(Ok(bumped(bumped(zombie)))));
    assert_eq!(stage.call(verify(zombie, &[orders(0)])), Err(ErrorCode::ProducerFenced));
}

#[test]
fn a_timeout_bumps_the_epoch_in_the_record_that_aborts() {
    for dialect in [V1, V2] {
        let (mut stage, producer) = Stage::with_transaction();
        stage.pass(TIMEOUT - MOMENT);
        stage.call(add(producer, &[orders(1)])).unwrap();
        stage.fail_over();
        let written = stage.log.len();

        stage.pass(MOMENT);

        assert_eq!((stage.state(), stage.log.len()), (State::PrepareAbort, written + 1));
        for event in [Stage::fail_over, Stage::write_markers, Stage::fail_over] {
            event(&mut stage);
            assert_eq!(stage.call(commit(producer, dialect)), Err(ErrorCode::ProducerFenced));
            assert_eq!(stage.call(add(producer, &[orders(0)])), Err(ErrorCode::ProducerFenced));
        }
    }
}

#[test]
fn a_producer_that_timed_out_can_go_on_in_the_next_epoch() {
    let (mut stage, producer) = Stage::with_transaction();
    stage.pass(TIMEOUT);
    stage.write_markers();

    assert_eq!(stage.call(abort(producer, V2)), Ok(bumped(producer)));
    assert_eq!(stage.call(init(Some(producer))), Ok(bumped(producer)));
}

#[test]
fn a_repeated_bump_gets_the_same_epoch_until_another_producer_starts() {
    let (mut stage, producer) = Stage::with_transaction();
    let bumping = stage.send(init(Some(producer)));
    stage.write_markers();
    assert_eq!(stage.answer::<Init>(bumping), Some(Ok(bumped(producer))));

    stage.fail_over();
    assert_eq!(stage.call(init(Some(producer))), Ok(bumped(producer)));

    stage.call(init(None)).unwrap();
    for zombie in [producer, bumped(producer)] {
        assert_eq!(stage.call(init(Some(zombie))), Err(ErrorCode::ProducerFenced));
    }
}

#[test]
fn a_zombies_bump_leaves_its_successors_transaction_alone() {
    let mut stage = Stage::new();
    let [zombie, successor] = [(); 2].map(|()| stage.call(init(None)).unwrap());
    stage.call(add(successor, &[orders(0)])).unwrap();

    assert_eq!(stage.call(init(Some(zombie))), Err(ErrorCode::ProducerFenced));
    assert_eq!(stage.state(), State::Ongoing);
}

#[test]
fn a_stranger_has_no_part_in_the_transaction() {
    let (mut stage, producer) = Stage::with_transaction();
    let stranger = Producer { id: ProducerId(99), ..producer };

    assert_eq!(stage.call(commit(stranger, V1)), Err(ErrorCode::InvalidProducerIdMapping));
    assert_eq!(stage.call(add(stranger, &[orders(1)])), Err(ErrorCode::InvalidProducerIdMapping));
    assert_eq!(stage.call(init(Some(stranger))), Err(ErrorCode::ProducerFenced));
    assert_eq!(stage.call(commit(bumped(producer), V2)), Err(ErrorCode::ProducerFenced));
    assert_eq!(stage.state(), State::Ongoing);
}

#[test]
fn the_epoch_that_fences_the_last_is_given_to_nobody() {
    let mut stage = Stage::new();
    let last = (0..i16::MAX).fold(None, |current, _| stage.call(init(current)).ok()).unwrap();
    stage.log.clear();
    stage.call(add(last, &[orders(0)])).unwrap();
    stage.pass(TIMEOUT);
    stage.write_markers();

    assert_eq!(stage.call(add(bumped(last), &[orders(0)])), Err(ErrorCode::ProducerFenced));
    assert_eq!(stage.call(abort(last, V2)), Err(ErrorCode::ProducerFenced));
    let next = stage.call(init(Some(last))).unwrap();

    assert!(next.id != last.id && next.epoch == 0);
    stage.fail_over();
    assert_eq!(stage.call(init(Some(last))), Ok(next));
}
