//! Bounds, expiry, and what operators are shown.

use std::sync::Arc;
use std::time::Duration;

use carril_transactions::Dialect::V1;
use carril_transactions::*;
use carril_wire::ErrorCode;

use crate::stage::*;

const SECOND: Duration = Duration::from_secs(1);

fn named(id: impl ToString) -> Init {
    Init { transactional_id: id.to_string(), ..init(None) }
}

#[test]
fn bad_ids_and_timeouts_are_refused_and_change_nothing() {
    let mut stage = Stage::new();
    for id in [String::new(), "x".repeat(MAX_ID_BYTES + 1)] {
        assert_eq!(stage.call(named(id)), Err(ErrorCode::InvalidRequest));
    }
    for timeout in [Duration::ZERO, CONFIG.max_timeout + SECOND] {
        let refused = stage.call(Init { timeout, ..init(None) });
        assert_eq!(refused, Err(ErrorCode::InvalidTransactionTimeout));
    }
    assert!(stage.log.is_empty() && stage.core.deadline().is_none());
}

#[test]
fn without_a_fresh_producer_id_only_known_ids_are_served() {
    let mut stage = Stage::new();
    let producer = stage.call(init(None)).unwrap();
    stage.topics.next_id.set(None);

    assert_eq!(stage.call(named("new")), Err(ErrorCode::CoordinatorLoadInProgress));
    assert_eq!(stage.call(init(None)), Ok(bumped(producer)));
}

#[test]
fn a_full_coordinator_takes_new_ids_once_old_ones_expire() {
    let mut stage = Stage::new();
    (0..CONFIG.max_ids).for_each(|id| _ = stage.call(named(id)).unwrap());
    assert_eq!(stage.call(named("more")), Err(ErrorCode::PolicyViolation));
    stage.pass(SECOND);
    stage.call(named(0)).unwrap();

    stage.pass(CONFIG.id_expiration - SECOND);
    stage.fail_over();

    assert_eq!(stage.call(Count).unwrap().ids, [(State::Empty, 1)].into());
    assert!(stage.call(named("more")).is_ok());
}

#[test]
fn an_id_outlives_its_expiry_while_markers_are_missing() {
    let (mut stage, producer) = Stage::with_transaction();
    stage.call(commit(producer, V1)).unwrap();
    stage.pass(CONFIG.id_expiration * 2);
    assert_eq!(stage.state(), State::PrepareCommit);

    stage.write_markers();
    stage.pass(CONFIG.id_expiration);

    assert_eq!(stage.describe(), Err(ErrorCode::TransactionalIdNotFound));
    assert_eq!(stage.call(add(producer, &[orders(0)])), Err(ErrorCode::InvalidProducerIdMapping));
}

#[test]
fn partitions_are_bounded_per_transaction_and_in_all() {
    let mut stage = Stage::new();
    let first = orders(0);
    let most: Vec<_> = (0..MAX_PARTITIONS_PER_TRANSACTION as i32)
        .map(|index| carril_wire::PartitionId { index, ..first })
        .collect();
    let mut open = |id: usize, lists: &[&[_]]| {
        let producer = stage.call(named(id))?;
        let call = |list| AddPartitions { transactional_id: id.to_string(), ..add(producer, list) };
        lists.iter().try_for_each(|list| stage.call(call(list)))
    };

    assert_eq!(open(0, &[&most, &[orders(-1)]]), Err(ErrorCode::PolicyViolation));
    let full = MAX_OPEN_PARTITIONS / MAX_PARTITIONS_PER_TRANSACTION;
    (1..full).for_each(|id| open(id, &[&most]).unwrap());
    assert_eq!(open(full, &[&[first]]), Err(ErrorCode::PolicyViolation));
}

#[test]
fn transactions_are_listed_by_state_producer_and_age() {
    let (mut stage, _) = Stage::with_transaction();
    let idle = stage.call(named("idle")).unwrap();
    stage.pass(SECOND * 2);
    let census = stage.call(Count).unwrap();
    let mut list = |filter| {
        let listed: Vec<Listing> = stage.call::<List>(filter).unwrap();
        listed.iter().map(|it| it.transactional_id.to_string()).collect::<Vec<_>>()
    };

    assert_eq!(list(List::default()), ["idle", ID]);
    assert_eq!(list(List { states: Some([State::Ongoing].into()), ..List::default() }), [ID]);
    let producers = Some(Arc::new([idle.id].into()));
    assert_eq!(list(List { producers, ..List::default() }), ["idle"]);
    assert_eq!(list(List { longer_than: Some(SECOND), ..List::default() }), [ID]);
    assert!(list(List { longer_than: Some(SECOND * 2), ..List::default() }).is_empty());
    assert_eq!((census.open(), census.oldest), (1, Some(SECOND * 2)));
}
