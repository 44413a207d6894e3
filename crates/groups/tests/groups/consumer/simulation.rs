//! Members of both protocols come and go among lost answers, failovers, moves and changing topics.

use std::collections::{BTreeMap, BTreeSet};

use carril_groups::*;

use super::actors::{Actor, Classic, Modern};
use super::crew::*;
use crate::calls::*;
use crate::stage::Stage;
use crate::steering::clients::{COOPERATIVE, Hand, hand};

const SEEDS: u64 = 30;
const ROUNDS: usize = 100;
const SLOTS: usize = 4;
/// Enough for the sessions of crashed members to end, and for the rest to settle.
const HEALING_ROUNDS: usize = 70;

struct World {
    seed: u64,
    rng: fastrand::Rng,
    stage: Stage,
    actors: BTreeMap<usize, Actor>,
    classic_assignor: &'static str,
    seen: BTreeSet<&'static str>,
}

impl World {
    fn new(seed: u64) -> Self {
        let mut rng = fastrand::Rng::with_seed(seed);
        let classic_assignor = if rng.bool() { COOPERATIVE } else { "roundrobin" };
        let (stage, actors, seen) = (Stage::new(), BTreeMap::new(), BTreeSet::new());
        Self { seed, rng, stage, actors, classic_assignor, seen }
    }

    fn disturb(&mut self) {
        let slot = self.rng.usize(..SLOTS);
        match self.rng.u8(..40) {
            0..4 => self.restart(slot),
            4 => drop(self.actors.remove(&slot)),
            5 | 6 => self.stop(slot),
            7 => self.resubscribe(slot),
            8 => self.grow_topic(),
            9 => self.stage.delete_topic("events"),
            10 => self.fail_over(),
            11 => self.stage.release(),
            12..24 => self.steer(),
            _ => {}
        }
    }

    fn stop(&mut self, slot: usize) {
        self.actors.remove(&slot).into_iter().for_each(|actor| actor.leave(&mut self.stage));
    }

    /// Slot 0 holds a static member.
    fn restart(&mut self, slot: usize) {
        self.stop(slot);
        let instance_id = (slot == 0).then(|| "static".to_owned());
        let actor = if self.rng.u8(..5) < 2 {
            Classic::start(Identity { instance_id, ..Identity::default() }, self.classic_assignor)
        } else {
            let member = Identity { member_id: self.rng.u64(..).to_string(), instance_id };
            let assignor = self.seed.is_multiple_of(3).then(|| "range".to_owned());
            Modern::start(ConsumerHeartbeat { member, assignor, ..self.subscription() })
        };
        self.actors.insert(slot, actor);
    }

    fn subscription(&mut self) -> ConsumerHeartbeat {
        let pattern = self.rng.choice(["", "ev.*", "refunds|events"]).map(str::to_owned);
        ConsumerHeartbeat { pattern, ..enrol("", ORDERS) }
    }

    fn resubscribe(&mut self, slot: usize) {
        let subscription = self.subscription();
        if let Some(Actor::Modern(actor)) = self.actors.get_mut(&slot) {
            actor.resubscribe(subscription);
        }
    }

    fn grow_topic(&mut self) {
        let size = self.stage.topics.find("events").map_or(0, |(_, size)| size);
        self.stage.provide("events", size + self.rng.i32(1..4));
    }

    fn fail_over(&mut self) {
        let live = self.stage.consumers().ok().map(|group| (group, self.steered()));
        let mut replica = self.stage.replica();
        self.stage.fail_over();
        for successor in [&mut self.stage, &mut replica] {
            let is_steered = successor.roster().map(|roster| roster.is_steered);
            let replayed = successor.consumers().ok().map(|group| (group, is_steered));
            assert_eq!(replayed, live, "seed {}: replay differs", self.seed);
        }
    }

    fn steered(&mut self) -> Option<bool> {
        self.stage.roster().map(|roster| roster.is_steered)
    }

    fn steer(&mut self) {
        let Some(Roster { seats, .. }) = self.stage.roster() else { return };
        let [from, to] = [(); 2].map(|()| &seats[self.rng.usize(..seats.len())]);
        let index = self.rng.i32(0..12);
        let unit: Hand = hand(&from.owned).into_iter().filter(|(_, at)| *at == index).collect();
        if self.stage.steer(&unit, &to.member).is_ok() {
            self.seen.insert("move");
        }
    }

    fn round(&mut self) {
        for slot in 0..SLOTS {
            let before = self.stage.listed();
            let Some(actor) = self.actors.get_mut(&slot) else { continue };
            actor.step(&mut self.stage, &mut self.rng);
            self.note_migration(before);
            self.read_once();
        }
        self.stage.wait(secs(1));
    }

    fn note_migration(&mut self, before: Option<(GroupType, GroupState)>) {
        let had_members = before.filter(|(_, state)| *state != GroupState::Empty);
        match (had_members, self.stage.listed()) {
            (Some((GroupType::Classic, _)), Some((GroupType::Consumer, _))) => {
                self.seen.insert("upgrade")
            }
            (Some((GroupType::Consumer, _)), Some((GroupType::Classic, _))) => {
                self.seen.insert("downgrade")
            }
            _ => false,
        };
    }

    /// Everything that is being read, which no two members may share.
    fn read_once(&self) -> Hand {
        let mut all = Hand::new();
        for partition in self.actors.values().flat_map(|actor| actor.reads(&self.stage)) {
            assert!(all.insert(partition.clone()), "seed {}: two read {partition:?}", self.seed);
        }
        all
    }

    fn check_convergence(&mut self) {
        let mut topics = BTreeSet::from_iter(self.actors.values().map(|_| "orders"));
        for actor in self.actors.values() {
            match actor {
                Actor::Modern(actor) if actor.hello.pattern.as_deref() == Some("ev.*") => {
                    topics.extend(["events"])
                }
                Actor::Modern(actor) if actor.hello.pattern.as_deref() != Some("") => {
                    topics.extend(["events", "refunds"])
                }
                _ => {}
            }
        }
        let sizes = topics.into_iter().filter_map(|topic| self.stage.topics.find(topic));
        let expected: i32 = sizes.map(|(_, size)| size).sum();
        assert_eq!(self.read_once().len(), expected as usize, "seed {}", self.seed);
        let is_modern = self.actors.values().any(|actor| matches!(actor, Actor::Modern(_)));
        let group_type = if is_modern { GroupType::Consumer } else { GroupType::Classic };
        if !self.actors.is_empty() {
            assert_eq!(
                self.stage.listed(),
                Some((group_type, GroupState::Stable)),
                "seed {}",
                self.seed
            );
        }
    }
}

#[test]
fn no_partition_has_two_owners_and_the_group_converges() {
    let mut seen = BTreeSet::new();
    for seed in 0..SEEDS {
        let mut world = World::new(seed);
        for _ in 0..ROUNDS {
            world.disturb();
            world.round();
        }
        (0..HEALING_ROUNDS).for_each(|_| world.round());
        world.check_convergence();
        world.fail_over();
        seen.append(&mut world.seen);
    }
    assert_eq!(seen, ["downgrade", "move", "upgrade"].into());
}
