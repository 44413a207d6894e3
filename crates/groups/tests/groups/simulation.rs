//! Seeded consumers against a coordinator that keeps failing over.

use std::collections::BTreeMap;
use std::time::Duration;

use carril_groups::*;
use carril_wire::{ErrorCode, Timestamp};
use fastrand::Rng;

use crate::calls::{Seat, *};
use crate::log::Entry;
use crate::stage::{Sent, Stage};

const STEP: Duration = millis(50);
const HEARTBEAT: Duration = millis(500);

/// What a consumer does when it next wakes.
enum Activity {
    Join,
    AwaitJoin(Sent<Join>),
    Sync(Seat),
    AwaitSync(Seat, Sent<SyncGroup>),
    Consume(Seat),
}

struct Consumer {
    join: Join,
    activity: Activity,
    wakes_at: Timestamp,
}

struct World {
    stage: Stage,
    rng: Rng,
    consumers: Vec<Consumer>,
    committed: Option<i64>,
    /// The newest generation whose assignment was handed out.
    assigned: i32,
    /// The newest generation in the log.
    stored: i32,
}

impl World {
    fn new(seed: u64) -> Self {
        let (stage, rng) = (Stage::new(), Rng::with_seed(seed));
        Self { stage, rng, consumers: Vec::new(), committed: None, assigned: 0, stored: 0 }
    }

    fn start(&mut self, member: &Identity, delay: Duration) {
        let dialects = [Dialect::Original, Dialect::MemberIdRequired, Dialect::SkipAssignment];
        let join = Join { dialect: self.rng.choice(dialects).unwrap(), ..join(member) };
        let wakes_at = self.stage.now + delay;
        self.consumers.push(Consumer { join, activity: Activity::Join, wakes_at });
    }

    fn run(&mut self, span: Duration) {
        for _ in 0..span.div_duration_f64(STEP) as u32 {
            self.rng.shuffle(&mut self.consumers);
            for mut consumer in std::mem::take(&mut self.consumers) {
                if consumer.wakes_at <= self.stage.now {
                    consumer = self.act(consumer);
                }
                self.consumers.push(consumer);
            }
            self.stage.wait(STEP);
        }
    }

    fn act(&mut self, Consumer { mut join, activity, mut wakes_at }: Consumer) -> Consumer {
        let next = match activity {
            Activity::Join => Ok(Activity::AwaitJoin(self.stage.send(join.clone()))),
            Activity::AwaitJoin(sent) if !self.stage.is_parked(&sent) => {
                self.stage.answer(sent).map(|outcome| joined(&mut join.member, outcome))
            }
            Activity::Sync(seat) => {
                let sent = self.stage.send(seat.sync());
                Ok(Activity::AwaitSync(seat, sent))
            }
            Activity::AwaitSync(seat, sent) if !self.stage.is_parked(&sent) => {
                self.stage.answer(sent).map(|synced| self.synced(seat, &synced))
            }
            Activity::Consume(seat) => {
                wakes_at = self.stage.now + HEARTBEAT;
                self.consume(&seat).map(|()| Activity::Consume(seat))
            }
            parked => Ok(parked),
        };
        let activity = next.unwrap_or_else(|code| {
            wakes_at = self.stage.now;
            recover(&mut join.member, code)
        });
        Consumer { join, activity, wakes_at }
    }

    fn synced(&mut self, seat: Seat, synced: &Synced) -> Activity {
        let own = seat.member.instance_id.as_ref().unwrap_or(&seat.member.member_id);
        assert!(synced.assignment.starts_with(own.as_bytes()), "{own} got {synced:?}");
        self.assigned = self.assigned.max(seat.place.generation);
        Activity::Consume(seat)
    }

    fn consume(&mut self, seat: &Seat) -> Outcome {
        let offset = self.rng.i64(0..);
        if self.stage.store(seat.commit("orders", offset)).is_ok() {
            assert!(seat.place.generation >= self.assigned, "a stale member committed");
            self.committed = Some(offset);
        }
        self.stage.call(seat.heartbeat())
    }

    fn disturb(&mut self) {
        let victim = self.rng.choice(0..self.consumers.len());
        match (self.rng.u8(..9), victim) {
            (0 | 1, _) => self.start(&Identity::default(), Duration::ZERO),
            (2 | 3, _) => self.restart_static(),
            (4, _) => self.stage.fail_over(),
            (5, Some(victim)) => drop(self.consumers.swap_remove(victim)),
            (6, Some(victim)) => {
                let member = self.consumers.swap_remove(victim).join.member;
                self.stage.call(leave(&member)).unwrap();
            }
            (7, Some(victim)) => {
                self.consumers[victim].wakes_at = self.stage.now + secs(self.rng.u64(..20));
            }
            (_, Some(victim)) => self.resubscribe(victim),
            (_, None) => {}
        }
    }

    fn restart_static(&mut self) {
        let member = instance(&format!("static{}", self.rng.u8(..3)));
        self.consumers.retain(|consumer| consumer.join.member.instance_id != member.instance_id);
        self.start(&member, Duration::ZERO);
    }

    /// The consumer abandons whatever request it has outstanding.
    fn resubscribe(&mut self, victim: usize) {
        let consumer = &mut self.consumers[victim];
        consumer.join.protocols = vec![protocol("range", &[self.rng.u8(..2)])];
        consumer.activity = Activity::Join;
    }

    /// The log alone must give the offsets and, unless it is rebalancing, the group.
    fn check_replica(&mut self) {
        let mut replica = self.stage.replica();
        assert_eq!(self.stage.committed("orders"), self.committed);
        assert_eq!(replica.committed("orders"), self.committed);
        let live = self.stage.describe();
        let settled = |group: &Description| match group.state {
            GroupState::Stable => true,
            GroupState::Empty => !group.protocol_type.is_empty(),
            _ => false,
        };
        if live.as_ref().is_some_and(settled) {
            assert_eq!(replica.describe(), live);
        }
    }

    /// Reads the generation out of each group record from this index on.
    fn check_generations_rise(&mut self, from: usize) {
        let groups = self.stage.log[from..]
            .iter()
            .filter(|entry| entry.is_classic_group())
            .filter_map(Entry::record);
        for value in groups.filter_map(|record| record.value.as_ref()) {
            let after_type = value.strip_prefix(b"\0\x03\0\x08consumer").unwrap();
            let generation = i32::from_be_bytes(*after_type.first_chunk().unwrap());
            assert!(generation >= self.stored);
            self.stored = generation;
        }
    }

    /// Every consumer works in one generation, and nobody else is a member.
    fn check_converged(&mut self) -> i32 {
        let seats = self.consumers.iter().map(|consumer| match &consumer.activity {
            Activity::Consume(seat) => (seat.member.member_id.clone(), seat.place.generation),
            _ => panic!("a consumer is still joining"),
        });
        let seats: BTreeMap<String, i32> = seats.collect();
        let group = self.stage.describe().unwrap();
        assert_eq!((group.state, self.stage.parked()), (GroupState::Stable, 0));
        assert!(group.members.iter().map(|m| &m.member.member_id).eq(seats.keys()));
        assert!(seats.values().all(|generation| *generation == self.assigned));
        self.assigned
    }
}

fn joined(member: &mut Identity, outcome: JoinOutcome) -> Activity {
    match outcome {
        JoinOutcome::MemberIdRequired(id) => {
            member.member_id = id;
            Activity::Join
        }
        JoinOutcome::Joined(place) => {
            member.member_id.clone_from(&place.member_id);
            Activity::Sync(Seat::new(place, member.instance_id.clone()))
        }
    }
}

/// Any other error would stop a real consumer.
fn recover(member: &mut Identity, code: ErrorCode) -> Activity {
    use ErrorCode::{IllegalGeneration, NotCoordinator, RebalanceInProgress, UnknownMemberId};
    match code {
        UnknownMemberId => member.member_id.clear(),
        IllegalGeneration | NotCoordinator | RebalanceInProgress => {}
        fatal => panic!("{member:?} was answered with {fatal:?}"),
    }
    Activity::Join
}

#[test]
fn a_troubled_group_loses_nothing_and_converges() {
    for seed in 0..60 {
        println!("seed {seed}");
        let mut world = World::new(seed);
        for _ in 0..60 {
            let written = world.stage.log.len();
            world.disturb();
            let pause = STEP * world.rng.choice([1, 2, 3, 10, 60]).unwrap();
            world.run(pause);
            world.check_generations_rise(written);
            world.check_replica();
        }
        world.start(&Identity::default(), Duration::ZERO);
        world.run(secs(50));
        world.check_converged();
        world.check_replica();

        world.stage.wait(Config::default().offsets_retention * 2);
        assert_eq!((world.stage.coordinator.deadline(), world.stage.replica().log), (None, vec![]));
    }
}

#[test]
fn a_crowd_settles_in_a_few_generations() {
    for (size, spread, most) in [(3, 0, 2), (8, 5, 4), (20, 5, 3), (500, 2, 2), (100, 25, 5)] {
        for seed in 0..3 {
            let mut world = World::new(seed);
            for _ in 0..size {
                let delay = millis(world.rng.u64(..=spread * 1_000));
                world.start(&Identity::default(), delay);
            }
            world.run(secs(spread + 4));
            let generations = world.check_converged();
            assert!(generations <= most, "{size} members in {spread} s took {generations}");
        }
    }
}
