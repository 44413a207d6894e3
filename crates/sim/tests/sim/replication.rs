//! The rules by which replication loses nothing, each in the situation that needs it.
//!
//! `tests/sim/knock-out.sh` takes the rules out one by one, and demands that these tests fail.

use carril_broker::{Acks, FirstBatch, Isolation, Read, Seek, Source, Watcher};
use carril_controller::{ChangeIsr, ElectLeader, Election, Reassign};
use carril_groups::{Commit, FetchOffsets, Position};
use carril_metadata::OFFSETS_TOPIC;
use carril_wire::{ErrorCode, NodeId, Offset, PartitionId};
use tokio::time::sleep;

use crate::stage::*;

/// Leaves C running but out of sync, and returns the cut that keeps it so.
async fn leave_c_behind(stage: &Stage) -> [(NodeId, NodeId); 2] {
    stage.network.cut(&between(A, C));
    stage.fill(A, Acks::All, 1).await;
    stage.reaches(A, &[A, B]).await;
    sleep(MOMENT).await;
    between(A, C)
}

#[test]
fn a_stale_replica_is_never_elected() {
    scenario(async |cluster| {
        let stage = Stage::new(cluster).await;
        let cut = leave_c_behind(&stage).await;
        stage.each(&[A, B], |machine| machine.kill());
        sleep(LONG).await;
        assert_eq!(stage.partition().leader, None);

        stage.network.heal(&cut);
        stage.each(&[A, B], |machine| machine.start());
        stage.converge().await;
    });
}

#[test]
fn a_deposed_leader_gives_up_what_only_it_holds() {
    scenario(async |cluster| {
        let stage = Stage::new(cluster).await;
        stage.fill(A, Acks::All, 2).await;
        stage.network.cut(&stage.border(&[A]));
        stage.fill(A, Acks::Leader, 3).await;
        stage.reaches(B, &[B, C]).await;
        stage.fill(B, Acks::All, 5).await;

        stage.network.heal(&stage.border(&[A]));
        stage.converge().await;
        assert_eq!(stage.replica(A).stats().end, Offset(7));
    });
}

#[test]
fn a_follower_that_truncates_keeps_committed_records_above_its_watermark() {
    scenario(async |cluster| {
        let stage = Stage::new(cluster).await;
        stage.network.cut(&[(B, A)]);
        let [first, _second] = [stage.begin_write(A).await, stage.begin_write(A).await];
        stage.network.cut(&[(A, B), (A, C)]);
        stage.network.heal(&[(B, A)]);
        assert_eq!(first.await.unwrap(), Ok(Offset(0)));
        let ahead = stage.replica(C).stats();
        assert_eq!((ahead.watermark, ahead.end), (Offset(0), Offset(2)));

        // So that the audit looks between the truncation and the next append.
        stage.network.set_max_delay(100);
        stage.machine(A).kill();
        stage.reaches(B, &[B, C]).await;
        wait_until(&stage, "C truncates", || stage.replica(C).stats().end < Offset(2)).await;
        assert_eq!(stage.replica(C).stats().end, Offset(1));
    });
}

#[test]
fn a_follower_takes_nothing_from_a_deposed_leader() {
    scenario(async |cluster| {
        let stage = Stage::new(cluster).await;
        stage.network.cut(&between(A, CONTROLLER));
        stage.reaches(B, &[B, C]).await;
        sleep(MOMENT).await;
        let write = stage.begin_write(A).await;
        sleep(LONG).await;
        assert!(!write.is_finished());
        assert_eq!([B, C].map(|node| stage.replica(node).stats().end), [Offset(0); 2]);
    });
}

#[test]
fn a_read_in_a_past_epoch_is_refused() {
    scenario(async |cluster| {
        let stage = Stage::new(cluster).await;
        let epoch = Some(stage.partition().leader_epoch);
        stage.machine(A).kill();
        stage.reaches(B, &[B, C]).await;
        let (first, from) = (FirstBatch::Whole, Source::Leader);
        let read = Read {
            offset: Offset(0),
            epoch,
            max_bytes: 1,
            first,
            from,
            isolation: Isolation::Uncommitted,
        };
        let fetched = stage.replica(B).read(read, &Watcher::default().watch(0)).await;
        assert_eq!(fetched.err(), Some(ErrorCode::FencedLeaderEpoch));
    });
}

#[test]
fn a_late_proposal_for_the_in_sync_set_changes_nothing() {
    scenario(async |cluster| {
        let stage = Stage::new(cluster).await;
        let before = stage.partition();
        let late = ChangeIsr {
            partition: stage.id,
            leader: A,
            leader_epoch: before.leader_epoch,
            partition_epoch: before.partition_epoch,
            isr: [A, B, C].map(|node| (node, stage.broker(node).me().incarnation)).into(),
        };
        leave_c_behind(&stage).await;
        let refusal = stage.admin(late).await.unwrap_err();
        assert_eq!(refusal.code, ErrorCode::InvalidUpdateVersion);
        assert_eq!(stage.partition().isr, [A, B]);
    });
}

#[test]
fn a_leader_waits_for_a_follower_until_its_removal_is_committed() {
    scenario(async |cluster| {
        let stage = Stage::without_sessions(cluster).await;
        stage.network.cut(&[(A, C), (A, CONTROLLER)]);
        let write = stage.begin_write(A).await;
        sleep(LONG).await;
        assert!(!write.is_finished());

        stage.network.heal(&[(A, CONTROLLER)]);
        assert_eq!(write.await.unwrap(), Ok(Offset(0)));
        assert_eq!(stage.partition().isr, [A, B]);
    });
}

#[test]
fn a_leader_waits_for_a_follower_as_soon_as_it_has_proposed_it() {
    scenario(async |cluster| {
        let stage = Stage::without_sessions(cluster).await;
        let cut = leave_c_behind(&stage).await;
        stage.network.cut(&[(CONTROLLER, A)]);
        stage.network.heal(&cut);
        wait_until(&stage, "C is let in", || stage.partition().isr == [A, B, C]).await;

        stage.network.cut(&cut);
        let write = stage.begin_write(A).await;
        sleep(LONG).await;
        assert!(!write.is_finished());
    });
}

#[test]
fn a_wiped_node_is_not_let_in_by_a_late_proposal() {
    scenario(async |cluster| {
        let stage = Stage::without_sessions(cluster).await;
        let cut = leave_c_behind(&stage).await;
        let (before, run) = (stage.partition(), stage.broker(C).me().incarnation);
        stage.network.cut(&between(A, CONTROLLER));
        stage.network.heal(&cut);
        wait_until(&stage, "C catches up", || stage.replica(C).stats().watermark == Offset(1))
            .await;
        sleep(MOMENT).await;

        stage.network.cut(&cut);
        stage.machine(C).kill();
        stage.machine(C).wipe();
        stage.machine(C).start();
        wait_until(&stage, "C returns", || stage.image().node(C).unwrap().incarnation != run).await;
        stage.network.heal(&between(A, CONTROLLER));
        wait_until(&stage, "the proposal arrives", || stage.partition() != before).await;
        assert_eq!(stage.partition().isr, [A, B]);
    });
}

#[test]
fn the_watermark_stands_still_below_the_in_sync_minimum() {
    scenario(async |cluster| {
        let stage = Stage::new(cluster).await;
        stage.fill(A, Acks::All, 1).await;
        stage.machine(C).stop().await;
        stage.machine(B).stop().await;
        stage.reaches(A, &[A]).await;

        stage.fill(A, Acks::Leader, 3).await;
        assert_eq!(stage.replica(A).stats().watermark, Offset(1));
        assert_eq!(stage.write(A, stage.id, Acks::All, 1).await, Err(ErrorCode::NotEnoughReplicas));
    });
}

#[test]
fn the_last_replica_does_not_lead_after_a_power_cut() {
    scenario(async |cluster| {
        let stage = Stage::new(cluster).await;
        stage.fill(A, Acks::All, 20).await;
        stage.machine(C).stop().await;
        stage.machine(B).stop().await;
        stage.machine(A).cut_power();
        stage.machine(A).start();
        sleep(LONG).await;
        assert!(stage.broker(A).is_ready());
        assert_eq!(stage.partition().leader, None);

        stage.each(&[B, C], |machine| machine.start());
        stage.converge().await;
    });
}

#[test]
fn a_new_leader_names_no_latest_offset_until_it_knows_what_is_committed() {
    scenario(async |cluster| {
        let stage = Stage::new(cluster).await;
        let latest = async |node| {
            let found =
                stage.replica(node).find_offset(Seek::Latest, None, Isolation::Uncommitted).await;
            found.map(|found| found.unwrap().offset)
        };
        stage.network.cut(&[(C, A), (C, B)]);
        let write = stage.begin_write(A).await;
        stage.network.cut(&[(A, B)]);
        stage.network.heal(&[(C, A)]);
        write.await.unwrap().unwrap();
        assert_eq!(latest(A).await, Ok(Offset(1)));

        stage.machine(A).kill();
        stage.reaches(B, &[B, C]).await;
        assert_eq!(latest(B).await, Err(ErrorCode::OffsetNotAvailable));
        stage.network.heal(&[(C, B)]);
        wait_until(&stage, "B hears C", || stage.replica(B).stats().watermark > Offset(0)).await;
        assert_eq!(latest(B).await, Ok(Offset(1)));
    });
}

#[test]
fn a_write_is_not_acknowledged_when_its_offset_is_committed_in_a_later_epoch() {
    scenario(async |cluster| {
        let stage = Stage::new(cluster).await;
        stage.network.cut(&stage.border(&[A]));
        let write = stage.begin_write(A).await;
        stage.reaches(B, &[B, C]).await;
        stage.fill(B, Acks::All, 2).await;

        stage.network.heal(&stage.border(&[A]));
        assert_eq!(write.await.unwrap(), Err(ErrorCode::NotLeaderOrFollower));
        stage.converge().await;
    });
}

#[test]
fn a_coordinator_writes_nothing_once_its_leadership_has_left_and_returned() {
    scenario(async |cluster| {
        let topic = Stage::new(cluster).await;
        topic.broker(A).find_coordinator("group").await.unwrap();
        let id = cluster.image().topic_named(OFFSETS_TOPIC).unwrap().id;
        let stage = Stage { cluster: cluster.clone(), id: PartitionId { topic: id, index: 0 } };
        make_coordinator(&stage, [A, B, C]).await;

        // The first append has to create a file, so it waits for the disk.
        stage.machine(A).slow_disk(Some(3000..3001));
        let commit = tokio::spawn(stage.broker(A).group(commit_of(Offset(7))));
        sleep(MOMENT).await;
        stage.machine(A).slow_disk(None);
        make_coordinator(&stage, [B, A, C]).await;
        make_coordinator(&stage, [A, B, C]).await;
        assert!(!commit.is_finished());

        assert_eq!(commit.await.unwrap().unwrap_err().code, ErrorCode::NotCoordinator);
        let fetch = FetchOffsets { group_id: "group".into(), member: None, partitions: None };
        assert_eq!(stage.broker(A).group(fetch).await, Ok([].into()));
        assert_eq!(stage.replica(A).stats().end, Offset(0));
    });
}

async fn make_coordinator(stage: &Stage, replicas: [NodeId; 3]) {
    let (topic, index, target) = (OFFSETS_TOPIC.to_owned(), 0, Some(replicas.to_vec()));
    let order = Reassign { topic, index, target, allow_replication_factor_change: false };
    stage.admin(order).await.unwrap();
    let topic = OFFSETS_TOPIC.to_owned();
    _ = stage.admin(ElectLeader { topic, index, election: Election::Preferred }).await;
    stage.reaches(replicas[0], &replicas).await;
    sleep(MOMENT).await;
}

fn commit_of(offset: Offset) -> Commit {
    let position = Position { offset, leader_epoch: None, metadata: String::new() };
    Commit {
        group_id: "group".into(),
        member: Default::default(),
        generation: -1,
        dialect: Default::default(),
        retention: None,
        offsets: [(TOPIC.to_owned(), [(0, position)].into())].into(),
    }
}
