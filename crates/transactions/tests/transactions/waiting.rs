//! Requests that arrive while the last transaction's markers are being written.

use carril_transactions::Dialect::V2;
use carril_transactions::{AddPartitions, MAX_WAIT, MAX_WAITING, State};
use carril_wire::{ErrorCode, Producer};

use crate::stage::*;

fn ending() -> (Stage, Producer) {
    let (mut stage, producer) = Stage::with_transaction();
    let next = stage.call(commit(producer, V2)).unwrap();
    (stage, next)
}

#[test]
fn the_next_transaction_begins_as_soon_as_the_markers_are_written() {
    let (mut stage, producer) = ending();
    let (adding, written) = (stage.send(add(producer, &[orders(1)])), stage.log.len());
    assert_eq!(stage.answer::<AddPartitions>(adding), None);

    stage.write_markers();

    assert_eq!(stage.answer::<AddPartitions>(adding), Some(Ok(())));
    assert_eq!(stage.log.len(), written + 1);
    stage.fail_over();
    assert_eq!(stage.describe().unwrap().partitions, [("orders".into(), vec![1])].into());
}

#[test]
fn a_request_that_has_waited_too_long_is_sent_away_and_has_no_effect() {
    let (mut stage, producer) = ending();
    let adding = stage.send(add(producer, &[orders(1)]));

    stage.pass(MAX_WAIT);
    stage.write_markers();

    assert_eq!(stage.answer::<AddPartitions>(adding), Some(Err(ErrorCode::ConcurrentTransactions)));
    assert_eq!(stage.state(), State::CompleteCommit);
}

#[test]
fn only_so_many_requests_wait() {
    let (mut stage, producer) = ending();
    let tickets: Vec<_> = (0..MAX_WAITING).map(|_| stage.send(add(producer, &[]))).collect();

    assert_eq!(stage.call(add(producer, &[])), Err(ErrorCode::ConcurrentTransactions));

    stage.write_markers();
    assert!(tickets.into_iter().all(|it| stage.answer::<AddPartitions>(it) == Some(Ok(()))));
}
