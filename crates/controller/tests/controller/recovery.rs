//! Coming back when every replica has crashed.

use carril_controller::*;
use carril_wire::{EpochEnd, ErrorCode, LeaderEpoch, NodeId, Offset};

use crate::cluster::*;

fn after_power_cut() -> Cluster {
    let mut cluster = Cluster::with_partition(&[1, 2, 3], 2);
    (1..=3).for_each(|id| cluster.restart_after_crash(id));
    cluster.expect("last-known 23");
    cluster
}

/// Each answer is a node, its last epoch and its log end.
fn recover(cluster: &Cluster, answers: &[(i32, i32, i64)]) -> Recover {
    let positions = answers.iter().map(|&(id, epoch, end)| {
        let end = EpochEnd { epoch: LeaderEpoch::from_wire(epoch), end: Offset(end) };
        (NodeId(id), cluster.run(id), vec![end])
    });
    let partition_epoch = cluster.partition().partition_epoch;
    Recover { partition: cluster.id(), partition_epoch, positions: positions.collect() }
}

#[test]
fn a_partition_is_ready_once_every_last_known_replica_is_back() {
    let mut cluster = after_power_cut();
    cluster.fence(&[1, 3]);
    assert_eq!(stranded(&cluster.image), []);
    cluster.unfence(3);
    let (partition, partition_epoch) = (cluster.id(), cluster.partition().partition_epoch);
    assert_eq!(
        stranded(&cluster.image),
        [Stranded { partition, partition_epoch, ask: ids(&[2, 3]) }]
    );
}

#[test]
fn the_most_complete_log_of_all_that_answered_leads() {
    let mut cluster = after_power_cut();
    cluster.accept(recover(&cluster, &[(1, 2, 80), (2, 1, 99), (3, 2, 70), (5, 9, 999)]));
    cluster.expect("leader 1 isr 1 last-known 23");
    assert_eq!(stranded(&cluster.image), []);
}

#[test]
fn a_deposed_leaders_later_epoch_does_not_outrank_committed_records() {
    let ends = |ends: &[(i32, i64)]| -> Vec<_> {
        let end = |&(epoch, end)| EpochEnd { epoch: Some(LeaderEpoch(epoch)), end: Offset(end) };
        ends.iter().map(end).collect()
    };
    for (outsider, expected) in [
        (ends(&[(2, 12), (1, 10)]), "leader 2 isr 2 last-known 3"),
        (ends(&[(2, 17), (1, 15)]), "leader 1 isr 1 last-known 23"),
    ] {
        let mut cluster = after_power_cut();
        let mut call = recover(&cluster, &[(1, 0, 0), (2, 1, 15), (3, 1, 15)]);
        call.positions[0].2 = outsider;
        cluster.accept(call);
        cluster.expect(expected);
    }
}

#[test]
fn an_epoch_that_the_partition_never_had_outranks_nothing() {
    let mut cluster = after_power_cut();
    cluster.accept(recover(&cluster, &[(2, 0, 19), (3, 1 << 20, 12)]));
    cluster.expect("leader 2 isr 2 last-known 3");
}

#[test]
fn a_tie_goes_to_a_last_known_replica() {
    let mut cluster = after_power_cut();
    cluster.accept(recover(&cluster, &[(3, 4, 80), (2, 4, 80), (1, 4, 80)]));
    cluster.expect("leader 2 isr 2 last-known 3");
}

#[test]
fn every_last_known_replica_must_answer_in_its_current_run() {
    let mut cluster = after_power_cut();
    let partial = recover(&cluster, &[(1, 0, 9), (2, 0, 9)]);
    cluster.refuse(partial, ErrorCode::EligibleLeadersNotAvailable);
    let outdated = recover(&cluster, &[(2, 0, 5), (3, 0, 9)]);
    cluster.restart_after_crash(3);
    cluster.refuse(outdated, ErrorCode::EligibleLeadersNotAvailable);
}

#[test]
fn a_failure_voids_the_answers_given_before_it() {
    let mut cluster = after_power_cut();
    let outdated = recover(&cluster, &[(2, 0, 5), (3, 0, 9)]);
    cluster.accept(cluster.failure(3));
    cluster.refuse(outdated, ErrorCode::InvalidUpdateVersion);
}

#[test]
fn an_eligible_replica_is_awaited_rather_than_outvoted() {
    let mut cluster = Cluster::with_partition(&[1, 2], 2);
    cluster.fence(&[2]);
    cluster.restart_after_crash(1);
    assert_eq!(stranded(&cluster.image), []);
    cluster.refuse(recover(&cluster, &[(1, 0, 9)]), ErrorCode::ElectionNotNeeded);
}

#[test]
fn an_empty_disk_cannot_win_by_answering_alone() {
    let mut cluster = Cluster::with_partition(&[1, 2], 1);
    cluster.fence(&[2]);
    cluster.restart_wiped(1);
    assert_eq!(stranded(&cluster.image), []);
    cluster.refuse(recover(&cluster, &[(1, -1, 0)]), ErrorCode::EligibleLeadersNotAvailable);
    cluster.unfence(2);
    assert_eq!(stranded(&cluster.image).len(), 1);
    cluster.accept(recover(&cluster, &[(1, -1, 0), (2, 0, 9)]));
    cluster.expect("leader 2 isr 2");
}
