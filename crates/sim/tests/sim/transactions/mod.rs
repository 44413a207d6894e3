//! What passes between a transaction's coordinator and its partitions.

mod till;

use carril_broker::Acks;
use carril_controller::{DeleteTopic, Reassign};
use carril_transactions::Dialect::{V1, V2};
use carril_transactions::State;
use carril_wire::ErrorCode;
use carril_wire::batch::Ending::{Abort, Commit};
use tokio::time::{Instant, sleep};

use crate::stage::*;
use till::Till;

const UNSTABLE: Result<Option<i64>, ErrorCode> = Err(ErrorCode::UnstableOffsetCommit);

#[test]
fn transactions_follow_one_another_without_a_refusal_or_a_pause() {
    for dialect in [V1, V2] {
        scenario(async |cluster| {
            let mut till = Till::open(cluster, dialect).await;
            let began = Instant::now();
            for (round, ending) in (0..).zip([Commit, Commit, Abort]) {
                till.begin(if dialect == V1 { round } else { 0 }, round.into()).await;
                till.end(ending).await;
            }
            assert!(began.elapsed() < MOMENT * 5, "{:?}", began.elapsed());
            till.reaches(State::CompleteAbort).await;
            assert_eq!(
                till.log().await,
                [Commit, Commit, Abort].map(|it| [None, Some(it)]).concat()
            );
            assert_eq!(till.stable_offset().await, Ok(Some(1)));
        });
    }
}

#[test]
fn no_marker_leaves_before_its_decision_is_committed() {
    scenario(async |cluster| {
        let till = Till::open(cluster, V2).await;
        till.begin(0, 7).await;
        cluster.network.cut(&between(A, B));
        let (commit, broker) = (till.ending(Commit), till.stage.broker(A));
        let committing = tokio::spawn(async move { broker.transaction(commit).await });
        sleep(MOMENT * 5).await;
        assert_eq!((till.log().await, committing.is_finished()), (vec![None], false));

        cluster.network.heal(&between(A, B));
        till.reaches(State::CompleteCommit).await;
        assert_eq!(till.log().await, [None, Some(Commit)]);
    });
}

#[test]
fn the_next_coordinator_writes_the_markers_that_the_last_could_not() {
    scenario(async |cluster| {
        let mut till = Till::open(cluster, V2).await;
        till.begin(0, 7).await;
        cluster.network.cut(&between(A, C));
        till.end(Commit).await;
        cluster.machine(A).kill();

        till.reaches(State::CompleteCommit).await;
        assert_eq!(till.log().await, [None, Some(Commit)]);
        assert_eq!(till.stable_offset().await, Ok(Some(7)));
    });
}

#[test]
fn a_coordinator_that_was_replaced_unawares_neither_confirms_nor_denies_an_ending() {
    for ending in [Commit, Abort] {
        scenario(async |cluster| {
            let mut till = Till::open(cluster, V1).await;
            till.begin(0, 0).await;
            till.end(Commit).await;
            till.reaches(State::CompleteCommit).await;
            for node in [B, C, CONTROLLER] {
                cluster.network.cut(&between(A, node));
            }
            sleep(LONG).await;
            till.stage.broker(B).transaction(till.adding()).await.unwrap();

            let answer = till.stage.broker(A).transaction(till.ending(ending)).await;

            assert_eq!(answer.map_err(|refusal| refusal.code), Err(ErrorCode::NotCoordinator));
        });
    }
}

#[test]
fn a_group_coordinator_that_was_replaced_unawares_names_no_stable_offset() {
    scenario(async |cluster| {
        let till = Till::open(cluster, V1).await;
        let (topic, target) = (carril_metadata::OFFSETS_TOPIC.into(), Some(vec![C, A, B]));
        let grow = Reassign { topic, index: 0, target, allow_replication_factor_change: true };
        cluster.admin(grow).await.unwrap();
        cluster.converge().await;
        sleep(LONG).await;
        assert_eq!(till.stable_offset().await, Ok(None));
        for node in [A, B, CONTROLLER] {
            cluster.network.cut(&between(C, node));
        }
        sleep(LONG).await;

        assert_eq!(till.stable_offset().await, Err(ErrorCode::NotCoordinator));
    });
}

#[test]
fn markers_and_pending_offsets_outlast_a_leader_that_is_down() {
    scenario(async |cluster| {
        let mut till = Till::open(cluster, V1).await;
        for (sequence, ending) in (0..).zip([Commit, Abort]) {
            till.begin(sequence, sequence.into()).await;
            cluster.machine(C).kill();
            till.end(ending).await;
            sleep(LONG).await;
            cluster.machine(C).start();
            till.stage.reaches(C, &[C]).await;
            till.reaches([State::CompleteAbort, State::CompleteCommit][ending as usize]).await;
            assert_eq!(till.stable_offset().await, Ok(Some(0)));
        }
    });
}

#[test]
fn a_write_needs_its_coordinators_word() {
    scenario(async |cluster| {
        let till = Till::open(cluster, V1).await;
        assert_eq!(till.enlist(0).await, Err(ErrorCode::TransactionAbortable));
        assert_eq!(till.write(0, None).await, Err(ErrorCode::InvalidTxnState));
        assert_eq!(till.commit_offset(7).await, Err(ErrorCode::TransactionAbortable));
        assert_eq!((till.log().await, till.stable_offset().await), (vec![], Ok(None)));
    });
}

#[test]
fn a_write_that_a_marker_has_overtaken_is_refused() {
    for (dialect, code) in [(V1, ErrorCode::InvalidTxnState), (V2, ErrorCode::InvalidProducerEpoch)]
    {
        scenario(async |cluster| {
            let till = Till::open(cluster, dialect).await;
            till.add_both().await;
            let permit = till.enlist(0).await.unwrap();
            till.stage.broker(A).transaction(till.ending(Abort)).await.unwrap();
            till.reaches(State::CompleteAbort).await;

            assert_eq!(till.write(0, permit).await, Err(code));
        });
    }
}

#[test]
fn a_first_batch_that_was_refused_is_not_overtaken_by_the_second() {
    scenario(async |cluster| {
        let till = Till::open(cluster, V1).await;
        till.enlist(0).await.unwrap_err();
        till.add_both().await;

        let permit = till.enlist(1).await.unwrap();

        assert_eq!(till.write(1, permit).await, Err(ErrorCode::OutOfOrderSequenceNumber));
    });
}

#[test]
fn a_write_that_a_marker_has_overtaken_is_refused_once_its_producer_is_forgotten() {
    scenario(async |cluster| {
        cluster.machine(C).set("producer.id.expiration.ms", 1);
        let till = Till::open(cluster, V2).await;
        let permit = till.enlist(0).await.unwrap();
        till.stage.broker(A).transaction(till.ending(Abort)).await.unwrap();
        till.reaches(State::CompleteAbort).await;
        till.stage.fill(C, Acks::All, 1).await;
        assert_eq!(till.stage.replica(C).producers(), Ok(vec![]));

        assert_eq!(till.write(0, permit).await, Err(ErrorCode::InvalidProducerEpoch));
    });
}

#[test]
fn a_first_batch_that_went_to_another_leader_is_not_overtaken_by_the_second() {
    scenario(async |cluster| {
        let till = Till::open(cluster, V2).await;
        let write = async |sequence| till.write(sequence, till.enlist(sequence).await?).await;

        let outcomes = [write(1).await, write(0).await, write(1).await];

        assert_eq!(outcomes, [Err(ErrorCode::OutOfOrderSequenceNumber), Ok(()), Ok(())]);
    });
}

#[test]
fn a_delayed_copy_of_a_marker_does_not_end_the_next_transaction() {
    scenario(async |cluster| {
        let mut till = Till::open(cluster, V1).await;
        till.begin(0, 0).await;
        till.end(Commit).await;
        till.begin(1, 1).await;
        let stranding = cluster.network.strand((A, C), MOMENT * 3, LONG / 2);
        tokio::join!(biased; stranding, till.end(Commit));
        till.reaches(State::CompleteCommit).await;
        till.begin(2, 2).await;

        sleep(LONG).await;

        assert_eq!(till.log().await, [None, Some(Commit), None, Some(Commit), None]);
        assert_eq!(till.stable_offset().await, UNSTABLE);
    });
}

#[test]
fn offsets_that_come_just_after_an_operators_abort_cost_the_group_nothing() {
    scenario(async |cluster| {
        let till = Till::open(cluster, V1).await;
        till.begin(0, 7).await;
        let broker = till.stage.broker(C);
        let aborting = broker.abort_transaction(till.offsets_partition(), till.producer, 0);

        let outcomes = tokio::join!(biased; aborting, till.commit_offset(8));

        assert_eq!(outcomes, (Ok(()), Err(ErrorCode::InvalidTxnState)));
        assert_eq!(till.stable_offset().await, Ok(None));
    });
}

#[test]
fn an_operators_abort_fences_no_coordinator() {
    scenario(async |cluster| {
        let mut till = Till::open(cluster, V2).await;
        till.begin(0, 7).await;
        let broker = till.stage.broker(C);
        broker.abort_transaction(till.stage.id, till.producer, i32::MAX).await.unwrap();

        till.end(Abort).await;

        till.reaches(State::CompleteAbort).await;
        assert_eq!(till.log().await, [None, Some(Abort), Some(Abort)]);
    });
}

#[test]
fn a_deleted_topic_holds_no_transaction_up() {
    scenario(async |cluster| {
        let mut till = Till::open(cluster, V2).await;
        till.begin(0, 7).await;
        cluster.admin(DeleteTopic::Name(TOPIC.into())).await.unwrap();

        till.end(Commit).await;

        till.reaches(State::CompleteCommit).await;
    });
}

#[test]
fn an_uncommitted_marker_decides_nothing() {
    scenario(async |cluster| {
        let mut till = Till::open(cluster, V1).await;
        let target = Some(vec![C, CONTROLLER]);
        let grow = Reassign {
            topic: TOPIC.into(),
            index: 0,
            target,
            allow_replication_factor_change: true,
        };
        till.stage.admin(grow).await.unwrap();
        till.stage.reaches(C, &[C, CONTROLLER]).await;
        till.begin(0, 1).await;
        sleep(MOMENT).await;
        till.stage.network.cut(&between(C, CONTROLLER));
        till.end(Commit).await;
        sleep(MOMENT).await;
        let stats = till.stage.replica(C).stats();
        assert_eq!([stats.stable.0, stats.watermark.0, stats.end.0], [0, 1, 2]);
    });
}
