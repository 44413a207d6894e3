//! The watermark and the in-sync set, by example and under a controller that answers late.

use std::collections::BTreeMap;
use std::time::Duration;

use carril_replication::{Epochs, Lane, Leader, Proposal, Step, Ticket};
use carril_wire::{NodeId, Offset, Timestamp};
use fastrand::Rng;

use crate::model::{LEADER, Log, assignment, catch_up, exchange, lead, run};

const MAX_LAG: Duration = Duration::from_millis(100);

#[test]
fn the_watermark_follows_the_slowest_in_sync_replica_and_the_leaders_own_sync() {
    let log = Log::of(&[0; 5]);
    let mut leader = lead(&log, &[1, 2, 3]);
    catch_up(&mut leader, &log, 2, &mut Log::default());
    assert_eq!(leader.advance(log.end()), Offset(0));
    exchange(&mut leader, &log, 3, &mut Log::of(&[0; 3]));
    assert_eq!(leader.advance(Offset(2)), Offset(2));
    assert_eq!(leader.advance(log.end()), Offset(3));
    assert!(!leader.is_settled());
}

#[test]
fn a_follower_joins_only_past_the_start_of_the_epoch() {
    let log = Log::of(&[0; 5]);
    let (mut leader, mut follower) = (lead(&log, &[1, 2]), Log::default());
    while follower.end() < log.end() {
        assert!(!leader.review(Timestamp(0), MAX_LAG));
        exchange(&mut leader, &log, 3, &mut follower);
    }
    assert!(leader.review(Timestamp(0), MAX_LAG));
    assert_eq!(leader.proposal().unwrap().joining, [(NodeId(3), run(0))]);
}

#[test]
fn a_follower_joins_only_in_the_run_that_the_cluster_knows() {
    let log = Log::of(&[0]);
    let mut leader = lead(&log, &[1, 2]);
    let (ticket, _) = leader.send(NodeId(3), Lane::CatchUp, &log, Timestamp(0)).unwrap();
    leader.heard(ticket, run(1), log.position(), &log);
    assert!(!leader.review(Timestamp(0), MAX_LAG));
}

#[test]
fn an_answer_from_before_a_follower_was_doubted_counts_for_nothing() {
    let log = Log::of(&[0]);
    let mut leader = lead(&log, &[1, 2, 3]);
    let (ticket, _) = leader.send(NodeId(3), Lane::InSync, &log, Timestamp(0)).unwrap();
    leader.assign(assignment(1, &[1, 2]), Timestamp(0));
    leader.heard(ticket, run(0), log.position(), &log);
    assert!(!leader.review(Timestamp(0), MAX_LAG));
    assert_eq!(exchange(&mut leader, &log, 3, &mut Log::default()), Some(Step::Probe));
}

#[test]
fn a_follower_is_told_the_watermark_again_if_a_late_step_overtook_the_one_that_carried_it() {
    let (log, mut follower) = (Log::of(&[0, 0]), Log::of(&[0]));
    let mut leader = lead(&log, &[1, 2]);
    catch_up(&mut leader, &log, 2, &mut log.clone());
    leader.advance(log.end());
    exchange(&mut leader, &log, 3, &mut follower);
    follower.epochs.push(0);
    exchange(&mut leader, &log, 3, &mut follower);
    let step = exchange(&mut leader, &log, 3, &mut follower);
    assert_eq!(step, Some(Step::Append { after: log.position().last }));
}

#[test]
fn an_idle_partition_needs_no_message_and_no_review() {
    let log = Log::of(&[0; 3]);
    let (mut leader, mut followers) = (lead(&log, &[1, 2, 3]), [log.clone(), log.clone()]);
    for _ in 0..2 {
        (2..)
            .zip(&mut followers)
            .for_each(|(node, own)| drop(catch_up(&mut leader, &log, node, own)));
        leader.advance(log.end());
    }
    assert_eq!(leader.wanting(log.position()).count(), 0);
    assert_eq!(leader.longest_behind(), None);
    assert!(!leader.review(Timestamp(i64::MAX), MAX_LAG));
}

/// A leader, its followers and a controller, between which every message takes its time.
struct World {
    rng: Rng,
    now: Timestamp,
    leader: Leader,
    log: Log,
    followers: BTreeMap<NodeId, Log>,
    steps: Vec<(NodeId, Ticket, Step)>,
    proposals: Vec<Proposal>,
    partition_epoch: i32,
    isr: Vec<i32>,
    /// Those that left when the set fell below its minimum.
    eligible: Vec<i32>,
}

impl World {
    fn new(seed: u64) -> Self {
        Self {
            rng: Rng::with_seed(seed),
            now: Timestamp(0),
            leader: lead(&Log::default(), &[1, 2, 3]),
            log: Log::default(),
            followers: [2, 3].map(|node| (NodeId(node), Log::default())).into(),
            steps: Vec::new(),
            proposals: Vec::new(),
            partition_epoch: 0,
            isr: vec![1, 2, 3],
            eligible: Vec::new(),
        }
    }

    fn append(&mut self) {
        self.log.epochs.push(9);
        self.leader.appended(self.now);
    }

    fn send(&mut self) {
        for (node, lane, _) in self.leader.wanting(self.log.position()).collect::<Vec<_>>() {
            let (ticket, step) = self.leader.send(node, lane, &self.log, self.now).unwrap();
            self.steps.push((node, ticket, step));
        }
    }

    fn deliver(&mut self, (node, ticket, step): (NodeId, Ticket, Step)) {
        let follower = self.followers.get_mut(&node).unwrap();
        follower.obey(step, &self.log, self.rng.usize(1..10));
        self.leader.heard(ticket, run(0), follower.position(), &self.log);
    }

    fn review(&mut self) {
        self.leader.review(self.now, MAX_LAG);
        self.proposals.extend(self.leader.proposal().cloned());
    }

    fn decide(&mut self, proposal: Proposal) {
        if proposal.partition_epoch == self.partition_epoch {
            let joining = proposal.joining.iter().map(|(node, _)| node);
            self.set_isr(proposal.staying.iter().chain(joining).map(|node| node.0).collect());
        }
    }

    fn set_isr(&mut self, isr: Vec<i32>) {
        self.eligible.append(&mut self.isr);
        self.eligible.retain(|_| isr.len() < 2);
        (self.isr, self.partition_epoch) = (isr, self.partition_epoch + 1);
    }

    fn inform(&mut self) {
        self.leader.assign(assignment(self.partition_epoch, &self.isr), self.now);
    }

    fn stumble(&mut self) {
        match self.rng.u32(..40) {
            0..8 => self.append(),
            8..16 => self.send(),
            16..26 => {
                take(&mut self.rng, &mut self.steps).into_iter().for_each(|s| self.deliver(s))
            }
            26 => take(&mut self.rng, &mut self.steps).iter().for_each(|s| self.leader.lost(s.1)),
            27..30 => self.now.0 += self.rng.i64(0..80),
            30..34 => self.review(),
            34..37 => {
                take(&mut self.rng, &mut self.proposals).into_iter().for_each(|p| self.decide(p))
            }
            37..39 => self.inform(),
            _ => {
                let fenced = self.rng.i32(2..=3);
                self.set_isr(self.isr.iter().copied().filter(|node| *node != fenced).collect());
            }
        }
    }

    fn run_smoothly(&mut self) {
        self.send();
        std::mem::take(&mut self.steps).into_iter().for_each(|step| self.deliver(step));
        self.review();
        std::mem::take(&mut self.proposals).into_iter().for_each(|proposal| self.decide(proposal));
        if self.leader.proposal().is_some() {
            self.inform();
        }
    }

    fn check(&mut self, seed: u64) {
        let (before, watermark) = (self.leader.watermark(), self.leader.advance(self.log.end()));
        assert!(before <= watermark && watermark <= self.log.end(), "seed {seed}");
        for node in self.isr.iter().chain(&self.eligible).filter(|node| **node != LEADER.0) {
            assert!(self.followers[&NodeId(*node)].end() >= watermark, "seed {seed}, node {node}");
        }
    }
}

fn take<T>(rng: &mut Rng, from: &mut Vec<T>) -> Option<T> {
    (!from.is_empty()).then(|| from.swap_remove(rng.usize(..from.len())))
}

#[test]
fn whoever_the_controller_relies_on_holds_every_committed_record() {
    for seed in 0..500 {
        let mut world = World::new(seed);
        for _ in 0..1000 {
            world.stumble();
            world.check(seed);
        }
    }
}

#[test]
fn every_follower_gets_back_in_sync_under_a_steady_stream() {
    for seed in 0..500 {
        let mut world = World::new(seed);
        (0..300).for_each(|_| world.stumble());
        world.inform();
        for _ in 0..200 {
            world.append();
            world.run_smoothly();
            world.check(seed);
        }
        assert_eq!(world.isr.len(), 3, "seed {seed}");
        assert_eq!(world.leader.watermark(), world.log.end(), "seed {seed}");
    }
}
