//! Seeded eager and cooperative consumers under moves, failovers, joins and leaves.

use std::collections::BTreeMap;
use std::time::Duration;

use carril_groups::*;
use carril_wire::{ErrorCode, Timestamp};
use fastrand::Rng;

use super::clients::*;
use crate::calls::{Seat, *};
use crate::stage::{PARTITIONS, Sent, Stage};

const STEP: Duration = millis(250);
const TOPICS: [&str; 2] = ["orders", "refunds"];
const MAX_CONSUMERS: usize = 6;

/// What a consumer does when it next wakes.
enum Activity {
    Join,
    AwaitJoin(Sent<Join>),
    Sync(Seat),
    AwaitSync(Seat, Sent<SyncGroup>),
    Consume(Seat),
}

#[derive(Clone, Copy, PartialEq)]
enum Style {
    /// Gives everything up before it joins.
    Eager,
    /// Reads on, and rejoins when it has lost something.
    Cooperative,
    /// Reads on, and in a steered group rejoins only when told to.
    Passive,
}

struct Consumer {
    name: u32,
    member: Identity,
    style: Style,
    topics: &'static [&'static str],
    reads: Hand,
    /// The generation that last gave it an assignment.
    seat: Option<Seat>,
    /// A commit that is held up on its way.
    delayed: Option<Commit>,
    wakes_at: Timestamp,
}

struct World {
    stage: Stage,
    rng: Rng,
    assignor: &'static str,
    consumers: Vec<(Consumer, Activity)>,
    /// The consumer that last began to read each partition, and whether it still does.
    readers: BTreeMap<Partition, (u32, bool)>,
    /// The generation of the first move, for as long as the group stays steered.
    steered_since: Option<i32>,
    moves: usize,
}

impl World {
    fn new(seed: u64, assignor: &'static str) -> Self {
        let (stage, rng) = (Stage::new(), Rng::with_seed(seed));
        let (consumers, readers) = Default::default();
        Self { stage, rng, assignor, consumers, readers, steered_since: None, moves: 0 }
    }

    fn start(&mut self, member: Identity) {
        let styles = [Style::Eager, Style::Cooperative, Style::Cooperative, Style::Passive];
        let style = styles[if self.assignor == COOPERATIVE { self.rng.usize(..4) } else { 0 }];
        let topics = &TOPICS[..if self.rng.u8(..5) == 0 { 1 } else { 2 }];
        let (name, wakes_at) = (self.rng.u32(..), self.stage.now);
        let (reads, seat, delayed) = Default::default();
        let consumer = Consumer { name, member, style, topics, reads, seat, delayed, wakes_at };
        self.consumers.push((consumer, Activity::Join));
    }

    fn stop(&mut self, at: usize) -> Identity {
        let (mut consumer, _) = self.consumers.swap_remove(at);
        self.read(&mut consumer, Hand::new());
        consumer.member
    }

    fn run(&mut self, steps: usize) {
        for _ in 0..steps {
            self.rng.shuffle(&mut self.consumers);
            for (mut consumer, mut activity) in std::mem::take(&mut self.consumers) {
                if consumer.wakes_at <= self.stage.now {
                    self.commit(&mut consumer);
                    let next = self.act(&mut consumer, activity);
                    activity = next.unwrap_or_else(|code| recover(&mut consumer, code));
                }
                self.consumers.push((consumer, activity));
            }
            self.stage.wait(STEP);
        }
    }

    fn act(&mut self, consumer: &mut Consumer, activity: Activity) -> Result<Activity, ErrorCode> {
        Ok(match activity {
            Activity::Join => Activity::AwaitJoin(self.join(consumer)),
            Activity::AwaitJoin(sent) if !self.stage.is_parked(&sent) => {
                let JoinOutcome::Joined(place) = self.stage.answer(sent)? else { unreachable!() };
                consumer.member.member_id.clone_from(&place.member_id);
                Activity::Sync(Seat::new(place, consumer.member.instance_id.clone()))
            }
            Activity::Sync(seat) => {
                let sent = self.stage.send(seat.propose());
                Activity::AwaitSync(seat, sent)
            }
            Activity::AwaitSync(seat, sent) if !self.stage.is_parked(&sent) => {
                let synced = self.stage.answer(sent)?;
                self.synced(consumer, seat, assigned(&synced))
            }
            Activity::Consume(seat) => {
                consumer.wakes_at = self.stage.now + secs(1);
                self.stage.call(seat.heartbeat())?;
                Activity::Consume(seat)
            }
            parked => parked,
        })
    }

    fn join(&mut self, consumer: &mut Consumer) -> Sent<Join> {
        if consumer.style == Style::Eager {
            self.read(consumer, Hand::new());
        }
        self.stage.send(subscribe(
            &consumer.member,
            self.assignor,
            consumer.topics,
            &consumer.reads,
        ))
    }

    fn synced(&mut self, consumer: &mut Consumer, seat: Seat, hand: Hand) -> Activity {
        let has_lost = !consumer.reads.is_subset(&hand);
        if self.rng.u8(..3) == 0 {
            consumer.delayed = Some(seat.commit_all(&hand, 1));
        }
        consumer.seat = Some(seat.clone());
        self.commit(consumer);
        self.read(consumer, hand);
        match consumer.style {
            Style::Cooperative if has_lost => Activity::Join,
            Style::Passive if has_lost && self.steered_since.is_none() => Activity::Join,
            _ => Activity::Consume(seat),
        }
    }

    fn read(&mut self, consumer: &mut Consumer, hand: Hand) {
        for lost in consumer.reads.difference(&hand) {
            self.readers.insert(lost.clone(), (consumer.name, false));
        }
        for gained in hand.difference(&consumer.reads) {
            let last = self.readers.insert(gained.clone(), (consumer.name, true));
            assert!(!matches!(last, Some((_, true))), "{gained:?} has two owners");
        }
        consumer.reads = hand;
    }

    fn commit(&mut self, consumer: &mut Consumer) {
        let read = self.rng.choice(&consumer.reads).cloned();
        if let Some((seat, partition)) = consumer.seat.as_ref().zip(read) {
            let outcome = self.stage.store(seat.commit_all(&[partition].into(), 1));
            let is_protected = self.steered_since.is_some_and(|at| at <= seat.place.generation);
            assert!(outcome.is_ok() || !is_protected, "an owner's commit met {outcome:?}");
        }
        if let Some(delayed) = consumer.delayed.take_if(|_| self.rng.u8(..40) == 0) {
            self.deliver(delayed, consumer);
        }
    }

    fn deliver(&mut self, delayed: Commit, consumer: &Consumer) {
        for (topic, outcomes) in self.stage.call(delayed).unwrap_or_default() {
            for (index, _) in outcomes.into_iter().filter(|(_, outcome)| outcome.is_ok()) {
                let last = self.readers.get(&(topic.clone(), index));
                let is_taken = matches!(last, Some((name, true)) if *name != consumer.name);
                assert!(!is_taken, "a late commit overwrote the owner of {topic} {index}");
            }
        }
    }

    fn disturb(&mut self) {
        let victim = self.rng.choice(0..self.consumers.len()).filter(|_| self.consumers.len() > 2);
        match (self.rng.u8(..20), victim) {
            (0 | 1, _) if self.consumers.len() < MAX_CONSUMERS => self.start(Identity::default()),
            (2, _) => self.restart_static(),
            (3 | 4, _) => self.stage.fail_over(),
            (5, Some(victim)) => drop(self.stop(victim)),
            (6, Some(victim)) => {
                let member = self.stop(victim);
                self.stage.call(leave(&member)).unwrap();
            }
            (7 | 8, Some(victim)) => self.consumers[victim].0.wakes_at = self.stage.now + secs(1),
            (9, _) if self.rng.u8(..3) == 0 => self.stage.release(),
            _ => self.steer(),
        }
        let steered = self.stage.roster().filter(|roster| roster.is_steered);
        self.steered_since = steered.map(|roster| self.steered_since.unwrap_or(roster.generation));
    }

    fn restart_static(&mut self) {
        let member = instance("static");
        let is_old = |(old, _): &(Consumer, _)| old.member.instance_id == member.instance_id;
        if let Some(at) = self.consumers.iter().position(is_old) {
            self.stop(at);
        }
        self.start(member);
        self.consumers.last_mut().unwrap().0.topics = &TOPICS;
    }

    fn steer(&mut self) {
        let Some(roster) = self.stage.roster() else { return };
        let (to, index) = (self.rng.choice(&roster.seats).unwrap(), self.rng.i32(0..PARTITIONS));
        let moved = to.topics.iter().map(|topic| (topic.clone(), index)).collect();
        self.moves += usize::from(self.stage.steer(&moved, &to.member).is_ok());
    }

    /// Every move has ended, and each subscribed partition is read by the member said to own it.
    fn check_converged(&mut self) {
        let roster = self.stage.roster().unwrap();
        assert!(roster.is_settled, "{roster:?}");
        assert_eq!(self.stage.replica().roster().as_ref(), Some(&roster));
        let owned = roster.seats.iter().map(|seat| (&seat.member.member_id, hand(&seat.owned)));
        let read = self.consumers.iter().map(|(c, _)| (&c.member.member_id, c.reads.clone()));
        assert_eq!(BTreeMap::from_iter(owned), BTreeMap::from_iter(read));
        let topics = self.consumers.iter().map(|(consumer, _)| consumer.topics.len()).max();
        let unread = topics.unwrap() * PARTITIONS as usize
            - self.readers.values().filter(|(_, is_reading)| *is_reading).count();
        assert_eq!(unread, 0);
    }
}

/// Any other error would stop a real consumer.
fn recover(consumer: &mut Consumer, code: ErrorCode) -> Activity {
    use ErrorCode::{IllegalGeneration, NotCoordinator, RebalanceInProgress, UnknownMemberId};
    match code {
        UnknownMemberId if consumer.reads.is_empty() => consumer.member.member_id.clear(),
        IllegalGeneration | NotCoordinator | RebalanceInProgress => {}
        fatal => panic!("{:?} was answered with {fatal:?}", consumer.member),
    }
    Activity::Join
}

#[test]
fn a_troubled_steered_group_has_one_owner_per_partition_and_converges() {
    let mut moves = 0;
    for (seed, assignor) in
        (0..40).zip([COOPERATIVE, "range", COOPERATIVE, "sticky"].iter().cycle())
    {
        println!("seed {seed}");
        let mut world = World::new(seed, assignor);
        (0..3).for_each(|_| world.start(Identity::default()));
        world.run(120);
        for _ in 0..60 {
            world.disturb();
            let steps = world.rng.choice([1, 2, 3, 8, 30]).unwrap();
            world.run(steps);
        }
        world.run(160);
        world.check_converged();
        moves += world.moves;
    }
    assert!(moves > 100, "only {moves} moves were made");
}
